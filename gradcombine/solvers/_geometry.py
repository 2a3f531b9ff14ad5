"""Linear algebra shared by the solvers of Gramians.

Everything works on the cosines, with the gradients' norms carried beside them, so that a norm of
1e-12 loses nothing next to one of 1e12. A weight on a unit gradient is called a *length*.
"""

from __future__ import annotations

import math
from functools import cache
from types import ModuleType

import numpy as np

from ._base import Array, Problem

_MAX_PIVOTS = 12


@cache
def lapack() -> ModuleType:
    """Return SciPy's bare LAPACK calls: at these sizes, the usual wrappers cost more than they."""
    from scipy.linalg import lapack

    module: ModuleType = lapack
    return module


def resolution(problem: Problem) -> float:
    """Return the size below which an eigenvalue of the cosines is rounding noise."""
    return max(2 * problem.eps, 1e-12)


def norms_and_cosines(gramian: Array) -> tuple[Array, Array]:
    """Split a Gramian with a positive diagonal."""
    norms = np.sqrt(gramian.diagonal())
    return norms, gramian / (norms[:, None] * norms)


def length_of(weights: Array, gramian: Array) -> float:
    """Return the length of a weighted sum of gradients."""
    return math.sqrt(max(float(weights.dot(gramian).dot(weights)), 0.0))


def pair(gramian: Array) -> tuple[float, float, float]:
    """Return two gradients' norms and their cosine as Python floats, which are quicker."""
    (first, cross), (_, second) = gramian.tolist()
    first, second = math.sqrt(first), math.sqrt(second)
    return first, second, max(-1.0, min(1.0, cross / (first * second)))


def make_definite(cosines: Array, floor: float) -> tuple[Array, float]:
    """Return the cosines with eigenvalues of at least about ``floor``, and the ridge that took.

    Independent gradients get no ridge. Dependent ones get one of the size of their rounding
    error, which makes every programme strictly convex and shares weight among duplicates.
    """
    if _exceeds(cosines, floor):
        return cosines, 0.0
    ridge = floor - min(float(np.linalg.eigvalsh(cosines)[0]), 0.0)
    return cosines + ridge * np.eye(len(cosines)), ridge


def pseudo_solve(cosines: Array, target: Array, floor: float) -> Array:
    """Apply the cosines' pseudo-inverse, which ignores eigenvalues that are rounding noise."""
    floor *= len(cosines)
    if _exceeds(cosines, floor):
        return np.asarray(lapack().dposv(cosines, target)[1])
    values, vectors = np.linalg.eigh(cosines)
    kept = values > floor
    return np.asarray(vectors[:, kept] @ (target @ vectors[:, kept] / values[kept]))


def nonnegative_minimum(matrix: Array, target: Array, guess: Array | None = None) -> Array:
    """Return the ``x ≥ 0`` that minimises ``½xᵀAx - targetᵀx``, for a positive definite A.

    Swapping all wrongly placed variables at once (block pivoting) usually ends in a few solves,
    where SciPy's NNLS moves one at a time. It can cycle, and then NNLS takes over. Both are
    exact. The positive entries of ``guess`` say which variables to free first.
    """
    routines = lapack()
    free = (target if guess is None else guess) > 0
    for _ in range(_MAX_PIVOTS):
        (indices,) = free.nonzero()
        if len(indices) == len(target):
            solution: Array = routines.dposv(matrix.T, target)[1]
            wanted = solution > 0
        else:
            solution = np.zeros(len(target))
            if len(indices):
                block = matrix.take(indices, 0).take(indices, 1)
                solution[indices] = routines.dposv(block.T, target[indices], overwrite_a=True)[1]
            wanted = np.where(free, solution, target - matrix.dot(solution)) > 0
        if wanted.tobytes() == free.tobytes():
            return solution
        free = wanted

    from scipy.optimize import nnls

    factor = routines.dpotrf(matrix)[0]
    image = routines.dtrtrs(factor, target, trans=1)[0]
    return np.asarray(nnls(factor, image, maxiter=30 * len(target))[0])


def is_all_ridge(lengths: Array, cosines: Array, ridge: float) -> bool:
    """Say whether these lengths cancel, leaving little of their squared norm but the ridge's."""
    return bool(ridge and ridge * lengths.dot(lengths) > 0.1 * lengths.dot(cosines).dot(lengths))


def _exceeds(cosines: Array, floor: float) -> bool:
    """Say whether every eigenvalue is above ``floor``."""
    shifted = cosines.copy()
    shifted.reshape(-1)[:: len(shifted) + 1] = 1 - floor
    return not lapack().dpotrf(shifted.T, overwrite_a=True, clean=False)[1]
