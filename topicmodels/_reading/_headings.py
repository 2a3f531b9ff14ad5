"""Rows around a header that are no documents: notes above it, and more header rows below it."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from topicmodels._reading._cells import as_text
from topicmodels._reading._columns import (
    Row,
    column,
    filled,
    fold,
    has_prose,
    is_figure,
    names_the_text,
)
from topicmodels._reading._documents import Request

COMMENT = re.compile(r"(?:#+|//)(?:\s|$)|#\w[\w ]*[:=]")
_FIELD = re.compile(r"[^\W\d][\w ]{0,30}: ")
_OBJECT = re.compile(r'\{\s*".*\}', re.DOTALL)
_CODE = re.compile(r"[A-Za-z]{1,4}_?\d[\w.]*")
_MISSING = frozenset(("na", "n/a", "nan", "null", "none", "unknown", "tba", "tbc", "tbd", "?", "."))
_KINDS_OF_ANSWER = frozenset(("Response", "Open-Ended Response"))
_MOST_EXTRA_ROWS = 3


def count_notes(sample: Sequence[Row], request: Request) -> int:
    """Count the rows at the top that are like "# Exported today" or "Source: a shop"."""

    def is_note(row: Row) -> bool:
        first = as_text(row[0]).strip() if row else ""
        is_field = request.header is not False and filled(row) == 1 and _FIELD.match(first)
        # A bare "#" beside other cells is the name of a column of row numbers.
        is_comment = COMMENT.match(first) and (first != "#" or filled(row) == 1)
        return "\n" not in first and bool(is_comment or is_field)

    top = list(takewhile(lambda row: not filled(row) or is_note(row), sample))
    notes, rest = [row for row in top if filled(row)], sample[len(top) :]
    if not notes or not rest or 2 * sum(map(is_note, rest)) >= len(rest):
        return 0
    if request.header is not False and any(names_the_text(cell, request) for cell in rest[0]):
        return len(top)
    # A header may look like a note, as "# id, text" and "Q1: Comments" do.
    if filled(top[-1]) > 1 and filled(top[-1]) >= filled(rest[0]):
        return 0 if any(map(is_figure, top[-1])) else len(top) - 1
    is_asked_for = any(names_the_text(cell, request) for cell in notes[-1])
    first = as_text(notes[0][0]).strip()
    is_remark = COMMENT.match(first) and (":" in first or has_prose([first])) and "?" not in first
    return len(top) if (len(notes) > 1 or is_remark) and not is_asked_for else 0


def count_extra_headers(header: Row, body: Sequence[Row]) -> int:
    """Count the rows that go on with the header, as a survey's questions and codes do."""
    count = 0
    while count < min(_MOST_EXTRA_ROWS, len(body) - 1):
        row, below = body[count], body[count + 1 :]
        if _has_figures(row, below):
            break
        # A survey's questions can be anything, but no document stands above its codes.
        is_above_codes = not count and len(below) > 1 and _holds_codes(below[0], header, below[1:])
        if not (
            is_above_codes
            or _holds_codes(row, header, below)
            or _echoes(row, header, below)
            or (_lacks_keys(row, below) and _KINDS_OF_ANSWER & set(map(as_text, row)))
        ):
            break
        count += 1
    return count


def could_be_a_header(row: Row, header: Row, below: Sequence[Row], text: int) -> bool:
    """Say whether a row has weaker signs of being part of the header, which merit a warning."""
    if _has_figures(row, below):
        return False
    if _could_be_a_question(as_text(header[text]).strip(), column([row, *below], text)):
        return True
    if len(below) < 2:
        return False
    # The parts of a question, below a name that spans several columns.
    pairs = zip(row[1:], header[1:], strict=False)
    if _lacks_keys(row, below) and any(filled([c]) > filled([name]) for c, name in pairs):
        return True
    labels = {at: fold(row[at]) for at in _columns_of_figures(below, len(row)) if fold(row[at])}
    for at, label in labels.items():
        if label in _MISSING or label in map(fold, column(below, at)):
            return False
    # One word in place of a date, beside an ordinary text, is an ordinary row.
    is_ordinary = has_prose(row) and not any(map(_asks, row))
    return sum(len(as_text(row[at]).split()) for at in labels) > is_ordinary


def _could_be_a_question(name: str, cells: Sequence[Any]) -> bool:
    """Say whether a column named by a code, such as "Q1", opens with a question and has few."""
    asks = list(map(_asks, cells))
    return bool(_CODE.fullmatch(name)) and asks[:1] == [True] and 2 * sum(asks) < len(asks)


def _asks(cell: Any) -> bool:
    return as_text(cell).strip().endswith(("?", ":"))


def _echoes(row: Row, header: Row, below: Sequence[Row]) -> bool:
    """Say whether most cells repeat their column's name, as "Start Date" does "StartDate"."""
    echoes = [
        fold(cell) == fold(name) and fold(cell) not in map(fold, column(below, at))
        for at, (cell, name) in enumerate(zip(row, header, strict=False))
        # Below a code such as "Q1" stands its question.
        if fold(name) and not _CODE.fullmatch(as_text(name).strip())
    ]
    return filled(row) > 1 and 2 * sum(echoes) > len(echoes)


def _holds_codes(row: Row, header: Row, below: Sequence[Row]) -> bool:
    """Say whether this row, and no later one, has a JSON object for each column."""
    may_have_codes = filled(header) > 1 or any(_CODE.fullmatch(as_text(name)) for name in header)
    is_full = may_have_codes and _count_objects(row) >= filled(header)
    return is_full and not any(map(_count_objects, below))


def _has_figures(row: Row, below: Sequence[Row]) -> bool:
    return any(is_figure(row[at]) for at in _columns_of_figures(below, len(row)))


def _count_objects(row: Row) -> int:
    return sum(bool(_OBJECT.fullmatch(as_text(cell).strip())) for cell in row)


def _lacks_keys(row: Row, below: Sequence[Row]) -> bool:
    """Say whether the row is empty in the first column, where every row below has a figure."""
    keys = [other[:1] for other in below if filled(other)]
    is_keyed = len(keys) > 1 and all(map(filled, keys)) and bool(_columns_of_figures(below, 1))
    return is_keyed and not filled(row[:1])


def _columns_of_figures(rows: Sequence[Row], width: int) -> list[int]:
    columns = (column(rows[:100], index) for index in range(width))
    return [
        index
        for index, cells in enumerate(columns)
        if sum(map(is_figure, cells)) > 0.9 * filled(cells)
    ]
