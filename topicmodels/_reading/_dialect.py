"""Work out a delimited file's separator and quotes from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import IO, Any

from topicmodels._reading._columns import SAMPLE_ROWS, names_the_text
from topicmodels._reading._documents import Request
from topicmodels._reading._grid import TITLE_ROWS
from topicmodels._reading._headings import COMMENT

QUOTES: dict[str, dict[str, Any]] = {
    "double": {},
    "single": {"quotechar": "'"},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}
# Of two that fit equally well, the one that is rarer in prose is the separator.
_SEPARATORS = "\t;|,"
# The unit separator, which stands for "none": each row is one cell.
_ONE_COLUMN = "\x1f"
_SAMPLE_CHARACTERS = 1_000_000
_LONGEST_CELL = 2**31 - 1


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: str

    def reader(self, lines: Iterable[str]) -> Any:
        # Strict, or one stray quote would swallow the rows after it in silence.
        options: dict[str, Any] = {"strict": True, "skipinitialspace": True, **QUOTES[self.quotes]}
        return csv.reader(lines, delimiter=self.separator, **options)

    @property
    def quote(self) -> str:
        return "'" if self.quotes == "single" else '"'

    def sample(self, lines: Sequence[str]) -> list[list[str] | None]:
        """Return the first rows, with None for each whose quotes are broken."""
        return list(islice(_rows(lines, self), SAMPLE_ROWS))

    def describe(self) -> str:
        names = {"\t": "TSV", ",": "CSV", _ONE_COLUMN: "CSV of one column"}
        name = names.get(self.separator, f"CSV separated by {self.separator!r}")
        style = "no" if self.quotes == "none" else self.quotes
        return name if style == "double" else f"{name} with {style} quotes"


@contextmanager
def long_cells() -> Iterator[None]:
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(usual_limit)


def first_lines(file: IO[str]) -> list[str]:
    # The second part is for documents so long that a few fill the first.
    lines = [*file.readlines(_SAMPLE_CHARACTERS), *islice(file, 5)]
    if lines and re.fullmatch(r"sep=.\s*", lines[0]):
        # A note to Excel, not a row. The empty string counts as a line, but not as a row.
        lines[0] = ""
    return lines


def find_dialect(lines: Sequence[str], request: Request) -> Dialect:
    """Return the dialect under which the most rows have the same number of cells."""
    lines = list(dropwhile(COMMENT.match, lines)) or lines
    single = Dialect(_ONE_COLUMN, "single")
    if not (request.separator or request.quotes) and _is_quoted_column(lines, single):
        return single
    tables = []
    for separator in request.separator or _SEPARATORS:
        # A separator that is only ever inside double quotes is none.
        if request.quotes or max(_widths(lines, Dialect(separator, "double")), default=0) > 1:
            tables.append(_best_quotes(lines, separator, request))
    if tables:
        best = max(tables, key=lambda dialect: _regularity(_widths(lines, dialect)))
        if request.separator or not _is_one_column(lines, best, request):
            return best
    return _best_quotes(lines, _ONE_COLUMN, request)


def _best_quotes(lines: Sequence[str], separator: str, request: Request) -> Dialect:
    if request.quotes:
        return Dialect(separator, request.quotes)

    def opened(quote: str) -> int:
        return sum(line.startswith(quote) or separator + quote in line for line in lines)

    fewest = 1 if separator == _ONE_COLUMN else 2
    styles = ["double"]
    # A few texts in single quotes are speech; a writer that uses them does so often.
    if opened("'") > max(opened('"'), len(lines) / 20):
        # Of styles that fit equally well, the first is taken.
        styles.insert(0 if _encloses_cells(lines, Dialect(separator, "single")) else 1, "single")
    if any("\\" + mark in line for line in lines for mark in f'"{separator}\r\n'):
        styles.append("backslash")
    # Likewise, where most opening quotes do not enclose a cell, they belong to the text.
    if 2 * _widths(lines, Dialect(separator, "double")).count(0) >= opened('"'):
        styles.append("none")
    dialects = [Dialect(separator, style) for style in styles]
    return max(dialects, key=lambda dialect: _regularity(_widths(lines, dialect), fewest))


def _is_quoted_column(lines: Sequence[str], single: Dialect) -> bool:
    """Say whether a header and every row below it are each one cell in single quotes."""
    is_quoted = bool(lines and re.fullmatch(r"'[\w ]+'\s*", lines[0]))
    return is_quoted and set(_widths(lines, single)) == {1} and _encloses_cells(lines, single)


def _encloses_cells(lines: Sequence[str], single: Dialect) -> bool:
    """Say whether apostrophes are a writer's quotes: doubled inside a cell, or in most rows."""
    edge = re.escape(single.separator)
    text = "".join(lines[:SAMPLE_ROWS])
    cells = re.findall(rf"(?:^|{edge})'([^']*(?:''[^']*)*)'(?=$|\r|{edge})", text, re.MULTILINE)
    rows = len(_widths(lines[:SAMPLE_ROWS], Dialect(single.separator, "double")))
    in_one_line = sum("\n" not in cell for cell in cells)
    below_header = len(_widths(lines[:SAMPLE_ROWS], single)) - 1
    is_usual = 2 * in_one_line >= rows - 1 or len(cells) >= max(below_header, 3)
    return is_usual or any("''" in cell for cell in cells)


def _is_one_column(lines: Sequence[str], dialect: Dialect, request: Request) -> bool:
    """Say whether the supposed separators are only the punctuation of a single column."""
    widths = _widths(lines, dialect)
    if max(widths, default=1) < 2:
        return True
    if widths[0] > 1:
        return False
    title = next((at for at, width in enumerate(widths[:TITLE_ROWS]) if width > 1), 0)
    rows = [row for row in islice(_rows(lines, dialect), 2 * TITLE_ROWS) if row]
    named = [any(names_the_text(cell, request) for cell in row) for row in rows[: title + 1]]
    if title and named[-1:] == [True]:
        return False
    return named[:1] == [True] or _regularity(widths[title:]) < 0.5


def _regularity(widths: Sequence[int], fewest: int = 2) -> float:
    usual = Counter(width for width in widths if width >= fewest).most_common(1)
    return usual[0][1] / len(widths) if usual else 0


def _widths(lines: Sequence[str], dialect: Dialect) -> list[int]:
    """Return each row's number of cells, or 0 where its quotes are broken."""
    rows = [row or [] for row in dialect.sample(lines) if row not in ([], [""])]
    widths = list(map(len, rows))
    # Some writers end every row with a separator, but not the header.
    is_short = len(rows) > 1 and 1 < widths[0] == widths[1] - 1
    if is_short and all(row[-1:] == [""] for row in rows[1:]):
        widths[0] += 1
    return widths


def _rows(lines: Sequence[str], dialect: Dialect) -> Iterator[list[str] | None]:
    reader = dialect.reader(lines)
    while True:
        try:
            yield from reader
            return
        except csv.Error as error:
            # The sample may end inside a cell, which is no fault of the dialect.
            if "end of data" not in str(error):
                yield None
