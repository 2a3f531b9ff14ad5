"""CSV and TSV, row by row, keeping only the columns that are wanted."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from csv import Error as CsvError
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import Path

from topicmodels._reading._columns import SAMPLE_ROWS, filled
from topicmodels._reading._dialect import Dialect, find_dialect, first_lines, long_cells
from topicmodels._reading._documents import Account, Documents, Request, counted
from topicmodels._reading._gathering import Cells, Selection
from topicmodels._reading._grid import find_layout
from topicmodels._reading._opening import open_text
from topicmodels._reading._strays import Record, StrayQuotes


def read_delimited(path: Path, request: Request, account: Account) -> Documents:
    told = Account()
    documents, dialect, strays = _read(path, request, told)
    if (joined := strays.joined()) and request.quotes is None:
        first, last = joined[0]
        lines = f"lines {first:,} to {last:,} look like rows, but quotes enclose them"
        if len(joined) > 1:
            lines += f" ({counted(len(joined), 'such place')})"
        plainer = "double" if dialect.quotes == "single" else "none"
        told.doubts.append(
            f"{lines}, so they were read as one. If the quotes are stray, remove them or pass "
            f"--quotes {plainer}; if not, pass --quotes {dialect.quotes}."
        )
        if strays.are_stray():
            # If the rows do not fit without the quotes, the first reading stands.
            with suppress(ValueError):
                again = Account()
                documents = _read(path, replace(request, quotes=plainer), again)[0]
                told = again
                told.doubts.append(
                    f"{lines}. No other cell needs such quotes, so they were read as rows. To "
                    f"read them as one, pass --quotes {dialect.quotes}."
                )
    account.extend(told)
    return documents


def _read(path: Path, request: Request, account: Account) -> tuple[Documents, Dialect, StrayQuotes]:
    with long_cells(), open_text(path, request.encoding, newline="") as file:
        lines = first_lines(file)
        dialect = find_dialect(lines, request)
        account.source.append(dialect.describe())
        records = _records(chain(lines, file), dialect)
        sample = list(islice(records, SAMPLE_ROWS))
        first, selection = find_layout([record.cells for record in sample], request, account)
        strays = StrayQuotes(dialect.separator, dialect.quote, len(selection.names), sample[first:])
        # Excel does not display a "sep=;" line, which first_lines has emptied.
        body = enumerate(chain(sample[first:], records), first + bool(lines[0]))
        row_numbers: list[int] = []
        cells = _cells(body, row_numbers, selection, dialect, strays, account)
        documents = selection.collect_documents(cells, account)
        return replace(documents, row_numbers=row_numbers), dialect, strays


def _records(lines: Iterable[str], dialect: Dialect) -> Iterator[Record]:
    parsed_lines, raw_lines = tee(lines)
    reader, number = dialect.reader(parsed_lines), 1
    try:
        for cells in reader:
            taken = list(islice(raw_lines, reader.line_num - number + 1))
            yield Record(number, taken if dialect.quote in taken[0] else [], cells)
            number += len(taken)
    except CsvError as error:
        raise ValueError(
            f"the row at line {number:,} has broken quotes ({error}). Mend it or, if the file does "
            f"not use {dialect.quotes} quotes around cells, pass --quotes with one of double, "
            "single, backslash and none."
        ) from error


def _cells(
    records: Iterable[tuple[int, Record]],
    row_numbers: list[int],
    selection: Selection,
    dialect: Dialect,
    strays: StrayQuotes,
    account: Account,
) -> Iterator[Cells]:
    """Yield each document's cells, and append its row number to ``row_numbers``."""
    width, spanning = len(selection.names), 0
    min_width = min(width, max(min(selection.texts) + 1, 2))
    empty_rows: list[int] = []
    for row_number, record in records:
        row = record.cells
        if not row or (width > 1 and not any(map(str.strip, row))):
            # A blank line is how a spreadsheet saves the empty cell of a single column.
            empty_rows += [row_number] * (width == 1 or len(row) > 1)
            continue
        # Empty rows keep their place only where a later row's number depends on it.
        yield from (selection.extract_cells([]) for _ in empty_rows)
        row_numbers += [*empty_rows, row_number]
        empty_rows.clear()
        strays.watch(record)
        spanning += len(record.lines) > 1
        # Some writers leave out empty cells at the end of a row, or add some.
        if len(row) < min_width or (len(row) > width and filled(row[width:])):
            raise ValueError(
                f"line {record.number:,} has {counted(len(row), 'cell')}, where the table has "
                f"{width}. Put quotes around a text that holds {dialect.separator!r} or a line "
                "break; or pass --separator, --quotes or, for one document a line, --format lines."
            )
        yield selection.extract_cells(row)
    account.skipped(len(empty_rows), "empty row", "at the end")
    if spanning:
        account.changes.append(f"{counted(spanning, 'row')} of several lines")
