"""Checks of solvers' options and inputs, with one wording for all."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Sequence
from numbers import Integral, Real

import numpy as np

from ._base import Array, Problem, Solver

_BOUNDS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


def check_number(solver: Solver, option: str, **bounds: float) -> None:
    """Require a finite number within ``above``, ``at_least``, ``below`` and ``at_most``."""
    value = getattr(solver, option)
    if not (_is_number(value) and _within(value, bounds)):
        raise _refusal(solver, option, f"a finite number{_describe(bounds)}")
    # A NumPy float32 would drag the solve down to its precision.
    object.__setattr__(solver, option, float(value))


def check_count(solver: Solver, option: str, **bounds: float) -> None:
    """Require a whole number within the bounds."""
    value = getattr(solver, option)
    if not (isinstance(value, Integral) and _is_number(value) and _within(int(value), bounds)):
        raise _refusal(solver, option, f"a whole number{_describe(bounds)}")
    object.__setattr__(solver, option, int(value))


def check_choice(solver: Solver, option: str, choices: Collection[str]) -> None:
    """Require one of the choices."""
    if getattr(solver, option) not in choices:
        raise _refusal(solver, option, f"one of {', '.join(map(repr, choices))}")


def check_per_loss(solver: Solver, option: str, **bounds: float) -> None:
    """Require None or a number for each loss, and keep a copy that the caller cannot change."""
    values = getattr(solver, option)
    if values is None:
        return
    if hasattr(values, "tolist"):
        values = values.tolist()
    if not (
        isinstance(values, list | tuple)
        and values
        and all(_is_number(value) and _within(value, bounds) for value in values)
    ):
        raise _refusal(solver, option, f"a list of finite numbers{_describe(bounds)}, one per loss")
    object.__setattr__(solver, option, tuple(map(float, values)))


def preference_in(problem: Problem, preference: Sequence[float] | None) -> Array:
    """Return the entries in use of a ``preference`` option, or equal ones that sum to 1."""
    if preference is None:
        return np.full(len(problem.losses), 1 / len(problem.losses))
    return problem.select("preference", preference)


def positive_losses(method: str, problem: Problem) -> Array:
    """Return the losses, for a method that divides by them or takes their logarithm."""
    if problem.losses.min() <= 0:
        index = int(np.argmin(problem.losses))
        raise ValueError(
            f"{method} needs positive losses, but the surrogate of {problem.names[index]!r} is "
            f"{problem.losses[index]:.6g}. Add a constant that keeps that loss above zero, pass "
            'None for it while it is switched off, or use a solver such as "fairgrad".'
        )
    return problem.losses


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _within(value: float, bounds: dict[str, float]) -> bool:
    return all(_BOUNDS[kind](value, bound) for kind, bound in bounds.items())


def _describe(bounds: dict[str, float]) -> str:
    words = " and ".join(f"{kind.replace('_', ' ')} {bound:g}" for kind, bound in bounds.items())
    return f" ({words})" if words else ""


def _refusal(solver: Solver, option: str, rule: str) -> ValueError:
    value = getattr(solver, option)
    return ValueError(f"{type(solver).__name__}'s {option} must be {rule}, not {value!r}.")
