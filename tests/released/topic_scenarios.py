"""The fits and commands whose files release 0.2.0 stored in ``stored-abcd059/topics.tar.xz``.

The writer and the tests make the same calls, all public.
"""

import csv
import io
import json
import runpy
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import topicmodels
from gradcombine import AdaptiveLambda, FairGrad
from topicmodels import Corpus, TopicModel

SUBJECTS = {
    "pets": "cat dogs kitten puppies dog cats",
    "travel": "bus trains ticket station train buses",
    "food": "bread soups butter crème soup cheese",
    "phones": "5G screens battery charger screen C++",
}
PHRASES = ["guinea pig", "New York", "olive oil", "customer service"]


def generate_rows(counts, seed):
    """Return a table with ``counts[i]`` documents of subject i."""
    generator, rows = np.random.RandomState(seed), []
    for (subject, words), phrase, count in zip(SUBJECTS.items(), PHRASES, counts, strict=True):
        for _ in range(count):
            index = len(rows)
            subject_words = generator.choice(words.split(), generator.randint(4, 9))
            other = generator.choice(" ".join(SUBJECTS.values()).split())
            ending = f" and the {phrase}" if index % 3 else ", not again"
            rows.append(
                {
                    "id": f"{index:03}",
                    "body": f"{' '.join(subject_words)} {other}{ending}",
                    "subject": subject,
                    "region": ("north", "south")[index % 2],
                    "sent": f"2024-{index % 3 + 1:02}-{index % 27 + 1:02}",
                }
            )
    return rows


def generate_vectors(count):
    """Return multiples of 1/8, which are the same bits on every CPU."""
    return (np.arange(3 * count).reshape(count, 3) ** 2 % 17 + 1) / 8


ROWS, NEW_ROWS = generate_rows((15, 12, 10, 8), seed=0), generate_rows((2, 2, 2, 2), seed=1)
TEXTS = [row["body"] for row in ROWS]
NEW_TEXTS = [*(row["body"] for row in NEW_ROWS), "zebra quartz violin cat", ""]

SMALL = {"hidden_size": 3}
ADVERSARIAL = {**SMALL, "critic_steps": 1}
# Each model's class and options, by name.
MODELS = {
    "mixture": ("Mixture", {}),
    "ecrtm": ("ECRTM", SMALL),
    "neuromax": ("NeuroMax", SMALL),
    "ntm-acl": ("NTMACL", SMALL),
    "tomcat": ("ToMCAT", ADVERSARIAL),
    "bat": ("BAT", ADVERSARIAL),
    "atm": ("ATM", ADVERSARIAL),
    "prodlda": ("ProdLDA", SMALL),
    "nvdm": ("NVDM", SMALL),
    "etm": ("ETM", SMALL),
    "scholar": ("Scholar", SMALL),
    "clntm": ("CLNTM", {**SMALL, "n_replaced": 2}),
    "fastopic": ("FASTopic", {}),
    "lda": ("LDA", {}),
}
WORD_OPTIONS = {"phrases": True, "lemmas": True, "stop_words": ["cheese"], "keep_words": ["not"]}
# Release 0.2.0 resolved model="auto" with a neural setting to ECRTM.
AUTO_NEURAL = {"epochs": 2, "model_options": SMALL}
ESTIMATORS = {
    **{
        name: {"model": name, "epochs": 2, "model_options": options, "max_words": 12}
        for name, (_, options) in MODELS.items()
    },
    "default": {},
    "edited": {
        **WORD_OPTIONS,
        "seed_words": {"Food": ["bread", "olive oil"]},
        "stability": 2,
        "min_fit": 0.1,
        "word_ranking": "frequency",
    },
    "listed-phrases": {"phrases": PHRASES[:2], "language": None, "min_df": 2, "max_df": 0.5},
    "tokenizer": {"tokenizer": str.split, "random_state": 3},
    "count-matrix": {},
    "solver-object": {
        "model": "prodlda",
        "model_options": SMALL,
        "solver": FairGrad(alpha=1.0),
        "lam": AdaptiveLambda(temperature=1.0),
        "msoo_options": {"normalize": "auto", "priorities": {"kl": 0.5}},
        **{"epochs": 2, "batch_size": 16, "lr": 0.01},
    },
    "plain-sum": {"model": "prodlda", "model_options": SMALL, "solver": None, "epochs": 2},
    "auto-neural": AUTO_NEURAL,
}
EDITS = {"edited": {1: "Daily life", 2: "Daily life", 3: None}}
USES_VECTORS = ("mixture", "neuromax", "fastopic")
VECTORIZERS = {
    "default": {},
    "word-options": WORD_OPTIONS,
    "listed-phrases": ESTIMATORS["listed-phrases"],
    "vocabulary": {"vocabulary": ["cat", "new york", "5g"]},
    "tokenizer": {"tokenizer": str.split, "max_words": 10},
}


def get_inputs(name, texts):
    """Return the documents, and the keywords that go with them, for ``ESTIMATORS[name]``."""
    if name == "count-matrix":
        words = " ".join(SUBJECTS.values()).split()
        return np.array([[text.split().count(word) for word in words] for text in texts]), {}
    return texts, {"document_vectors": generate_vectors(len(texts))} if name in USES_VECTORS else {}


def describe_estimator(name, estimator):
    documents, keywords = get_inputs(name, NEW_TEXTS)
    parameters = estimator.get_params(deep=False)
    description = {
        "class": type(estimator.model_).__name__,
        # How model="auto" is reported is left open; "class" checks what it resolved to.
        "parameters": {
            key: value
            for key, value in parameters.items()
            if key != "model" and isinstance(value, str | int | float | list | dict | None)
        },
        "vocabulary": estimator.vocabulary_,
        "topic_names": estimator.topic_names_,
        "stability": estimator.stability_,
        "losses": estimator.history_.losses,
        "weights": estimator.history_.weights,
        "top_words": estimator.top_words(3),
        "proportions": estimator.transform(documents, **keywords),
        "predictions": estimator.predict(documents, **keywords),
        "fit_scores": estimator.fit_scores(documents, **keywords),
    }
    if name not in ("count-matrix", *USES_VECTORS):
        description["nearest_topics"] = estimator.ask("bread and soup")
    for ranking in ("distinctive", "correlation", "frequency", "model"):
        description[f"{ranking} scores"] = estimator.set_params(word_ranking=ranking).components_
    estimator.set_params(word_ranking=parameters["word_ranking"])
    return description


def describe_vectorizer(vectorizer):
    counts = vectorizer.transform(NEW_TEXTS).toarray()
    return {"counts": counts, "tokens": list(vectorizer.tokens(NEW_TEXTS))}


def build_corpus():
    return Corpus(
        np.arange(48).reshape(8, 6) ** 2 % 7,
        "abcdef",
        labels=[0, 1] * 4,
        texts=TEXTS[:8],
        word_vectors=generate_vectors(6),
        document_vectors=generate_vectors(8),
    )


def describe_corpus(corpus):
    names = ("vocabulary", "labels", "texts", "word_vectors", "document_vectors")
    return {"counts": corpus.counts.toarray()} | {name: getattr(corpus, name) for name in names}


# The keywords of train() that differ from the defaults, by model.
TRAINING_OPTIONS = {
    "ecrtm": {"solver": FairGrad(alpha=1.0), "lam": AdaptiveLambda(1.0), "normalize": "auto"},
    "prodlda": {"solver": "sum", "lam": 0, "limits": {"kl": 0.01}},
    "nvdm": {"solver": None},
    "etm": {"solver": "moco", "priorities": {"kl": 0.5}},
    "scholar": {"solver": "mgda", "refresh": 3, "seed": 5},
}


def build_model(name):
    class_name, options = MODELS[name]
    return getattr(topicmodels, class_name).from_corpus(build_corpus(), 2, **options).double()


def train_model(name, model, **keywords):
    """Train for three epochs of two steps."""
    schedule = {"epochs": 3, "batch_size": 4, "halve_lr_every": 2}
    options = schedule | TRAINING_OPTIONS.get(name, {}) | keywords
    return topicmodels.train(model, build_corpus(), **options)


def describe_model(model):
    return {
        "proportions": topicmodels.topic_proportions(model, build_corpus()),
        "word_scores": model.topic_word_scores(),
    }


def describe_training(training):
    return {"losses": training.losses, "weights": training.weights}


# Fits that were interrupted after two epochs. Each neural epoch is one step.
INTERRUPTED_FITS = {
    "mixture": {**WORD_OPTIONS, "seed_words": {"Food": ["bread"]}},
    "prodlda": {"model": "prodlda", "model_options": SMALL, "epochs": 3, "solver": "mgda"},
    "auto-neural": AUTO_NEURAL | {"epochs": 3},
}


def build_interrupted_estimator(name, **keywords):
    return TopicModel(4, checkpoint=f"estimator-{name}.pt", **INTERRUPTED_FITS[name] | keywords)


READING_FLAGS = "--text-column body --label-column subject --separator ; --encoding cp1252"
WORD_FLAGS = "--phrases --lemmas --stop-words stop-words.txt --keep-words keep-words.txt"
# The flags of `topicmodels fit`, by output directory.
FIT_FLAGS = {
    "grouped": f"{WORD_FLAGS} --seed-words seed-words.txt --stability 2 --min-fit 0.1 "
    "--by region sent:month --keep id",
    "embeddings": "--embeddings vectors.npy --tokenizer builtins:str.split",
    "auto-neural": "--epochs 3 --option hidden_size=3",
}
# "edited" is "grouped" after `edit`; "modified" has a name in topics.csv that is not yet applied.
OUTPUT_DIRECTORIES = [*FIT_FLAGS, "edited", "modified"]


def run_command(command_line):
    """Run ``python -m topicmodels`` in this process, and return its JSON output."""
    arguments = ["topicmodels", *command_line.split(), "--json", "--quiet"]
    with patch.object(sys, "argv", arguments), redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("topicmodels", run_name="__main__")
        except SystemExit as error:
            if error.code:
                raise RuntimeError(f"{command_line!r} exited with status {error.code}.") from None
    result = json.loads(output.getvalue())
    result.pop("files", None)  # Absolute paths.
    return result


def run_fit(name, output_directory, extra_flags=""):
    flags = f"--topics 4 {READING_FLAGS} {FIT_FLAGS[name]} {extra_flags}"
    return run_command(f"fit documents.csv --out {output_directory} {flags}")


def read_table(path):
    def parse_cell(cell):
        with suppress(ValueError):
            return float(cell) if "." in cell else cell
        return cell

    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return [{column: parse_cell(cell) for column, cell in row.items()} for row in rows]


def read_tables(directory):
    return {path.name: read_table(path) for path in sorted(Path(directory).glob("*.csv"))}


def select_keys(result, *keys):
    return {key: result[key] for key in keys}


def run_later_commands(name):
    """Use and then edit an output directory. No reading flag is given: the model stores them."""
    has_embeddings = name == "embeddings"
    tokenizer = "--tokenizer builtins:str.split" * has_embeddings
    new_input = f"new-documents.csv {tokenizer} " + "--embeddings new-vectors.npy" * has_embeddings
    estimator = TopicModel.load(name, tokenizer=str.split if has_embeddings else None)
    vectors = generate_vectors(len(NEW_TEXTS)) if has_embeddings else None
    results = {
        "topic_names": estimator.topic_names_,
        "predictions": estimator.predict(NEW_TEXTS, document_vectors=vectors),
        "ask": run_command(f"ask {name} bread soup {tokenizer}"),
        "evaluate": select_keys(run_command(f"evaluate {name} {new_input}"), "scores"),
    }
    run_command(f"transform {name} {new_input} --out transformed-{name}")
    results["transform"] = read_tables(f"transformed-{name}")
    edited = run_command(f"edit {name} later-names.csv {tokenizer}")
    results["edit"] = select_keys(edited, "n_documents", "n_unplaced", "scores", "topics")
    return results | {"edited_tables": read_tables(name)}
