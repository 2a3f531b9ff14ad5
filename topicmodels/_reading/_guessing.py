"""Judge whether the lines of a text file are a table, where its name does not say so."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum

from topicmodels._reading._columns import (
    FEWEST_WORDS,
    Row,
    column,
    filled,
    has_prose,
    is_figure,
    mean_words,
    names_the_text,
)
from topicmodels._reading._dialect import find_dialect, long_cells
from topicmodels._reading._documents import Request
from topicmodels._reading._grid import TITLE_ROWS

_NEARLY_ALL = 0.9
# Fewer lines than this may have the same number of commas by chance.
_FEWEST_ROWS = 5
_WORD_CHARACTER = re.compile(r"\w")
# The comma of "1,000" or "10:00:00,123", and the semicolon of "&amp;".
_PUNCTUATION = re.compile(r"\d,\d$|&#?\w+;.?$")


Guess = Enum("Guess", "LINES DOUBTFUL HEADED HEADLESS")


def guess_table(lines: Sequence[str], request: Request) -> Guess:
    """Even rows are not enough: a table needs a header, quoted cells, or ids or labels."""
    with long_cells():
        dialect = find_dialect(lines, request)
        rows = [row for row in dialect.sample(lines) if row and filled(row)]
    top = next((at for at, row in enumerate(rows[:TITLE_ROWS]) if filled(row) > 1), len(rows))
    if len(rows) - top < max(2, top):
        return Guess.LINES
    head, body, separator = rows[top], rows[top + 1 :], dialect.separator
    width, times = Counter(map(len, body)).most_common(1)[0]
    # A tab that only indents a line, ends it or follows a bullet does not make columns.
    if 2 * sum(sum(bool(_WORD_CHARACTER.search(c)) for c in row) > 1 for row in body) < len(body):
        return Guess.LINES
    odd_rows = max((1 - _NEARLY_ALL) * len(body), len(body) > _FEWEST_ROWS)
    is_even = len(body) - times <= odd_rows and abs(width - len(head)) <= 1
    is_long, is_tabbed = len(body) >= _FEWEST_ROWS, separator == "\t"
    texts = {at for at in range(width) if mean_words(column(body, at)) >= FEWEST_WORDS}

    may_be_names = not has_prose(head) and not any(map(is_figure, head))
    is_named = may_be_names and any(names_the_text(cell, request) for cell in head)
    names_ids = may_be_names and any(
        name.strip() and not _are_ids([name]) and _are_ids(column(body, at))
        for at, name in enumerate(head)
    )
    # "TI" and "AB", above titles and abstracts.
    names_texts = is_tabbed and len(texts) == width and all(len(c.split()) == 1 for c in head)
    if is_tabbed:
        # Some writers leave out the empty cells at the end of a row.
        is_split = sum(len(row) > 1 for row in body) >= _NEARLY_ALL * len(body)
        is_table = is_even or (is_split and (is_named or names_ids))
    else:
        is_table = is_even and (
            (is_named and names_ids)
            or (_is_tight(lines, separator, width) and not _cuts_texts(body, separator, texts))
        )
    if not is_table:
        return Guess.LINES
    if is_named or (may_be_names and (names_ids or names_texts) and (texts or is_long)):
        return Guess.HEADED
    if top or not texts or not (is_tabbed or is_long):
        return Guess.LINES

    is_quoted = not is_tabbed and _has_quoted_cells(lines, separator, len(rows))
    others = (column(rows, at) for at in range(width) if at not in texts)
    has_keys = any(_are_keys(cells, is_tabbed) for cells in others)
    # Of two columns of texts, such as titles and abstracts, whole lines lose neither.
    if len(texts) == 1 and (has_keys or (is_quoted and has_prose(head))):
        return Guess.HEADLESS
    return Guess.DOUBTFUL if is_tabbed or is_quoted or has_keys else Guess.LINES


def _is_tight(lines: Sequence[str], separator: str, width: int) -> bool:
    """Punctuation is followed by a space, and a separator seldom is."""
    counts = [n - line.count(f"{separator} ") for line in lines if (n := line.count(separator))]
    return 2 * sum(count >= width - 1 for count in counts) > len(counts)


def _cuts_texts(body: Sequence[Row], separator: str, texts: set[int]) -> bool:
    """Say whether the separator beside a text is mostly part of a number or an HTML entity."""
    seams = {at for text in texts for at in (text - 1, text) if at >= 0}
    cut = sum(
        any(
            _PUNCTUATION.search(row[at][-10:] + separator + row[at + 1][:1])
            for at in seams
            if at + 1 < len(row)
        )
        for row in body
    )
    return 2 * cut > len(body)


def _has_quoted_cells(lines: Sequence[str], separator: str, rows: int) -> bool:
    edge = re.escape(separator)
    cell = re.compile(rf'(?:^|{edge})"[^"]*(?:""[^"]*)*"(?:{edge}\S|\s*$)')
    return 2 * sum(bool(cell.search(line)) for line in lines[:rows]) > rows


def _are_ids(cells: Sequence[str]) -> bool:
    """Say whether each cell that is filled is like "7", "doc7", "Genesis 1:7" or a date."""
    cells = [cell for cell in cells if cell.strip()]
    return bool(cells) and all(
        is_figure(cell) or (any(map(str.isdigit, cell)) and mean_words([cell]) <= 1)
        for cell in cells
    )


def _are_keys(cells: Sequence[str], is_tabbed: bool) -> bool:
    """Say whether a whole column, with its first cell, holds ids or labels."""
    if filled(cells) < len(cells):
        return False
    counts = Counter(cells)
    if is_tabbed:
        return _are_ids(cells) or (counts[cells[0]] > 1 and 2 * len(counts) <= len(cells))
    # Beside a comma, "99 Euro." and a closing phrase that recurs are the rest of a sentence.
    if any(cell.endswith((".", "!", "?")) for cell in counts):
        return False
    are_words = all(cell.isidentifier() and mean_words([cell]) <= 1 for cell in counts)
    are_labels = are_words and counts[cells[0]] > 1 and 1 < len(counts) <= len(cells) / 4
    return are_labels or _are_ids(cells)
