"""From a Gramian to weights: exempt → normalise → mix → solve → unmix → rescale, on the host."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .._measures import Measures
from ..solvers._base import Array, Flags, Problem
from ..solvers._sum import Sum
from . import _length, _limits, _refresh
from ._changes import carried_over
from ._normalize import running_mean, to_unit_norm
from ._options import Options, lam_by_loss
from ._runaway import guarded_divisors
from ._solver_call import run_solver
from ._state import Decision, Memory, Terms
from ._surrogates import AdaptiveLambda, adapt, mix


class Balancer:
    """The options, matched to one set of losses. It keeps nothing from step to step."""

    def __init__(self, options: Options, names: tuple[str, ...]) -> None:
        self.options, self.names = options, names
        self.included = ~options.exempt_mask(names)
        self.lam = lam_by_loss(options.lam, names, ~self.included)
        self._priorities = options.priorities_for(names)
        bounds = options.bounds_for(names)
        self.bounds = bounds if options.limits else None
        self._length = _length.resolve_length(options, self.lam)
        self.needs_gramian = options.solver.needs != "losses" or self._length == "sum"
        self.needs_values = type(options.solver) is not Sum
        self._identity = np.eye(len(names))
        adaptive = isinstance(self.lam, AdaptiveLambda)
        lam = self.lam.tolist() if isinstance(self.lam, np.ndarray) else self.lam
        self._terms = Terms(
            tuple(self.included.tolist()),
            tuple(None if math.isnan(bound) else bound for bound in bounds.tolist()),
            options.normalize,
            f"{self._priorities.tolist()} {lam} {self._length}",
        )
        self._fixed = None if adaptive else self._surrogates(np.empty(0), self.included)
        # Then only the solver can give two steps different weights.
        self.is_steady = not (adaptive or options.normalize or options.limits)

    def ready(self, memory: Memory, seed: int) -> Memory:
        """Return the memory to begin a step with, which for the first has yet to be made."""
        if memory.names:
            if memory.terms != self._terms:
                memory = carried_over(memory, self.options, self.names, self._terms)
            return memory if memory.seed == seed else memory._replace(seed=seed)
        count = len(self.names)
        state = self.options.solver.initial_state(int(self.included.sum()))
        state = {key: np.asarray(value, dtype=np.float64) for key, value in state.items()}
        history = np.full((2, count), np.nan)
        return Memory(seed, self.names, 0, history, np.zeros(count), state, terms=self._terms)

    def priorities(self, memory: Memory) -> Array:
        """Return this step's priorities. That of a limited loss is steered."""
        if self.bounds is None:
            return self._priorities
        return _limits.priorities(self._priorities, self.bounds, memory.steering)

    def multipliers(self, memory: Memory) -> tuple[Array, Flags]:
        """Return the limited losses' multipliers, and those whose bounds cannot be held."""
        assert self.bounds is not None
        return _limits.multipliers(self.bounds, memory.steering)

    def held(
        self, memory: Memory, priorities: Array, present: Flags, whole: bool
    ) -> Decision | None:
        """Return an earlier step's decision, if this one may use it."""
        held = memory.held
        if not (held and _refresh.fits(held, self.options.refresh, present, whole, priorities)):
            return None
        if self.bounds is None:
            return held.decision
        free = np.isnan(self.bounds)
        if (priorities != self._priorities)[free].any():
            return None
        return held.decision._replace(weights=np.where(free, held.decision.weights, priorities))

    def possible_penalties(self, memory: Memory) -> Flags | None:
        """Return the losses that have only ever pulled parameters towards zero, if it matters."""
        if self.options.normalize != "auto":
            return None
        suspects: Flags = self.included & (memory.mean_norms == 0)
        return suspects if suspects.any() else None

    def solve(self, memory: Memory, priorities: Array, found: Measures) -> tuple[Memory, Decision]:
        """Return the memory with the solve's state in it, and the weights for these losses."""
        options, rows, present = self.options, found.rows, found.present
        # A solver of loss values decides alike whether or not the rows happen to be at hand.
        visible = None if options.solver.needs == "losses" else found.gramian
        norms = present.astype(np.float64) if visible is None else np.sqrt(visible.diagonal())
        balanced = self.included if found.in_view is None else self.included & found.in_view

        if self._fixed is not None and balanced is self.included:
            lam, mixing = self._fixed
        else:
            lam, mixing = self._surrogates(memory.history, balanced)
        as_given = priorities * ~balanced
        if options.normalize:
            # A weight penalty gets no mean, so it is never scaled up.
            means = running_mean(memory.mean_norms, np.where(found.penalties, 0.0, norms))
            if options.normalize == "auto":
                scaling, divisors = guarded_divisors(memory, found, means, balanced)
            else:
                scaling, divisors = {}, to_unit_norm(means)
            memory, mixing = memory._replace(mean_norms=means, scaling=scaling), mixing / divisors
        active, mixing, mixed = mix(mixing, visible, norms, found.eps)

        index, solver_weights = active.nonzero()[0], np.zeros(len(present))
        decision = Decision(present, balanced, lam, solver_weights, as_given, found.gramian)
        if len(index) == 0:
            return memory, decision

        problem = Problem(
            losses=mixing.dot(found.values),
            gramian=mixed,
            names=[self.names[position] for position in index.tolist()],
            taking_part=active[self.included],
            priorities=priorities[index],
            eps=found.eps,
            entropy=(memory.seed, memory.steps),
        )
        # A loss that is in one half only would seem to have no gradient.
        if found.cross_gramian is not None and not (found.lopsided & balanced).any():
            problem.cross_gramian = mixing.dot(found.cross_gramian).dot(mixing.T)
        if rows is not None and options.solver.needs == "rows":
            # Not inherited: a subclass may read them again.
            later = as_given if vars(type(options.solver)).get("_reads_rows_once") else None
            problem.blocks = partial(rows.mixed, mixing, index.tolist(), memory.solver_rows, later)
        solution, state = run_solver(options.solver, problem, memory.solver_state)
        if state is not memory.solver_state:
            memory = memory._replace(solver_state=state)
        if rows is not None and solution.memory is not None:
            remembered = rows.remember(solution.memory, index.tolist(), memory.solver_rows)
            memory = memory._replace(solver_rows=remembered)

        if solution.weights is None:
            direction, solution.direction = list(solution.direction or ()), None
            if self._length != "solver":
                assert rows is not None
                assert found.gramian is not None
                # With no weights to go by, take the direction for a mean of the surrogates.
                mass = float((np.sqrt(mixed.diagonal()) * problem.priorities).mean())
                plain = priorities * balanced
                factor = _length.stretch(rows.length(direction), mass, plain, found.gramian)
                for tile_index in range(len(direction)):  # Each old tile is freed in turn.
                    direction[tile_index] = factor * direction[tile_index]
            return memory, decision._replace(direction=direction, fallback=solution.fallback)
        solver_weights[index] = solution.weights
        weights = solution.weights.dot(mixing) * priorities
        weights = self._rescale(weights, priorities, decision) + as_given
        return memory, decision._replace(weights=weights, fallback=solution.fallback)

    def advance(
        self, memory: Memory, decision: Decision, stale: bool, found: Measures, length: float
    ) -> Memory:
        """Return the memory one step on; ``length`` is that of the step's direction."""
        # An absent loss keeps its history, so that a gap is not mistaken for a fall.
        history = np.array((memory.history[1], found.values))
        if not all(found.present.tolist()):
            history = np.where(~found.present & (found.values == 0), memory.history, history)
        held = None
        if stale and memory.held:
            held = _refresh.aged(memory.held, found.present, length)
        elif self.options.refresh > 1:
            held = _refresh.hold(decision, self.priorities(memory), length)
        return memory._replace(steps=memory.steps + 1, history=history, held=held)

    def update_multipliers(
        self, memory: Memory, measures: Measures, coverage: Array, momentum: float
    ) -> Memory:
        """Return the memory with the multipliers of ``limits`` updated from this step's losses.

        ``coverage`` is the fraction of a full step over which each loss was summed.
        """
        assert self.bounds is not None
        values = measures.values / np.where(coverage > 0, coverage, 1.0)
        damping = max(1 - momentum, _limits.MIN_DAMPING) if self.options.scale_sensitive else 0.0
        steering = _limits.steer(
            memory.steering, self.bounds, self._priorities, values, measures.present, damping
        )
        return memory._replace(steering=steering)

    def _surrogates(self, history: Array, balanced: Flags) -> tuple[Array, Array]:
        """Return λ and A."""
        if isinstance(self.lam, AdaptiveLambda):
            lam = np.zeros(len(balanced))
            lam[balanced] = adapt(self.lam, history[:, balanced])
        else:
            lam = np.where(balanced, self.lam, 0.0)
        return lam, (self._identity + lam[:, None]) * balanced

    def _rescale(self, weights: Array, priorities: Array, decision: Decision) -> Array:
        if self._length == "solver" or not weights.any():
            return weights
        if self._length == "count":
            return weights * float(priorities[decision.balanced].sum() / abs(weights).sum())
        assert decision.gramian is not None
        return _length.to_plain_length(weights, priorities * decision.balanced, decision.gramian)
