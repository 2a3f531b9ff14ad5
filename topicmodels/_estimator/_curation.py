"""Names, merges and drops. They relabel documents, and leave the fitted topics as they are."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topicmodels._caseless import caseless
from topicmodels._findings import NO_TOPIC

# For each fitted topic: its name, "" for none, or None if it is dropped.
type Names = tuple[str | None, ...]


def renamed(names: Names, changes: Mapping[int, str | None]) -> Names:
    """Names that differ only in case or spacing are one, as the first of them is spelled."""
    if not isinstance(changes, Mapping):
        raise TypeError("Give a dict from topics' numbers to names, such as {3: 'Bags', 5: None}.")
    for topic, name in changes.items():
        if not isinstance(topic, Integral) or not 0 <= topic < len(names):
            raise ValueError(f"There is no topic {topic!r}. They are 0 to {len(names) - 1}.")
        if not isinstance(name, str | None):
            raise TypeError(f"Topic {topic} is named {name!r}. Give a string, or None to drop it.")
    spellings: dict[str, str] = {}
    changed = (changes.get(topic, name) for topic, name in enumerate(names))
    tidy = (name and " ".join(name.split()) for name in changed)
    result = tuple(name and spellings.setdefault(caseless(name), name) for name in tidy)
    if all(name is None for name in result):
        raise ValueError("That drops every topic. Keep at least one.")
    return result


def merged_into(names: Names) -> NDArray[np.intp]:
    def target(topic: int, name: str | None) -> int:
        return NO_TOPIC if name is None else names.index(name) if name else topic

    return np.array([target(topic, name) for topic, name in enumerate(names)], dtype=np.intp)


def pooled(values: NDArray[np.float64], names: Names, sizes: NDArray[Any]) -> NDArray[np.float64]:
    """Give the first topic of each name the mean of their ``values``, weighted by ``sizes``."""
    targets, result = merged_into(names), values.copy()
    for topic in np.flatnonzero(np.bincount(targets[targets != NO_TOPIC]) > 1):
        parts = targets == topic
        result[topic] = np.average(values[parts], axis=0, weights=sizes[parts] + 1e-9)
    return result
