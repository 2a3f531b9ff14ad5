"""Put each document in a group, which can be done, and can fail, before any training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topicmodels._caseless import caseless
from topicmodels._encodings import repair_label
from topicmodels._findings import NO_TOPIC
from topicmodels._groups._periods import split_by
from topicmodels._groups._table import Groups
from topicmodels._groups._timeline import Timeline

MOST_GROUPS = 2000
# How Python, NumPy and pandas print a missing value.
_MISSING = frozenset(("None", "nan", "NaN", "NaT", "<NA>", "--"))


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouping:
    """The group of each document. ``by``, ``values`` and ``is_time`` are as in ``Groups``.

    Attributes:
        indices: Each document's position in ``values``.
        period: With the order of day and month, if the dates showed it: ``"day:dayfirst"``.
            Given for later documents, it settles their dates too.
    """

    by: str
    values: tuple[str, ...]
    is_time: bool
    indices: NDArray[np.intp]
    period: str | None = None

    @classmethod
    def of(cls, by: str, cells: Iterable[Any], period: str | None = None) -> Grouping:
        """Group by the values of the column ``by``, or by the ``period`` of its dates.

        Example:
            >>> Grouping.of("airline", ["Delta", None, "United", "united ", "United"]).values
            ('United', 'Delta', '')
            >>> Grouping.of("carrier", ["AT&amp;T", "AT&T", "TelefÃ³nica"]).values
            ('AT&T', 'Telefónica')
            >>> Grouping.of("sent", ["31/01/2015", "01/03/2015"], "month").values
            ('2015-01', '2015-02', '2015-03')
        """
        if isinstance(cells, str | bytes | Mapping | Set) or getattr(cells, "ndim", 1) != 1:
            raise ValueError(
                f"The groups for {by!r} are a {type(cells).__name__}. Give a list or one column, "
                "with a value for each document, in order."
            )
        texts = list(map(as_text, cells))
        if period is None:
            repaired = {text: repair_label(text).strip() for text in set(texts)}
            texts = [repaired[text] for text in texts]
            values, group_of = _by_value(by, texts)
        else:
            column = split_by(by)[0]
            timeline = Timeline(column, texts, period, MOST_GROUPS)
            values, group_of, period = timeline.values, timeline.group_of, timeline.period
            by = f"{column}:{period.partition(':')[0]}"
        indices = np.array([group_of.get(text, len(values)) for text in texts], dtype=np.intp)
        blank = [""] if (indices == len(values)).any() else []
        return cls(
            by=by,
            values=(*values, *blank),
            is_time=period is not None,
            indices=indices,
            period=period,
        )

    def count(self, main_topics: ArrayLike, n_topics: int) -> Groups:
        """Count each group's documents by their topic, which is -1 for none."""
        topics = np.asarray(main_topics)
        if topics.shape != self.indices.shape:
            raise ValueError(
                f"There are {len(self.indices):,} values of {self.by!r}, but {topics.size:,} "
                "documents. Give one value for each, in the same order."
            )
        if ((topics < NO_TOPIC) | (topics >= n_topics)).any():
            raise ValueError(f"Each document's topic must be from -1 to {n_topics - 1}.")
        table = np.zeros((len(self.values), n_topics + 1), dtype=np.intp)
        np.add.at(table, (self.indices, topics - NO_TOPIC), 1)
        return Groups(
            by=self.by,
            values=self.values,
            is_time=self.is_time,
            counts=table[:, 1:],
            unplaced=table[:, 0],
        )


def as_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return cell.strip()
    # One missing value makes pandas hold a column of whole numbers as 1.0, 2.0.
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    text = str(cell)
    return "" if text in _MISSING else text


def _by_value(by: str, texts: list[str]) -> tuple[list[str], dict[str, int]]:
    """Return the groups, largest first and each in its commonest spelling, and each text's."""
    counts = Counter(filter(None, texts))
    if not counts:
        raise ValueError(f"The column {by!r} is empty. Group by another.")
    spellings: dict[str, list[str]] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(caseless(text), []).append(text)
        if len(spellings) > MOST_GROUPS:
            raise ValueError(
                f"The column {by!r} has {len(counts):,} different values, such as {text[:60]!r}, "
                f"and the limit is {MOST_GROUPS:,} groups. If they are dates, add a period, as in "
                f"{by + ':month'!r}. To carry ids into the documents' table, use --keep."
            )
    groups = sorted(spellings.values(), key=lambda same: (-sum(counts[t] for t in same), same[0]))
    return [same[0] for same in groups], {t: at for at, same in enumerate(groups) for t in same}
