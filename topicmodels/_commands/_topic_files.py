"""The small files in which users name topics, or seed them with words."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from topicmodels._caseless import caseless
from topicmodels._commands._tables import unescape_formulas
from topicmodels._reading._columns import fold
from topicmodels._reading._documents import Documents, Request
from topicmodels._reading._formats import kind_of, read_requested
from topicmodels._reading._grid import TITLE_ROWS
from topicmodels._reading._headings import COMMENT

# A spreadsheet saves TRUE and FALSE in its own language.
_YES = frozenset(
    {"x", "y", "yes", "true", "t", "1", "drop", "dropped", "✓", "✔"}
    | {"ja", "oui", "si", "sí", "sim", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
)
_NO = frozenset(
    {"", "n", "no", "false", "f", "0", "keep"}
    | {"nein", "non", "não", "nee", "falsch", "faux", "falso", "onwaar"}
)
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0+)?")
_FORMULA_ERROR = re.compile(r"#(?:NAME\?|REF!|VALUE!|DIV/0!|N/A|ERROR!)")
_COMMA = re.compile("[,;，、\n]")
# The last colon before a space, so that a name or a word may hold another.
_SEED_LINE = re.compile(r"(.*):\s(.*)|(.*?)[:：](.*)")
# The readers' advice about flags, which apply to the documents and not to these files.
_FLAG_ADVICE = re.compile(r"(?:; or pass|(?<=\.) (?=[A-Z])(?:(?!\. |; or pass).)*?) --.*")
# The readers call a column that has no name by its number.
_UNNAMED = tuple(map(str, range(3, 50)))
_NAMES_FORM = "It should be a table with the columns topic and name, saved as CSV UTF-8 or xlsx."
_SEEDS_FORM = (
    "It should be a table with the columns name and words, saved as CSV UTF-8 or xlsx, or a .txt "
    "file in UTF-8 with lines such as 'Baggage: bag, luggage, lost suitcase'."
)


def read_names(path: str | os.PathLike[str], n_topics: int) -> dict[int, str | None]:
    """Return the name of each topic that the table lists: "" for none, and None to drop it."""
    table = _read_table(path, "topic", ("name", "drop", "merged"), _NAMES_FORM)
    if "name" not in table.asked_as:
        raise ValueError(
            f"{path} needs one column called name. Add it beside topic, and write the names in it."
        )
    columns = (_cells(table, column) for column in ("name", "drop", "merged"))
    own: dict[int, str | None] = {}
    merged = []
    try:
        for topic, name, drop, parts in zip(table.texts, *columns, strict=True):
            # Empty rows, totals and notes name nothing.
            if name or drop or parts or _WHOLE_NUMBER.fullmatch(topic.strip()):
                number = _topic(topic, n_topics, f"the row named {name!r}" if name else "a row")
                value = None if _is_dropped(drop, number) else _name(name)
                _enter(own, number, value)
                where = f"the merged column of topic {number}"
                listed = re.findall(r"[^\s,;]+", parts)
                merged += [(_topic(part, n_topics, where), value) for part in listed]
        shared: dict[int, str | None] = {}
        for number, value in merged:
            if number not in own:
                _enter(shared, number, value)
    except ValueError as error:
        raise ValueError(f"In {path}, {error}") from None
    if not own:
        raise ValueError(f"{path} lists no topics. Give each a row, with its number under topic.")
    return dict(sorted((own | shared).items()))


def read_top_words(path: str | os.PathLike[str], n_topics: int) -> dict[int, set[str]]:
    """Return the words that a table of names lists for each topic, if it has that column."""
    table = _read_table(path, "topic", ("words",), _NAMES_FORM)
    return {
        _topic(topic, n_topics, "a row"): set(words.replace(",", " ").split())
        for topic, words in zip(table.texts, _cells(table, "words"), strict=True)
        if words and _WHOLE_NUMBER.fullmatch(topic.strip())
    }


def read_seed_words(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Return each subject's words, in order. A subject may take several rows or lines."""
    seeds: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for name, cell in _seed_rows(path):
        pieces = _COMMA.split(cell) if _COMMA.search(cell) else cell.split()
        words = [" ".join(piece.split()) for piece in pieces if piece.strip()]
        if words and not name:
            raise ValueError(f"In {path}, the words {cell[:60]!r} have no name. Give them one.")
        if name:
            name = spellings.setdefault(caseless(name), " ".join(name.split()))
            seeds.setdefault(name, []).extend(words)
    if bare := [name for name, words in seeds.items() if not words]:
        raise ValueError(f"In {path}, {bare[0][:60]!r} has no words. Give it some, or remove it.")
    if not seeds:
        raise ValueError(f"{path} holds no seed words. {_SEEDS_FORM}")
    return {name: list(dict.fromkeys(words)) for name, words in seeds.items()}


def _seed_rows(path: str | os.PathLike[str]) -> list[tuple[str, str]]:
    if kind_of(Path(path)) == "txt":
        lines = _read(path, Request(), "lines", _SEEDS_FORM).texts
        headers = (
            {fold(c).strip('"') for c in re.split("[\t,;|]", ln)} for ln in lines[:TITLE_ROWS]
        )
        if not any(header >= {"name", "words"} for header in headers):
            return [
                _seed_line(path, number, line.strip())
                for number, line in enumerate(lines, 1)
                if line.strip() and not COMMENT.match(line.strip())
            ]
    table = _read_table(path, "words", ("name", *_UNNAMED), _SEEDS_FORM)
    if "name" not in table.asked_as:
        raise ValueError(f"{path} needs one column called name. {_SEEDS_FORM}")
    if loose := [cell for column in _UNNAMED for cell in _cells(table, column) if cell]:
        raise ValueError(
            f"In {path}, {loose[0][:60]!r} is in a column with no heading. Put all of a subject's "
            "words in one cell, with commas between them."
        )
    return list(zip(_cells(table, "name"), map(_unguarded, table.texts), strict=True))


def _seed_line(path: str | os.PathLike[str], number: int, line: str) -> tuple[str, str]:
    found = _SEED_LINE.fullmatch(line)
    if found is None:
        raise ValueError(f"Line {number} of {path}, {line[:60]!r}, has no colon. {_SEEDS_FORM}")
    name, words = (part.strip() for part in found.groups() if part is not None)
    return name, words


def _read_table(
    path: str | os.PathLike[str], key: str, others: Sequence[str], form: str
) -> Documents:
    kind = kind_of(Path(path))
    has_rows = kind not in ("json", "parquet")
    request = Request(key, header_rows=1 if has_rows else None, keep_if_there=tuple(others))
    format = "csv" if kind == "txt" else None
    # Spreadsheets use double quotes, and the apostrophes that guard cells could pass for single.
    with suppress(ValueError):
        return _read(path, replace(request, quotes="double"), format, form)
    return _read(path, request, format, form)


def _read(
    path: str | os.PathLike[str], request: Request, format: str | None, form: str
) -> Documents:
    if Path(path).expanduser().is_dir():
        raise ValueError(f"{path} is a folder. {form}")
    try:
        return read_requested(path, request, format)
    except ValueError as error:
        problem = _FLAG_ADVICE.sub("", str(error)).replace("no documents", "no rows")
        raise ValueError(f"{problem.rstrip('.')}. {form}") from error


def _cells(table: Documents, column: str) -> list[str]:
    if column not in table.asked_as:
        return [""] * len(table.texts)
    return list(map(_unguarded, table.column(column)))


def _unguarded(cell: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running a text as a formula."""
    return unescape_formulas(cell.strip()).strip()


def _topic(cell: str, n_topics: int, where: str) -> int:
    found = _WHOLE_NUMBER.fullmatch(cell.strip())
    if found is None or int(found[1]) >= n_topics:
        raise ValueError(
            f"{where} has the topic {cell[:60]!r}, but the model's topics are numbered from 0 to "
            f"{n_topics - 1}. Mend it, and check that the file belongs to this model."
        )
    return int(found[1])


def _is_dropped(cell: str, topic: int) -> bool:
    answer = _WHOLE_NUMBER.sub(r"\1", cell.casefold())
    if answer not in _YES | _NO:
        raise ValueError(
            f"topic {topic} has {cell[:60]!r} under drop. Write yes to drop it, or leave it empty."
        )
    return answer in _YES


def _name(cell: str) -> str:
    # Equal names merge, so these would join topics that have nothing in common.
    if _FORMULA_ERROR.fullmatch(cell):
        raise ValueError(
            f"a name is {cell}, a spreadsheet's error. Type it again, with an apostrophe before a "
            "name that begins with =, + or -."
        )
    return " ".join(cell.split())


def _enter(names: dict[int, str | None], topic: int, name: str | None) -> None:
    if names.setdefault(topic, name) != name:
        one, other = ("dropped" if n is None else repr(n) for n in (names[topic], name))
        raise ValueError(f"topic {topic} is listed twice, as {one} and as {other}. Remove one.")
