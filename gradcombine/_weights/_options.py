"""MSOO's options: checked when they are given, and matched to the losses once those have names."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np

from ..solvers._base import Array, Flags, Solver
from ..solvers._registry import label
from ._surrogates import AdaptiveLambda

type PerLoss = Sequence[float] | Mapping[Any, float]
type Lam = float | PerLoss | Literal["adaptive"] | AdaptiveLambda
type Normalize = bool | Literal["auto"]
type _Numbers = tuple[float, ...] | dict[str | int, float]


@dataclass(frozen=True)
class Options:
    """The checked options, under MSOO's own names, and two properties of the inner optimizer.

    Attributes:
        line_search: The inner optimizer is LBFGS.
        scale_sensitive: Its update is proportional to the gradient, as SGD's is. This is False
            in a run from before state version 3, which therefore keeps its step length.
    """

    solver: Solver
    lam: float | _Numbers | AdaptiveLambda
    refresh: int
    normalize: Normalize
    exempt: tuple[str | int, ...]
    priorities: _Numbers | None
    length: Literal["solver", "sum"] | None
    on_nonfinite: Literal["raise", "skip"]
    line_search: bool
    limits: dict[str | int, float] | None = None
    max_grad_norm: float | None = None
    scale_sensitive: bool = False

    def exempt_mask(self, names: Sequence[str]) -> Flags:
        """Return the losses that stay out of the solve, which the limited ones do too."""
        mask = np.zeros(len(names), dtype=np.bool_)
        mask[[_position("exempt", key, names) for key in self.exempt]] = True
        return mask if self.limits is None else mask | ~np.isnan(self.bounds_for(names))

    def bounds_for(self, names: Sequence[str]) -> Array:
        bounds = _per_loss("limits", self.limits or {}, names, missing=math.nan)
        if not np.isnan(bounds).any():
            raise ValueError("Every loss has a limit, so none is minimised. Leave one without.")
        return bounds

    def refuse_positions_from_the_end(self) -> None:
        keyed = [
            each for each in (self.lam, self.priorities, self.limits) if isinstance(each, dict)
        ]
        if any(isinstance(key, int) and key < 0 for keys in (self.exempt, *keyed) for key in keys):
            raise ValueError(
                "A loss has joined, so a negative position in an option would now mean another "
                "loss. Give that loss by its name."
            )

    def priorities_for(self, names: Sequence[str]) -> Array:
        if self.priorities is None:
            return np.ones(len(names))
        return _per_loss("priorities", self.priorities, names, missing=1.0)


def check_options(
    solver: Solver,
    lam: Lam,
    refresh: int,
    normalize: Normalize,
    exempt: str | int | Iterable[str | int] | None,
    priorities: PerLoss | None,
    length: Literal["solver", "sum"] | None,
    on_nonfinite: Literal["raise", "skip"],
    line_search: bool,
    limits: Mapping[Any, float] | None,
    max_grad_norm: float | None,
    scale_sensitive: bool,
) -> Options:
    """Return the options in one form, or raise an error that names the one at fault."""
    if isinstance(refresh, bool) or not isinstance(refresh, Integral) or refresh < 1:
        raise ValueError(f"refresh must be a whole number of steps, 1 or more, not {refresh!r}.")
    if normalize not in (True, False, "auto"):
        raise ValueError(f'normalize must be True, False or "auto", not {normalize!r}.')
    if length not in (None, "solver", "sum"):
        raise ValueError(f'length must be "solver" or "sum", not {length!r}.')
    if on_nonfinite not in ("raise", "skip"):
        raise ValueError(f'on_nonfinite must be "raise" or "skip", not {on_nonfinite!r}.')
    _check_combinations(solver, refresh, normalize, length, line_search)
    if line_search and limits:
        raise ValueError(
            "limits steers a weight over many small steps, and LBFGS's are too long for that. Use "
            "Adam or SGD first, then LBFGS with opt.report.multipliers among fixed priorities."
        )
    if max_grad_norm is not None:
        if not hasattr(max_grad_norm, "__float__") or not 0 < float(max_grad_norm) < math.inf:
            raise ValueError(
                f"max_grad_norm must be a positive finite number or None, not {max_grad_norm!r}."
            )
        if line_search:
            raise ValueError("LBFGS requires the exact gradient. Leave max_grad_norm out.")

    exempt = (exempt,) if isinstance(exempt, str | int) else () if exempt is None else tuple(exempt)
    return Options(
        solver=solver,
        lam=check_lam(lam),
        refresh=int(refresh),
        normalize="auto" if normalize == "auto" else bool(normalize),
        exempt=tuple(_key("exempt", key) for key in exempt),
        priorities=None if priorities is None else _numbers("priorities", priorities),
        length=length,
        on_nonfinite=on_nonfinite,
        line_search=line_search,
        limits=_check_limits(limits),
        max_grad_norm=None if max_grad_norm is None else float(max_grad_norm),
        scale_sensitive=scale_sensitive,
    )


def check_lam(lam: Lam) -> float | _Numbers | AdaptiveLambda:
    if isinstance(lam, AdaptiveLambda):
        return lam
    if isinstance(lam, str):
        if lam.lower() != "adaptive":
            raise ValueError(f'lam must be a number, one for each loss or "adaptive", not {lam!r}.')
        return AdaptiveLambda()
    if isinstance(lam, Mapping | Sequence) or np.ndim(lam) > 0:
        return _numbers("lam", lam)
    return _number("lam", lam)


def lam_by_loss(
    lam: float | _Numbers | AdaptiveLambda,
    names: Sequence[str],
    exempt: Flags | bool = False,
) -> Array | AdaptiveLambda:
    if isinstance(lam, AdaptiveLambda):
        return lam
    if isinstance(lam, float):
        return np.full(len(names), lam)
    numbers = _per_loss("lam", lam, names, missing=math.nan)
    unset = np.isnan(numbers) & np.logical_not(exempt)
    if unset.any():
        raise ValueError(f"lam has no entry for loss {names[int(unset.argmax())]!r}. Add one.")
    return numbers


def _check_combinations(
    solver: Solver, refresh: int, normalize: Normalize, length: str | None, line_search: bool
) -> None:
    name = label(solver)
    if solver.needs not in ("losses", "gramian", "rows"):
        raise ValueError(
            f'{name}.needs must be "losses", "gramian" or "rows", not {solver.needs!r}.'
        )
    if solver.needs_two_batches and solver.needs != "gramian":
        raise ValueError(f'{name}.needs_two_batches goes only with needs = "gramian".')
    if refresh > 1 and not solver.gives_weights:
        raise ValueError(f"{name} has no weights to hold between solves. Use refresh=1.")
    if normalize and solver.needs == "losses":
        raise ValueError(
            f"normalize divides by gradient norms, but {name} reads only loss values. To "
            "normalise with no solver, pass solver=lambda gramian: [1] * len(gramian)."
        )
    if line_search and not solver.gives_weights:
        raise ValueError(
            f"LBFGS minimises a weighted sum, and {name} has no weights. Use another solver."
        )
    if line_search and length is not None:
        raise ValueError("Under LBFGS the weights always sum to n. Leave length out.")


def _check_limits(limits: Mapping[Any, float] | None) -> dict[str | int, float] | None:
    if limits is not None and not isinstance(limits, Mapping):
        raise TypeError(f'limits must be a dict of bounds, such as {{"kl": 5.0}}, not {limits!r}.')
    bounds = {}
    for key, bound in (limits or {}).items():
        if not hasattr(bound, "__float__") or not math.isfinite(bound):
            raise ValueError(f"limits[{key!r}] must be a finite number, but is {bound!r}.")
        bounds[_key("limits", key)] = float(bound)
    return bounds or None


def _numbers(option: str, values: Any) -> _Numbers:
    if isinstance(values, Mapping):
        return {_key(option, k): _number(f"{option}[{k!r}]", v) for k, v in values.items()}
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{option} must be a list or dict with a number a loss, not {values!r}.")
    return tuple(_number(f"{option}[{k}]", v) for k, v in enumerate(values))


def _number(option: str, value: Any) -> float:
    if not hasattr(value, "__float__") or not 0 <= float(value) < math.inf:
        raise ValueError(f"{option} must be a finite number, not negative, but is {value!r}.")
    return float(value)


def _key(option: str, key: object) -> str | int:
    if isinstance(key, Integral) and not isinstance(key, bool):
        return int(key)
    if not isinstance(key, str):
        raise TypeError(f"{option} takes losses' names or positions, not a {type(key).__name__}.")
    return str(key)


def _per_loss(option: str, values: _Numbers, names: Sequence[str], missing: float) -> Array:
    if isinstance(values, tuple):
        if len(values) != len(names):
            raise ValueError(
                f"{option} has {len(values)} entries, but there are {len(names)} losses. "
                "Give one for each."
            )
        return np.array(values)
    array = np.full(len(names), missing)
    for key, value in values.items():
        array[_position(option, key, names)] = value
    return array


def _position(option: str, key: str | int, names: Sequence[str]) -> int:
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, int) and -len(names) <= key < len(names):
        return key
    nearest = difflib.get_close_matches(str(key), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else " Pass a loss as None until it joins."
    raise ValueError(f"{option} names {key!r}, but the losses are {list(names)}.{hint}")
