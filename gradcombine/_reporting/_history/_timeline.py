"""Means over equal spans of steps, which double in length so that their number stays bounded."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...solvers._base import Array


@dataclass
class Timeline:
    """``sums[i]`` and ``counts[i]`` cover ``span`` steps, from step ``first + i·span``.

    Each column has its own count, since a step measures only some things.
    """

    first: int
    span: int
    sums: Array
    counts: Array

    @classmethod
    def empty(cls, first: int, points: int, columns: int) -> Timeline:
        return cls(first, 1, np.zeros((points, columns)), np.zeros((points, columns)))

    def add(self, step: int, row: Array) -> None:
        """Add a step's numbers, where NaN means "not measured"."""
        while (point := (step - self.first) // self.span) >= len(self.sums):
            self._double_span()
        measured = np.isfinite(row)
        self.sums[point] += np.where(measured, row, 0.0)
        self.counts[point] += measured

    def before(self, step: int) -> Timeline:
        kept = np.arange(len(self.sums))[:, None] < (step - self.first) // self.span
        return replace(self, sums=self.sums * kept, counts=self.counts * kept)

    def coarsened(self, points: int) -> Timeline:
        copy = replace(self)
        while copy.counts.any(axis=1).sum() > points:
            copy._double_span()
        return copy

    def means(self) -> Array:
        """Return a row for each span that has a step in it."""
        used = self.counts.any(axis=1)
        return _divide(self.sums[used], self.counts[used])

    def overall(self) -> Array:
        return _divide(self.sums.sum(axis=0), self.counts.sum(axis=0))

    def _double_span(self) -> None:
        self.sums, self.counts, self.span = _halve(self.sums), _halve(self.counts), 2 * self.span


def _halve(array: Array) -> Array:
    merged = np.add.reduceat(array, np.arange(0, len(array), 2))
    return np.vstack([merged, np.zeros_like(array[len(merged) :])])


def _divide(sums: Array, counts: Array) -> Array:
    means: Array = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    return means
