"""Topics by group, cut down to what a reader can take in. What is not shown is pooled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topicmodels._encodings import repair_label
from topicmodels._groups import Groups
from topicmodels._report._cards import Card

_MOST_TOPICS = 60
_MOST_GROUPS = 24
_MOST_BARS = 400
_ENOUGH_FOR_A_SHARE = 30


@dataclass(frozen=True)
class Row:
    """A topic's documents in each column. With no ``card``, those of all the smaller topics."""

    card: Card | None
    counts: list[int]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A table of topics × columns, where a column is a group or several.

    Attributes:
        placed: Each column's documents that have a topic, of which its shares are taken.
        n_pooled_groups: The small groups that share a column.
        periods_per_column: How many periods in a row share each column.
        n_undated: The documents that lie in no period, and so in no column.
    """

    by: str
    is_time: bool
    columns: list[str]
    rows: list[Row]
    placed: list[int]
    unplaced: list[int]
    n_pooled_topics: int
    n_pooled_groups: int
    periods_per_column: int
    n_undated: int

    @property
    def fits_a_table(self) -> bool:
        return not self.is_time or len(self.columns) <= _MOST_GROUPS

    @property
    def thin_below(self) -> int:
        """The size under which a period is so small that its shares would mislead."""
        usual = np.median([n for n in self.placed if n] or [0])
        return min(_ENOUGH_FOR_A_SHARE, int(usual / 2))


def compare(groups: Groups, cards: list[Card]) -> Comparison:
    named = [group for group, value in enumerate(groups.values) if value]
    blank = [group for group, value in enumerate(groups.values) if not value]
    pooled: list[int] = []
    step = 1
    if groups.is_time:
        step = max(-(-len(named) // _MOST_BARS), 1)
        members = [named[start : start + step] for start in range(0, len(named), step)]
        columns = [_span(groups.values[run[0]], groups.values[run[-1]]) for run in members]
    else:
        shown, pooled = _split(named, _MOST_GROUPS)
        members = [[group] for group in shown]
        columns = [groups.values[group] for group in shown]
        for rest, title in ((pooled, f"{len(pooled):,} others"), (blank, "(no value)")):
            if rest:
                members.append(rest)
                columns.append(title)

    def by_column(counts: NDArray[np.intp]) -> list[int]:
        return [int(counts[column].sum()) for column in members]

    large, small = _split([card.number for card in cards], _MOST_TOPICS)
    rows = [Row(card, by_column(groups.counts[:, card.number])) for card in cards[: len(large)]]
    if small:
        rows.append(Row(None, by_column(groups.counts[:, small].sum(axis=1))))
    placed = groups.counts.sum(axis=1)
    return Comparison(
        by=repair_label(groups.by),
        is_time=groups.is_time,
        columns=columns,
        rows=rows,
        placed=by_column(placed),
        unplaced=by_column(groups.unplaced),
        n_pooled_topics=len(small),
        n_pooled_groups=len(pooled),
        periods_per_column=step,
        n_undated=int((placed + groups.unplaced)[blank].sum()) if groups.is_time else 0,
    )


def _split(items: list[int], most: int) -> tuple[list[int], list[int]]:
    """Part the first ``most`` from the rest, unless the rest is one, which needs no pooling."""
    return (items, []) if len(items) <= most + 1 else (items[:most], items[most:])


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"
