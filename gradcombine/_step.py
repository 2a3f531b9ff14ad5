"""One step, from top to bottom: plan, differentiate, measure, solve, sum, warn, write; commit.

Nothing that lasts changes before the write, and the new memory is only staged until the inner
optimizer has stepped. Two things cannot be undone: using up accumulated micro-batches, and the
write itself. ``broken`` is set before either and cleared after, so a failure in between leaves it
set, and the next call is refused.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._gradients import Jacobian, Losses, full_precision, without_autocast
from ._measures import Measures
from ._plan import Plan, Planner
from ._reporting._report import Report
from ._reporting._reporter import Reporter, check_limits
from ._weights import Balancer, Memory, Options, check_options
from .solvers._base import Array


class Staged(NamedTuple):
    """A step that waits for the inner optimizer. Its plan has no decision if it was skipped."""

    plan: Plan
    values: Array
    scaled: bool = False


class Stepper:
    """All that changes from call to call, since Lightning's proxy of an MSOO loses assignments."""

    def __init__(self, options: Options, jacobian: Jacobian) -> None:
        self.planner, self.jacobian, self.reporter = Planner(options), jacobian, Reporter()
        # Reading the seed, unlike drawing one, leaves the user's random numbers as they were.
        self.memory = Memory(seed=torch.initial_seed())
        self.report: Report | None = None
        self.waiting: Plan | None = None  # That of the micro-batches so far, until their last.
        self.staged: Staged | None = None
        self.broken = False
        self.momentum = 0.0  # The inner optimizer's, which is read only under ``limits``.
        self.skips_nonfinite = False  # Search sets this, and no checkpoint stores it.
        self.is_updating = False  # True while MSOO itself calls the inner optimizer's step.

    def add(self, losses: Losses, params: list[Tensor], factor: Tensor | None, last: bool) -> None:
        """Differentiate a micro-batch, times a framework's ``factor``; the last one finishes."""
        self.check_intact()
        jacobian, plan = self.jacobian, self.waiting
        under_way = plan or self.planner.pinned
        if (names := (under_way or self).memory.names) != losses.names:
            losses = losses.in_order(names, under_way is None and not jacobian.distributed)
        losses = jacobian.admit(losses, params, factor, last)

        self.broken, self.waiting = plan is not None, None
        try:
            with without_autocast(losses.values.device):
                if plan is None:
                    jacobian.clear()
                    plan = self.planner.plan(losses, self.memory, jacobian, last)
                jacobian.add(losses, plan.weights, plan.priorities)
                if last:
                    self._finish(losses, plan)
                else:
                    self.waiting = plan
        finally:
            if self.waiting is None:
                jacobian.clear()
        self.broken = False

    def _finish(self, losses: Losses, plan: Plan) -> None:
        jacobian, report = self.jacobian, self.report
        found = jacobian.measure(plan.possible_penalties)
        if not found.finite:
            return self._skip(losses, plan, found)

        if jacobian.has_nested_backward:
            _check_cached_losses(losses.names, found)
        if plan.decision is None:
            with full_precision():  # Some solvers multiply the rows.
                plan = plan.decided(found)
        decision = plan.decision
        assert decision is not None
        length = jacobian.weigh(found, decision.weights, plan.priorities, decision.direction)
        if length is None:
            return self._skip(losses, plan, found)

        if self.planner.pinned is None:  # A closure's later evaluations are not steps.
            step = self.memory.steps + 1
            report = self.reporter.describe(step, plan.balancer, found, decision, plan.stale)
            self.reporter.warn_about(report, plan.priorities, jacobian.reached)
            if plan.memory.scaling:
                self.reporter.watch_scaling(report, plan.memory)
            if report.limits is not None:
                check_limits(report, plan.balancer, plan.memory)
        plan = plan.advanced(found, length)
        if plan.balancer.bounds is not None:
            coverage = jacobian.compute_coverage()
            memory = plan.balancer.update_multipliers(plan.memory, found, coverage, self.momentum)
            plan = plan._replace(memory=memory)
        scaled = jacobian.reached and jacobian.scaling
        return self._write(Staged(plan, found.values, scaled), report)

    def _skip(self, losses: Losses, plan: Plan, found: Measures) -> None:
        routine = self.jacobian.overflowed_scale(found)
        skips = self.skips_nonfinite or self.planner.options.on_nonfinite == "skip"
        if not (routine or skips):
            message = self.jacobian.explain(losses, found)
            self.broken = False  # The step is refused whole, so the next rightly starts afresh.
            raise FloatingPointError(message)
        report = self.reporter.describe(self.memory.steps + 1, plan.balancer, found, None, False)
        self._write(Staged(Plan(plan.balancer, self.memory, plan.priorities), found.values), report)

    def _write(self, staged: Staged, report: Report | None) -> None:
        self.broken = True
        self.jacobian.write()
        self.staged, self.report = staged, report

    def update_parameters(self, step: Callable[..., object], *arguments: object) -> None:
        """Call the inner optimizer's ``step``, which ``check_direct_step`` then allows."""
        self.is_updating = True
        try:
            step(*arguments)
        finally:
            self.is_updating = False

    def check_direct_step(self) -> None:
        if self.staged is not None and not self.is_updating:
            raise RuntimeError(
                "The inner optimizer's step() was called after MSOO's backward(), which would "
                "skip max_grad_norm and never update λ, limits or the solver's state. Call step() "
                "on the MSOO, or its zero_grad() to discard that gradient."
            )

    def commit(self) -> None:
        """Adopt the staged memory, once the inner optimizer has stepped."""
        if self.staged is not None:
            self.planner.measuring &= self.staged.plan.decision is None
            self.memory, self.staged = self.staged.plan.memory, None

    def discard(self) -> None:
        self.waiting, self.staged, self.broken = None, None, False
        self.jacobian.clear()

    def resume(self, memory: Memory | None) -> None:
        self.memory = memory or Memory(seed=self.memory.seed)
        self.report, self.planner.measuring = None, False
        self.jacobian.rejoin()
        self.discard()

    def change_options(self, **changes: Any) -> None:
        before, staged = self.planner.options, self.staged
        options = check_options(**vars(before) | changes)
        if options == before:  # A framework's loop assigns them anew in each micro-batch.
            return
        if self.waiting is not None or self.planner.pinned is not None:
            raise RuntimeError(
                f"{' and '.join(changes)} cannot change within a step. Assign before its first "
                "micro-batch, or after step()."
            )
        if names := (staged.plan.memory if staged else self.memory).names:
            Balancer(options, names)  # It refuses options that do not fit the losses.
        self.planner.options = options

    def check_intact(self) -> None:
        if self.broken:
            raise RuntimeError(
                "A step failed part-way, and the micro-batches or gradients accumulated before it "
                "went with it. Call zero_grad(), and start the step again."
            )

    def check_finished(self) -> None:
        self.check_intact()
        if self.waiting is not None:
            raise RuntimeError(
                "step() was called while micro-batches wait for their last one. Pass that one to "
                "backward(losses) or step(losses), or to combine(losses, last=True). To skip it, "
                "pass None for each loss; under Lightning, combine_losses does that."
            )


def _check_cached_losses(names: tuple[str, ...], measures: Measures) -> None:
    """Refuse detached terms beside a cached loss, which then carries their gradient too."""
    is_detached = ~measures.present & (measures.values != 0)
    if detached := [name for name, flag in zip(names, is_detached, strict=True) if flag]:
        raise ValueError(
            f"The losses {detached} have values but no graph, and another loss backpropagates in "
            "a hook. A cached loss such as CachedSpladeLoss puts the gradient of the whole sum in "
            "one entry, so its terms cannot be weighted. Use the uncached loss, or remove the "
            "detached entries if they are metrics."
        )
