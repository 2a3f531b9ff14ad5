"""JSON Lines, and the usual ways to lay a table out in one JSON value."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from topicmodels._reading._cells import as_text
from topicmodels._reading._columns import SAMPLE_ROWS, choose_text_columns, fold
from topicmodels._reading._documents import Account, Documents, Request
from topicmodels._reading._gathering import Cells, Selection
from topicmodels._reading._opening import extension, open_text
from topicmodels._reading._records import (
    fields,
    follow,
    innermost,
    lists_beside_the_text,
    outer_fields,
    split,
    tell_joined,
)

_DECODER = json.JSONDecoder(strict=False)
_TOP_LEVEL = "."


def read_json(path: Path, request: Request, account: Account) -> Documents:
    """Read either kind, since each is often given the other's extension."""
    with open_text(path, request.encoding) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        start = list(islice(lines, 2))
        if not start:
            return Documents([])
        keys: list[str] = []
        line_numbers: list[int] = []
        if len(start) == 2 and _is_whole(start[0][1]):
            account.source.append("JSON Lines")
            records: Iterable[Any] = _parse_lines(chain(start, lines), line_numbers)
        else:
            blank_lines = "\n" * (start[-1][0] - start[0][0] - 1)
            value = _parse(blank_lines.join(line for _, line in start) + file.read(), start[0][0])
            is_record = len(start) == 1 and isinstance(value, dict) and extension(path) != ".json"
            line_numbers = [start[0][0]] if is_record else []
            account.source.append("JSON")
            if request.records == _TOP_LEVEL and isinstance(value, list):
                records = value
            elif is_record or request.records:
                records = [value]
            else:
                records = split(value, request, keys, account)
        if not request.records:
            records = innermost(records, request, keys, account)
        elif request.records != _TOP_LEVEL:
            keys, records = [request.records], _at(records, request.records, request)
        if keys:
            account.source.append(f"records at {'.'.join(keys)!r}")
        documents = _read_records(records, keys, request, account)
    is_one_per_line = not keys and len(line_numbers) == len(documents.texts)
    return replace(documents, row_numbers=line_numbers if is_one_per_line else None)


def _parse_lines(lines: Iterable[tuple[int, str]], line_numbers: list[int]) -> Iterator[Any]:
    for number, line in lines:
        line_numbers.append(number)
        yield _parse(line, number)


def _at(values: Iterable[Any], path: str, request: Request) -> Iterable[Any]:
    records = chain.from_iterable(follow(value, path, request) for value in values)
    first = list(islice(records, 1))
    if not first:
        raise ValueError(
            f"there are no records at {path!r}. Give --records the keys that lead to them, such "
            "as data.children, or . for the top level."
        )
    return chain(first, records)


def _is_whole(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except json.JSONDecodeError:
        return False
    return True


def _parse(text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {first_line + error.lineno - 1:,} is not valid JSON ({error.msg}: column "
            f"{error.colno:,}). Mend it or, for one plain document a line, pass --format lines."
        ) from error


def _read_records(
    records: Iterable[Any], keys: list[str], request: Request, account: Account
) -> Documents:
    fold_key = lru_cache(10_000)(fold)
    flat = ((dict(fields(record)), outer_fields(record)) for record in records)
    top = list(islice(flat, SAMPLE_ROWS))
    sample = [record for record, _ in top]
    if not sample:
        return Documents([])
    names = list(dict.fromkeys(chain.from_iterable(sample))) or ["text"]
    # Records that spell a key differently mean one column, unless a record has both spellings.
    if all(len(set(map(fold_key, record))) == len(record) for record in sample):
        names = list({fold_key(name): name for name in reversed(names)}.values())[::-1]
    if len(names) > SAMPLE_ROWS:
        raise ValueError(f"its records have {len(names):,} different keys. Pass --records.")
    lists = lists_beside_the_text(sample, request)
    rows = [[None if name in lists else row.get(name) for name in names] for row in sample]
    texts = choose_text_columns(names, rows, request)
    # Whoever gives --records has chosen, unless the path stops short, at a single object.
    if not request.records or (len(sample) == 1 and keys):
        tell_joined(sample, [names[index] for index in texts], keys, account)
    own, n_own = set(map(fold_key, names)), len(names)
    names += {fold_key(k): k for _, outer in top for k in outer if fold_key(k) not in own}.values()
    selection = Selection(names, texts, request)

    def cell(own: dict[str, Any], outer: dict[str, Any], index: int | None) -> str:
        if index is None:
            return ""
        # A comment without an id must not take its thread's.
        record = own if index < n_own else outer
        name = names[index]
        if name not in record:
            name = next((key for key in record if fold_key(key) == fold_key(name)), name)
        if name not in record:
            # Rich text, which is an object, in a column of plain ones.
            inner = {k[len(name) + 1 :]: v for k, v in record.items() if k.startswith(f"{name}.")}
            return _encodable(as_text(inner))
        return _encodable(as_text(record[name]))

    is_other = lru_cache(10_000)(selection.may_complete_text)

    def cells(record: dict[str, Any], outer: dict[str, Any]) -> Cells:
        others = {k: _encodable(v) for k, v in record.items() if isinstance(v, str) and is_other(k)}
        get_cell = partial(cell, record, outer)
        extras = list(map(get_cell, selection.extras.values()))
        return list(map(get_cell, texts)), get_cell(selection.label), others, extras

    return selection.collect_documents(starmap(cells, chain(top, flat)), account)


def _encodable(text: str) -> str:
    """Replace lone surrogates, such as half a truncated emoji, which UTF-8 cannot encode."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
