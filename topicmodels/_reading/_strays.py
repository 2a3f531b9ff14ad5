"""Notice where a stray quotation mark, closed by another further down, joins several rows."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from topicmodels._reading._columns import column, is_figure

_KINDS = {"empty", "figure", "phrase", "code", "word"}
_BREAK = re.compile(r"[\r\n]")
_ID = re.compile(r"([^\d\s]*)(\d{1,18})\s*")
# A single column's only quoted cell may well be a text of a few lines.
_MOST_LINES_IN_A_LONE_TEXT = 10


class Record(NamedTuple):
    """A row: its first line's number, its lines if it has quotes, its cells."""

    number: int
    lines: list[str]
    cells: list[str]


class StrayQuotes:
    """Watches a file's records go by. Joined rows are valid CSV, so only their look can tell."""

    def __init__(self, separator: str, quote: str, width: int, sample: Sequence[Record]) -> None:
        self._separator, self._quote, self._width = separator, quote, width
        self._opening = re.compile(f"(?:^|{re.escape(separator)}) *{quote}")
        rows = [record.cells for record in sample]
        self._kinds = [set(map(_kind, column(rows, index))) for index in range(width)]
        if separator == "\t":
            # Prose has no tabs, so that words of any kind will do.
            for index, kinds in enumerate(self._kinds):
                if kinds != {"figure"}:
                    # A tab at the start of a line, though, may indent a paragraph.
                    kinds |= _KINDS if index else _KINDS - {"empty"}
        self._needed = self._bare = False
        self._records = self._quoted = 0
        self._joined: list[tuple[int, int]] = []
        self._in_sequence = 0
        self._previous: list[list[str]] = []
        # The latest record that looks like rows, split into them, below the row before it.
        self._run: list[list[str]] = []

    def watch(self, record: Record) -> None:
        self._records += 1
        previous, self._previous = self._previous, [record.cells]
        if self._run:
            self._in_sequence += self._counts_up([*self._run, self._first_row(record)])
            self._run = []
        quote, first = self._quote, "".join(record.lines[:1])
        if not self._opening.search(first):
            self._bare |= quote in first and f"\\{quote}" not in first
            return
        self._quoted += 1
        if len(record.lines) > 1 and self._looks_like_rows(record):
            self._joined.append((record.number, record.number + len(record.lines) - 1))
            self._run = previous + [ln.split(self._separator) for ln in record.lines if ln.strip()]
            self._previous = self._run[-1:]
            self._needed |= any(2 * quote in line for line in record.lines)
        else:
            self._needed |= len(record.lines) > 1 or 2 * quote in first
            self._needed |= any(self._separator in cell for cell in record.cells)

    def joined(self) -> list[tuple[int, int]]:
        """Return the first and last line of each record that looks like several."""
        # In a single column any line is like a row, so that there must be another sign.
        is_long = any(last - first >= _MOST_LINES_IN_A_LONE_TEXT for first, last in self._joined)
        has_sign = not self._needed and (self._bare or (is_long and self._quoted == 1))
        return self._joined if self._width > 1 or has_sign else []

    def are_stray(self) -> bool:
        """Say whether there is evidence that the joined records are not what their writer meant."""
        # A writer that puts quotes around cells leaves no quotation mark in a bare one.
        if self._width == 1:
            return self._bare and self._quoted == 1
        if self._needed or 2 * (self._quoted - len(self._joined)) >= self._records:
            return False
        return self._bare or self._in_sequence + self._counts_up(self._run) == len(self._joined)

    def _first_row(self, record: Record) -> list[str]:
        return record.lines[0].split(self._separator) if len(record.lines) > 1 else record.cells

    def _counts_up(self, rows: Sequence[list[str]]) -> bool:
        """Say whether a column has ids in sequence, such as "s7", "s8" and "s9"."""
        for index in range(self._width):
            ids = [found for cell in column(rows, index) if (found := _ID.fullmatch(cell))]
            starts = {(found[1], int(found[2]) - at) for at, found in enumerate(ids)}
            if len(ids) == len(rows) > 2 and len(starts) == 1:
                return True
        return False

    def _looks_like_rows(self, record: Record) -> bool:
        first, *later = (line.rstrip("\r\n") for line in record.lines if line.strip())
        if self._width == 1:
            return True
        if first.count(self._separator) + 1 < self._width:
            return False
        opened = next((at for at, cell in enumerate(record.cells) if _BREAK.search(cell)), None)
        # A comma before a space is punctuation, unless the writer puts one before each cell.
        is_tight = self._separator != "\t" and f"{self._separator} {self._quote}" not in first
        rows = sum(self._is_row(line, opened, is_tight) for line in later)
        return rows >= max(0.75 * len(later), 1)

    def _is_row(self, line: str, opened: int | None, is_tight: bool) -> bool:
        for cells in (line.split(self._separator), *csv.reader([line], delimiter=self._separator)):
            is_prose = is_tight and any(cell.startswith(" ") for cell in cells[1:])
            if len(cells) >= self._width and not any(cells[self._width :]) and not is_prose:
                kinds = enumerate(zip(map(_kind, cells), self._kinds, strict=False))
                return all(kind in seen for at, (kind, seen) in kinds if at != opened)
        return False


def _kind(cell: str) -> str:
    if not cell.strip():
        return "empty"
    if is_figure(cell):
        return "figure"
    if " " in cell.strip():
        return "phrase"
    return "code" if any(map(str.isdigit, cell)) else "word"
