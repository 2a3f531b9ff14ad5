"""``topicmodels fit``."""

import hashlib
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topicmodels import _defaults as defaults
from topicmodels._atomic import check_writable
from topicmodels._commands._allocator import keep_freed_memory
from topicmodels._commands._existing_files import (
    ExistingFiles,
    inspect_directory,
    list_output_files,
)
from topicmodels._commands._folder import WritePlan, build_tables, write_folder
from topicmodels._commands._input import PLAIN_SUM, fit_parameters, get_language, read_input
from topicmodels._commands._outcome import Outcome
from topicmodels._commands._tables import TOPICS_FILE
from topicmodels._data._corpus import Corpus
from topicmodels._estimator._choices import is_auto, settled
from topicmodels._estimator._counting import Counting
from topicmodels._estimator._fitting import count, fit
from topicmodels._extras import require

_KEY_LENGTH = 16


def run(options: Namespace) -> Outcome:
    said: list[str] = []
    show = warnings.showwarning

    def note(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        said.append(str(message))
        show(message, *arguments, **keywords)

    with warnings.catch_warnings():
        warnings.showwarning = note
        outcome = _fit(options, said)
    pattern = f"checkpoint-{'[0-9a-f]' * _KEY_LENGTH}.pt"
    if others := ", ".join(sorted(path.name for path in options.out.glob(pattern))):
        body, _, last = outcome.text.rpartition("\n")
        text = f"{body}\nKept the checkpoints of other, unfinished fits: {others}\n{last}"
        return replace(outcome, text=text)
    return outcome


def _fit(options: Namespace, said: list[str]) -> Outcome:
    out, names = options.out, list(list_output_files(has_groups=bool(options.by)).values())
    # Whatever can fail should fail before the training.
    require("jinja2")
    if options.lam is not None and options.solver.lower() in PLAIN_SUM:
        raise ValueError("The plain sum has no lambda. Leave out --lam, or choose a --solver.")
    parameters = fit_parameters(options, options.model, options.solver, options.seed)
    _check_existing_files(options)
    given = read_input(options)
    counting, corpus = count(parameters, given.documents, given.vectors)
    check_writable(out, names)

    if given.text_column is not None and not options.quiet:
        # After hours of training is late to learn of a wrong column.
        parameters["verbose"] = f"Training on {given.text_column[:30]!r}"
    keep_freed_memory()
    counting, corpus = _match_checkpoint_tokenization(out, parameters, counting, corpus)
    checkpoint = _checkpoint_file(out, parameters, counting, corpus)
    try:
        fitted, findings = fit(parameters | {"checkpoint": checkpoint}, counting, corpus)
        fitted = replace(fitted, reading=given.reading, columns=given.columns.remembered())
        findings = findings.with_labels(given.labels)
        existing = _check_existing_files(options)  # A file may have changed during training.
        backups = [name for name in existing.modified if name == TOPICS_FILE]
        backups += [] if options.overwrite else existing.unverifiable
        plan = WritePlan(existing=existing, tables=build_tables(given, findings), backups=backups)
        outcome = write_folder(plan, options, given, fitted, findings, said)
    except FloatingPointError:
        checkpoint.unlink(missing_ok=True)  # It leads only to the same step again.
        raise
    except BaseException as error:
        if checkpoint.exists() and not isinstance(error, ValueError):
            error.add_note("Run the same command again to resume.")
        raise
    checkpoint.unlink(missing_ok=True)
    return outcome


def _check_existing_files(options: Namespace) -> ExistingFiles:
    existing = inspect_directory(options.out, options, has_groups=bool(options.by))
    existing.check(preserved=[TOPICS_FILE], overwrite=options.overwrite)
    return existing


def _match_checkpoint_tokenization(
    out: Path, parameters: dict[str, Any], counting: Counting, corpus: Corpus
) -> tuple[Counting, Corpus]:
    """Tokenize as an earlier release did if ``out`` holds its checkpoint of this run."""
    if _checkpoint_file(out, parameters, counting, corpus).exists() or not any(
        out.glob("checkpoint-*.pt")
    ):
        return counting, corpus
    for retokenized in counting.recount_by_released_rules(corpus):
        if _checkpoint_file(out, parameters, *retokenized).exists():
            return retokenized
    return counting, corpus


def _checkpoint_file(
    out: Path, parameters: dict[str, Any], counting: Counting, corpus: Corpus
) -> Path:
    """Name the file after the run, so that an abandoned run is never in a different one's way."""
    if is_auto(parameters["language"]):  # Earlier releases keyed on their default, "english".
        parameters = parameters | {"language": get_language(counting)}
    settings = {
        name: value
        for name, value in settled(parameters).items()
        if name not in ("verbose", "tokenizer")
        and (name, value) not in list(defaults.ADDED_PARAMETERS.items())
    }
    key = hashlib.sha256(repr((settings, corpus.vocabulary)).encode(errors="replace"))
    for array in (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data):
        key.update(array)
    if corpus.document_vectors is not None:
        key.update(np.ascontiguousarray(corpus.document_vectors).data)
    return out / f"checkpoint-{key.hexdigest()[:_KEY_LENGTH]}.pt"
