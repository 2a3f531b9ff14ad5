"""How the budget is cut into rounds, and what each round found."""

from __future__ import annotations

import math
from itertools import pairwise
from numbers import Integral, Real
from typing import NamedTuple

_ROUNDS = 10
# A shorter round shows mostly noise, and a longer one holds too many batches.
_SHORTEST, _LONGEST = 20, 500
# A challenger must gain this share of the score at first, and almost nothing by mid-run. Early
# scores reward shortcuts, such as a network of zeros, from which a run does not recover.
_FIRST_MARGIN, _MARGIN_POWER = 0.05, 8


class Span(NamedTuple):
    """A round to come: its steps, and how many branches challenge the weights as they are."""

    start: int
    stop: int
    challengers: int

    @property
    def length(self) -> int:
        return self.stop - self.start

    @property
    def cost(self) -> int:
        return self.length * (1 + self.challengers)


class Branch(NamedTuple):
    """``score`` is NaN if the branch diverged, or its score was not finite."""

    weights: tuple[float, ...]
    score: float
    diverged: bool
    steps: int


class Round(NamedTuple):
    """The first branch has the weights as they were. ``kept`` is the winner's position."""

    start: int
    stop: int
    branches: tuple[Branch, ...]
    kept: int

    @property
    def winner(self) -> Branch:
        return self.branches[self.kept]


def plan(steps: int, budget: float) -> list[Span]:
    """Return the rounds. A budget that does not go round is spent early, where it counts most."""
    if isinstance(steps, bool) or not isinstance(steps, Integral):
        raise TypeError(f"steps must be a whole number, the length of the kept run, not {steps!r}.")
    if not isinstance(budget, Real) or not 1 < budget < math.inf:
        raise ValueError(f"budget is the cost in runs: a finite number over 1, not {budget!r}.")
    if steps < _SHORTEST:
        raise ValueError(
            f"steps={steps} is too few for a round, which takes {_SHORTEST}. It counts batches, "
            f"not epochs, and a full search needs {_SHORTEST * _ROUNDS} or more."
        )
    steps = int(steps)
    count = max(min(_ROUNDS, steps // _SHORTEST), -(-steps // _LONGEST))
    edges = [steps * number // count for number in range(count + 1)]
    spare, most = math.floor(round(budget * steps, 6)) - steps, max(2, math.ceil(budget - 1))
    spans = []
    for start, stop in pairwise(edges):
        spans.append(Span(start, stop, challengers := min(most, spare // (stop - start))))
        spare -= challengers * (stop - start)
    if not spans[0].challengers:
        raise ValueError(
            f"budget={budget} leaves too few steps to try other weights for a round of {edges[1]}. "
            f"Raise it to {math.ceil(100 + 100 * edges[1] / steps) / 100} or more."
        )
    return spans


def margin(progress: float) -> float:
    """Return the gain that displaces the weights as they are, at this share of the run."""
    return _FIRST_MARGIN * (1 - progress) ** _MARGIN_POWER


def gain(branch: Branch, over: Branch, maximize: bool) -> float:
    """Return how much better ``branch`` scored, as a share of the other's score."""
    if math.isnan(branch.score):
        return math.inf if over.diverged and not branch.diverged else -math.inf
    if math.isnan(over.score):
        return math.inf
    size = abs(over.score)
    if maximize and 0.5 < over.score < 1:  # An accuracy: what counts is the part still missing.
        size = 1 - size
    difference = branch.score - over.score if maximize else over.score - branch.score
    return difference / max(size, math.ulp(1.0))
