"""Many runs under one MSOO.

On two parameters a step is all fixed overhead, so runs that share λ share their steps. Their
points are the rows of one parameter and their losses add up, which keeps each run's gradients in
its own coordinates. MSOO mixes the surrogates and Adam steps coordinate by coordinate; only the
solver would see across runs, so it is called on each run's part in turn.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import torch

from gradcombine import MGDA, CAGrad, FairGrad, PCGrad, Problem, Solution, Solver

from ._landscape import Array

# These keep no state and, for two losses, read nothing but the Gramian.
SHAREABLE: dict[str, Solver] = {
    "mgda": MGDA(),
    "pcgrad": PCGrad(),
    "cagrad": CAGrad(),
    "fairgrad": FairGrad(),
}


class RunByRun(Solver):
    """Hands the k-th pair of coordinates to the k-th solver."""

    needs = "rows"
    gives_weights = False

    def __init__(self, solvers: Sequence[Solver]) -> None:
        self.solvers = solvers

    def solve(self, problem: Problem, state: Mapping[str, Array]) -> Solution:
        (block,) = problem.blocks()
        rows = block.rows.numpy().reshape(len(problem.names), -1, 2).swapaxes(0, 1)
        # Not a matrix product, whose rounding could depend on how many runs there are.
        gramians = (rows[:, :, None] * rows[:, None]).sum(axis=-1)
        moving = (gramians[: len(self.solvers)].diagonal(axis1=1, axis2=2) > 0).tolist()
        own, weights, fallback = copy.copy(problem), np.zeros(rows.shape[:2]), None
        for run, flags in enumerate(moving):
            if all(flags):
                own.gramian = gramians[run]
                solution = self.solvers[run].solve(own, state)
                weights[run] = solution.weights
            elif any(flags):
                # As in MSOO, a surrogate with no gradient sits out.
                solution = self.solvers[run].solve(_only(flags, own, gramians[run]), state)
                weights[run, flags] = solution.weights
            else:
                continue
            fallback = fallback or solution.fallback
        direction = (weights[:, :, None] * rows).sum(axis=1)
        return Solution(direction=[torch.from_numpy(direction.ravel())], fallback=fallback)


def _only(flags: list[bool], problem: Problem, gramian: Array) -> Problem:
    names, gramian = list(compress(problem.names, flags)), gramian[np.ix_(flags, flags)]
    return Problem(
        losses=problem.losses[flags],
        gramian=gramian,
        names=names,
        taking_part=np.array(flags),
        priorities=np.ones(1),
    )
