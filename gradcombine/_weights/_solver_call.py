"""Calls a solver on the losses that take part, and checks what comes back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..solvers._base import Array, Flags, Problem, Solution, Solver, State
from ..solvers._registry import label


def run_solver(solver: Solver, problem: Problem, state: State) -> tuple[Solution, State]:
    """Return the solution, and the whole state with the solver's changes written into a copy."""
    # Copies, so that even a solver that writes to its state cannot spoil a skipped step.
    part = {key: np.array(array[_part(array, problem.taking_part)]) for key, array in state.items()}
    solution = solver.solve(problem, part)
    _check(solver, problem, solution)
    if not solution.state:
        return solution, state

    merged = dict(state)
    for key, value in solution.state.items():
        if key not in state or np.shape(value) != part[key].shape:
            raise ValueError(
                f"{label(solver)} returned the state {key!r} with shape {np.shape(value)}. Declare "
                "it in initial_state, and return it in the shape that solve was given."
            )
        merged[key] = state[key].copy()
        merged[key][_part(state[key], problem.taking_part)] = value
    return solution, merged


def _part(array: Array, taking_part: Flags) -> Any:
    if array.shape != taking_part.shape * array.ndim:
        raise ValueError(
            f"The solver's state has shape {array.shape}, but {len(taking_part)} losses are not "
            "exempt. Each axis must run over them; to resume, pass the same exempt= as before."
        )
    return ... if taking_part.all() else np.ix_(*[taking_part] * array.ndim)


def _check(solver: Solver, problem: Problem, solution: Solution) -> None:
    wanted = "weights" if solver.gives_weights else "direction"
    if not isinstance(solution, Solution) or getattr(solution, wanted) is None:
        raise TypeError(f"{label(solver)}.solve must return Solution({wanted}=…).")
    if not solver.gives_weights:
        solution.weights = None
        return
    solution.weights = weights = np.asarray(solution.weights, dtype=np.float64)
    if weights.shape != problem.losses.shape:
        raise ValueError(
            f"Solver {label(solver)} returned weights of shape {weights.shape} for "
            f"{len(problem.losses)} surrogates. Return one for each row of the Gramian, which "
            "leaves out exempt losses and zero gradients."
        )
    if not all(map(math.isfinite, weights.tolist())):
        raise FloatingPointError(
            f"Solver {label(solver)} returned the weights {weights} for {list(problem.names)}. "
            "They must be finite, even where the Gramian is singular."
        )
