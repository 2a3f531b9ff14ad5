"""Writes the archives in ``stored-abcd059``. They come from release 0.2.0 and are never rewritten.

From the repository's root, with a checkout of the release at RELEASE:

    PYTHONPATH=RELEASE:. python -P tests/released/write_stored.py RELEASE OUTPUT_DIRECTORY

Each archive's ``expected.json`` holds the results of the release's own uninterrupted runs. Only
this file uses the release's private names, to interrupt a fit and to check the stored state.
"""

import csv
import json
import pickle
import shutil
import sys
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

import gradcombine
import topicmodels
import toy
from gradcombine import History, diagnose
from tests.released import core_scenarios as core
from tests.released import topic_scenarios as topics
from tests.released.archives import serialize_result, write_archive
from topicmodels import TopicModel, Vectorizer, metrics

# The tests use another seed, so a seed or generator that is not restored changes their results.
SEED = 7
# For each search, the iterations of the loop after which its state is stored.
SEARCH_CHECKPOINTS = {"minimize": (30, 70, 130, 200), "maximize": (90,)}
# Entries of the stored state that must be nonzero, or the scenario does not cover its case.
ACTIVE_STATE = {
    "auto-boost-capped": ("scaling", "held_gap"),
    "auto-tied": ("scaling", "tied"),
    "limits": ("steering", "base"),
    "limits-infeasible": ("steering", "strained"),
}


def write_pickle(name, value):
    Path(f"{name}.pickle").write_bytes(pickle.dumps(value))


def copy_result(result):
    return json.loads(serialize_result(result))


def write_optimizer(name, scenario):
    torch.manual_seed(SEED)
    optimizer, parameters = core.build_optimizer(scenario)
    initial_warning_count = core.run_steps(scenario, optimizer, parameters, 0, scenario.stored_step)
    state = optimizer.state_dict()
    if name in ACTIVE_STATE:
        section, key = ACTIVE_STATE[name]
        assert any(json.loads(state["param_groups"][0]["msoo"])[section][key]), name
    if name.endswith(("-warned", "-infeasible", "-tied")):
        assert initial_warning_count, name
    torch.save({"optimizer": state, "parameters": parameters}, f"optimizer-{name}.pt")
    if name in core.PICKLED_SCENARIOS:
        write_pickle(f"optimizer-{name}", (optimizer, parameters))
    stored = copy_result(core.describe_optimizer(optimizer, parameters))
    warning_count = core.run_steps(
        scenario, optimizer, parameters, scenario.stored_step, scenario.final_step
    )
    final = core.describe_optimizer(optimizer, parameters)
    assert np.isfinite(final["parameters"]).all(), name
    return {"stored": stored, "final": final, "warning_count": warning_count}


def write_history(name, scenario_name, max_points):
    torch.manual_seed(SEED)
    scenario, history = core.SCENARIOS[scenario_name], History(max_points)
    run = (scenario, *core.build_optimizer(scenario))
    core.run_steps(*run, 0, scenario.stored_step, history)
    history.save(f"history-{name}.npz")
    torch.save(history.state_dict(), f"history-{name}.pt")
    write_pickle(f"history-{name}", history)
    stored = core.describe_history(history)
    core.run_steps(*run, scenario.stored_step, scenario.final_step, history)
    return {"stored": stored, "final": core.describe_history(history)}


def write_search(name):
    def save_state(phase):
        torch.save(run.search.state_dict(), f"search-{name}-{phase}.pt")
        rows = run.search.rows()
        steps[phase] = rows[-1]["stop"] if rows else 0

    run, steps = core.build_search(name, SEED), {}
    if name == "minimize":
        save_state("unstarted")
    for iteration, batch_index in enumerate(run.search(core.ShuffledBatches()), 1):
        core.run_search_step(run, batch_index)
        if iteration in SEARCH_CHECKPOINTS[name]:
            save_state(f"iteration-{iteration}")
    save_state("finished")
    final = core.describe_search(run)

    run = core.build_search(name, SEED)
    for iteration, batch_index in enumerate(run.search(core.ShuffledBatches()), 1):
        core.run_search_step(run, batch_index)
        if iteration == 135:
            break
    save_state("after-break")
    return {"stored_steps": steps, "final": final}


def write_core_files():
    parameters = core.create_parameters()
    diagnosis = diagnose(core.compute_losses(parameters, 0)[0], parameters)
    write_pickle("diagnosis", diagnosis)
    solvers = {name: core.build_solver(name) for name in core.SOLVER_ARGUMENTS}
    del solvers["CvxpySolver"]  # Only its own scenario's files require cvxpy.
    write_pickle("solvers", solvers)
    exported_names = sorted(set(gradcombine.__all__) - {"solvers", "State"})  # A module, an alias.
    write_pickle("exports", core.get_attributes(gradcombine, exported_names))
    comparison = toy.compare(starts=[(9, 9)], solvers="mgda", lams=0.6, steps=3, progress=False)
    write_pickle("toy-comparison", comparison)
    return {
        "optimizers": {name: write_optimizer(name, case) for name, case in core.SCENARIOS.items()},
        "histories": {name: write_history(name, *case) for name, case in core.HISTORIES.items()},
        "searches": {name: write_search(name) for name in core.SEARCHES},
        "diagnosis": core.get_attributes(diagnosis, (*core.DIAGNOSIS_FIELDS, "text")),
        "solver_reprs": {name: repr(solver) for name, solver in solvers.items()},
        "toy_rows": comparison.rows(),
    }


@contextmanager
def interrupt_training():
    """Raise KeyboardInterrupt in place of the third epoch."""
    from topicmodels._training._epoch import Trainer

    run_epoch = Trainer.run_epoch

    def run_or_interrupt(trainer, *arguments):
        if trainer.epoch == 2:
            raise KeyboardInterrupt
        return run_epoch(trainer, *arguments)

    with patch.object(Trainer, "run_epoch", run_or_interrupt), suppress(KeyboardInterrupt):
        yield
        raise AssertionError("The training was not interrupted.")


def write_estimator(name, options):
    documents, keywords = topics.get_inputs(name, topics.TEXTS)
    estimator = TopicModel(4, **options).fit(documents, **keywords)
    if name in topics.EDITS:
        estimator.edit(topics.EDITS[name])
    estimator.save(f"estimator-{name}.npz")
    write_pickle(f"estimator-{name}", estimator)
    return topics.describe_estimator(name, estimator)


def write_model(name):
    with interrupt_training():
        topics.train_model(name, topics.build_model(name), checkpoint=f"model-{name}.pt")
    training = topics.train_model(name, model := topics.build_model(name))
    write_pickle(f"model-{name}", (model, training))
    torch.save({"config": model.config(), "state": model.state_dict()}, f"state-dict-{name}.pt")
    return {
        "model": copy_result(topics.describe_model(model)),
        "training": topics.describe_training(training),
        "further_training": topics.describe_training(topics.train_model(name, model, epochs=1)),
    }


def write_interrupted_fit(name):
    with interrupt_training():
        topics.build_interrupted_estimator(name).fit(topics.TEXTS)
    estimator = TopicModel(4, **topics.INTERRUPTED_FITS[name]).fit(topics.TEXTS)
    proportions = estimator.transform(topics.NEW_TEXTS)
    return {"proportions": proportions, **topics.describe_training(estimator.history_)}


def write_vectorizer(name, options):
    (vectorizer := Vectorizer(**options)).fit_transform(topics.TEXTS)
    write_pickle(f"vectorizer-{name}", vectorizer)
    Path(f"vectorizer-{name}.json").write_text(json.dumps(vectorizer.config()))
    write_pickle(f"vectorizer-{name}-unfitted", Vectorizer(**options))
    return topics.describe_vectorizer(vectorizer)


def write_command_inputs():
    for prefix, rows in (("", topics.ROWS), ("new-", topics.NEW_ROWS)):
        np.save(f"{prefix}vectors.npy", topics.generate_vectors(len(rows)))
        with open(f"{prefix}documents.csv", "w", encoding="cp1252", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
            writer.writeheader()
            writer.writerows(rows)
    for file_name, text in {
        "stop-words.txt": "cheese\n",
        "keep-words.txt": "not\n",
        "seed-words.txt": "Food: bread, olive oil\n",
        "names.csv": "topic,name,drop\n1,Daily life,\n2,Daily life,\n3,,yes\n",
        "later-names.csv": "topic,name\n0,Renamed\n",
    }.items():
        Path(file_name).write_text(text)


def write_output_directories():
    for name in topics.FIT_FLAGS:
        topics.run_fit(name, name)
        with interrupt_training():
            try:
                topics.run_fit(name, f"interrupted-{name}")
            except RuntimeError as error:
                assert "status 130" in str(error)  # noqa: PT017
                raise KeyboardInterrupt from None
    shutil.copytree("grouped", "edited")
    topics.run_command("edit edited names.csv")
    shutil.copytree("grouped", "modified")
    with open("grouped/topics.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    next(row for row in rows if row["topic"] == "2")["name"] = "Entered in the table"
    with open("modified/topics.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    with TemporaryDirectory() as copy, chdir(shutil.copytree(".", Path(copy, "files"))):
        return {name: topics.run_later_commands(name) for name in topics.OUTPUT_DIRECTORIES}


def write_small_objects():
    corpus, steps, batches = topics.build_corpus(), [], []
    model = topics.build_model("prodlda")
    model.register_forward_pre_hook(lambda _, arguments: batches.extend(arguments))
    topics.train_model("prodlda", model, on_step=steps.append)
    results = {
        "documents": topicmodels.read_documents(
            "new-documents.csv", text_column="body", encoding="cp1252", keep=["id"]
        ),
        "coherence": metrics.npmi([["a", "b", "z"]], corpus, window=None),
        "perplexity": metrics.perplexity(model, corpus),
    }
    write_pickle("objects", results | {"corpus": corpus, "step": steps[-1], "batch": batches[0]})
    for module in (topicmodels, metrics, toy):
        exports = {name: getattr(module, name) for name in module.__all__ if name != "metrics"}
        write_pickle(f"exports-{module.__name__}", exports)
    return {name: vars(value) for name, value in results.items()}


def write_topic_files():
    write_command_inputs()
    write_pickle("unfitted-default", TopicModel(4))
    write_pickle("unfitted-auto-neural", TopicModel(4, epochs=2))
    return {
        "estimators": {name: write_estimator(name, x) for name, x in topics.ESTIMATORS.items()},
        "vectorizers": {name: write_vectorizer(name, x) for name, x in topics.VECTORIZERS.items()},
        "models": {name: write_model(name) for name in topics.MODELS},
        "interrupted_fits": {name: write_interrupted_fit(name) for name in topics.INTERRUPTED_FITS},
        "output_directories": write_output_directories(),
        "objects": write_small_objects(),
    }


def main():
    release, output_directory = (Path(argument).resolve() for argument in sys.argv[1:])
    for package in (gradcombine, topicmodels, toy):
        if not Path(package.__file__).resolve().is_relative_to(release):
            sys.exit(f"{package.__name__} is imported from {package.__file__}, not from {release}.")
    output_directory.mkdir(exist_ok=True)
    write_archive(output_directory / "core.tar.xz", write_core_files)
    write_archive(output_directory / "topics.tar.xz", write_topic_files)


if __name__ == "__main__":
    main()
