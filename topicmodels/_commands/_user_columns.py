"""Carry the columns that a user added to a table over to the table that replaces it."""

from __future__ import annotations

import csv
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from topicmodels._commands._tables import (
    DOCUMENTS_FILE,
    GROUPS_FILE,
    TOPICS_FILE,
    Table,
    unescape_formulas,
)
from topicmodels._reading._columns import fold
from topicmodels._reading._dialect import long_cells

Key = tuple[str, ...]

KEY_COLUMNS = {
    TOPICS_FILE: ("topic",),
    DOCUMENTS_FILE: ("row",),
    GROUPS_FILE: ("by", "group", "topic"),
}
# edit applies these columns of topics.csv to the model.
_APPLIED_COLUMNS = ("name", "drop", "merged")
_MAX_TITLE_ROWS = 20
# The tables round to four decimals, and the last ones vary between machines.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class UserColumns:
    """``is_complete`` is false if the table has changes besides these columns and the names."""

    key_columns: tuple[str, ...]
    titles: list[str]
    cells: dict[Key, list[str]]
    is_complete: bool

    @classmethod
    def read(cls, path: Path, original: Table, removed: Collection[str]) -> UserColumns | None:
        """Compare the file with ``original``; return None if it is not a version of that table.

        ``removed`` are the titles of generated columns that ``original`` no longer has.
        """
        key_columns = KEY_COLUMNS[path.name]
        with suppress(UnicodeError, csv.Error), long_cells():
            for delimiter in ",;\t|":
                with path.open(encoding="utf-8-sig", newline="") as file:
                    rows = csv.reader(file, delimiter=delimiter)
                    for index, header in enumerate(islice(rows, _MAX_TITLE_ROWS)):
                        if set(key_columns) <= set(map(fold, header)):
                            table = Table(header, rows)
                            return _compare_tables(path.name, table, original, removed, index > 0)
        return None

    def append_to(self, table: Table) -> tuple[Table, bool]:
        """Return ``table`` with these columns, and whether it holds all of the user's changes."""
        if not self.titles:
            return table, self.is_complete
        remaining, blank = dict(self.cells), [""] * len(self.titles)
        rows = [
            [*row, *remaining.pop(key, blank)] for key, row in _index_rows(table, self.key_columns)
        ]
        return Table([*table.header, *self.titles], rows), self.is_complete and not remaining


def _compare_tables(
    name: str, table: Table, original: Table, removed: Collection[str], has_title: bool
) -> UserColumns:
    key_columns, applied = KEY_COLUMNS[name], _APPLIED_COLUMNS if name == TOPICS_FILE else ()
    header = list(map(unescape_formulas, table.header))
    # From a column's index in the file to its index in the original. Exact titles match first.
    generated: dict[int, int] = {}
    normalizers: list[Callable[[str], str]] = [str, fold]
    for normalize in normalizers:
        for target, title in enumerate(original.header):
            matches = (i for i, cell in enumerate(header) if normalize(cell) == normalize(title))
            source = next((index for index in matches if index not in generated), None)
            if source is not None and target not in generated.values():
                generated[source] = target
    titles = {original.header[target]: source for source, target in generated.items()}
    compared = {
        source: generated[source]
        for title, source in titles.items()
        if title not in (*applied, *key_columns)
    }
    added = [i for i, title in enumerate(header) if i not in generated and title not in removed]
    is_complete = not has_title and len(original.header) + len(added) == len(header)
    is_complete &= len(generated) == len(original.header)

    expected_rows, cells = dict(_index_rows(original, key_columns)), dict[Key, list[str]]()
    for row in table.rows:
        if not any(row):
            continue
        is_complete &= not any(row[len(header) :])
        row = [*row, *[""] * (len(header) - len(row))]
        key = tuple(_normalize_key(row[titles[title]]) for title in key_columns)
        expected = expected_rows.pop(key, None)
        if expected is None:  # A row that only names a merged topic separates it again.
            is_complete &= bool(applied) and key[0].isdecimal()
            is_complete &= not any(row[source] for source in compared)
        else:
            is_complete &= all(_is_equal(row[s], expected[t]) for s, t in compared.items())
        if any(values := [row[index] for index in added]):
            is_complete &= cells.setdefault(key, values) == values
    if added[:1] == [0] and not header[0] and all(row[0].isdecimal() for row in cells.values()):
        # The index that pandas writes by default.
        added, cells = added[1:], {key: row[1:] for key, row in cells.items() if any(row[1:])}
    added_titles = [header[index] for index in added]
    return UserColumns(key_columns, added_titles, cells, is_complete and not expected_rows)


def _index_rows(table: Table, key_columns: tuple[str, ...]) -> Iterator[tuple[Key, Any]]:
    indices = [table.header.index(title) for title in key_columns]
    return ((tuple(_normalize_key(row[index]) for index in indices), row) for row in table.rows)


def _normalize_key(cell: Any) -> str:
    return unescape_formulas(str(cell)).strip().removesuffix(".0")


def _is_equal(cell: str, expected: Any) -> bool:
    """Allow for a spreadsheet's notation: decimal commas, exponents and TRUE."""
    if isinstance(expected, bool):
        return cell.lower() == str(expected).lower()
    if isinstance(expected, int | float):
        with suppress(ValueError):
            number = float(cell.replace(",", "."))
            return cell == str(expected) or math.isclose(number, expected, abs_tol=_TOLERANCE)
    text = "" if expected is None else str(expected).replace("\0", "\N{REPLACEMENT CHARACTER}")
    return unescape_formulas(cell) == unescape_formulas(text)
