"""Describes each step, and warns, once for each kind, when a run is going wrong."""

from __future__ import annotations

import numpy as np

from .._interop._warning import warn
from .._measures import Measures
from .._weights import WINDOW_STEPS, Balancer, Decision, Memory
from ..solvers._base import Array
from ..solvers._fairgrad import STATIONARY_FALLBACK
from ._report import Report
from ._restrained import about_restrained

_BOOST = 1000.0
# A boost that passes within this many steps is a bad batch, not a regulariser.
_PATIENCE = 20
# Solvers also zero the weight of a loss that is merely redundant; its size is like the others'.
_MUCH_SMALLER = 10.0
_PASS_THE_LOSSES = (
    "Call opt.step(losses), or give a framework opt.combine(losses, last=True) as its one loss. "
    "In a Trainer's own training_step, backpropagate what self.compute_loss(...) returns. "
    "For a plain step on purpose, call opt.inner.step()."
)


class Reporter:
    def __init__(self) -> None:
        self.warned: set[str] = set()
        self._boosted, self._streak = -1, 0
        self._bypassed = 0

    def describe(
        self, step: int, balancer: Balancer, found: Measures, decision: Decision | None, stale: bool
    ) -> Report:
        """Describe a step, or with no decision a skipped one, in copies that a user may change."""
        weighted = decision is not None and balancer.options.solver.gives_weights
        return Report(
            step=step,
            names=balancer.names,
            losses=found.values,
            present=found.present.copy(),
            balanced=(decision.balanced if decision else balancer.included).copy(),
            lam=decision.lam.copy() if decision else None,
            solver_weights=decision.solver_weights.copy() if decision and weighted else None,
            effective_weights=decision.weights.copy() if decision and weighted else None,
            gramian=decision.gramian.copy() if decision and decision.gramian is not None else None,
            normalized=bool(balancer.options.normalize),
            stale=stale,
            skipped=decision is None,
            fallback=decision.fallback if decision else None,
            limits=None if balancer.bounds is None else balancer.bounds.copy(),
        )

    def warn_about(self, report: Report, priorities: Array, reached: bool) -> None:
        self._bypassed = 0
        # A stationary point is an ordinary part of training, and needs no action.
        if report.fallback and report.fallback != STATIONARY_FALLBACK:
            self.once(
                "fallback",
                f"The solver fell back at step {report.step}: {report.fallback} If "
                "opt.report.fallback is set in many steps, choose another solver.",
            )
        if not reached:
            self.once(
                "unreached",
                f"No loss reached any parameter of the optimizer at step {report.step}. Check "
                "that the losses are not detached, and that it has this model's parameters.",
            )
        if not report.normalized and "boost" not in self.warned:
            self._watch_boost(report, priorities)

    def watch_scaling(self, report: Report, memory: Memory) -> None:
        for kind, message in about_restrained(report, memory):
            self.once(kind, message)

    def note_bypass(self, step_count: int, is_resumed: bool) -> None:
        """Count an update along gradients that did not come from MSOO.

        ``step_count`` updates did, and ``is_resumed`` says that all were before a checkpoint.
        """
        self._bypassed += 1
        # A resumed run may be in the middle of a few deliberate plain steps.
        if step_count == 0 or (is_resumed and self._bypassed >= _PATIENCE):
            raise RuntimeError(
                "step() was called with gradients in .grad, but this MSOO has never been given "
                f"the losses, so it would train on their plain sum. {_PASS_THE_LOSSES}"
            )
        if self._bypassed == _PATIENCE:
            self.once(
                "bypassed",
                f"MSOO has taken {_PATIENCE} steps without being given the losses, so it trains "
                f"on whatever was backpropagated, usually their plain sum. {_PASS_THE_LOSSES}",
            )

    def _watch_boost(self, report: Report, priorities: Array) -> None:
        pair = _boosted_pair(report, priorities)
        if pair is None:
            self._streak = 0
            return
        self._streak = self._streak + 1 if pair[0] == self._boosted else 1
        self._boosted = pair[0]
        if self._streak >= _PATIENCE:
            boosted, starved = (report.names[position] for position in pair)
            self.once(
                "boost",
                f"Loss {boosted!r} has had over {_BOOST:.0f} times the weight of {starved!r} for "
                f"{_PATIENCE} steps. If it is a regulariser, training will collapse: pass "
                f"exempt=[{boosted!r}], or a larger lam. If it is a task, pass "
                'normalize="auto".',
            )

    def once(self, kind: str, message: str) -> None:
        if kind not in self.warned:
            self.warned.add(kind)
            warn(message)


def check_limits(report: Report, balancer: Balancer, memory: Memory) -> None:
    """Add the multipliers to the report, and raise if they cannot hold a bound."""
    assert report.limits is not None
    report.multipliers, is_unmet = balancer.multipliers(memory)
    if is_unmet.any():
        index = int(is_unmet.argmax())
        raise RuntimeError(
            f"Loss {report.names[index]!r} cannot be held at its limit of "
            f"{report.limits[index]:.4g}: it is {report.losses[index]:.4g} at step {report.step}, "
            f"and its mean over {WINDOW_STEPS} steps no longer falls, because its multiplier is "
            "at its maximum or a higher one makes the steps unstable. No parameter was updated in "
            "this step. Assign a looser limit to opt.limits, or restart with a lower learning rate."
        )


def _boosted_pair(report: Report, priorities: Array) -> tuple[int, int] | None:
    """Return a small loss and a large one that it outweighs a thousandfold, if there are any."""
    if report.effective_weights is None:
        return None
    numbers = list(map(abs, report.effective_weights.tolist()))
    if max(numbers) <= _BOOST * min(numbers):
        return None
    weights = np.array(numbers)
    sizes = abs(report.losses) if (norms := report.norms) is None else norms
    judged = report.balanced & report.present & (sizes > 0) & (priorities > 0)
    boosts = np.divide(weights, priorities, out=np.zeros_like(weights), where=judged)
    top = int(boosts.argmax())
    starved = judged & (_BOOST * boosts < boosts[top]) & (sizes > _MUCH_SMALLER * sizes[top])
    return (top, int(starved.argmax())) if starved.any() else None
