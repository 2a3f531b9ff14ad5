"""Which weights to try next: a compass search on their logarithms, guided by gradient norms.

Each loss has a move, up or down, and the moves take turns. A move that wins grows. One that loses
is tried the other way at once, and shrinks if that fails too.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..solvers._base import Array

_FIRST_SIZE, _SMALLEST, _LARGEST = math.log(4), math.log(2), math.log(100)
_GROWTH, _SHRINKAGE = 1.5, 0.5
# A smaller loss in the score says that the move was too short to tell.
_TIE = 0.003
# Below this share of the step a loss does nothing, so it is raised to that at once.
_FLOOR = 0.01
# A loss this far below the median is a regulariser, and is not evened out with the others.
_NEGLIGIBLE = 1e-3
# With this many losses, moving them one by one is too slow alone.
_MANY = 4


@dataclass
class Move:
    """Multiplies a weight by exp(sign · size). With no ``loss``, it evens out all the norms."""

    loss: int | None
    sign: int
    size: float = _FIRST_SIZE
    misses: int = 0
    won: bool = False


@dataclass
class Moves:
    """All that the proposals remember. A loss's *pull* is its gradient's norm at a priority of 1.

    Attributes:
        queue: The moves, with the next one first.
        openings: Weights to try before any move.
        pulls: The latest pulls.
        squares: The sum of all squared pulls so far. Lengths and shares come from it, because
            Adam too remembers the large gradients of a loss that has since been fitted.
    """

    queue: list[Move] = field(default_factory=list)
    openings: list[list[float]] = field(default_factory=list)
    pulls: list[float] = field(default_factory=list)
    squares: list[float] = field(default_factory=list)

    def observe(self, pulls: Array) -> None:
        self.pulls = pulls.tolist()
        self.squares = (np.array(self.squares or 0.0) + pulls**2).tolist()

    def begin(self, weights: Array) -> None:
        """Line the moves up: lower the largest loss, raise the smallest, and so on inwards."""
        if not self.pulls:
            self.pulls, self.squares = [1.0] * len(weights), [0.0] * len(weights)
        norms, tasks = weights * self.pulls, self._tasks(weights)
        ranked = [loss for loss in np.argsort(-norms, kind="stable").tolist() if weights[loss] > 0]
        order = [ranked[-1 - k // 2 if k % 2 else k // 2] for k in range(len(ranked))]
        middle = np.median(norms[ranked])
        self.queue = [Move(loss, 1 if norms[loss] < middle else -1) for loss in order]
        if len(order) == 2:  # They have only one ratio.
            self.queue = self.queue[1:]
        if tasks.sum() >= _MANY:
            self.queue.insert(0, Move(None, 1))
        if tasks.any():
            cap = np.quantile(norms[tasks], 0.5, method="lower")
            factors = cap / np.maximum(norms, cap)
            if math.log(factors.min()) < -_FIRST_SIZE:
                self.openings = [(weights * factors**power).tolist() for power in (1, 0.5)]

    def propose(self, best: Array, incumbent: Array) -> Array:
        """Return weights one move from the round's ``best`` so far."""
        weights = np.array(self.openings[0]) if self.openings else self._moved(best, incumbent)
        # New weights are also a new learning rate, and short rounds favour low rates. Undoing half
        # of that did better than undoing none or all.
        before, after = (np.linalg.norm(self._norms(each)) for each in (incumbent, weights))
        return weights * math.sqrt(before / after) if before and after else weights

    def learn(self, gain: float, won: bool) -> None:
        """Take in how the last proposal did against the round's best."""
        if self.openings:
            del self.openings[0]
            return
        move, again = self.queue.pop(0), False
        if won:
            move.size, move.misses, move.won = move.size * _GROWTH, 0, True
        elif gain > 0:
            move.size *= _GROWTH
        elif move.won:  # It has overshot.
            move.sign, move.size, move.misses, move.won = (
                -move.sign,
                move.size * _SHRINKAGE,
                1,
                False,
            )
        else:
            move.sign, move.misses = -move.sign, move.misses + 1
            again = move.misses == 1
            if gain > -_TIE:
                move.size *= _GROWTH
            elif not again:
                move.size, move.misses = move.size * _SHRINKAGE, 0
        move.size = min(max(move.size, _SMALLEST), _LARGEST)
        self.queue.insert(0 if again else len(self.queue), move)

    def _moved(self, best: Array, incumbent: Array) -> Array:
        move, weights, norms = self.queue[0], best.copy(), self._norms(best)
        if move.loss is None:
            if (tasks := self._tasks(incumbent)).any():
                logs = np.log(norms[tasks])
                weights[tasks] *= np.exp(
                    move.sign * move.size / _LARGEST * (np.median(logs) - logs)
                )
            return weights
        shortfall = _FLOOR * np.linalg.norm(norms) / norms[move.loss] if norms[move.loss] else 0
        if shortfall > 1:
            move.sign = 1
        factor = math.exp(move.sign * move.size)
        weights[move.loss] *= max(factor, shortfall) if move.sign > 0 else factor
        return weights

    def _norms(self, weights: Array) -> Array:
        return weights * np.sqrt(self.squares)

    def _tasks(self, weights: Array) -> NDArray[np.bool_]:
        norms = weights * self.pulls
        return np.greater(norms, _NEGLIGIBLE * np.median(norms))
