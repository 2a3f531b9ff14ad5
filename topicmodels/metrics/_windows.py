"""Count how often words, and pairs of words, occur: in sliding windows, or in contexts.

Time and memory follow the words' occurrences, whatever the window's size.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from topicmodels.metrics._occurrences import Integers, Occurrences


class Windows:
    """Boolean counts. A shorter document than ``size``, or any at ``None``, is one window.

    Windows are numbered through the corpus, and a word's are kept as runs of consecutive numbers.
    """

    def __init__(self, found: Occurrences, size: int | None) -> None:
        self._found = found
        longest = int(np.diff(found.bounds).max()) + 1
        self._size = min(size or longest, longest)
        n_windows = _n_windows(found, self._size)
        self._stops = n_windows.cumsum()
        self._starts = self._stops - n_windows
        self.total = int(self._stops[-1])

    def counts(self, words: Sequence[str]) -> NDArray[np.float64]:
        """Return the number of windows with both of each pair; the diagonal counts single words."""
        counts = np.zeros((len(words), len(words)))
        runs = [self._runs(word) for word in words]
        # Rarer words are looked up in commoner ones, which is the cheaper way round.
        order = sorted((i for i in range(len(words)) if len(runs[i])), key=lambda i: len(runs[i]))
        for rank, i in enumerate(order):
            # The number of word i's windows below each edge, which is linear in between.
            covered = np.repeat(np.append(0.0, (runs[i][1::2] - runs[i][::2]).cumsum()), 2)[1:-1]
            counts[i, i] = covered[-1]
            for j in order[:rank]:
                below = np.interp(runs[j], runs[i], covered)
                counts[i, j] = counts[j, i] = (below[1::2] - below[::2]).sum()
        return counts

    def _runs(self, word: str) -> NDArray[np.float64]:
        """Return each run's first window and the one past its last, in turn."""
        owners = self._found.owners(word)
        first = self._starts[owners]
        opening_here = first + self._found.positions[word] - self._found.bounds[owners]
        starts = np.maximum(opening_here - self._size + 1, first)
        stops = np.minimum(opening_here + 1, self._stops[owners])
        opens = np.ones(len(starts), dtype=bool)
        opens[1:] = starts[1:] > stops[:-1]
        return np.column_stack([starts[opens], stops[np.roll(opens, -1)]]).ravel().astype(float)


class Contexts:
    """Counts of tokens, and of pairs of tokens that are at most ``size`` positions apart."""

    def __init__(self, found: Occurrences, size: int) -> None:
        self._found = found
        self._size = min(size, int(np.diff(found.bounds).max()))
        self.total = int(_n_windows(found, self._size).sum())

    def counts(self, words: Sequence[str]) -> NDArray[np.float64]:
        # A gap after each document keeps contexts from crossing into the next.
        spaced = [self._found.positions[w] + self._size * self._found.owners(w) for w in words]
        counts = np.diag([float(len(positions)) for positions in spaced])
        for i, j in combinations(range(len(words)), 2):
            rare, common = sorted((spaced[i], spaced[j]), key=len)
            stops = np.searchsorted(common, rare + self._size, side="right")
            counts[i, j] = counts[j, i] = (stops - np.searchsorted(common, rare - self._size)).sum()
        return counts


def _n_windows(found: Occurrences, size: int) -> Integers:
    n_windows: Integers = np.maximum(np.diff(found.bounds) - size + 1, 1)
    return n_windows
