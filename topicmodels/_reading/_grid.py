"""Rows of cells, from a CSV file or a sheet: find where the table starts, and its header."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_high

from topicmodels._reading._cells import as_text
from topicmodels._reading._columns import (
    Row,
    choose_text_columns,
    column,
    filled,
    fold,
    has_prose,
    mean_words,
    names_the_text,
)
from topicmodels._reading._documents import Account, Request, counted
from topicmodels._reading._gathering import Selection
from topicmodels._reading._headings import could_be_a_header, count_extra_headers, count_notes

TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ eET+-]*")
_MOST_WORDS_IN_A_QUESTION = 50


def find_layout(sample: Sequence[Row], request: Request, account: Account) -> tuple[int, Selection]:
    """Return the index in ``sample`` of the first document, and the columns to read."""
    if not any(map(filled, sample)):
        raise ValueError("there are no documents in it.")
    notes = count_notes(sample, request)
    top, header_rows = _find_header(sample[notes:], request)
    top += notes

    names = [str(number) for number in range(1, len(sample[top]) + 1)]
    if header_rows:
        names = [as_text(cell).strip() or n for cell, n in zip(sample[top], names, strict=True)]
        first = top + header_rows
        account.skipped(sum(map(bool, map(filled, sample[:top]))), "row", "above the header")
        account.skipped(header_rows - 1, "more row", "of header")
    else:
        # Unless it is set apart, a sparse row is a document that lacks some cells, not a title.
        apart = [len(row) < len(names) or not filled(row) for row in sample[:top]]
        titled = any(map(filled, sample[:top]))
        first = max([notes, *(at + 1 for at in range(top) if titled and apart[at])])
        account.source.append("no header")
        account.skipped(sum(map(bool, map(filled, sample[:first]))), "row", "above the table")
    body = sample[first:]
    if not any(body):
        raise ValueError("there are no documents in it, only a header.")
    texts = choose_text_columns(names, body, request)
    if request.has_saved_header:
        _check_saved_header(sample[notes:], header_rows, texts[0], request, account)
    if header_rows and request.header_rows is None:
        account.doubts += _doubts(sample[top], body, texts[0], header_rows, request)
    return first, Selection(names, texts, request)


def _find_header(sample: Sequence[Row], request: Request) -> tuple[int, int]:
    """Return the position of the table's first row, and its number of header rows."""
    if request.header is False:
        return _first_table_row(sample), 0
    named = named_header(sample, request)
    top = _first_table_row(sample) if named is None else named
    if request.header_rows is not None:
        return top, request.header_rows
    extra = count_extra_headers(sample[top], sample[top + 1 :])
    if extra or named is not None or request.header or _is_header(sample[top], sample[top + 1 :]):
        return top, 1 + extra
    return top, 0


def _check_saved_header(
    sample: Sequence[Row], header_rows: int, text: int, request: Request, account: Account
) -> None:
    top, detected = 0, header_rows
    with suppress(ValueError):  # An ambiguous header does not contradict the saved flags.
        top, detected = _find_header(sample, replace(request, header=None, header_rows=None))
    row, *body = sample[top + detected :] or [[]]
    if detected == header_rows or (
        0 < detected == header_rows - 1 and could_be_a_header(row, sample[top], body, text)
    ):
        return
    message = (
        f"it seems to have {counted(detected, 'header row')}, but the fit's flags specify "
        f"{header_rows}. Pass --header-rows N or --no-header."
    )
    if not header_rows and len(sample[top]) > 1:  # The fit's column number may select any column.
        raise ValueError(f"{message} Name the column with --text-column.")
    account.doubts.append(message)


def _doubts(
    header: Row, body: Sequence[Row], text: int, header_rows: int, request: Request
) -> list[str]:
    """Point out a row that is kept as a document, but may belong to the header."""
    may_be_a_title = filled(header) == 1 and not names_the_text(header[text], request)
    if may_be_a_title and mean_words(column(body, text)) > 1:
        for cell in column(body[:TITLE_ROWS], text):
            if names_the_text(cell, request):
                return [
                    f"{cell!r} was read as a document. If it is the column's name, pass "
                    f"--text-column {cell!r}; if not, pass --header-rows {header_rows}."
                ]
    if could_be_a_header(body[0], header, body[1:], text):
        shown = ", ".join(repr(as_text(cell)[:40]) for cell in body[0][:6])
        return [
            f"the row that begins {shown} is unlike those below it, but was read as a document. "
            f"If it is part of the header, pass --header-rows {header_rows + 1}; if not, pass "
            f"--header-rows {header_rows}."
        ]
    return []


def named_header(sample: Sequence[Row], request: Request) -> int | None:
    """Return the position of a row near the top that names the text column."""
    table = _first_table_row(sample)
    for position, row in enumerate(sample[:TITLE_ROWS]):
        # The name may also be a title ("Reviews") or a value ("1, comment, Thanks").
        is_title = position < table and filled(row) == filled(row[:1])
        if is_title or not any(names_the_text(cell, request) for cell in row):
            continue
        if request.text_names or list(map(fold, row)) == ["text"]:
            return position
        above = [filled(earlier) for earlier in sample[:position]]
        set_apart = max(above, default=0) < filled(row) or above[-1] == 0
        is_document = has_prose(row) and _is_like_data(row, sample[position + 1 :])
        if set_apart and not (is_document or _opens_with_number(row)):
            return position
    return None


def _first_table_row(sample: Sequence[Row]) -> int:
    """Skip titles and notes, which fill at most half as many cells as the rows below."""
    usual = median_high(count for count in map(filled, sample) if count)
    for position, row in enumerate(sample):
        # pandas leaves the first cell of the header empty, above its index.
        if filled(row) and filled(row) + (not filled(row[:1])) > usual / 2:
            return position
    return 0


def _is_header(row: Row, body: Sequence[Row]) -> bool:
    cells = [as_text(cell).strip() for cell in row]
    if list(filter(None, cells)) == list(map(str, range(filled(row)))):
        # The column names of a pandas table that was given none.
        return True
    shown = ", ".join(repr(cell[:40]) for cell in cells[:6])
    below = next(filter(filled, body), None)
    if filled(row) == 1 and below and not filled(body[0]) and not has_prose(below):
        raise ValueError(
            f"the row that begins {shown} could be a title or a header. Name the column of texts "
            "with --text-column, or pass --no-header."
        )
    name_above_numbers = unnamed_texts = False
    for index, cell in enumerate(cells):
        others = [text.strip() for text in map(as_text, column(body, index)) if text.strip()]
        if cell and others and not _NUMBER.fullmatch(cell):
            name_above_numbers |= all(map(_NUMBER.fullmatch, others))
        unnamed_texts |= not cell and mean_words(others) > 1
    is_like_data, is_prose = _is_like_data(row, body), has_prose(row)
    if not is_like_data and (name_above_numbers or not (is_prose or unnamed_texts)):
        return True
    if is_like_data and (is_prose or unnamed_texts) and not name_above_numbers:
        return False
    raise ValueError(
        f"the row that begins {shown} could be column names or a document. "
        "Pass --header or --no-header."
    )


def _is_like_data(row: Row, body: Sequence[Row]) -> bool:
    """Say whether the row opens with a number, or has a long text or a value that recurs below."""
    for index, cell in enumerate(row):
        text = as_text(cell).strip()
        below = (as_text(other).strip() for other in column(body, index))
        if text and (text in below or mean_words([text]) > _MOST_WORDS_IN_A_QUESTION):
            return True
    return _opens_with_number(row)


def _opens_with_number(row: Row) -> bool:
    return bool(_NUMBER.fullmatch(as_text(row[0]).strip()))
