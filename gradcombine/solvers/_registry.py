"""Solvers by name, and users' functions as solvers."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._base import Array, Problem, Solution, Solver, State

type SolverLike = Solver | type[Solver] | Callable[[Array], ArrayLike]

_SOLVERS: dict[str, tuple[str, SolverLike]] = {}


@dataclass(frozen=True)
class FunctionSolver(Solver):
    """A user's function from the surrogates' Gramian to their weights."""

    function: Callable[[Array], ArrayLike]

    def solve(self, problem: Problem, state: State) -> Solution:
        return Solution(np.asarray(self.function(problem.gramian.copy()), dtype=np.float64))


def register_solver[Registered: SolverLike](name: str) -> Callable[[Registered], Registered]:
    """Return a decorator that makes a function, class or instance available as ``solver=name``.

    Case, hyphens and underscores in names are ignored. A built-in solver's name cannot be
    taken; any other can be registered again.

    Example:
        ```python
        @register_solver("inverse-norm")
        def inverse_norm(gramian):
            return gramian.diagonal() ** -0.5


        opt = MSOO(optimizer, solver="inverse-norm")
        ```
    """
    if not isinstance(name, str) or not _key(name):
        raise TypeError('register_solver takes a name: write @register_solver("my-solver").')

    def register(solver: Registered) -> Registered:
        if not _is_solver_like(solver):
            raise TypeError(
                f"Cannot register {solver!r} as {name!r}. Give a subclass or an instance of "
                "Solver, or a function from a Gramian to weights."
            )
        # A user's own may be replaced, as when a notebook's cell runs again.
        if _key(name) in _SOLVERS and _is_built_in(*_SOLVERS[_key(name)]):
            taken_as, _ = _SOLVERS[_key(name)]
            raise ValueError(f"{taken_as!r} is a built-in solver. Choose another name.")
        _SOLVERS[_key(name)] = (name, solver)
        return solver

    return register


def solver_names() -> list[str]:
    """Return every name that ``solver=`` accepts, in alphabetical order.

    Example:
        >>> "fairgrad" in solver_names()
        True
    """
    return sorted(name for name, _ in _SOLVERS.values())


def as_solver(solver: str | SolverLike) -> Solver:
    """Return the solver that a name, class, instance or function stands for."""
    if isinstance(solver, str):
        solver = _look_up(solver)
    if isinstance(solver, Solver):
        return solver
    if isinstance(solver, type) and issubclass(solver, Solver):
        return solver()
    if callable(solver) and not isinstance(solver, type):
        return FunctionSolver(solver)
    raise TypeError(
        f"solver must be a name, a Solver or a function from a Gramian to weights, not {solver!r}."
    )


def label(solver: Solver) -> str:
    """Return what messages and checkpoints call a solver."""
    if isinstance(solver, FunctionSolver):
        return getattr(solver.function, "__name__", type(solver.function).__name__)
    return type(solver).__name__


def _is_built_in(name: str, solver: SolverLike) -> bool:
    """Say whether this is one of our classes under its own name, not a user's alias for it."""
    ours = isinstance(solver, type) and solver.__module__.startswith("gradcombine.")
    return ours and name == next(first for first, held in _SOLVERS.values() if held is solver)


def _is_solver_like(solver: object) -> bool:
    if isinstance(solver, type):
        return issubclass(solver, Solver)
    return isinstance(solver, Solver) or callable(solver)


def _look_up(name: str) -> SolverLike:
    if _key(name) in _SOLVERS:
        return _SOLVERS[_key(name)][1]
    nearest = difflib.get_close_matches(_key(name), _SOLVERS, n=1)
    hint = f" Did you mean {_SOLVERS[nearest[0]][0]!r}?" if nearest else ""
    raise ValueError(f"Unknown solver {name!r}.{hint} The names are: {', '.join(solver_names())}.")


def _key(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()
