"""A text file: one document a line, unless it is a table or JSON under another name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from topicmodels._reading._columns import fold, names_the_text
from topicmodels._reading._delimited import read_delimited
from topicmodels._reading._dialect import first_lines
from topicmodels._reading._documents import Account, Documents, Request, counted
from topicmodels._reading._grid import TITLE_ROWS
from topicmodels._reading._guessing import Guess, guess_table
from topicmodels._reading._headings import COMMENT
from topicmodels._reading._json import read_json
from topicmodels._reading._opening import open_text

_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')


def read_lines(path: Path, request: Request, account: Account) -> Documents:
    if request.text_column is not None or request.label_column is not None or request.keep:
        raise ValueError("one document a line has no columns. For a table, pass --format csv.")
    with open_text(path, request.encoding) as file:
        # Not splitlines(), which also breaks at form feeds and other characters inside a text.
        texts = [line.removesuffix("\n") for line in file]
    first = request.header_rows or int(bool(request.header))
    account.source.append("plain text, one document a line")
    account.skipped(first, "line", "of header")
    end = len(texts)
    while end and not texts[end - 1].strip():
        end -= 1
    account.skipped(len(texts) - end, "blank line", "at the end")
    return Documents(texts[first:end], row_numbers=list(range(first + 1, end + 1)))


def read_plain(path: Path, request: Request, account: Account) -> Documents:
    with open_text(path, request.encoding, newline="") as file:
        lines = first_lines(file)
    is_table = request.separator or (lines and _names_columns(lines[0].split("\t"), request))
    is_json = not is_table and opens_like_json(lines)
    request.refuse_unused(has_records=is_json, has_rows=not is_json)
    if is_table:
        return read_delimited(path, request, account)
    if is_json:
        return _read_or_fall_back(path, request, account, "json", request)
    guess = guess_table(lines, request)
    format = "tsv" if any("\t" in line for line in lines[:TITLE_ROWS]) else "csv"
    is_told = request.header is not None or request.header_rows is not None
    if guess in (Guess.HEADED, Guess.HEADLESS):
        guessed = request if is_told else replace(request, header=guess is Guess.HEADED)
        if guess is Guess.HEADLESS and format == "tsv":
            # Such lines are seldom a CSV writer's, and a quotation must not join them.
            guessed = replace(guessed, quotes=request.quotes or "none")
        return _read_or_fall_back(path, request, account, format, guessed)
    if guess is Guess.DOUBTFUL:
        account.doubts.append(_format_doubt(format))
    elif not is_told:
        account.doubts += _heading_doubts(lines, request)
    return read_lines(path, request, account)


def opens_like_json(lines: Iterable[str]) -> bool:
    return bool(_JSON.match("".join(line[:1000] for line in islice(lines, TITLE_ROWS))))


def _read_or_fall_back(
    path: Path, request: Request, account: Account, format: str, guessed: Request
) -> Documents:
    """A format that was only guessed is no reason to refuse a file."""
    told = Account()
    try:
        documents = (read_json if format == "json" else read_delimited)(path, guessed, told)
    except ValueError as error:
        wants_parts = request.text_column or request.label_column or request.records or request.keep
        if wants_parts or isinstance(error, UnicodeError):
            raise
        account.doubts.append(f"{_format_doubt(format)} As {format.upper()}, {error}")
        return read_lines(path, request, account)
    account.extend(told)
    return documents


def _format_doubt(format: str) -> str:
    return (
        f"it looks like {'JSON' if format == 'json' else 'a table'}, but each line was read as a "
        f"document. Pass --format {format} or --format lines."
    )


def _heading_doubts(lines: Sequence[str], request: Request) -> list[str]:
    count = len(list(takewhile(COMMENT.match, lines)))
    if count < len(lines) and names_the_text(lines[count], request):
        count += 1
    if not count or any(map(COMMENT.match, lines[count:])):
        return []
    return [
        f"{lines[0].strip()[:40]!r} looks like a heading, but every line was read as a document. "
        f"Pass --header-rows {count} to skip {counted(count, 'line')}, or --no-header to keep all."
    ]


def _names_columns(cells: list[str], request: Request) -> bool:
    is_named = "text" in map(fold, cells) or any(names_the_text(c, request) for c in cells[1:])
    return len(cells) > 1 and (request.text_column is not None or is_named)
