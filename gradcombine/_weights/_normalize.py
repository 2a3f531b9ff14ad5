"""What ``normalize`` divides each loss by."""

from __future__ import annotations

import math

import numpy as np

from ..solvers._base import Array, Flags

# The running mean of a gradient's norm forgets over about ten solves.
DECAY = 0.9
# Under "auto", a norm within this factor of the median is as its author meant it. The correction
# grows from there, so that weights never jump, and is whole at the factor's square.
TOLERANCE = 10.0


def running_mean(means: Array, norms: Array) -> Array:
    moved = np.where(means > 0, DECAY * means + (1 - DECAY) * norms, norms)
    return np.where(norms > 0, moved, means)


def to_unit_norm(means: Array) -> Array:
    return np.where(means > 0, means, 1.0)


def outliers_to_median(means: Array, norms: Array, balanced: Flags) -> Array:
    """Return 1 for each loss but those far from the median norm, which are brought to it.

    A loss with no mean passes for a weight penalty. It may be a task whose target is nearer zero,
    so it can be scaled down, though never up.
    """
    known = balanced & (means > 0)
    if not known.any():
        return np.ones(len(means))
    # The lower median: of two losses, shrinking the large one cannot blow up a step.
    median = np.sort(means[known])[(known.sum() - 1) // 2]
    sizes = np.where(known, means, np.maximum(norms * balanced, median))
    gaps = np.log(sizes) - np.log(median)
    divisors: Array = np.exp(gaps * (abs(gaps) / math.log(TOLERANCE) - 1).clip(0, 1))
    return divisors
