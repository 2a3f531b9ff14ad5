"""When a run has converged.

Slowness proves nothing: a run can jitter in a valley for 50,000 steps and then leave it, and
under noise it drifts along the front. So a run must also be where it has reason to stay.
"""

import numpy as np

from ._landscape import Array, Landscape

# Distances are fractions of the plotted ranges.
_WINDOW_TRAVEL = 0.4
_STILL, _ON_FRONT = 0.001, 0.01
_WANDER, _CENTRED = 0.015, 0.005
_SHORTEST_WINDOW = 200


def window_steps(landscape: Landscape, lr: float) -> int:
    """Return how long a run is watched: Adam moves about ``lr`` a step when it is free to."""
    return max(round(_WINDOW_TRAVEL * float(landscape.widths.max()) / lr), _SHORTEST_WINDOW)


def has_settled(window: Array, landscape: Landscape, noisy: bool) -> bool:
    """Say whether these points stood still on the front or, if noisy, circled the optimum."""

    def gaps(points: Array, target: Array) -> Array:
        return np.asarray(np.linalg.norm((points - target) / landscape.widths, axis=-1))

    if noisy:
        centred = gaps(window.mean(axis=0), landscape.optimum) < _CENTRED
        return bool(centred and gaps(window, landscape.optimum).max() < _WANDER)
    still = gaps(window, window[-1]).max() < _STILL
    return bool(still and gaps(landscape.front, window[-1]).min() < _ON_FRONT)
