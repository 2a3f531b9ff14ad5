"""Two objectives on the plane, with their Pareto front and the optimum of their mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Bounds = Sequence[Sequence[float]]
# From k points, (k, 2), to their values, (k, objective), and gradients, (k, objective, 2).
type Evaluate = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Landscape:
    """``bounds`` has a (low, high) row for each coordinate, and ``front`` is a dense set of points.

    ``resolution`` is the side of the finest grid that is quick to evaluate.
    """

    evaluate: Evaluate
    bounds: Array
    front: Array
    optimum: Array
    resolution: int = 401

    @property
    def widths(self) -> Array:
        return self.bounds[:, 1] - self.bounds[:, 0]

    def values(self, points: Array) -> Array:
        """Return both objectives at an array of points of any shape."""
        return self.evaluate(points.reshape(-1, 2))[0].reshape(points.shape)

    def distance_to_front(self, point: Array) -> float:
        return float(np.linalg.norm(self.front - point, axis=1).min())


def grid(bounds: Array, size: int) -> Array:
    """Return (size, size, 2) points, with the first coordinate along the second axis."""
    return np.stack(np.meshgrid(*(np.linspace(low, high, size) for low, high in bounds)), axis=-1)
