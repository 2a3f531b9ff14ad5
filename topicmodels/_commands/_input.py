"""From the command's arguments to documents, parameters and saved models."""

from argparse import Namespace
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from topicmodels import _defaults as defaults
from topicmodels._commands._grouping import Columns, Wanted
from topicmodels._commands._recall import read_and_record_options, read_with_saved_options
from topicmodels._commands._tables import Table, build_documents_table
from topicmodels._commands._tokenizer import import_tokenizer
from topicmodels._commands._topic_files import read_seed_words
from topicmodels._damage import check_archive, refusing
from topicmodels._data._corpus import Corpus
from topicmodels._data._topmost import read_topmost
from topicmodels._estimator import TopicModel
from topicmodels._estimator._choices import check_parameters
from topicmodels._estimator._counting import Counting
from topicmodels._estimator._fitted import Fitted
from topicmodels._findings import Findings
from topicmodels._reading import is_topmost

PLAIN_SUM = ("sum", "none")


@dataclass(frozen=True, kw_only=True)
class Input:
    """``description`` tells the user what was read, and ``reading`` tells the model file."""

    description: str
    documents: Corpus | list[str]
    vectors: Any
    labels: list[str] | None = None
    names: list[str] | None = None
    row_numbers: list[int] | None = None
    text_column: str | None = None
    reading: dict[str, Any] | None = None
    columns: Columns = field(default_factory=Columns)

    def facts(self) -> dict[str, Any]:
        return {"read": self.description, "text_column": self.text_column}

    def build_table(self, findings: Findings) -> Table:
        return build_documents_table(findings, self.names, self.row_numbers, self.columns.kept)

    def examined_by(self, fitted: Fitted, options: Namespace) -> Findings:
        return fitted.examine(self.documents, self.vectors, self.labels, progress=not options.quiet)


def read_input(options: Namespace, fitted: Fitted | None = None) -> Input:
    """Read the command's file; for a saved model, as its fit did."""
    wanted = Wanted.of(options, None if fitted is None else fitted.columns)
    if is_topmost(options.file):
        if wanted.typed:
            raise ValueError("A TopMost folder has no columns. Leave out --keep and --by.")
        split = options.split or "train"
        corpus = read_topmost(options.file, split)
        return Input(
            description=describe_read(options.file, len(corpus), f"TopMost folder, {split} split"),
            documents=corpus,
            vectors=_read_vectors(options.embeddings, len(corpus)),
        )
    if options.split is not None:
        raise ValueError(f"--split is for a TopMost folder, which {options.file} is not.")
    columns = wanted.typed, wanted.optional
    if fitted is None or fitted.reading is None:
        (read, reading), recalled = read_and_record_options(options, *columns), ""
    else:
        reading = fitted.reading
        read, recalled = read_with_saved_options(options, reading, *columns)
    how = read.description + (f"; as at the fit, {recalled}" if recalled else "")
    return Input(
        description=describe_read(options.file, len(read.texts), how),
        documents=read.texts,
        vectors=_read_vectors(options.embeddings, len(read.texts)),
        labels=read.labels,
        names=read.names,
        row_numbers=read.row_numbers,
        text_column=read.text_column,
        reading=reading,
        columns=wanted.taken_from(read),
    )


def describe_read(file: Path, n_documents: int, how: str) -> str:
    return f"Read {n_documents:,} document{'s' * (n_documents != 1)} from {file}: {how}."


def fit_parameters(
    options: Namespace, model: str, solver: str, seed: int, n_topics: int | None = None
) -> dict[str, Any]:
    """Return the estimator's parameters for one run, checked as far as they can be unread."""
    estimator = TopicModel(
        options.topics if n_topics is None else n_topics,
        model=model,
        solver=None if solver.lower() in PLAIN_SUM else solver,
        lam=defaults.AUTO if options.lam is None else options.lam,
        model_options=dict(options.option) or None,
        min_fit=getattr(options, "min_fit", None) or 0.0,
        seed_words=options.seed_words and read_seed_words(options.seed_words),
        stability=options.stability or 0,
        tokenizer=import_tokenizer(options.tokenizer),
        random_state=seed,
        verbose=not options.quiet,
    )
    # The other flags are spelled as the parameters are.
    for name in (
        *("epochs", "batch_size", "lr", "word_ranking", "encoder", "device"),
        *("language", "stop_words", "max_words", "min_df", "max_df"),
        *("phrases", "lemmas", "keep_words"),
    ):
        estimator.set_params(**{name: getattr(options, name)})
    parameters: dict[str, Any] = estimator.get_params(deep=False)
    check_parameters(parameters)
    return parameters


def get_language(counting: Counting) -> str | None:
    """Return the name of the stop list in use."""
    return None if counting.vectorizer is None else counting.vectorizer.language_


def load_model(options: Namespace) -> Fitted:
    tokenizer = import_tokenizer(options.tokenizer)
    return Fitted.load(
        options.saved, tokenizer=tokenizer, encoder=options.encoder, device=options.device
    )


def check_spares_input(options: Namespace, outputs: list[Path]) -> None:
    flags = ("file", "embeddings", "seed_words", "stop_words", "keep_words", "phrases", "reference")
    inputs = [path for flag in flags if isinstance(path := getattr(options, flag, None), Path)]
    for output, given in product(outputs, inputs):
        if output.exists() and given.exists() and output.samefile(given):
            raise ValueError(f"The output would replace the input, {output}. Choose another --out.")


def _read_vectors(path: Path | None, n_documents: int) -> Any:
    if path is None:
        return None
    refusal = f"{path} is damaged, or is not one array of numbers. Write it with numpy.save."
    with path.open("rb") as file, refusing(refusal):
        if file.peek(2).startswith(b"PK"):  # NeuroMax's authors ship an archive of one array.
            check_archive(file)
            (vectors,) = np.load(file, allow_pickle=False).values()
        else:
            vectors = np.load(file, allow_pickle=False)
            if file.read(1):  # It has no checksum, but a wrong shape or type leaves bytes over.
                raise ValueError("the array is shorter than its file")
    if vectors.ndim != 2 or len(vectors) != n_documents:
        raise ValueError(
            f"{path} has shape {vectors.shape}, but there are {n_documents:,} documents. "
            "--embeddings needs one row for each, empty ones too."
        )
    return vectors
