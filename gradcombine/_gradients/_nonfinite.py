"""Names the loss behind a NaN or an infinity."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from .._measures import Measures
from ..solvers._base import Array, Flags
from ._blocks import Block
from ._graph import reached_by
from ._losses import Losses

_CURE = 'Nothing was updated. Pass on_nonfinite="skip" to skip such steps.'
_SCALER = "If you scale the losses yourself, pass MSOO(..., scaler=scaler) and unscaled losses."
_TOO_LONG = (
    "The combined gradient is too large for the parameters' dtype. Keep them in float32 or "
    f"bfloat16, or scale the losses down. {_CURE}"
)
LARGEST_HALF = torch.finfo(torch.float16).max


def overflows(
    blocks: Sequence[Block], weights: Array, length: float, anywhere: Callable[[Flags], Flags]
) -> bool:
    """Say whether finite rows sum to infinity."""
    if np.isnan(weights).any():  # From a failed solve at the features.
        return True
    risky = [b for b in blocks if length >= torch.finfo(b.params[0].dtype).max]
    if not risky:
        return False
    sums = [
        _is_finite(piece.to(block.params[0].dtype))
        for block in risky
        for piece in block.weighted_sum(weights.tolist())
    ]
    return bool(anywhere(np.array([not all(sums)]))[0])


def explain(losses: Losses, found: Measures, blocks: Sequence[Block]) -> str:
    if found.finite:
        return _TOO_LONG
    faults = [
        f"Loss {name!r} is {value}."
        for name, value in zip(losses.names, found.values, strict=True)
        if not np.isfinite(value)
    ]
    if faults:
        return f"{' '.join(faults)} For a task with no examples in the batch, pass None. {_CURE}"
    if len(found.squares) == len(found.values):
        culprits = _quote(losses.names, ~np.isfinite(found.squares), " and ")
        return f"The gradient of loss {culprits} is NaN or infinite. {_CURE} {_SCALER}"

    suspects = _suspects(losses, blocks)
    suspects = suspects if suspects.any() else found.present
    message = f"The gradient of loss {_quote(losses.names, suspects, ' or ')} is NaN or infinite."
    if suspects.sum() > 1:
        message += " This step took one pass for all losses; diagnose() takes one for each."
    return f"{message} {_CURE} {_SCALER}"


def _suspects(losses: Losses, blocks: Sequence[Block]) -> Flags:
    """After one pass for all losses, find those that reach every spoilt parameter."""
    spoilt = {
        param
        for block in blocks
        for param, gradient in zip(block.params, block.rows[0], strict=True)
        if not _is_finite(gradient)
    }
    return np.array([root is not None and spoilt <= reached_by([root]) for root in losses.roots])


def _is_finite(gradient: Tensor) -> bool:
    return bool((gradient.values() if gradient.is_sparse else gradient).isfinite().all())


def _quote(names: Sequence[str], chosen: Flags, word: str) -> str:
    return word.join(repr(name) for name, flag in zip(names, chosen, strict=True) if flag)
