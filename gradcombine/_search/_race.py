"""One round: branches from the same state, on the same batches, of which the best goes on."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from torch import Tensor

from .._optimizer import MSOO
from .._reporting._report import Report
from .._weights import PerLoss
from ..solvers._base import Array
from ._copying import afresh
from ._progress import Progress, Settings
from ._rounds import Branch, Round, Span, gain, margin
from ._run import Run, Snapshot
from ._scoring import TailMean, take_score

# The score is taken at the parameters' mean over this last part of a round.
_TAIL = 0.3


class Race:
    """``step`` counts the steps of the branch in hand, with those of the rounds before."""

    def __init__(
        self,
        run: Run,
        score: Callable[[], Any],
        settings: Settings,
        progress: Progress,
        span: Span,
        batches: list[Any],
    ) -> None:
        self._run, self._score, self._settings = run, score, settings
        self._span, self._batches, self._rounds = span, batches, progress.rounds
        self._moves = copy.deepcopy(progress.moves)
        self._names, self._fault = progress.names, ""
        self.step, self._has_skipped_step = span.start, False

    def branches(self, start: Snapshot) -> Generator[Any, None, tuple[Progress, Snapshot]]:
        """Yield every branch's batches. Return the progress, and the winner's state."""
        run, span, moves = self._run, self._span, self._moves
        branches, kept = [(yield from self._branch(incumbent=True))], 0
        best, rates = run.snapshot(), self._rates()
        incumbent = np.array(branches[0].weights)
        if not moves.queue:
            _check_searchable(self._names, incumbent)
            moves.begin(incumbent)

        for _ in range(span.challengers):
            weights = moves.propose(np.array(branches[kept].weights), incumbent)
            run.rewind(start)
            run.optimizer.priorities = dict(zip(self._names, weights.tolist(), strict=True))
            branches.append(branch := (yield from self._branch(incumbent=False)))
            # A plateau scheduler follows the losses, and Accelerate's omits a skipped step.
            may_differ = self._has_skipped_step or run.has_plateau_scheduler
            if not may_differ and self._rates() != rates:
                raise RuntimeError(
                    "Two branches ended at different learning rates, so the schedule is not being "
                    "rewound. Put the scheduler in restore=[...], or compute the rate from "
                    "search.step."
                )
            found = gain(branch, branches[kept], self._settings.maximize)
            won = found > (0 if kept else margin(span.start / self._settings.steps))
            moves.learn(found, won)
            if won:
                del best  # First, or there would be three copies.
                best, kept = run.snapshot(), len(branches) - 1

        if branches[kept].diverged:
            raise FloatingPointError(
                f"Every branch diverged between steps {span.start} and {span.stop}: {self._fault}. "
                f"The run is back at step {span.start}. Lower the learning rate, or if the fault "
                'is in some batches, pass MSOO(..., on_nonfinite="skip").'
            )
        rounds = (*self._rounds, Round(span.start, span.stop, tuple(branches), kept))
        return Progress(self._names, rounds, moves), best

    def _branch(self, incumbent: bool) -> Generator[Any, None, Branch]:
        run, span, optimizer = self._run, self._span, self._run.optimizer
        # The last round is scored as it ends, since that is the model that the user gets.
        tail = 1 if span.stop == self._settings.steps else round(_TAIL * span.length)
        mean, before, priorities = TailMean(run.parameters), optimizer.report, optimizer.priorities
        watching, measured, diverged = incumbent and span.challengers > 0, None, False

        for step, batch in enumerate(self._batches, span.start):
            self.step, report = step, optimizer.report
            if watching and step in (0, span.stop - 1) and not _has_norms(report):
                optimizer.measure_next()
            yield afresh(batch)
            _check_whole_step(run)
            if (report := optimizer.report) is not None and report is not before:
                self._names = _same_names(self._names, report.names)
                self._has_skipped_step |= report.skipped
                if diverged := run.controls.has_diverged(report):
                    self._fault = _fault(report)
                    break
                if watching and _has_norms(report):
                    measured = report
                    if not self._moves.pulls:
                        self._observe(report)
            if step >= span.stop - tail:
                mean.add()

        _check_body(optimizer, before, priorities)
        if measured is not None and not diverged:
            self._observe(measured)
        score = math.nan if diverged else take_score(self._score, run, mean)
        weights = tuple(run.controls.priorities(self._names).tolist())
        return Branch(weights, score, diverged, self.step + 1 - span.start)

    def _observe(self, report: Report) -> None:
        assert report.norms is not None
        pulls, priorities = report.norms, self._run.controls.priorities(report.names)
        if report.effective_weights is not None:
            pulls = pulls * abs(report.effective_weights) / np.where(priorities > 0, priorities, 1)
        self._moves.observe(pulls)

    def _rates(self) -> list[float | None]:
        rates = (group.get("lr") for group in self._run.optimizer.param_groups)
        return [float(rate) if isinstance(rate, Tensor) else rate for rate in rates]


def _has_norms(report: Report | None) -> bool:
    return report is not None and report.gramian is not None


def _fault(report: Report) -> str:
    for name, value in zip(report.names, report.losses, strict=True):
        if not np.isfinite(value):
            return f"loss {name!r} was {value}"
    return "a gradient was not finite"


def _check_whole_step(run: Run) -> None:
    if run.controls.accumulating:
        raise RuntimeError(
            "Each item of the batches must be one whole step, but micro-batches still wait for "
            "their last one. Make each item a list of micro-batches, and loop over it in the body."
        )


def _same_names(before: tuple[str, ...], now: tuple[str, ...]) -> tuple[str, ...]:
    if before and now != before:
        raise ValueError(
            f"The losses were {list(before)} and are now {list(now)}. Under a Search, pass a loss "
            "that joins later as None from the first step."
        )
    return now


def _check_body(optimizer: MSOO, report: Report | None, priorities: PerLoss | None) -> None:
    """The report and the priorities are those that the branch began with."""
    if optimizer.report is report:
        raise RuntimeError(
            "The loop took no step of the searched optimizer in a whole round. Call "
            "opt.step(losses) on the MSOO that was given to Search, once for each batch."
        )
    if optimizer.priorities != priorities:
        raise RuntimeError(
            "The loop assigns opt.priorities, which undoes the search's choice. For a warm-up, "
            "multiply the loss by a function of search.step."
        )


def _check_searchable(names: tuple[str, ...], weights: Array) -> None:
    if np.count_nonzero(weights) < 2:
        raise ValueError(
            f"There is nothing to search: the losses are {list(names)}, with the priorities "
            f"{weights.tolist()}. Pass two or more losses, not their sum, with priorities over 0."
        )
