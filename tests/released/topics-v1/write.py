"""Write the files beside this one. They come from release 0.1.0, and are never written again.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python write.py

The tests read the inputs from here, so that they repeat the very same calls.
"""

import contextlib
import json
import pickle
from pathlib import Path

import numpy as np

import gradcombine
import topicmodels
import toy
from gradcombine import AdaptiveLambda, CAGrad, FairGrad
from topicmodels import LDA, Corpus, ProdLDA, ToMCAT, TopicModel, Vectorizer, train

HERE = Path(__file__).parent
SUBJECTS = ["cat dog kitten puppy", "bus train ticket station", "bread soup butter crème"]
TEXTS = [" ".join(words.split()[:n] + words.split()[-n:]) for n in (1, 2, 3) for words in SUBJECTS]
VECTORS = np.arange(27).reshape(9, 3) % 7 / 4

SAVED = {
    "lda": {},
    "tomcat": {"hidden_size": 2, "critic_steps": 1},
    "prodlda": {"hidden_size": 2},
    "fastopic": {},
}
RUNS = {
    "prodlda": (ProdLDA, {"solver": FairGrad(alpha=1), "lam": AdaptiveLambda(temperature=1)}),
    "tomcat": (ToMCAT, {"solver": CAGrad(0.2), "lam": AdaptiveLambda(sum_to_n=True)}),
    "lda": (LDA, {}),
}
FUNCTIONS = ["embed", "ppmi_vectors", "read_topmost", "top_words", "topic_proportions", "train"]


def corpus():
    counts = np.arange(48).reshape(8, 6) ** 2 % 5
    return Corpus(counts, "abcdef", labels=[0, 1] * 4)


def run(name, **options):
    """Take four epochs of two steps. In double precision, so that other CPUs agree."""
    kind, settings = RUNS[name]
    model = kind.from_corpus(corpus(), 2, **SAVED[name]).double()
    schedule = {"epochs": 4, "batch_size": 4, "halve_lr_every": 3}
    return model, train(model, corpus(), **schedule, **settings, **options)


def outcome(model, training):
    """Return every number that a run leaves, by name."""
    parts = {"state": model.state_dict(), "losses": training.losses, "weights": training.weights}
    return {f"{p} {name}": values.tolist() for p in parts for name, values in parts[p].items()}


def _fit(name, **options):
    model = TopicModel(3, model=name, model_options=SAVED[name], epochs=2, min_df=1, **options)
    return model.fit(TEXTS, document_vectors=VECTORS)


def _answers(model):
    proportions = model.transform(TEXTS, document_vectors=VECTORS)
    return {"proportions": proportions.tolist(), "top_words": model.top_words(3)}


def _interrupt(step):
    if step.index == 4:
        raise KeyboardInterrupt


def _solver_reprs():
    reprs = {}
    for name, kind in vars(gradcombine).items():
        if isinstance(kind, type) and issubclass(kind, gradcombine.Solver):
            with contextlib.suppress(TypeError):  # abstract, or in need of an argument
                reprs[name] = repr(kind())
    return {name: text for name, text in reprs.items() if " at 0x" not in text}


def main():
    expected = {"saved": {}, "runs": {}, "reprs": _solver_reprs()}
    for name in SAVED:
        (fitted := _fit(name)).save(HERE / f"{name}.npz")
        expected["saved"][name] = _answers(fitted)
    for name in RUNS:
        expected["runs"][name] = outcome(*run(name))
        with contextlib.suppress(KeyboardInterrupt):
            run(name, checkpoint=HERE / f"{name}.pt", on_step=_interrupt)

    steps, batches = [], []
    model, training = run("prodlda", on_step=steps.append)
    watched = ProdLDA.from_corpus(corpus(), 2)
    watched.register_forward_pre_hook(lambda _, given: batches.extend(given))
    train(watched, corpus(), solver=None, epochs=1)
    estimator = _fit("prodlda", **RUNS["prodlda"][1])
    expected["estimator"] = _answers(estimator)
    vectorizer = Vectorizer(min_df=1)
    expected["counts"] = vectorizer.fit_transform(TEXTS).toarray().tolist()
    comparison = toy.compare(solvers="mgda", lams=0.6, steps=3, progress=False)
    objects = {
        "estimator": estimator,
        "corpus": corpus(),
        "vectorizer": vectorizer,
        "training": training,
        "model": model,
        "batch": batches[0],
        "step": steps[-1],
        "functions": [getattr(topicmodels, name) for name in FUNCTIONS],
        "trajectory": comparison.trajectories[0],
    }
    for name, value in objects.items():
        (HERE / f"{name}.pickle").write_bytes(pickle.dumps(value))
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
