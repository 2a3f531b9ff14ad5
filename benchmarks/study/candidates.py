"""Tries at one setting for every workload. Each rescales the losses, then does as MSOO does.

They are FairGrad on surrogates of the rescaled losses, at λ = 1/n, so use them with ``lam=0``.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from benchmarks.measuring import Array
from gradcombine import FairGrad, Problem, Solution, Solver

# As under normalize=True.
_DECAY = 0.9
# The second difference of a gradient's log norm, below which its loss passes for a regulariser.
_STEADY = 0.01


@dataclass(frozen=True)
class Rescaled(Solver):
    """Divide every loss by a running mean.

    Args:
        by: The mean of its gradient's ``"norm"``; of its ``"value"``, since a weight penalty's
            gradient is short for its value; or the ratio by which its norm exceeds the
            ``"median"`` one, so that no small loss is ever boosted.
        power: The divisor's exponent. Under 1, the losses are evened out only in part.
    """

    by: Literal["norm", "value", "median"]
    power: float = 1.0

    def initial_state(self, count: int) -> dict[str, Array]:
        return {"mean": np.zeros(count)}

    def solve(self, problem: Problem, state: Mapping[str, Array]) -> Solution:
        now = abs(problem.losses) if self.by == "value" else np.sqrt(problem.gramian.diagonal())
        divisors = mean = _running(state["mean"], now)
        if self.by == "median":
            divisors = np.maximum(mean / _lower_median(mean), 1)
        return Solution(_weights(problem, divisors**self.power), {"mean": mean})


@dataclass(frozen=True)
class SteadyKept(Solver):
    """Bring each loss's gradient to the median norm, unless that norm changes smoothly.

    A weight penalty sees no data, so its gradient has none of a task's noise.

    Args:
        tolerance: A norm within this factor of the median is left too. The correction grows from
            there, and is whole at the factor's square.
    """

    tolerance: float = 1.0

    def initial_state(self, count: int) -> dict[str, Array]:
        return {name: np.zeros(count) for name in ("mean", "last", "before", "roughness")}

    def solve(self, problem: Problem, state: Mapping[str, Array]) -> Solution:
        norms = np.sqrt(problem.gramian.diagonal()).clip(1e-30)
        mean, roughness = _running(state["mean"], norms), state["roughness"]
        if state["before"].all():
            bend = np.log(norms * state["before"] / state["last"] ** 2)
            roughness = _running(roughness, abs(bend))
        gaps, tasks = np.zeros(len(norms)), roughness > _STEADY
        if tasks.any():
            gaps[tasks] = np.log(mean[tasks] / _lower_median(mean[tasks]))
        if self.tolerance > 1:
            gaps *= (abs(gaps) / np.log(self.tolerance) - 1).clip(0, 1)
        kept = {"mean": mean, "last": norms, "before": state["last"], "roughness": roughness}
        return Solution(_weights(problem, np.exp(gaps)), kept)


def _running(mean: Array, now: Array) -> Array:
    return np.where(mean > 0, _DECAY * mean + (1 - _DECAY) * now, now)


def _lower_median(values: Array) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def _weights(problem: Problem, divisors: Array) -> Array:
    mixing = (np.eye(len(divisors)) + 1 / len(divisors)) / divisors
    mixed = replace(problem, gramian=mixing @ problem.gramian @ mixing.T)
    return np.asarray(mixing.T @ np.asarray(FairGrad().solve(mixed, {}).weights), dtype=np.float64)
