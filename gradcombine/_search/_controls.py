"""The few things that a search needs of an MSOO beyond its public methods."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch.distributed as dist

from .._gradients import in_process_group
from .._interop._scaler import is_overflow, loss_scale
from .._optimizer import MSOO
from .._reporting._report import Report
from ..solvers._base import Array


class Controls:
    def __init__(self, optimizer: MSOO) -> None:
        self._optimizer, self._stepper = optimizer, optimizer._stepper

    @property
    def accumulating(self) -> bool:
        return self._stepper.waiting is not None

    @property
    def is_first_rank(self) -> bool:
        return not in_process_group() or dist.get_rank() == 0

    def priorities(self, names: tuple[str, ...]) -> Array:
        """A limited loss gets 0, which keeps it out of the search: its weight is steered."""
        options = self._stepper.planner.options
        return np.where(np.isnan(options.bounds_for(names)), options.priorities_for(names), 0.0)

    def put_report(self, report: Report | None) -> None:
        """Loading a state clears the report, but the kept run has a last step like any other."""
        self._stepper.report = report

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Skip steps that are not finite: an error in the loop's body would end the search."""
        self._stepper.skips_nonfinite = True
        try:
            yield
        finally:
            self._stepper.skips_nonfinite = False

    def has_diverged(self, report: Report) -> bool:
        """Say whether this step would have raised an error outside a search."""
        if not report.skipped or self._optimizer.on_nonfinite == "skip":
            return False
        scale = loss_scale(self._optimizer.scaler, self._optimizer._trainable())
        return not is_overflow(scale, report.losses)

    def mean_over_ranks(self, score: float) -> float:
        group = self._stepper.jacobian.process_group
        if group is False or not in_process_group():
            return score
        scores = [score] * dist.get_world_size(group)
        dist.all_gather_object(scores, score, group=group)
        return float(np.mean(scores))
