"""The CSV files, written so that a spreadsheet shows them as they are."""

import csv
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from topicmodels._findings import NO_TOPIC, Findings, excerpt, has_words
from topicmodels._groups import Groups, group_records

DOCUMENTS_FILE, GROUPS_FILE, TOPICS_FILE = "documents.csv", "groups.csv", "topics.csv"
_EXCERPT_LENGTH = 200
_NEGATIVE_NUMBER = re.compile(r"-[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
# With a list separator other than the comma, a spreadsheet does not see the quotes around a cell,
# and starts a new one after each separator or line break in it.
_CELL_START = r"(^|[;|\t\r\n])"
_FORMULA = r'(?=(?:"|[^\S\t\r\n])*[=+@-])'
_UNESCAPED_FORMULA = re.compile(_CELL_START + _FORMULA)
_ESCAPED_FORMULA = re.compile(f"{_CELL_START}'{_FORMULA}")


class Table(NamedTuple):
    """``rows`` may be an iterator."""

    header: Sequence[str]
    rows: Iterable[Sequence[Any]]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    n_rows = longest = 0
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        for row in chain([header], rows):
            cells = list(row)
            for at, cell in enumerate(cells):
                if isinstance(cell, str):
                    cells[at] = escape_formulas(cell)
                    longest = max(longest, len(cells[at]))
            writer.writerow(cells)
            n_rows += 1
    _warn_of_size(path.name, n_rows, len(header), longest)


def topic_records(findings: Findings) -> list[dict[str, Any]]:
    """Return the topics, and then those that are dropped, so that an edit can bring them back."""
    sizes, words, stability = findings.sizes.tolist(), findings.top_words(), findings.stability
    dropped = [] if findings.merged_into is None else findings.parts(NO_TOPIC)
    return [
        {
            "topic": topic,
            "documents": sizes[topic],
            "share": round(sizes[topic] / max(sum(sizes), 1), 4),
            "npmi": round(findings.coherence.per_topic[topic], 4),
            "words": words[topic],
            **({} if stability is None else {"stability": round(float(stability[topic]), 4)}),
            "name": findings.name(topic),
            "drop": topic in dropped,
            "merged": findings.parts(topic)[1:],
        }
        for topic in [*findings.topics, *dropped]
    ]


def spelled(words: Sequence[str], vocabulary: Sequence[str]) -> str:
    """Join words with spaces, or with commas where some entries are phrases."""
    return (", " if any(" " in entry for entry in vocabulary) else " ").join(words)


def build_topics_table(findings: Findings) -> Table:
    records = topic_records(findings)
    for record in records:
        record["words"] = spelled(record["words"], findings.corpus.vocabulary)
        record["drop"] = "yes" if record["drop"] else ""
        record["merged"] = " ".join(map(str, record["merged"]))
    return Table(list(records[0]), [list(record.values()) for record in records])


def build_groups_table(groups: Sequence[Groups], findings: Findings) -> Table:
    records = [record for table in groups for record in group_records(table, findings)]
    return Table(list(records[0]), [list(record.values()) for record in records])


def build_documents_table(
    findings: Findings,
    names: Sequence[str] | None,
    row_numbers: Sequence[int] | None,
    kept: Mapping[str, Sequence[str]],
) -> Table:
    """Return one row for each document, in order, counting from 1."""
    corpus, topics, fit = findings.corpus, findings.main_topics.tolist(), findings.fit
    own: dict[str, Any] = {
        "row": range(1, len(corpus) + 1),
        "name": names,
        "label": findings.labels,
        "topic": topics,
        "name_of_topic": map(findings.name, topics) if any(findings.names or ()) else None,
        "empty": (~has_words(corpus)).tolist(),
        "text": (excerpt(corpus, row, _EXCERPT_LENGTH) for row in range(len(corpus))),
        "fit": None if fit is None else fit.astype(float).round(4).tolist(),
        "source_row": row_numbers,
    }
    columns = [(title, cells) for title, cells in own.items() if cells is not None]
    proportions = [f"topic_{topic}" for topic in range(findings.n_topics)]
    # Whether or not an edit has added it yet, so that a kept column keeps its title.
    taken = {title for title, _ in columns} | {"name_of_topic", *proportions}
    columns[1:1] = [(f"input_{name}" if name in taken else name, kept[name]) for name in kept]
    rows = (
        [*cells, *shares.astype(float).round(6).tolist()]
        for *cells, shares in zip(*(c for _, c in columns), findings.proportions, strict=True)
    )
    return Table([*(title for title, _ in columns), *proportions], rows)


def describe_unplaced(findings: Findings) -> list[str]:
    """Return a line about each kind of document with no topic."""
    kinds = {
        "with no word that was counted": findings.n_empty,
        "below --min-fit, or of a dropped topic": findings.n_unplaced,
    }
    return [f"Documents {kind}: {n:,}. Their topic is -1." for kind, n in kinds.items() if n]


def describe_unknown(findings: Findings, file: Path) -> str:
    return (
        f"No document in {file} holds any word that the model knows, such as "
        f"{findings.top_words()[0][0]!r}. Check the file, and its --text-column."
    )


def escape_formulas(text: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could start a formula in ``text``."""
    # pandas truncates a cell at a NUL.
    text = text.replace("\0", "\N{REPLACEMENT CHARACTER}")
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _UNESCAPED_FORMULA.sub(r"\1'", text)


def unescape_formulas(text: str) -> str:
    return _ESCAPED_FORMULA.sub(r"\1", text)


def _warn_of_size(name: str, n_rows: int, n_columns: int, longest: int) -> None:
    for found, limit, unit, cure in (
        (n_rows, _EXCEL_ROWS, "rows", "give transform the documents in parts"),
        (n_columns, _EXCEL_COLUMNS, "columns", "ask for fewer topics"),
        (longest, _EXCEL_CHARACTERS, "characters in one cell", "leave that column out of --keep"),
    ):
        if found > limit:
            warnings.warn(
                f"{name} has {found:,} {unit}, and Excel opens only {limit:,}. The file is whole: "
                f"read it with a tool such as pandas or R, or {cure}.",
                stacklevel=1,
            )
