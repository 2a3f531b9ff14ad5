"""The training history, as lines in a unit box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topicmodels._training import Training

_MAX_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class Chart:
    """``path`` is SVG path data in a box of 100 × 100, whose top is ``high``."""

    name: str
    path: str
    low: str
    high: str
    last: str
    epochs: int


def loss_charts(history: Training) -> list[Chart]:
    return [_chart(name, curve, curve) for name, curve in _drawable(history.losses).items()]


def weight_charts(history: Training) -> list[Chart]:
    """Chart each loss's weight over the mean weight, on one scale; nothing for the plain sum."""
    weights = _drawable(history.weights)
    table = np.array(list(weights.values()))
    if (table[np.isfinite(table)] == 1).all():
        return []
    # Adam undoes a factor that all the weights share, so only their ratios matter.
    table /= np.ma.masked_invalid(np.abs(table)).mean(axis=0).filled(np.nan)
    return [_chart(name, curve, table) for name, curve in zip(weights, table, strict=True)]


def _drawable(curves: dict[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
    return {name: curve for name, curve in curves.items() if np.isfinite(curve).any()}


def _chart(name: str, curve: NDArray[np.float64], scale: NDArray[np.float64]) -> Chart:
    low, high = np.nanmin(scale), np.nanmax(scale)
    epochs = np.flatnonzero(np.isfinite(curve))
    epochs = epochs[np.linspace(0, len(epochs) - 1, min(len(epochs), _MAX_POINTS)).astype(int)]
    across = 100 * epochs / max(len(curve) - 1, 1)
    down = 100 * (high - curve[epochs]) / (high - low) if high > low else np.full(len(epochs), 50)
    points = [f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True)]
    return Chart(
        name=name,
        # The first point is doubled, so that a single epoch shows as a dot.
        path=f"M{points[0]}L{' '.join(points)}",
        low=f"{low:.4g}",
        high=f"{high:.4g}",
        last=f"{curve[epochs[-1]]:.4g}",
        epochs=len(curve),
    )
