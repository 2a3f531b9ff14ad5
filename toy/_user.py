"""A landscape from a user's torch function, with its front and optimum found numerically."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ._device import on_cpu
from ._landscape import Array, Evaluate, Landscape, grid

type Function = Callable[[Tensor], Sequence[Tensor] | Tensor]

_GRID = 301
# A function that cannot be vectorised is called once for each point.
_COARSE_GRID = 81


@dataclass(frozen=True)
class _Autograd:
    function: Function
    vectorised: bool

    def __call__(self, points: Array) -> tuple[Array, Array]:
        with torch.enable_grad(), on_cpu():
            x = torch.tensor(points, requires_grad=True)
            if self.vectorised:
                values = torch.vmap(self.pair)(x)
            else:
                values = torch.stack([self.pair(point) for point in x.unbind()])
            values = values.cpu()  # The function may compute on a device that has no float64.
            # The zero ties a constant objective to x. Points do not interact, so a sum serves.
            totals = values.sum(dim=0) + 0 * x.sum()
            rows = [torch.autograd.grad(total, x, retain_graph=True)[0] for total in totals]
        return values.detach().double().numpy(), torch.stack(rows, dim=1).numpy()

    def pair(self, point: Tensor) -> Tensor:
        found = self.function(point)
        parts = list(found) if isinstance(found, Sequence) or np.ndim(found) == 1 else [found]
        if len(parts) != 2 or not all(isinstance(p, Tensor) and p.numel() == 1 for p in parts):
            raise ValueError(
                "The function must take a tensor x of shape (2,) and return two scalar tensors, "
                f"computed with torch, but it returned {found!r}."
            )
        return torch.stack([part.reshape(()) for part in parts])


def from_function(function: Function, bounds: Array, starts: Array) -> Landscape:
    evaluate, size = _Autograd(function, vectorised=False), _COARSE_GRID
    values, gradients = evaluate(starts)
    for start, numbers, slopes in zip(starts.tolist(), values, gradients, strict=True):
        if not (np.isfinite(numbers).all() and np.isfinite(slopes).all()):
            raise ValueError(
                f"The objectives or their gradients are not finite at the start {tuple(start)}. "
                "Choose another."
            )
    try:
        _Autograd(function, vectorised=True)(starts)
        evaluate, size = _Autograd(function, vectorised=True), _GRID
    except RuntimeError:
        pass  # It branches on x, or reads a number out of it: the same values, more slowly.

    points = grid(bounds, size)
    values, gradients = evaluate(points.reshape(-1, 2))
    finite = np.isfinite(values).all(axis=1)
    if not np.nan_to_num(gradients[finite]).any():
        raise ValueError(
            "The objectives have no gradient anywhere within the bounds. Compute them from x "
            "with torch, without .item() or .detach()."
        )
    candidates = _nearly_stationary(gradients.reshape(size, size, 2, 2)).ravel()[finite]
    points, values = points.reshape(-1, 2)[finite], values[finite]
    best = _undominated(values)
    # On a grid, the undominated points form a band that is several cells wide.
    front = points[best[candidates[best]] if candidates[best].any() else best]
    optimum = _polish(evaluate, points[values.sum(axis=1).argmin()], bounds)
    return Landscape(evaluate, bounds, np.vstack([front, optimum]), optimum, size)


def _undominated(values: Array) -> NDArray[np.intp]:
    order = np.lexsort((values[:, 1], values[:, 0]))
    second = values[order, 1]
    return order.compress(np.append(True, second[1:] < np.minimum.accumulate(second)[:-1]))


def _nearly_stationary(gradients: Array) -> NDArray[np.bool_]:
    """Mark the grid's border, and the points beside which the two gradients turn parallel."""
    (first1, first2), (second1, second2) = np.moveaxis(np.nan_to_num(gradients), (2, 3), (0, 1))
    side = np.sign(first1 * second2 - first2 * second1)
    marked = np.ones(side.shape, dtype=np.bool_)
    neighbours = side[2:, 1:-1], side[:-2, 1:-1], side[1:-1, 2:], side[1:-1, :-2]
    marked[1:-1, 1:-1] = (side[1:-1, 1:-1] * np.array(neighbours) <= 0).any(axis=0)
    return marked


def _polish(evaluate: Evaluate, guess: Array, bounds: Array) -> Array:
    from scipy.optimize import minimize

    def total(point: Array) -> float:
        return float(np.nan_to_num(evaluate(point[None])[0].sum(), nan=np.inf))

    # Nelder–Mead never returns worse than its start, and takes kinks in its stride.
    simplex = guess + np.vstack([np.zeros(2), np.diag(np.ptp(bounds, axis=1) / _GRID)])
    tolerance = 1e-7 * np.ptp(bounds, axis=1).min()
    options = {"xatol": tolerance, "fatol": np.inf, "initial_simplex": simplex}
    return np.asarray(
        minimize(total, guess, method="Nelder-Mead", bounds=bounds, options=options).x
    )
