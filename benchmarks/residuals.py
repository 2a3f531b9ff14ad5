"""How far a direction d is from what a method defines for the Jacobian J. All are scale-free."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

Array = NDArray[np.float64]


def _weights(rows: Array, direction: Array) -> Array:
    return np.asarray(np.linalg.lstsq(rows.T, direction, rcond=None)[0], dtype=np.float64)


def _mgda(rows: Array, direction: Array) -> float:
    """The duality gap: no gradient may gain less than ‖d‖²."""
    return float(abs(1 - (rows @ direction).min() / (direction @ direction)))


def _fair(alpha: float, rows: Array, direction: Array) -> float:
    """The error in Kw = w^(−1/α)."""
    return float(abs(abs(_weights(rows, direction)) ** (1 / alpha) * (rows @ direction) - 1).max())


def _cagrad(rows: Array, direction: Array) -> float:
    """The duality gap at c = 0.5, and the step's distance from the ball's surface."""
    mean = rows.mean(axis=0)
    radius, lean = 0.5 * np.linalg.norm(mean), np.maximum(_weights(rows, direction - mean), 0)
    worst = lean @ rows / lean.sum()
    gap = worst @ mean + radius * np.linalg.norm(worst) - (rows @ direction).min()
    return float(abs(gap) / (mean @ mean) + abs(np.linalg.norm(direction - mean) / radius - 1))


def _equal_projections(rows: Array, direction: Array) -> float:
    projections = rows @ direction / np.linalg.norm(rows, axis=1)
    return float(np.ptp(projections) / abs(projections).max())


def _aligned(rows: Array, direction: Array) -> float:
    left, values, right = np.linalg.svd(rows, full_matrices=False)
    return _error(direction, values.min() * (left @ right).mean(axis=0))


def _dualproj(rows: Array, direction: Array) -> float:
    return _error(direction, _project(rows, rows.mean(axis=0)))


def _upgrad(rows: Array, direction: Array) -> float:
    return _error(direction, np.mean([_project(rows, row) for row in rows], axis=0))


def _project(rows: Array, vector: Array) -> Array:
    """Project on the cone of steps that raise no loss, by SciPy's NNLS on the rows themselves."""
    return np.asarray(vector + nnls(rows.T, -vector)[0] @ rows)


def _error(found: Array, exact: Array) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


RESIDUALS: dict[str, Callable[[Array, Array], float]] = {
    "mgda": _mgda,
    "fairgrad": partial(_fair, 0.5),
    "cagrad": _cagrad,
    "nash-mtl": partial(_fair, 1.0),
    "upgrad": _upgrad,
    "dualproj": _dualproj,
    "imtl-g": _equal_projections,
    "config": _equal_projections,
    "aligned-mtl": _aligned,
}
