"""Train one network under ``Search``, which sees the validation error."""

from __future__ import annotations

import time
from pathlib import Path

import torch

from benchmarks.study.records import Metrics, Settings
from benchmarks.study.task_job import Loop
from benchmarks.study.training import PLAIN_SUM
from gradcombine import MSOO, Search


class _TimedLoop(Loop):
    taken, training, scoring = 0, 0.0, 0.0

    def step(self, index: int) -> None:
        start = time.perf_counter()
        super().step(index)
        self.training += time.perf_counter() - start
        self.taken += 1

    @torch.no_grad()
    def score(self) -> float:
        """The score as a user would have it: a coherence or an AUC, and not 1 less that."""
        start = time.perf_counter()
        error = self.validation_error()
        self.scoring += time.perf_counter() - start
        return 1 - error if self.task.is_shortfall else error


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    """Return the errors, the weights, the steps taken as runs, and where the seconds went."""
    if settings.get("timed"):
        return _beside_plain_runs(data, settings, seed)
    loop, steps = _TimedLoop(data, settings, seed), settings["steps"]
    assert isinstance(loop.optimizer, MSOO)
    start = time.perf_counter()
    search = Search(
        loop.optimizer,
        loop.score,
        steps=steps,
        restore=[loop.task.network],
        budget=settings["budget"],
        maximize=loop.task.is_shortfall,
    )
    diverged = loop.train(search(range(steps)))
    searching = time.perf_counter() - start - loop.training - loop.scoring
    return (diverged or loop.errors()) | {
        "weights": list(search.weights.values()),
        "runs": loop.taken / steps,
        "training": loop.training,
        "scoring": loop.scoring,
        "searching": searching,
    }


def _beside_plain_runs(data: Path, settings: Settings, seed: int) -> Metrics:
    """Add the seconds of a plain run: the mean of one before the search and one after."""

    def plain() -> float:
        loop = _TimedLoop(data, settings | {"training": PLAIN_SUM}, seed)
        loop.train(range(settings["steps"]))
        return loop.training

    before, found = plain(), run(data, settings | {"timed": False}, seed)
    return found | {"plain": (before + plain()) / 2}
