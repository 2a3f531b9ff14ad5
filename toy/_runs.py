"""Descend a landscape with ``MSOO(Adam)``, and record the way."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import gradcombine
from gradcombine import MSOO, Solver

from ._landscape import Array, Landscape
from ._lockstep import SHAREABLE, RunByRun
from ._settling import has_settled, window_steps

type Lam = float | Literal["adaptive"]
type Ending = Literal["converged", "out of steps", "not finite", "failed"]

_PATH_POINTS = 2000
_WINDOW_POINTS = 50
_NOISE_CHUNK = 256
_VECTOR_ROWS = 8


def plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()


_CLASS_NAMES = {plain(name): name for name in dir(gradcombine) if name[0].isupper()}


@dataclass(frozen=True)
class Run:
    """One descent. ``noise`` is the deviation of what is added to each gradient's coordinates."""

    solver: str | Solver
    lam: Lam
    start: tuple[float, float]
    noise: float = 0.0
    seed: int = 0

    @property
    def key(self) -> str:
        """The solver's name in plain lower case; an instance is known by its class."""
        return plain(self.solver if isinstance(self.solver, str) else type(self.solver).__name__)

    @property
    def label(self) -> str:
        """The method, as titles and tables name it."""
        name = _CLASS_NAMES.get(self.key, self.solver) if isinstance(self.solver, str) else None
        lam = self.lam if self.lam == "adaptive" else f"{self.lam:g}"
        return f"{name or self.solver}" + (f" + MSOO (λ = {lam})" if self.lam else "")

    @property
    def shareable(self) -> bool:
        return isinstance(self.solver, str) and self.key in SHAREABLE and self.lam != "adaptive"


@dataclass(frozen=True)
class Schedule:
    lr: float
    steps: int
    stop_early: bool = True


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Where one run of `compare` went.

    Example:
        >>> import toy
        >>> [path] = toy.compare(starts=[(9, 9)], solvers="mgda", lams=0, steps=3).trajectories
        >>> path.steps.tolist(), path.points[0].tolist(), path.ending
        ([0, 1, 2, 3], [9.0, 9.0], 'out of steps')

    Attributes:
        run: Its `solver`, `lam`, `start`, `noise` and `seed`.
        steps: The number of steps taken at each of `points`. A long run does not record every one.
        points: Its places, of shape (n, 2).
        ending: `"converged"` if it stopped early, `"not finite"` if an objective or a gradient was
            NaN or infinite, `"failed"` if the solver refused, or else `"out of steps"`.
        settled: The index of the point at which it first counted as converged, if it did.
        error: The solver's reason, if it failed.
    """

    run: Run
    steps: NDArray[np.int64]
    points: Array
    ending: Ending
    settled: int | None
    error: str | None = None


def descend(
    landscape: Landscape,
    runs: Sequence[Run],
    schedule: Schedule,
    advance: Callable[[int], object] = lambda steps: None,
) -> list[Trajectory]:
    """Take one run, or any number of shareable ones with one λ; ``advance`` hears of progress."""
    # The spare rows stay at rest; with them, no run's rounding depends on its place in the array.
    plane = np.zeros((-(-len(runs) // _VECTOR_ROWS) * _VECTOR_ROWS, 2))
    points, rows = plane[: len(runs)], np.zeros((2, *plane.shape))
    points[:] = [run.start for run in runs]
    # These tensors share the arrays' memory.
    x = torch.from_numpy(plane.reshape(-1)).requires_grad_()
    slopes = torch.from_numpy(rows.reshape(2, -1)).unbind()
    optimizer = _optimizer(x, runs, schedule.lr)
    window = window_steps(landscape, schedule.lr)
    stride = max(min(schedule.steps // _PATH_POINTS, window // _WINDOW_POINTS), 1)
    log = _Log(landscape, runs, points, window // stride, schedule.stop_early)

    told = 0
    for step, noise in enumerate(_noise(runs)):
        values, gradients = landscape.evaluate(points)
        if not (np.isfinite(values).all() and np.isfinite(gradients).all()):
            finite = np.isfinite(values).all(axis=1) & np.isfinite(gradients).all(axis=(1, 2))
            log.drop(step, points, np.asarray(~finite), "not finite")
        if step == schedule.steps or not log.live.any():
            break
        gradients = np.where(log.live[:, None, None], gradients + noise, 0.0)
        rows[:, : len(runs)] = gradients.swapaxes(0, 1)
        totals = values[log.live].sum(axis=0).tolist()
        try:
            optimizer.step([_tangent(x, *pair) for pair in zip(totals, slopes, strict=True)])
        except (ValueError, FloatingPointError) as error:
            # Some solvers need positive losses. One that gives up must not cost the others' runs.
            log.error = str(error)
            log.drop(step, points, log.live, "failed")
            break
        if (taken := step + 1) % stride == 0 or taken == schedule.steps:
            log.add(taken, points, np.flatnonzero(log.live).tolist())
            advance(taken - told)
            told = taken
    advance(schedule.steps - told)
    return log.trajectories()


def _optimizer(x: Tensor, runs: Sequence[Run], lr: float) -> MSOO:
    first = runs[0]
    solver = RunByRun([SHAREABLE[run.key] for run in runs]) if first.shareable else first.solver
    # MSOO takes a random solver's seed from torch's, which is the caller's to keep.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(first.seed)
        return MSOO(torch.optim.Adam([x], lr=lr, fused=True), solver=solver, lam=first.lam)


def _tangent(x: Tensor, value: float, gradient: Tensor) -> Tensor:
    """Return a linear loss that has this value and gradient at ``x``."""
    loss = x.dot(gradient)
    loss.detach().fill_(value)
    return loss


def _noise(runs: Sequence[Run]) -> Iterator[Array]:
    """Yield each step's noise. Runs with one seed and start draw alike, so they compare fairly."""
    generators = [
        np.random.default_rng([run.seed, *np.array(run.start, np.float64).view(np.uint64).tolist()])
        for run in runs
    ]
    sizes = np.array([run.noise for run in runs])[:, None, None]
    while True:
        draws = [generator.standard_normal((_NOISE_CHUNK, 2, 2)) for generator in generators]
        yield from sizes * np.stack(draws, axis=1)


class _Log:
    """The runs' paths so far, and which runs are still going."""

    def __init__(
        self, landscape: Landscape, runs: Sequence[Run], starts: Array, window: int, stop: bool
    ) -> None:
        self.landscape, self.runs, self.window, self.stop = landscape, runs, window, stop
        self.live = np.ones(len(runs), dtype=np.bool_)
        self.paths = [[(0, x1, x2)] for x1, x2 in starts.tolist()]
        self.endings: list[Ending] = ["out of steps"] * len(runs)
        self.settled: list[int | None] = [None] * len(runs)
        self.error: str | None = None

    def add(self, step: int, points: Array, indices: list[int]) -> None:
        for index, (x1, x2) in zip(indices, points[indices].tolist(), strict=True):
            path = self.paths[index]
            if path[-1][0] < step:
                path.append((step, x1, x2))
            due = len(path) > self.window and len(path) % (self.window // 5) == 0
            if due and self.settled[index] is None:
                recent = np.array(path[-self.window :])[:, 1:]
                if has_settled(recent, self.landscape, self.runs[index].noise > 0):
                    self.settled[index] = len(path) - 1
                    if self.stop:
                        self.end(index, "converged")

    def drop(self, step: int, points: Array, broken: NDArray[np.bool_], ending: Ending) -> None:
        for index in np.flatnonzero(self.live & broken).tolist():
            self.add(step, points, [index])
            self.end(index, ending)

    def end(self, index: int, ending: Ending) -> None:
        self.live[index], self.endings[index] = False, ending

    def trajectories(self) -> list[Trajectory]:
        trajectories = []
        for index, run in enumerate(self.runs):
            path, ending = np.array(self.paths[index]), self.endings[index]
            steps, error = path[:, 0].astype(np.int64), self.error if ending == "failed" else None
            trajectories.append(
                Trajectory(run, steps, path[:, 1:], ending, self.settled[index], error)
            )
        return trajectories
