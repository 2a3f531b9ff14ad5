"""Find the columns of texts and labels, by name, by number or by what they hold."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from topicmodels._reading._cells import as_text
from topicmodels._reading._documents import Request, list_columns

Row = Sequence[Any]

SAMPLE_ROWS = 1000

_USUAL_NAMES = re.compile(
    r"(?:full|raw)?(?:text[eo]?|content|body|doc|document|abstract|article|comment|description"
    r"|feedback|message|paragraph|post|response|review|sentence|speech|tweet)s?(?:text|body)?"
)
# In Thai, Japanese and Chinese, which have no spaces, two characters pass for a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_]\S*")
_FIGURE = re.compile(r"[-+$€£]?\d.{0,40}|\w{3,9}\.? \d\d?,? \d{4}")
FEWEST_WORDS = 3
_MOST_WORDS_IN_A_NAME = 3
# An article has this many times the words of its title; an answer, seldom of its question.
_CLEAR_LEAD = 5
_LISTED_COLUMNS = 40


def fold(name: Any) -> str:
    """Make " Full Text" and "full_text" one name."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", as_text(name))).casefold()


def last_part(name: str) -> str:
    return name.rpartition(".")[2]


def is_called(name: str, wanted: str) -> bool:
    """Say whether ``wanted`` is the name or, for a nested field, the end of its path."""
    return f".{fold(name)}".endswith(f".{fold(wanted)}")


def names_the_text(cell: Any, request: Request) -> bool:
    if request.text_names:
        return fold(cell) in map(fold, request.text_names)
    return bool(_USUAL_NAMES.fullmatch(fold(cell)))


def mean_words(cells: Sequence[Any]) -> float:
    """Return the mean number of words in the cells that are filled."""
    texts = [text[:2000] for text in map(as_text, cells) if text.strip()][:100]
    return sum(len(_WORD.findall(text)) for text in texts) / max(len(texts), 1)


def filled(row: Row) -> int:
    return sum(bool(as_text(cell).strip()) for cell in row)


def has_prose(row: Row) -> bool:
    return any(
        mean_words([cell]) > (1 if as_text(cell).endswith((".", "!")) else _MOST_WORDS_IN_A_NAME)
        for cell in row
    )


def is_figure(cell: Any) -> bool:
    """Say whether the cell is a number, a date, a time or an amount."""
    text = as_text(cell).strip()
    return bool(_FIGURE.fullmatch(text)) and len(_WORD.findall(text)) <= 1


def column(rows: Sequence[Row], index: int) -> list[Any]:
    return [row[index] for row in rows if index < len(row)]


def choose_text_columns(names: Sequence[str], sample: Sequence[Row], request: Request) -> list[int]:
    """Return the indices of the columns that make up a document, in the order requested."""
    if requested := list_columns(request.text_column):
        indices = []
        for name in requested:
            if name in request.single_columns:
                indices += [find_column(name, names, "--text-column", request.single_columns[name])]
            else:
                indices += _find_all(name, names, "--text-column")
        return list(dict.fromkeys(indices))
    plain = [index for index, name in enumerate(names) if fold(name) == "text"]
    if len(plain) == 1 or len(names) == 1:
        return plain or [0]

    words = [mean_words(column(sample, index)) for index in range(len(names))]
    best, second = sorted(range(len(names)), key=words.__getitem__, reverse=True)[:2]
    usual = [index for index, name in enumerate(names) if names_the_text(name, request)]
    wordy_usual = [index for index in usual if words[index] >= min(words[best], FEWEST_WORDS)]
    lead = _CLEAR_LEAD if words[second] >= FEWEST_WORDS else 2
    if wordy_usual == [best] or words[best] >= max(FEWEST_WORDS, lead * words[second]):
        return [best]
    raise ValueError(
        f"it is not obvious which column holds the texts. Choose one with --text-column: "
        f"{_listed(names)}."
    )


def find_column(requested: str, names: Sequence[str], flag: str, number: int | None = None) -> int:
    indices = _find_all(requested, names, flag)
    indices = [index for index in indices if index + 1 == number] or indices
    if (count := len(indices)) > 1:
        numbers = " or ".join(str(index + 1) for index in indices)
        raise ValueError(f"{count} columns are called {requested!r}. Pass {flag} {numbers}.")
    return indices[0]


def _find_all(requested: str, names: Sequence[str], flag: str) -> list[int]:
    """Return the indices that a name, a name with its number ("note (4)") or a number matches."""
    matches = [index for index, name in enumerate(names) if name == requested]
    matches = matches or [i for i, name in enumerate(names) if requested == f"{name} ({i + 1})"]
    matches = matches or [i for i, name in enumerate(names) if fold(name) == fold(requested)]
    if not matches and requested.isdecimal():
        matches = [int(requested) - 1] if 1 <= int(requested) <= len(names) else []
    elif not matches:
        nested = [index for index, name in enumerate(names) if is_called(name, requested)]
        matches = nested if len(nested) == 1 else []
    if not matches:
        raise ValueError(f"there is no column {requested!r}. Give {flag} one of: {_listed(names)}.")
    return matches


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_LISTED_COLUMNS])
    more = len(names) - _LISTED_COLUMNS
    return f"{listed} and {more:,} more" if more > 0 else listed
