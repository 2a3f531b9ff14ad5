"""``topicmodels edit``."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from topicmodels._atomic import check_writable
from topicmodels._commands._existing_files import inspect_directory, list_output_files
from topicmodels._commands._folder import WritePlan, build_tables, write_folder
from topicmodels._commands._input import Input, load_model, read_input
from topicmodels._commands._origin import Origin, hash_corpus
from topicmodels._commands._outcome import Outcome
from topicmodels._commands._tables import DOCUMENTS_FILE, GROUPS_FILE, TOPICS_FILE
from topicmodels._commands._topic_files import read_names, read_top_words
from topicmodels._commands._user_columns import KEY_COLUMNS, UserColumns
from topicmodels._estimator._archive import MODEL_FILE
from topicmodels._estimator._fitted import Fitted
from topicmodels._extras import require
from topicmodels._findings import Findings, best_words
from topicmodels._overwrite import find_modified
from topicmodels._private_paths import decode_path
from topicmodels._reading import read_documents
from topicmodels._staging import clear_abandoned

# A table's words must be among so many of their topic's, since the ranking may have changed.
_WORDS_TO_RECOGNISE = 30
_LEAST_AGREEMENT = 0.98


def run(options: Namespace) -> Outcome:
    require("jinja2")
    out = options.saved
    if out.is_file():
        raise ValueError(f"{out} is a file. Give the folder that fit wrote, and then the names.")
    clear_abandoned(out)
    saved, origin = load_model(options), Origin.read(out)
    fitted = saved.viewed(min_fit=options.min_fit)
    # The folder's own table is about to be replaced, so whatever was typed in it comes first.
    typed = find_modified(out, [TOPICS_FILE], origin.file_digests) if origin else []
    for table in filter(None, [*(out / name for name in typed), options.names]):
        names = read_names(table, fitted.model.n_topics)
        _check_belongs(table, fitted)
        fitted = fitted.renamed(names)
    fitted = fitted.viewed(word_ranking=options.word_ranking)
    _locate(options, origin)
    given = read_input(options, fitted)
    has_groups = bool(given.columns.groupings)
    check_writable(out, list(list_output_files(has_groups=has_groups).values()))
    findings = given.examined_by(fitted, options)
    if not _are_the_fits(findings, given, origin, out):
        source = " and ".join(map(str, filter(None, [options.file, options.embeddings])))
        raise ValueError(
            f"The documents of {source} are not those of this fit. Name the right file with "
            "--file. For other documents, use transform, or fit again."
        )
    plan = _plan_write(options, given, saved, findings)
    fitted = replace(fitted, columns=given.columns.remembered())
    return write_folder(plan, options, given, fitted, findings, origin.warnings if origin else [])


def _plan_write(options: Namespace, given: Input, saved: Fitted, findings: Findings) -> WritePlan:
    """Carry the user's columns over, and back up each file with changes that cannot be carried."""
    out, tables = options.saved, build_tables(given, findings)
    existing = inspect_directory(out, options, has_groups=GROUPS_FILE in tables)
    # The model is this command's input, so a change to it is kept.
    existing = replace(existing, foreign=[name for name in existing.foreign if name != MODEL_FILE])
    existing.check(preserved=[MODEL_FILE, *KEY_COLUMNS], overwrite=options.overwrite)
    backups = [name for name in existing.unverifiable if name not in (MODEL_FILE, *KEY_COLUMNS)]
    has_names = any(findings.names or ()) or len(findings.topics) < findings.n_topics
    annotated = [TOPICS_FILE] if has_names else []
    changed = [name for name in existing.modified + existing.unverifiable if name in KEY_COLUMNS]
    original_findings = saved.findings(findings.corpus, findings.proportions) if changed else None
    originals = {} if original_findings is None else build_tables(given, original_findings)
    unkept = set(saved.columns["keep"] if saved.columns else ()) - given.columns.kept.keys()
    removed = {DOCUMENTS_FILE: [prefix + title for title in unkept for prefix in ("", "input_")]}
    for name in changed:
        is_complete = False
        if name in tables and (
            columns := UserColumns.read(out / name, originals[name], removed.get(name, ()))
        ):
            tables[name], is_complete = columns.append_to(tables[name])
            annotated += [name] if columns.titles and name not in annotated else []
        # Without a digest, names typed in topics.csv were not applied.
        if not is_complete or (name == TOPICS_FILE and name in existing.unverifiable):
            backups.append(name)
    return WritePlan(existing=existing, tables=tables, backups=backups, annotated=annotated)


def _check_belongs(table: Path, fitted: Fitted) -> None:
    """Another fit's topics have the same numbers, and would take the wrong names."""
    scores, vocabulary = fitted.word_scores, fitted.counting.vocabulary
    own = best_words(scores, vocabulary, _WORDS_TO_RECOGNISE)
    matches = [
        len(words & set(" ".join(own[topic]).split())) >= len(words) / 4
        for topic, words in read_top_words(table, len(own)).items()
    ]
    if matches and np.mean(matches) < 0.75:
        raise ValueError(
            f"The words in {table} are not those of this fit's topics, so it seems to be another "
            "fit's. Check its numbers against topics.csv, and remove its column of words."
        )


def _are_the_fits(findings: Findings, given: Input, origin: Origin | None, out: Path) -> bool:
    if origin is not None:
        return hash_corpus(findings.corpus, given.vectors) == origin.digest
    if not (out / DOCUMENTS_FILE).is_file():
        return True
    written = read_documents(out / DOCUMENTS_FILE, text_column="topic").texts
    found = replace(findings, merged_into=None, min_fit=0).main_topics.astype(str)
    if len(written) != len(found):
        return False
    # A merge, a drop or min_fit may have relabelled some.
    relabelled = findings.main_topics.astype(str)
    return bool(((found == written) | (relabelled == written)).mean() >= _LEAST_AGREEMENT)


def _locate(options: Namespace, origin: Origin | None) -> None:
    """Fill in the flags that say where the documents are. The model holds none of them."""
    if origin is None:
        if options.file is None:
            raise ValueError(f"{options.saved} does not say where its documents are. Pass --file.")
        return
    options.split = options.split or origin.split
    for flag, stored in (("file", origin.file), ("embeddings", origin.embeddings)):
        if getattr(options, flag) is None and stored is not None:
            path = decode_path(stored, options.saved)
            if not path.exists():
                raise FileNotFoundError(f"The fit read {path}, which has gone. Pass --{flag}.")
            setattr(options, flag, path)
