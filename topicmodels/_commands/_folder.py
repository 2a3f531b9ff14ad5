"""The folder of results, which ``fit`` writes and ``edit`` writes again."""

import shutil
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from topicmodels._atomic import replacing_together
from topicmodels._commands._existing_files import (
    ExistingFiles,
    choose_backup_name,
    list_output_files,
)
from topicmodels._commands._input import Input, get_language
from topicmodels._commands._origin import ORIGIN_FILE, REPORT_FILE, Origin, hash_corpus
from topicmodels._commands._outcome import Outcome, in_a_line, table
from topicmodels._commands._tables import (
    DOCUMENTS_FILE,
    GROUPS_FILE,
    TOPICS_FILE,
    Table,
    build_groups_table,
    build_topics_table,
    describe_unplaced,
    spelled,
    topic_records,
    write_csv,
)
from topicmodels._estimator._archive import MODEL_FILE
from topicmodels._estimator._fitted import Fitted
from topicmodels._findings import Findings
from topicmodels._overwrite import hash_file
from topicmodels._private_paths import encode_path, redact_paths
from topicmodels._report import write_report


@dataclass(frozen=True, kw_only=True)
class WritePlan:
    """What to write over the ``existing`` files.

    Attributes:
        tables: By file name.
        backups: The names of the existing files to copy first.
        annotated: As in `Origin`.
    """

    existing: ExistingFiles
    tables: Mapping[str, Table]
    backups: Sequence[str]
    annotated: list[str] = field(default_factory=list)


def build_tables(given: Input, findings: Findings) -> dict[str, Table]:
    tables = {
        TOPICS_FILE: build_topics_table(findings),
        DOCUMENTS_FILE: given.build_table(findings),
    }
    if groups := given.columns.groups(findings):
        tables[GROUPS_FILE] = build_groups_table(groups, findings)
    return tables


def write_folder(
    plan: WritePlan,
    options: Namespace,
    given: Input,
    fitted: Fitted,
    findings: Findings,
    warnings: list[str],
) -> Outcome:
    out, groups = plan.existing.directory, given.columns.groups(findings)
    outputs, source = list_output_files(has_groups=bool(groups)), options.file.resolve().name
    backups = {name: choose_backup_name(out / name) for name in plan.backups}
    files = outputs | {f"earlier_{Path(name).stem}": backup for name, backup in backups.items()}
    paths = [value for value in vars(options).values() if isinstance(value, Path)]
    warnings = list(dict.fromkeys(redact_paths(warning, paths) for warning in warnings))
    with replacing_together(out, list(files.values())) as staging:
        for name, backup in backups.items():
            shutil.copyfile(out / name, staging / backup)
        fitted.save(staging / MODEL_FILE, final_directory=out)
        for name, contents in plan.tables.items():
            write_csv(staging / name, *contents)
        write_report(
            staging / REPORT_FILE,
            findings,
            fitted.history,
            f"Topics of {source}",
            fitted.method,
            groups=groups,
            warnings=warnings,
            source=source,
            row_numbers=given.row_numbers,
            columns=({} if given.names is None else {"file": given.names}) | given.columns.kept,
        )
        Origin(
            file=encode_path(options.file, out),
            embeddings=options.embeddings and encode_path(options.embeddings, out),
            split=options.split,
            digest=hash_corpus(findings.corpus, given.vectors),
            warnings=warnings,
            file_digests={n: hash_file(staging / n) for n in outputs.values() if n != ORIGIN_FILE},
            annotated=plan.annotated,
        ).write(staging)
    if GROUPS_FILE in plan.existing.owned and not groups:  # It is out of date.
        (out / GROUPS_FILE).unlink(missing_ok=True)
    return _describe(findings, fitted, given, out, files, backups)


def _describe(
    findings: Findings,
    fitted: Fitted,
    given: Input,
    out: Path,
    files: dict[str, str],
    backups: dict[str, str],
) -> Outcome:
    topics, corpus = topic_records(findings), findings.corpus
    method, language = fitted.method, get_language(fitted.counting)
    facts = {
        "method": method,
        "language": language,
        **given.facts(),
        "n_documents": len(corpus),
        "n_empty": findings.n_empty,
        "n_unplaced": findings.n_unplaced,
        "n_words": len(corpus.vocabulary),
        "scores": (scores := findings.scores()),
        "topics": topics,
        "files": {role: str((out / name).resolve()) for role, name in files.items()},
    }
    rows = [
        {
            "topic": str(t["topic"]),
            "documents": f"{t['documents']:,}",
            "npmi": f"{t['npmi']:.2f}",
            **({"stability": f"{t['stability']:.2f}"} if "stability" in t else {}),
            **({"name": t["name"]} if any(findings.names or ()) else {}),
            "words": spelled(t["words"], corpus.vocabulary),
        }
        for t in sorted(topics, key=lambda topic: -topic["documents"])
        if not t["drop"]
    ]
    lines = [
        table(list(rows[0]), [list(row.values()) for row in rows], left=["name", "words"]),
        f"\n{given.description}",
        f"{len(corpus.vocabulary):,} words. {method}.",
        f"Stop words: {language or 'none'} (--language).",
        *describe_unplaced(findings),
        f"Scores: {in_a_line(scores)}",
        f"Wrote {', '.join(files.values())} in {out}",
        *(f"The previous {name} is saved as {backup}." for name, backup in backups.items()),
        f"Open {(out / files['report']).resolve()}",
    ]
    return Outcome(facts, "\n".join(lines))
