"""Select a table's columns and collect its rows into documents, completing truncated texts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from typing import Any

from topicmodels._reading._cells import as_text, join_cells
from topicmodels._reading._columns import Row, find_column, fold, last_part, names_the_text
from topicmodels._reading._documents import Account, Documents, Request, counted

# A row's text cells, its label, by name the cells that may hold a whole text, and its kept cells.
Cells = tuple[Row, Any, dict[str, Any], Row]

_CUT = re.compile(r"\[?(?:…|\.\.\.)\]?(?:\s+https?://\S+|\s*\[\+\d+ chars\])?\s*$")
_REPOST = re.compile(r"(?:RT @\w+: )?")
_WHOLE = ("full", "whole", "complete", "extended")
_SHORTEST_STEM = 20


class Selection:
    """The columns that are read from a table.

    Attributes:
        texts: The indices in ``names`` of the columns that are joined into a document.
        label: The index of the label column.
        others: The indices of the columns that may hold the whole of a truncated text.
        extras: The index of each column in ``keep``, by its name in `Documents.columns`.
    """

    def __init__(self, names: list[str], texts: list[int], request: Request) -> None:
        self.names, self.texts, self._request = names, texts, request
        self._text_names = Counter(names[index] for index in texts)
        label = request.label_column
        self.label = None if label is None else find_column(label, names, "--label-column")
        self.others = [index for index, name in enumerate(names) if self.may_complete_text(name)]
        indices = {}
        for name in request.keep_if_there:
            # A name such as "3" must not match the third column of a file that lacks it.
            if not name.isdecimal() or name in map(fold, names):
                with suppress(ValueError):
                    indices[name] = find_column(name, names, "--keep or --by")
        indices |= {name: find_column(name, names, "--keep or --by") for name in request.keep}
        counts = Counter(names)
        titles = [name if counts[name] == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
        self.extras = {titles[index]: index for index in indices.values()}
        self._asked_as = {name: titles[index] for name, index in indices.items()}
        # A bare repeated name would select all of its columns when a saved model passes it back.
        complete = {name for name, count in self._text_names.items() if count == counts[name]}
        self._text_titles = Counter(names[i] if names[i] in complete else titles[i] for i in texts)

    def may_complete_text(self, name: str) -> bool:
        """Return whether the column ``name`` may hold the whole of a truncated text."""
        # A column without a header is named by its number, which says nothing of its content.
        if name in self._text_names or name.isdecimal():
            return False
        # A request for "summary" is not one for the "body" that it is cut from.
        if self._request.text_column is None and names_the_text(last_part(name), self._request):
            return True
        return any(fold(last_part(text)) in fold(last_part(name)) for text in self._text_names)

    def extract_cells(self, row: Row) -> Cells:
        def get_cell(index: int | None) -> Any:
            return None if index is None or index >= len(row) else row[index]

        texts, extras = list(map(get_cell, self.texts)), list(map(get_cell, self.extras.values()))
        others = {self.names[index]: get_cell(index) for index in self.others}
        return texts, get_cell(self.label), others, extras

    def collect_documents(self, rows: Iterable[Cells], account: Account) -> Documents:
        texts, labels = [], []
        extra_cells: list[Any] = []
        sources: Counter[str] = Counter()
        for text_cells, label, others, extras in rows:
            parts = list(map(as_text, text_cells))
            for position, index in enumerate(self.texts if others else ()):
                if match := _whole(parts[position], self.names[index], others):
                    parts[position], source = match
                    sources[source] += 1
            texts.append(join_cells(parts))
            labels.append(as_text(label).strip())
            extra_cells += extras
        listed = (f"{name!r}{f' ({n} times)' * (n > 1)}" for name, n in self._text_titles.items())
        account.source.append(f"column{'s' * (len(self.texts) > 1)} {' + '.join(listed)}")
        if sources:
            names = ", ".join(repr(name) for name, _ in sources.most_common(3))
            account.changes.append(f"took {counted(sources.total(), 'cut-off text')} from {names}")
        width = len(self.extras)
        columns = {name: _format_cells(extra_cells[i::width]) for i, name in enumerate(self.extras)}
        return Documents(
            texts,
            None if self.label is None else labels,
            text_column=" + ".join(self._text_titles),
            columns=columns,
            asked_as=self._asked_as,
        )


def _format_cells(cells: Sequence[Any]) -> list[str]:
    """Return a column as text, with dates in ISO form."""
    timestamps = [cell for cell in cells if isinstance(cell, datetime)]
    # A workbook, like pandas, stores a plain date as its midnight.
    if all(timestamp.time() == time.min and timestamp.tzinfo is None for timestamp in timestamps):
        cells = [cell.date() if isinstance(cell, datetime) else cell for cell in cells]
    return list(map(as_text, cells))


def _whole(text: str, column: str, others: dict[str, Any]) -> tuple[str, str] | None:
    """Return the longest text that continues this one, and its column."""
    cut = _CUT.search(text, max(len(text) - 100, 0))
    repost = _REPOST.match(text)
    opening = repost[0] if repost else ""
    stem = text[len(opening) : cut.start() if cut else None].strip()
    is_cut = cut is not None and len(stem) >= _SHORTEST_STEM
    found = []
    for name, other in others.items():
        if isinstance(other, str) and len(other.strip()) > len(stem) + (len(cut[0]) if cut else 0):
            # "full_text" says what it is; any other column must follow an ellipsis.
            is_named = _is_named_whole(name, column, stem)
            if (is_cut or is_named) and other.startswith(stem):
                found.append((opening + other, name))
    return max(found, key=lambda pair: len(pair[0]), default=None)


def _is_named_whole(name: str, column: str, stem: str) -> bool:
    name, column = fold(name), fold(last_part(column))
    if stem:
        return column in name and any(marker in name for marker in _WHOLE)
    # Anything continues an empty text, even the "no" of "has_full_text".
    return any(name == marker + column for marker in _WHOLE)
