"""One sheet of an xlsx workbook."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from topicmodels._extras import require
from topicmodels._reading._columns import SAMPLE_ROWS, filled, fold
from topicmodels._reading._documents import Account, Documents, Request, counted
from topicmodels._reading._grid import find_layout, named_header
from topicmodels._reading._headings import count_notes
from topicmodels._reading._opening import open_bytes

# How the format spells a control character, such as the carriage return of a Windows line end.
_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
_PADDED = re.compile("00+")
_FORMULA = re.compile(r"=(?:[\w.]+\(|\$?[A-Z]+\$?\d|\w+!|'.+'!)")


class _Uncalculated(str):
    """A formula whose result is not in the file."""


def read_excel(path: Path, request: Request, account: Account) -> Documents:
    with open_bytes(path) as file:
        content = file.read()
    with warnings.catch_warnings():
        # These are about styles and extensions that would be lost on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            book = _open(content, data_only=False)
        except (KeyError, OSError, TypeError) as error:
            raise ValueError("it is not an xlsx workbook. Save it again as xlsx or CSV.") from error
        # Formulas' results need a second copy of the workbook, which all sheets share.
        read_rows = partial(_rows, cache(partial(_open, content, data_only=True)))
        sheet = _choose_sheet(book, read_rows, request)
        account.source.append(f"Excel, sheet {sheet.title!r}")
        rows = read_rows(sheet)
        sample = list(islice(rows, SAMPLE_ROWS))
        # A sheet's rows end at their last filled cell, even the header.
        width = max(map(len, sample), default=0)
        padded = [row + [""] * (width - len(row)) for row in sample]
        first, selection = find_layout(padded, request, account)
        cells = list(map(selection.extract_cells, chain(sample[first:], rows)))
    selected = (cell for texts, _, _, extras in cells for cell in (*texts, *extras))
    if formulas := [cell for cell in selected if isinstance(cell, _Uncalculated)]:
        account.doubts.append(
            f"the workbook holds no result for {counted(len(formulas), 'formula')}, such as "
            f"{formulas[0][:40]!r}, so the formula is the text. Open it in a spreadsheet program "
            "and save it again."
        )
    row_numbers = list(range(first + 1, first + 1 + len(cells)))
    return replace(selection.collect_documents(cells, account), row_numbers=row_numbers)


def _open(content: bytes, *, data_only: bool) -> Any:
    load = require("openpyxl").load_workbook
    return load(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)


def _choose_sheet(book: Any, read_rows: Callable[[Any], Iterator[Any]], request: Request) -> Any:
    sheets = book.worksheets
    if request.sheet is not None:
        found = [sheet for sheet in sheets if fold(sheet.title) == fold(request.sheet)]
        problem = f"there is no sheet {request.sheet!r}"
    else:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        tops = {sheet: list(islice(read_rows(sheet), 50)) for sheet in visible}
        used = [sheet for sheet in visible if tops[sheet]] or sheets[:1]
        named = [s for s in used if tops.get(s) and _has_named_header(tops[s], request)]
        found, problem = named or used, "several sheets could hold the texts"
    if len(found) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise ValueError(f"{problem}. Choose one with --sheet: {titles}.")
    return found[0]


def _has_named_header(top: list[list[Any]], request: Request) -> bool:
    return named_header(top[count_notes(top, request) :], request) is not None


def _rows(open_results: Callable[[], Any], sheet: Any) -> Iterator[list[Any]]:
    """Yield the rows up to the last that is filled, with formulas' results where they are saved."""
    results, empty_rows = None, 0
    for number, cells in enumerate(_cells(sheet)):
        row = list(map(_shown, cells))
        if any(cell.data_type == "f" for cell in cells):
            results = results or enumerate(_cells(open_results()[sheet.title]))
            saved = next(values for at, values in results if at == number)
            row = [_result(cell, result) for cell, result in zip(cells, saved, strict=True)]
        while row and not filled(row[-1:]):
            row.pop()
        if row:
            yield from ([] for _ in range(empty_rows))
            yield [_unescaped(cell) for cell in row]
        empty_rows = 0 if row else empty_rows + 1


def _shown(cell: Any) -> Any:
    """Return a cell's value, with the leading zeros that a format such as 00000 gives a code."""
    if type(cell.value) is int and cell.value >= 0 and _PADDED.fullmatch(cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _result(cell: Any, saved: Any) -> Any:
    # A result of the type "str" with no value is the empty text.
    if cell.data_type != "f" or saved.value is not None or saved.data_type == "str":
        return _shown(saved)
    # An array formula is an object, and a data table has no text.
    formula = cell.value if isinstance(cell.value, str) else getattr(cell.value, "text", "=TABLE()")
    # A script that writes the text "=) thanks" makes it a formula with no result.
    return _Uncalculated(formula) if _FORMULA.match(formula) else formula


def _cells(sheet: Any) -> Any:
    # Many writers state a wrong size, and rows beyond it would be dropped.
    sheet.reset_dimensions()
    return sheet.iter_rows()


def _unescaped(cell: Any) -> Any:
    if type(cell) is not str:
        return "" if cell is None else cell
    return _CONTROL.sub(lambda code: chr(int(code[1], 16)), cell)
