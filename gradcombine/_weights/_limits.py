"""``limits``: a limited loss stays out of the solve, and its weight is steered to hold its bound.

The rule is the augmented Lagrangian's, weight = μ·(1 + κ·excess) within [0, 2μ], made free of
scale: the excess is relative, and μ moves by factors. It reads only the earlier steps' loss values,
so it needs no pass of its own, and a batch's noise is not correlated with its own weight.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..solvers._base import Array, Flags, State

# The weights of a new value in the running means of the trend and the spread.
_TREND, _SLOW = 0.3, 0.02
# The gain is multiplied by _CALM whenever the loss crosses its bound, which damps ringing and
# noise. It may fall to _LEAST_PULL if the bound is small beside the loss's range.
_CALM, _LEAST_PULL = 0.7, 0.01
MIN_DAMPING = 1e-3
# μ starts at this times the other losses' size over this one's. More can kill a network's units.
_START = 0.01
# In multiples of the price: where the whole step starts to shrink, and where μ stops.
_HEAVY, _CAP = 10.0, 1e4
# A step is unstable if the excess doubles its record, by this many times the others' size.
_JUMP, _RELAX = 3.0, 1.005
# The excess is averaged over windows of WINDOW_STEPS. A bound cannot be held if a window's mean is
# above _NEAR, relative to the loss's size, and above _STUCK times an earlier window's, with μ
# constrained in both and no mean under _NEAR between them.
WINDOW_STEPS, _STUCK, _NEAR = 500, 0.97, 0.05
# The controller underweights outliers, so a right-skewed loss would settle above its bound. From
# the third window on, each mean over the bound adds to a margin, and each mean under it subtracts.
_MARGIN_RATE, _MAX_MARGIN = 0.2, 0.3


class _Tuning(NamedTuple):
    """The controller's constants. The defaults are for optimizers that normalize, such as Adam.

    Attributes:
        pull: κ.
        rate: The change in log μ per step, at a relative excess of 1.
        lead: The pull acts on the excess extrapolated by this many steps.
        smoothing: The weight of a new value in the running mean of the excess.
        horizon: μ is constant while the excess is on course to vanish within this many steps.
        recovery: The gain's growth factor per step between two crossings of the bound.
        min_gain: The smallest gain on ``rate``, which is what follows a drift through noise.
    """

    pull: float = 3.0
    rate: float = 0.15
    lead: float = 10.0
    smoothing: float = 0.4
    horizon: float = 100.0
    recovery: float = 1.015
    min_gain: float = 0.15


@lru_cache(maxsize=8)
def _get_tuning(damping: float) -> _Tuning:
    """Return the constants for SGD with ``damping`` = 1 − momentum, or for Adam if it is 0.

    SGD's iterates oscillate, and only ``damping`` takes energy out. A weight that follows the
    excess quickly puts more in, so there is no lead, and the other responses slow down with it.
    """
    if damping == 0:
        return _Tuning()
    speed = math.sqrt(damping)
    return _Tuning(3 * damping, 0.15 * speed, 0, 0.4 * speed, 10 / speed, 1 + 0.015 * speed, 0.05)


class Steering(NamedTuple):
    """One limit's state. All but ``bound`` is stored, and 0 at first.

    Attributes:
        excess: A quick mean of the loss less its bound; ``trend`` is its change in a step.
        spread: A slow mean of that difference's size.
        worst: The largest excess so far; ``gained`` is the most that it has fallen from there.
        rest: The largest size so far of the losses that have no limit.
        base: μ, which is 0 until the bound is first exceeded.
        ceiling: If not 0, what μ was cut to when the step was unstable, slowly relaxed.
        strained: The number of steps in the current window; ``total`` is their summed excess.
        absolute_total: The sum of the excess's absolute value over that window.
        capped_steps: How many of its steps had μ near its maximum or its ceiling.
        mark: The mean excess when μ was last constrained, or 0 if the bound has been met since.
        margin: How far below the bound the controller aims, as a fraction of ``spread``.
        peak: The largest excess of a single step.
        unmet: 1 if the last window showed that the bound cannot be held.
        damping: The argument of ``_get_tuning`` at the last step.
    """

    bound: float
    steps: float = 0.0
    excess: float = 0.0
    trend: float = 0.0
    spread: float = 0.0
    worst: float = 0.0
    gained: float = 0.0
    rest: float = 0.0
    gain: float = 0.0
    base: float = 0.0
    ceiling: float = 0.0
    strained: float = 0.0
    mark: float = 0.0
    total: float = 0.0
    unmet: float = 0.0
    damping: float = 0.0
    absolute_total: float = 0.0
    capped_steps: float = 0.0
    margin: float = 0.0
    peak: float = 0.0

    @property
    def size(self) -> float:
        """A bound of 0 or less says nothing of the loss's scale, so its history stands in."""
        return max(abs(self.bound), self.spread, self.worst * (self.bound <= 0)) or 1.0

    @property
    def price(self) -> float:
        """What the other losses can have paid for each unit that this one has come down."""
        return (self.rest or 1.0) / max(self.gained, self.size / _CAP)

    @property
    def multiplier(self) -> float:
        tuning = _get_tuning(self.damping)
        ahead = (self.excess + tuning.lead * self.trend) / self.size
        return self.base * (1 + min(max(tuning.pull * self.gain * ahead, -1), 1))

    def after(self, value: float, rest: float) -> Steering:
        tuning = _get_tuning(self.damping)
        now = self._averaged(value - self.bound, rest, tuning)
        start, cap = _START * (rest or 1.0) / now.size, _CAP * now.price
        record = value - self.bound - 2 * self.worst
        # A heavy-tailed loss exceeds the smoothed ``worst`` repeatedly, with no instability.
        is_new_peak = value - self.bound > self.peak
        if is_new_peak and self.multiplier * record > _JUMP * self.rest > 0:
            now = now._replace(ceiling=self.base / 2)
        cap = min(cap, now.ceiling or cap)
        closing = now.excess * (now.excess + tuning.horizon * now.gain**2 * now.trend) < 0
        if now.base == 0:
            base = start if now.excess > 0 else 0.0
        elif closing or (now.multiplier == 0 and now.base <= start):
            base = min(now.base, cap)
        else:
            error = min(max(max(now.gain, tuning.min_gain) * now.excess / now.size, -2), 2)
            base = min(now.base * math.exp(tuning.rate * error), cap)
        now = now._replace(base=base, capped_steps=now.capped_steps + (2 * base > cap))
        return now._add_to_window(value - self.bound)

    def _add_to_window(self, excess: float) -> Steering:
        step_count, total = self.strained + 1, self.total + excess
        absolute_total = self.absolute_total + abs(excess)
        if step_count < WINDOW_STEPS:
            return self._replace(strained=step_count, total=total, absolute_total=absolute_total)
        mean = total / step_count
        is_over, cleared = mean > _NEAR * self.size, self._clear_windows()
        # One outlier also caps μ briefly, so a short cap counts only for a one-sided excess.
        min_capped_steps = 0 if 2 * total > absolute_total else WINDOW_STEPS / 2
        if is_over and self.capped_steps > min_capped_steps:
            return cleared._replace(mark=mean, unmet=float(0 < _STUCK * self.mark < mean))
        if self.margin or (is_over and self.steps > 2 * WINDOW_STEPS):
            margin = self.margin + _MARGIN_RATE * mean / self.size
            cleared = cleared._replace(margin=min(max(margin, 0.0), _MAX_MARGIN))
        return cleared._replace(mark=self.mark * is_over)

    def _clear_windows(self) -> Steering:
        return self._replace(
            strained=0.0, total=0.0, absolute_total=0.0, capped_steps=0.0, mark=0.0, unmet=0.0
        )

    def _averaged(self, excess: float, rest: float, tuning: _Tuning) -> Steering:
        steps, offset = self.steps + 1, self.margin * self.spread
        change = max(tuning.smoothing, 1 / steps) * (excess + offset - self.excess)
        slow, crossed = max(_SLOW, 1 / steps), self.excess * (self.excess + change) < 0
        gain = (self.gain or 1.0) * (_CALM if crossed else tuning.recovery)
        least = self.size / max(2 * self.worst, self.size / tuning.min_gain)
        return self._replace(
            steps=steps,
            excess=self.excess + change,
            trend=self.trend + _TREND * (change - self.trend),
            spread=self.spread + slow * (abs(excess) - self.spread),
            worst=max(self.worst, self.excess + change),
            peak=max(self.peak, excess),
            gained=max(self.gained, self.worst - self.excess - change),
            ceiling=min(self.ceiling * _RELAX, _CAP * self.price),
            rest=max(self.rest, rest),
            gain=min(max(gain, least, _LEAST_PULL), 1.0),
        )


_STORED = Steering._fields[1:]


def priorities(given: Array, bounds: Array, state: State) -> Array:
    """Put the multipliers among the priorities. A heavy one shrinks the rest, or SGD diverges."""
    steered, heaviest = given.copy(), 1.0
    for position, limit in _read(bounds, state).items():
        steered[position] = limit.multiplier
        heaviest = max(heaviest, limit.multiplier / (_HEAVY * limit.price))
    return steered / heaviest


def multipliers(bounds: Array, state: State) -> tuple[Array, Flags]:
    """Return the multipliers, and which bounds cannot be held."""
    found, unmet = np.full(len(bounds), np.nan), np.zeros(len(bounds), np.bool_)
    for position, limit in _read(bounds, state).items():
        found[position] = limit.multiplier
        unmet[position] = limit.unmet
    return found, unmet


def steer(
    state: State, bounds: Array, given: Array, values: Array, present: Flags, damping: float
) -> State:
    """Return the state after a step with these loss values."""
    rest = float((given * abs(values))[np.isnan(bounds)].sum())
    table = np.zeros((len(_STORED), len(bounds)))
    for position, limit in _read(bounds, state).items():
        value = float(values[position])
        absent = value == 0 and not present[position]
        updated = limit if absent else limit._replace(damping=damping).after(value, rest)
        table[:, position] = updated[1:]
    return dict(zip(_STORED, table, strict=True))


def moved(state: State, before: Sequence[float | None], now: Sequence[float | None]) -> State:
    """Return the state for new bounds. After a large move, only μ is worth keeping."""
    if not state:
        return state
    table = np.zeros((len(_STORED), len(now)))
    for position, limit in _read(np.array(before, np.float64), state).items():
        if (bound := now[position]) is not None:
            near = 2 * abs(shift := limit.bound - bound) <= limit._replace(bound=bound).size
            shifted = (
                limit._replace(excess=limit.excess + shift)._clear_windows() if shift else limit
            )
            table[:, position] = (shifted if near else Steering(bound, base=limit.base))[1:]
    return dict(zip(_STORED, table, strict=True))


def _read(bounds: Array, state: State) -> dict[int, Steering]:
    return {
        position: Steering(bound, **{key: float(array[position]) for key, array in state.items()})
        for position, bound in enumerate(bounds.tolist())
        if not math.isnan(bound)
    }
