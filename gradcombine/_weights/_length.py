"""Chooses the length of a step's balanced part, and rescales it to that length."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..solvers._base import Array
from ..solvers._geometry import length_of
from ._options import Options
from ._surrogates import AdaptiveLambda

# Where gradients nearly cancel, what is left is noise. So length="sum" stops stretching it when
# the weighted norms add up to this many times the plain sum's.
_STRETCH_CAP = 10.0


def resolve_length(
    options: Options, lam: Array | AdaptiveLambda
) -> Literal["solver", "sum", "count"]:
    """Return the length to use. Under "count", the weights add up to the priorities' sum."""
    if options.line_search:
        return "count"
    if options.length is not None:
        return options.length
    reads_gradients = options.solver.needs != "losses"
    # An exempt loss's weight and a multiplier are relative to the balanced part's length.
    if options.exempt or (options.limits and reads_gradients):
        return "sum"
    # lam=0 requests the published solver. NaN is the λ of a limited loss that has no entry.
    if options.scale_sensitive and (isinstance(lam, AdaptiveLambda) or (lam > 0).any()):
        # "sum" would cost a solver of loss values one backward pass per loss.
        return "sum" if reads_gradients else "count"
    return "solver"


def to_plain_length(weights: Array, plain: Array, gramian: Array) -> Array:
    """Rescale weights so that their direction is as long as that of the ``plain`` ones."""
    mass = float(abs(weights) @ np.sqrt(gramian.diagonal()))
    return weights * stretch(length_of(weights, gramian), mass, plain, gramian)


def stretch(length: float, mass: float, plain: Array, gramian: Array) -> float:
    """Return the factor from ``length`` to the plain sum's; ``mass`` is Σ|c_i|·‖g_i‖."""
    if mass == 0:
        return 1.0
    cap = _STRETCH_CAP * float(plain @ np.sqrt(gramian.diagonal())) / mass
    wanted = length_of(plain, gramian)
    return cap if wanted >= cap * length else wanted / length
