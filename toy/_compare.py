"""``compare``: check the settings, and run each solver and λ from each start."""

import difflib
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from gradcombine import Solver, solver_names

from ._comparison import Comparison
from ._landscape import Array, Bounds, Landscape
from ._parallel import core_count, descend_all
from ._problem import STARTS, built_in, objectives
from ._runs import Lam, Run, Schedule, plain
from ._user import Function, from_function

SOLVERS = ("mgda", "pcgrad", "cagrad")
LAMS = (0.0, 0.6)
# The same product of rate and steps as the paper's, in a fifth of the time.
QUICK = Schedule(lr=0.01, steps=20_000)
# A figure has a panel for each pair of solver and λ.
_MAX_METHODS = 60
_MAX_STARTS = 200
# How often the default region doubles in search of the optimum.
_WIDENINGS = 6


def compare(
    function: Function = objectives,
    *,
    starts: Sequence[Sequence[float]] | None = None,
    bounds: Bounds | None = None,
    solvers: str | Solver | Iterable[str | Solver] = SOLVERS,
    lams: Lam | Iterable[Lam] = LAMS,
    noise: float = 0.0,
    noisy_mgda: bool = False,
    seed: int = 0,
    lr: float = QUICK.lr,
    steps: int = QUICK.steps,
    stop_early: bool = True,
    workers: int | None = 1,
    progress: bool = True,
) -> Comparison:
    """Descend two objectives on the plane with ``MSOO(Adam)``, for each solver, λ and start.

    The default problem is that of [Liu et al., 2021](https://arxiv.org/abs/2110.14048).

    Every run goes through `MSOO` and the library's solvers. For speed, the built-in problem's
    gradients are in closed form, and runs of MGDA, PCGrad, CAGrad and FairGrad at one λ share an
    optimizer, each in its own coordinates. Each path is that of a plain loop with its own `MSOO`.

    Args:
        function: From a float64 CPU tensor of shape (2,) to two scalar tensors. It may convert its
            argument, as in `x.float().to("mps")`, and return them from there.
        starts: Points (x1, x2). The built-in problem has the paper's three by default.
        bounds: ((low x1, high x1), (low x2, high x2)): the region that is drawn, and searched on a
            grid for the front and the optimum. By default, a square around the origin that holds
            the starts and the optimum.
        solvers: Names from ``gradcombine.solver_names()``, or ``Solver`` instances.
        lams: Numbers or ``"adaptive"``; 0 is the plain solver.
        noise: The deviation of Gaussian noise on each coordinate of each objective's gradient.
        noisy_mgda: Give MGDA the noise too, which the paper does not.
        seed: For the noise, and for solvers that draw random numbers.
        lr: Adam's rate, 0.01 by default.
        steps: The most steps that a run takes, 20,000 by default.
        stop_early: End a run that stands still on the front or circles the optimum.
        workers: How many processes to use; None for all cores. More than one needs a function
            that they can import, and a script's ``if __name__ == "__main__":`` guard.
        progress: Show a progress bar in a terminal.

    Example:
        >>> def bowls(x):
        ...     return ((x - 1) ** 2).sum(), ((x + 1) ** 2).sum()
        >>> result = compare(bowls, starts=[(2, -1)], solvers="pcgrad", lams=0.6, steps=20)
        >>> (result.optimum.round(3) + 0).tolist()
        [0.0, 0.0]
    """
    if not callable(function):
        raise TypeError(f"function must take x and return two objectives, but is {function!r}.")
    if starts is None and function is not objectives:
        raise ValueError("Say where to descend from: starts=[(x1, x2), ...].")
    points = _pairs("starts", STARTS if starts is None else starts, "[(x1, x2), ...]")
    chosen = [_solver(solver) for solver in _listed("solvers", solvers)]
    mixes = [_lam(lam) for lam in _listed("lams", lams)]
    if len(chosen) * len(mixes) > _MAX_METHODS or len(points) > _MAX_STARTS:
        raise ValueError(
            f"A figure holds {_MAX_METHODS} pairs of solver and lam, and {_MAX_STARTS} starts, "
            f"but there are {len(chosen) * len(mixes)} and {len(points)}. Compare fewer at a time."
        )
    noise, seed = _number("noise", noise), _whole("seed", seed, least=0)
    schedule = Schedule(_number("lr", lr, positive=True), _whole("steps", steps), stop_early)
    workers = core_count() if workers is None else _whole("workers", workers)

    runs = []
    for lam in mixes:
        for solver in chosen:
            spared = Run(solver, lam, (0, 0)).key == "mgda" and not noisy_mgda
            size = 0.0 if spared else noise
            runs += [Run(solver, lam, (x1, x2), size, seed) for x1, x2 in points.tolist()]
    landscape = _landscape(function, bounds, points)
    trajectories = descend_all(landscape, runs, schedule, workers, progress)
    return Comparison(landscape, schedule, trajectories)


def _landscape(function: Function, bounds: Bounds | None, starts: Array) -> Landscape:
    if bounds is None:
        reach = 1.25 * float(abs(starts).max()) or 1.0
        if function is objectives:
            reach = max(reach, float(built_in().bounds.max()))
        boxes = [np.array([(-reach, reach)] * 2) * 2**power for power in range(_WIDENINGS + 1)]
    else:
        form = "((low x1, high x1), (low x2, high x2))"
        boxes = [box := _pairs("bounds", bounds, form)]
        if len(box) != 2 or (box[:, 0] >= box[:, 1]).any():
            raise ValueError(f"bounds must be {form}, not {bounds!r}.")
    if function is objectives:
        return replace(built_in(), bounds=boxes[0])
    for box in boxes:
        found = from_function(function, box, starts)
        if (abs(found.optimum[:, None] - box).min(axis=1) > 0.01 * found.widths).all():
            return found
    warnings.warn(
        "The objectives' mean is least on the border of the region, so the true optimum and "
        "front may lie outside it. Pass wider bounds.",
        RuntimeWarning,
        stacklevel=3,
    )
    return found if len(boxes) == 1 else from_function(function, boxes[0], starts)


def _pairs(name: str, given: Sequence[Sequence[float]], form: str) -> Array:
    try:
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        array = np.empty((0, 2))
    if array.ndim != 2 or array.shape[1] != 2 or not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite numbers, as {form}, not {given!r}.")
    return array


def _listed(name: str, given: object) -> list[object]:
    items = []
    for item in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if item not in items:
            items.append(item)
    if not items:
        raise ValueError(f"{name} is empty. Give at least one.")
    return items


def _solver(solver: object) -> str | Solver:
    names = {plain(name): name for name in solver_names()}
    if isinstance(solver, Solver):
        return solver
    if not isinstance(solver, str):
        raise TypeError(f"A solver must be a name or a Solver instance, not {solver!r}.")
    if plain(solver) not in names:
        nearest = difflib.get_close_matches(plain(solver), names, n=1)
        hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
        raise ValueError(
            f"Unknown solver {solver!r}.{hint} The names are: {', '.join(names.values())}."
        )
    return names[plain(solver)]


def _lam(lam: object) -> Lam:
    if isinstance(lam, str) and lam.lower() == "adaptive":
        return "adaptive"
    return _number('lam, if not "adaptive",', lam)


def _number(name: str, value: object, positive: bool = False) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and not value):
        wanted = "above 0" if positive else "0 or more"
        raise ValueError(f"{name} must be a finite number, {wanted}, not {value!r}.")
    return float(value)


def _whole(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
