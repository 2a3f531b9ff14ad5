"""The choice that a step makes once: are its weights known before the backward passes?

If so, one pass of the weighted losses is enough. They are known when a closure has pinned them,
when an earlier solve's are held, when the solver reads only the losses' values, and after a solve
at the ``features``. Otherwise each loss takes a pass, and the solve comes afterwards.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ._gradients import Jacobian, Losses
from ._measures import Measures
from ._weights import Balancer, Decision, Memory, Options
from .solvers._base import Array, Flags
from .solvers._registry import label


class Plan(NamedTuple):
    """``decision`` is None until the weights are known, and ``stale`` if an earlier step's."""

    balancer: Balancer
    memory: Memory
    priorities: Array
    decision: Decision | None = None
    stale: bool = False

    @property
    def weights(self) -> Array | None:
        return self.decision.weights if self.decision else None

    @property
    def possible_penalties(self) -> Flags | None:
        return None if self.decision else self.balancer.possible_penalties(self.memory)

    def decided(self, found: Measures) -> Plan:
        """Return the plan with its weights: this is the solve."""
        memory, decision = self.balancer.solve(self.memory, self.priorities, found)
        return Plan(self.balancer, memory, self.priorities, decision)

    def advanced(self, found: Measures, length: float) -> Plan:
        """Return the plan with the memory for the next step; ``length`` is this one's."""
        assert self.decision is not None
        memory = self.balancer.advance(self.memory, self.decision, self.stale, found, length)
        return Plan(self.balancer, memory, self.priorities, self.decision, self.stale)


class Planner:
    """Makes each step's plan.

    Attributes:
        pinned: The plan that a closure's later evaluations must keep to.
        measuring: The next step is to take each loss's gradient, even if its weights need none.
    """

    def __init__(self, options: Options) -> None:
        self.options, self.measuring = options, False
        self.pinned: Plan | None = None
        self._made: tuple[Options, tuple[str, ...], bool, Balancer] | None = None
        self._last_sum: tuple[object, Decision | None] | None = None

    def plan(self, losses: Losses, memory: Memory, jacobian: Jacobian, last: bool) -> Plan:
        """Plan the step that begins with these losses; if ``last``, it has no others here."""
        if self.pinned is not None:
            return self.pinned
        balancer = self._balancer(losses, jacobian)
        memory = balancer.ready(memory, jacobian.shared_seed(memory.seed))
        plan = Plan(balancer, memory, balancer.priorities(memory))
        by_values = not (balancer.needs_gramian or losses.features or jacobian.solve_on)

        if not self.measuring and (by_values or memory.held is not None):
            present, whole = jacobian.survey(losses, last)
            if held := balancer.held(memory, plan.priorities, present, whole):
                return plan._replace(decision=held, stale=True)
            if by_values and whole and not balancer.needs_values:  # No need to wait for them.
                return self._without_values(plan, present)
            if by_values and whole and (found := jacobian.measure_values(losses)).finite:
                return plan.decided(found)
        if losses.features:
            return _at_features(plan, jacobian.measure_at_features(losses, balancer.included))
        return plan

    def _without_values(self, plan: Plan, present: Flags) -> Plan:
        """Decide a weighted sum, which most often is the last step's again."""
        key = plan.balancer, present.tolist()
        if self._last_sum is not None and self._last_sum[0] == key:
            return plan._replace(decision=self._last_sum[1])
        plan = plan.decided(Measures(np.zeros(len(present)), present, [], finite=True))
        self._last_sum = (key, plan.decision) if plan.balancer.is_steady else None
        return plan

    def _balancer(self, losses: Losses, jacobian: Jacobian) -> Balancer:
        options, key = self.options, (losses.names, bool(losses.features))
        if self._made is None or self._made[0] is not options or self._made[1:3] != key:
            if losses.features:
                options = _options_at_features(options, jacobian)
            self._made = (self.options, *key, Balancer(options, losses.names))
        return self._made[3]


def _options_at_features(options: Options, jacobian: Jacobian) -> Options:
    if jacobian.solve_on:
        raise ValueError("features and solve_on both say where to solve. Leave one out.")
    if options.solver.needs == "rows":
        raise ValueError(
            f"{label(options.solver)} reads the parameters' own gradients, so it cannot solve at "
            "the features. Leave features out, or use another solver."
        )
    # The length that a solver finds among the features means nothing to the parameters.
    return replace(options, length=options.length or "sum")


def _at_features(plan: Plan, found: Measures) -> Plan:
    if not found.finite:
        # These spoil the pass, and the step is then refused like any other that is not finite.
        nans = np.full(len(found.values), np.nan)
        spoilt = Decision(found.present, plan.balancer.included, nans, nans, nans, None)
        return plan._replace(decision=spoilt)
    memory, decision = plan.balancer.solve(plan.memory, plan.priorities, found)
    # An absent loss may come in a later micro-batch, and must not count for nothing there.
    weights = np.where(~found.present & (decision.weights == 0), plan.priorities, decision.weights)
    return plan._replace(memory=memory, decision=decision._replace(weights=weights))
