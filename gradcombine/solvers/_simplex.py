"""For solvers that learn weights on the simplex: not negative, and summing to 1."""

import numpy as np

from ._base import Array, Problem


def project_on_simplex(point: Array) -> Array:
    """Return the nearest non-negative vector that sums to 1.

    Example:
        >>> project_on_simplex(np.array([1.0, 0.5, -3.0]))
        array([0.75, 0.25, 0.  ])
    """
    point = point - point.max()  # Or else the 1 below is lost beside huge entries.
    thresholds = (np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)
    nearest: Array = np.maximum(point - thresholds.max(), 0.0)
    return nearest


def share_out(stored: Array, problem: Problem) -> tuple[Array, float]:
    """Return the stored weights scaled to sum to 1, and the factor to store new ones with.

    The losses that take part share out what they held, so absent ones keep their weight. If they
    held nothing they start afresh, or they could never learn while the others were away.
    """
    if held := float(stored.sum()):
        return stored / held, held
    return np.full(len(stored), 1 / len(stored)), float(problem.taking_part.mean())
