"""Find the records in a JSON value, however deep they lie and whatever lies beside them."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from topicmodels._reading._cells import as_text, join_cells
from topicmodels._reading._columns import (
    FEWEST_WORDS,
    SAMPLE_ROWS,
    fold,
    is_called,
    last_part,
    mean_words,
    names_the_text,
)
from topicmodels._reading._documents import Account, Request, counted

Fields = dict[str, Any]

# A list under one of these keys holds the pieces of one text, unless its items have ids.
_ONE_TEXT = re.compile(
    r"(?:body|full|rich)?text|body|content|abstract|description|message|comment|textentities"
)
# An object with one of these is a document. A "description" or "message" may be about a whole file.
_OWN_TEXT = re.compile(r"(?:body|full|self)?text|body|content|abstract")
_PAGE_LIST = re.compile(r"items|results|data|hits|records|rows|edges|value")
_PAGE_LINK = re.compile(r"next(?:page)?(?:token|cursor|url|link)?|cursor|after|hasmore")
_PAGE_COUNTER = re.compile(r"page|offset|start|count|total|number|size|took|first|last")
_LONG_LIST = 5
_CLEAR_LEAD = 5
_MOST_LEAVES = 20_000


@dataclass(frozen=True)
class _Texts:
    """What the strings under one key amount to."""

    words: float
    longest_mean: float
    is_named: bool

    @property
    def is_wordy(self) -> bool:
        return self.longest_mean >= FEWEST_WORDS


class Nested(dict[str, Any]):
    """A record, and the kept fields of the threads or pages that it is in.

    They are not among its keys, where they could be taken for its text.
    """

    def __init__(self, record: Fields, outer: Fields) -> None:
        super().__init__(record)
        self.outer = outer


def outer_fields(record: Any) -> Fields:
    return record.outer if isinstance(record, Nested) else {}


def split(value: Any, request: Request, path: list[str], account: Account) -> list[Any]:
    """Return the rows of a table that is one JSON value, adding the keys taken to ``path``."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    names, rows = value.get("columns"), value.get("data")
    has_header = isinstance(names, list) and not _is_table(names)
    if has_header and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [_build_record(value["columns"], row) for row in rows]
    items = list(value.values())
    are_objects = all(isinstance(item, dict) for item in items)
    keys = Counter(chain.from_iterable(items) if are_objects else ())
    are_alike = max(keys.values(), default=0) > max(len(items) / 2, 1)
    tables = [item for _, item in fields(value) if _is_table(item)]
    lists = {k: item for k, item in value.items() if isinstance(item, list) and not _is_table(item)}
    if tables and not are_alike:
        found = _texts({"": tables}, request)
        plain = _texts(lists, request)
        is_outweighed = plain.is_named and (not found.is_named or plain.words > found.words)
        if not any(lists.values()) or ((found.is_named or found.is_wordy) and not is_outweighed):
            return [value]
    named = [item for key, item in value.items() if names_the_text(key, request)]
    strings = (key for key, item in value.items() if isinstance(item, str))
    if remarks := [key for key in strings if names_the_text(key, request)]:
        below = max((_words(cells) for cells in lists.values() if _is_long(cells)), default=0)
        is_one = any(_is_own_text(key, value[key], request) for key in remarks)
        if is_one or below <= _CLEAR_LEAD * _words([value[key] for key in remarks]):
            return [value]
        account.changes.append(f"skipped the {remarks[0]!r} beside the records")
    if are_objects and are_alike and not named and not all(map(str.isdecimal, keys)):
        path.append("*")
        return items
    inner = {key: item for key, item in value.items() if isinstance(item, dict)}
    words = {key: _texts(item, request).words for key, item in inner.items()}
    if any(lists.values()) and _texts(lists, request).words >= max(words.values(), default=0):
        return _rows_of_columns(value, _main_list(lists, request), request, path, account)
    is_nested = any(isinstance(i, dict | list) for item in inner.values() for i in item.values())
    is_pandas = all(map(str.isdecimal, keys)) or (named and (are_alike or not is_nested))
    if are_objects and is_pandas:
        # pandas' default: each column maps the rows' names to its cells.
        records: dict[str, Fields] = defaultdict(dict)
        for key, cells in value.items():
            for row, cell in cells.items():
                records[row][key] = cell
        return list(records.values())
    if inner and is_nested and not are_alike:
        wrapper = max(words, key=words.__getitem__)
        if words[wrapper] and 2 * words[wrapper] >= _texts(value, request).words:
            path.append(wrapper)
            return split(value[wrapper], request, path, account)
    if are_objects or all(isinstance(item, str | None) for item in items):
        path.append("*")
        return items
    return [] if lists and not any(lists.values()) else [value]


def _build_record(names: list[Any], row: list[Any]) -> Fields:
    """Pair the header's ``names`` with ``row``, joining the cells of a repeated name."""
    record: Fields = {}
    for name, cell in zip(map(str, names), row, strict=False):
        record[name] = join_cells([record[name], cell]) if name in record else cell
    return record


def _main_list(lists: dict[str, list[Any]], request: Request) -> str:
    """Return the column that sets the number of rows: the one asked for, or else the wordiest."""

    def rank(key: str) -> tuple[bool, float, bool, int]:
        cells = lists[key]
        is_named = names_the_text(key, request)
        is_asked_for = is_named and bool(request.text_names or fold(key) == "text")
        return is_asked_for, _words(cells) * _are_sentences(cells), is_named, len(cells)

    return max(filter(lists.__getitem__, lists), key=rank)


def _rows_of_columns(
    value: Fields, main: str, request: Request, path: list[str], account: Account
) -> list[Fields]:
    lists = {key: cells for key, cells in value.items() if isinstance(cells, list)}
    columns = {key: cells for key, cells in lists.items() if len(cells) == len(value[main])}
    for key, cells in lists.items():
        if not (key in columns or request.text_names) and len(cells) > 1 and _are_sentences(cells):
            account.doubts.append(_left_out(cells, key, path))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def follow(value: Any, path: str, request: Request) -> Iterator[Any]:
    """Yield the records at a path such as "data.children", through every list on the way."""
    if isinstance(value, list):
        for item in value:
            yield from follow(item, path, request) if path else [item]
    elif not path:
        yield value
    elif isinstance(value, dict):
        yield from _labelled(_follow_keys(value, path, request), value, request)


def _follow_keys(value: Fields, path: str, request: Request) -> Iterator[Any]:
    for key, item in value.items():
        step = next((s for s in (key, "*") if f"{path}.".startswith(f"{s}.")), None)
        if step is not None and item is not None:
            yield from follow(item, path[len(step) + 1 :], request)


def innermost(
    records: Iterable[Any], request: Request, path: list[str], account: Account
) -> Iterator[Any]:
    """Go down from wrappers, pages and threads to the records that hold the texts."""
    rest: Iterator[Any] = chain.from_iterable(map(_unpaged, records))
    while True:
        sample = list(islice(rest, SAMPLE_ROWS))
        rest = chain(sample, rest)
        key = _list_to_enter(sample, request, path, account)
        if key is None:
            return rest
        path.append(key)
        rest = _entered(rest, key, request)


def fields(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Name nested fields by their paths, as in "user.name"."""
    if isinstance(record, list) and len({type(item) for item in record}) > 1:
        record = {str(number): item for number, item in enumerate(record, 1)}
    if not isinstance(record, dict):
        if record is not None:
            yield "text", record
        return
    for key, value in record.items():
        if isinstance(value, dict):
            yield from fields(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def lists_beside_the_text(sample: list[Fields], request: Request) -> set[str]:
    """Return the lists, such as authors or comments, of records that have a text of their own."""
    columns = _columns(sample)
    lists = {key: _texts(c, request) for key, c in columns.items() if holds_records(key, c)}
    own = {key: cells for key, cells in columns.items() if key not in lists}
    with_texts = {key: found for key, found in lists.items() if found.is_wordy or found.is_named}
    is_beside = lists and _hold_their_own(own, with_texts, len(sample) == 1, request)
    return set(lists if is_beside else lists.keys() - with_texts.keys())


def tell_joined(sample: list[Fields], texts: list[str], path: list[str], account: Account) -> None:
    """Point out lists that became one document each, or that outweigh the only document."""
    columns = _columns(sample)
    text_words = sum(_words(columns[key]) for key in texts)
    for key in columns if len(sample) == 1 else texts:
        items = [item for cell in columns[key] if isinstance(cell, list) for item in cell]
        is_long = len(items) >= len(sample) * max(_LONG_LIST, 2 * len(sample))
        is_main = key in texts or _words(items) > text_words
        if is_long and is_main and _are_sentences(items):
            account.doubts.append(
                f"{key!r} holds {len(items):,} texts, but the file was read as "
                f"{counted(len(sample), 'document')}. Pass {_flag([*path, key])} for one document "
                f"each, or {_flag(path)} to keep it so."
            )
        elif key in texts and holds_records(key, columns[key]):
            account.changes.append(f"joined each list, which {_flag([*path, key])} would split")


def _columns(sample: list[Any]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = defaultdict(list)
    for key, item in chain.from_iterable(fields(r) for r in sample if isinstance(r, dict)):
        columns[key].append(item)
    return columns


def _entered(records: Iterable[Any], key: str, request: Request) -> Iterator[Any]:
    for record in records:
        if isinstance(record, dict) and (inner := dict(fields(record)).get(key)) is not None:
            yield from _labelled(follow(inner, "", request), record, request)


def _unpaged(record: Any) -> list[Any]:
    is_page = isinstance(record, list) and record and all(isinstance(i, dict) for i in record)
    return record if is_page else [record]


def _labelled(records: Iterator[Any], parent: Fields, request: Request) -> Iterator[Any]:
    """Give each record the label of the thread or page that it is in, unless it has its own."""
    requested = request.label_column
    # As text, or a label that is a list of records would be entered again and again.
    label = {k: as_text(v) for k, v in parent.items() if requested and fold(k) == fold(requested)}
    outer = outer_fields(parent)
    if kept := set(map(fold, request.keep + request.keep_if_there)):
        outer = outer | {key: as_text(item) for key, item in fields(parent) if fold(key) in kept}
    for record in records:
        if (label or outer) and isinstance(record, dict):
            record = Nested({**record, **label, **record}, outer | outer_fields(record))
        yield record


def _list_to_enter(
    sample: list[Any], request: Request, path: list[str], account: Account
) -> str | None:
    """Return the key of the list that holds the documents, or None if these records are they."""
    columns = _columns(sample)
    is_wrapper = len(sample) == 1
    lists = {
        key: _texts(cells, request)
        for key, cells in columns.items()
        if (is_wrapper and any(map(_is_table, cells))) or holds_records(key, cells)
    }
    if not lists:
        return None
    own = {key: cells for key, cells in columns.items() if key not in lists}
    with_texts = {key: found for key, found in lists.items() if found.is_wordy or found.is_named}
    wordy = [key for key in with_texts if lists[key].is_wordy]
    if requested := request.text_names:
        if any(_is_own_text(key, cells[0], request) for key, cells in own.items()):
            return None
        nested = [key for key in lists if lists[key].is_named]
        here = [key for key in columns if any(is_called(key, name) for name in requested)]
        if not nested or (here and not is_wrapper):
            if here or not is_wrapper or len(lists) > 1:
                return None
            nested = list(lists)
        with_texts = {key: lists[key] for key in nested}
    elif _hold_their_own(own, with_texts, is_wrapper, request):
        _tell_unread(wordy, path, account.changes)
        if not is_wrapper and "text" not in map(fold, own):
            account.doubts += _outweighing(own, with_texts, request, path)
        return None
    elif not is_wrapper and "." not in ".".join(path):
        # A file's own rows stay its documents, so that results line up with them.
        with_texts = {key: lists[key] for key in _find_page_lists(columns, with_texts or lists)}
        if not with_texts:
            return None
    chosen = _choose(with_texts or lists, request, path)
    if not requested and not is_wrapper:
        account.changes.append(f"split up the lists, which {_flag(path)} would keep whole")
    if not requested and is_wrapper:
        account.doubts += [_left_out(c[0], k, path) for k, c in own.items() if _is_long(c[0])]
    unread = [key for key in wordy if key != chosen]
    _tell_unread(unread, path, account.changes)
    beside = [key for key, cells in own.items() if _texts(cells, request).is_wordy]
    if named := [key for key in beside if names_the_text(key, request)]:
        account.changes.append(f"skipped the {named[0]!r} beside the records")
    outer = [key for key in beside if _varies(own[key])]
    if outer and not requested:
        account.doubts.append(
            f"the documents were taken from {'.'.join([*path, chosen])!r}, not from the "
            f"{outer[0]!r} beside it. Choose with --records or --text-column."
        )
    return chosen


def _outweighing(
    own: dict[str, list[Any]], lists: dict[str, _Texts], request: Request, path: list[str]
) -> list[str]:
    """Point out unread lists that hold far more text than the records, as a paper's sections do."""
    most = max((_texts(cells, request).words for cells in own.values()), default=0)
    return [
        f"most of its words are in {key!r}, which was not read. Pass --text-column {key} to join "
        f"each list, {_flag([*path, key])} to split them, or name the column that you mean."
        for key, found in lists.items()
        if found.is_named and found.is_wordy and found.words >= _CLEAR_LEAD * most
    ]


def _find_page_lists(columns: dict[str, list[Any]], keys: Iterable[str]) -> Iterator[str]:
    """Yield those of ``keys`` whose lists make the records that hold them pages of an API."""
    names = {key: fold(last_part(key)) for key in columns}
    ids = {key for key in columns if fold(key) == "id"}
    links = {key for key in columns if _PAGE_LINK.fullmatch(names[key])}
    varying = {k for k in columns if _varies(columns[k]) and not _PAGE_COUNTER.match(names[k])}
    for key in keys:
        items = [i for cell in columns[key] if _is_table(cell) for i in cell if isinstance(i, dict)]
        have_ids = len({as_text(item["id"]) for item in items if "id" in item}) == len(items)
        sign_count = have_ids + bool(_PAGE_LIST.fullmatch(names[key])) + (varying <= {key})
        if ids <= {key} and (not links <= {key} or sign_count >= 2):
            yield key


def _is_own_text(key: str, item: Any, request: Request) -> bool:
    """Say whether this field makes a lone object one document, and not a wrapper of others."""
    if not isinstance(item, str):
        return False
    if request.text_names:
        return names_the_text(key, request)
    return bool(_OWN_TEXT.fullmatch(fold(key))) and _are_sentences([item])


def _hold_their_own(
    own: dict[str, list[Any]], lists: dict[str, _Texts], is_wrapper: bool, request: Request
) -> bool:
    """Say whether records have texts of their own, as posts with comments do and pages do not."""
    below = max((found.words for found in lists.values()), default=0)
    found = {key: _texts({key: cells}, request) for key, cells in own.items()}
    most = max((texts.words for texts in found.values()), default=0)
    if is_wrapper:
        is_named = any(texts.is_named for texts in found.values())
        is_post = any(_is_own_text(key, cells[0], request) for key, cells in own.items())
        return is_post or (is_named and most >= below)
    longest_below = max((texts.longest_mean for texts in lists.values()), default=0)
    for key, texts in found.items():
        is_text = texts.is_wordy and (texts.is_named or texts.longest_mean >= longest_below)
        is_text |= texts.is_named and longest_below < FEWEST_WORDS
        # Every page of an API may bring the same message.
        if fold(key) == "text" or (is_text and _varies(own[key])):
            return True
    return most >= below


def _varies(cells: list[Any]) -> bool:
    return any(cell != cells[0] for cell in cells)


def _choose(lists: dict[str, _Texts], request: Request, path: list[str]) -> str:
    depth = min(key.count(".") for key in lists)
    nearest = [key for key in lists if key.count(".") == depth]
    if len(lists) == 1 or (depth == 0 and len(nearest) == 1 and lists[nearest[0]].is_named):
        return nearest[0]
    longest = max(lists, key=lambda key: lists[key].words)
    for likely in (
        [key for key in lists if lists[key].is_wordy],
        [key for key in lists if lists[key].is_named],
        [key for key in lists if lists[key].is_named and names_the_text(last_part(key), request)],
        nearest if depth == 0 else [],
    ):
        if likely == [longest]:
            return longest
    keys = ", ".join(repr(".".join([*path, key])) for key in islice(lists, 20))
    raise ValueError(
        f"it holds several lists of records ({keys}). Choose one with --records, where * stands "
        "for every key."
    )


def _tell_unread(keys: list[str], path: list[str], changes: list[str]) -> None:
    if shown := ", ".join(repr(".".join([*path, key])) for key in keys[:3]):
        changes.append(f"skipped the texts in {shown}, which --records can read")


def _left_out(cells: list[Any], key: str, path: list[str]) -> str:
    return f"left out the {len(cells):,} texts in {key!r}. Pass {_flag([*path, key])} to read them."


def _flag(path: list[str]) -> str:
    return f"--records {shlex.quote('.'.join(path) or '.')}"


def _is_long(item: Any) -> bool:
    return isinstance(item, list) and len(item) >= _LONG_LIST and _are_sentences(item)


def _are_sentences(cells: list[Any]) -> bool:
    return mean_words(cells[:SAMPLE_ROWS]) >= FEWEST_WORDS


def _words(cells: list[Any]) -> float:
    return mean_words(cells[:SAMPLE_ROWS]) * len(cells)


def _is_table(item: Any) -> bool:
    return isinstance(item, list) and any(isinstance(i, dict) for i in item)


def holds_records(key: str, cells: list[Any]) -> bool:
    """Say whether a column's cells are lists of records, and not the pieces of one text each."""
    items = [item for cell in cells if _is_table(cell) for item in cell]
    if not items or any(isinstance(item, str) for item in items):
        return False
    objects = [item for item in items if isinstance(item, dict)]
    if any("id" in item for item in objects):
        return True
    if fold(last_part(key)) in ("paragraphs", "sentences"):
        return any(_is_table(inner) for item in objects for inner in item.values())
    return not any(_ONE_TEXT.fullmatch(fold(part)) for part in key.split("."))


def _texts(value: Any, request: Request) -> _Texts:
    strings: dict[str, list[str]] = defaultdict(list)
    for key, text in islice(_strings(value, ""), _MOST_LEAVES):
        strings[key].append(text)
    means = {key: mean_words(texts) for key, texts in strings.items()}
    if request.text_names:
        is_named = any(is_called(key, name) for key in strings for name in request.text_names)
    else:
        is_named = any(names_the_text(last_part(key), request) for key in strings)
    words = sum(means[key] * len(texts) for key, texts in strings.items() if means[key] > 1)
    return _Texts(words, max(means.values(), default=0), is_named)


def _strings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, f"{path}.{key}" if path else key)
