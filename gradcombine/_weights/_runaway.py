"""Keeps ``normalize="auto"`` from crushing a loss that is small because it is near its minimum.

Such a loss answers a boost with a smaller gradient, which earns it a larger boost, until it holds
the model still. There are two guards, and where neither acts the divisors are untouched.

- A loss that *begins* near zero is **held back**: it gets a tenth of its boost. This cannot wait
  for evidence, since four steps at the whole boost can do a VAE lasting harm.
- A boosted loss that is *seen* to sit at its minimum is **tied** to a rival: it takes the rival's
  divisor for good, so the two are weighed as they were written.

Every test compares ratios, so none depends on a loss's scale.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from .._measures import Measures
from ..solvers._base import Array, Flags
from ._normalize import DECAY, TOLERANCE, outliers_to_median
from ._state import Memory

# A change by this factor is more than the noise of batches.
_CLEARLY = 3.0
# The steps that a held loss gets to grow.
_TRIAL = 50
# A PINN's boundary loss, which needs its boost, falls up to 4 times further than the residual.
_FURTHER = 100.0
# From zero, the running cosine takes five solves to pass this at the least; in PPO, 10 to 30.
_OPPOSED, _COSINE_DECAY = -0.2, 0.95


@dataclass
class _Course:
    """What each loss has done so far. Zeros describe one that has not been seen.

    Attributes:
        since: The step at which it was first seen, counted from 1.
        first_level: The logarithm of its value's size then.
        level: The running mean of that logarithm.
        moved: The furthest that ``level`` has been from ``first_level``.
        signed: 1 once it has been negative, so that zero is not its minimum.
        first_norm: Its gradient's norm when first seen.
        peak_norm: The highest that its mean norm has been.
        cosine: The running mean of its gradient's cosine with the sum of the others.
        rival: The position of the loss that it is held back from, or tied to.
        held_gap: While it is held back, its rival's norm over its own at the start; or 0.
        tied: 1 once it is tied.
    """

    since: Array
    first_level: Array
    level: Array
    moved: Array
    signed: Array
    first_norm: Array
    peak_norm: Array
    cosine: Array
    rival: Array
    held_gap: Array
    tied: Array

    @classmethod
    def copied(cls, state: Mapping[str, Array], count: int) -> _Course:
        return cls(*(np.array(state.get(each.name, np.zeros(count))) for each in fields(cls)))

    def record(self, step: int, values: Array, means: Array, seen: Flags) -> None:
        levels = np.log(abs(values), out=np.zeros(len(values)), where=seen)
        if (new := seen & (self.since == 0)).any():
            self.since[new], self.first_norm[new] = step, means[new]
            self.first_level[new] = self.level[new] = levels[new]
        self.level += (1 - DECAY) * (levels - self.level) * seen
        self.moved = np.maximum(self.moved, abs(self.level - self.first_level))
        self.peak_norm = np.maximum(self.peak_norm, means)
        self.signed[values < 0] = 1

    def release(self, step: int, means: Array) -> None:
        """Give its whole boost to a held loss that has not grown, or whose rival outgrows it.

        A regulariser grows, since the other losses push it away from its minimum until it resists.
        """
        for loss in self.held_gap.nonzero()[0]:
            growth = means[loss] / self.first_norm[loss]
            rivals = means[int(self.rival[loss])] / self.first_norm[loss] / self.held_gap[loss]
            # An equation's residual does this within its first steps.
            outgrown = rivals > _CLEARLY and growth < _CLEARLY * rivals
            # The value counts too, since the gradient of an L1 penalty can hardly grow.
            risen = self.level[loss] - self.first_level[loss] > math.log(_CLEARLY)
            idle = step >= self.since[loss] + _TRIAL and growth < _CLEARLY and not risen
            if outgrown or idle or self.signed[loss]:
                self.held_gap[loss] = 0

    def divisors(self, means: Array, norms: Array, balanced: Flags) -> Array:
        tied, rivals = self.tied > 0, self.rival.astype(np.intp)
        if self.held_gap.any():
            raised = means[rivals].clip(means, TOLERANCE * means)
            means = np.where(self.held_gap > 0, raised, means)
        divisors = outliers_to_median(means, norms, balanced & ~tied)
        return np.where(tied, divisors[rivals], divisors)

    def hold_back(self, candidates: Flags, rival: int, means: Array) -> None:
        """Hold those whose values are clearly smaller than their gradients would have them.

        A factor on a loss scales both alike, but near a minimum of zero the value falls faster.
        """
        for loss in (candidates & (self.signed == 0)).nonzero()[0]:
            gap = means[rival] / means[loss]
            if self.level[rival] - self.level[loss] > math.log(_CLEARLY * gap):
                self.rival[loss], self.held_gap[loss] = rival, gap

    def vanished(self, rival: int, means: Array) -> Flags:
        """Return the losses that have fallen far further than the rival, as a crushed KL does."""
        falls = self.first_level - self.level
        far = falls > max(falls[rival], 0) + math.log(_FURTHER)
        # The gradient of a loss that is only passing through zero does not shrink.
        shrunk: Flags = (self.signed == 0) & (self.peak_norm > _CLEARLY * means)
        return far & shrunk

    def tie(self, loss: int, rival: int) -> None:
        self.rival[(self.tied > 0) & (self.rival == loss)] = rival
        self.rival[loss], self.tied[loss], self.held_gap[loss] = rival, 1, 0


def guarded_divisors(
    memory: Memory, found: Measures, means: Array, balanced: Flags
) -> tuple[dict[str, Array], Array]:
    """Return the next ``scaling`` and the divisors, given the running means with this step in."""
    step, values, gramian = memory.steps + 1, found.values, found.gramian
    assert gramian is not None
    course, norms = _Course.copied(memory.scaling, len(means)), np.sqrt(gramian.diagonal())
    moving = balanced & (means > 0) & (norms > 0)
    course.record(step, values, means, moving & (values != 0))
    course.release(step, means)
    divisors = course.divisors(means, norms, balanced)

    judged = balanced & (course.since > 0) & (course.tied == 0)
    if judged.sum() < 2 or divisors.max() <= _CLEARLY * divisors.min():
        return vars(course), divisors
    # To outweigh this loss is to outweigh half of the others, and not only one that is too large.
    index = judged.nonzero()[0]
    rival = int(index[divisors[index].argsort(kind="stable")[(len(index) + 1) // 2]])
    boosts = divisors[rival] / divisors * (judged & moving)
    course.hold_back((memory.mean_norms == 0) & (boosts > _CLEARLY), rival, means)

    cosines = _cosines(gramian, norms, judged & moving)
    with_others = _with_the_others(cosines, norms / divisors)
    course.cosine += (1 - _COSINE_DECAY) * (with_others - course.cosine) * moving
    if (vanished := (boosts > TOLERANCE) & course.vanished(rival, means)).any():
        course.tie(int(vanished.argmax()), rival)
    elif pair := _pinned(course, cosines, divisors):
        course.tie(*pair)
    return vars(course), course.divisors(means, norms, balanced)


def restrained(state: Mapping[str, Array], step: int) -> list[tuple[int, int, bool]]:
    """Return each loss that passes for a regulariser, its rival, and whether it is tied."""
    tied = state["tied"] > 0
    held = (state["held_gap"] > 0) & (step >= state["since"] + _TRIAL)
    return [(int(i), int(state["rival"][i]), bool(tied[i])) for i in (tied | held).nonzero()[0]]


def _pinned(course: _Course, cosines: Array, divisors: Array) -> tuple[int, int] | None:
    """Return a loss that stands still against the pull of one that it outweighs, and that one.

    This finds a minimum that is not zero, such as an entropy bonus has at the uniform policy.
    """
    for loss in (course.cosine < _OPPOSED).nonzero()[0]:
        rival = int(cosines[loss].argmin())
        still = _FURTHER * course.moved[loss] < course.moved[rival]
        if still and cosines[loss, rival] < 0 and divisors[rival] > TOLERANCE * divisors[loss]:
            return int(loss), rival
    return None


def _cosines(gramian: Array, norms: Array, among: Flags) -> Array:
    inverses = np.divide(1, norms, out=np.zeros(len(norms)), where=among)
    cosines: Array = gramian * inverses * inverses[:, None]
    return cosines


def _with_the_others(cosines: Array, lengths: Array) -> Array:
    """Return each gradient's cosine with the sum of the others, given their lengths."""
    others = (1 - np.eye(len(lengths))) * lengths
    dots = others.dot(cosines)
    sizes = np.sqrt((dots * others).sum(axis=1).clip(0))
    found: Array = np.divide(dots.diagonal(), sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    return found.clip(-1, 1)
