"""A GradScaler: its scale, its step, and the mistakes that it would let pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.amp.grad_scaler import GradScaler
from torch.optim import Optimizer

from ..solvers._base import Array
from ._internals import forget_unscaling, has_unscaled

# Further down, the scaler would halve its way to zero and training would stop for good.
_LOWEST_SCALE = 2.0**-24


def check_scaler(scaler: GradScaler | None) -> GradScaler | None:
    if scaler is not None and not isinstance(scaler, GradScaler):
        raise TypeError(f"scaler must be a torch.amp.GradScaler or None, not {scaler!r}.")
    return scaler


def loss_scale(scaler: GradScaler | None, params: Sequence[Tensor]) -> Tensor | None:
    """Return the scale as a tensor, which unlike ``get_scale`` does not wait for the device."""
    if scaler is None or not scaler.is_enabled() or not params:
        return None
    if any(param.dtype == torch.float16 for param in params):
        raise ValueError(
            "A GradScaler cannot unscale float16 gradients. Keep the parameters in float32 and "
            "use torch.autocast."
        )
    return scaler.scale(torch.ones((), dtype=torch.float32, device=params[0].device))


def is_overflow(scale: Tensor | None, values: Array) -> bool:
    """Say whether a lower scale could cure a step that is not finite. It cures no loss's value."""
    return scale is not None and bool(np.isfinite(values).all()) and float(scale) > _LOWEST_SCALE


def step_through(scaler: GradScaler, optimizer: Optimizer) -> None:
    try:
        scaler.step(optimizer)
    except BaseException:
        # Or the scaler would take the next step's gradients for unscaled already.
        forget_unscaling(scaler, optimizer)
        raise
    scaler.update()


def check_unscaled(scaler: GradScaler, *optimizers: Optimizer) -> None:
    if not any(has_unscaled(scaler, optimizer) for optimizer in optimizers):
        raise RuntimeError(
            "With a scaler, backward(losses) leaves .grad scaled. Call scaler.step(opt) and "
            "scaler.update() in place of opt.step()."
        )


def check_scaler_call(arguments: Sequence[object], unknown: bool) -> None:
    if any(argument is not None for argument in arguments):
        raise RuntimeError(
            "A GradScaler cannot pass losses on. Build MSOO(..., scaler=scaler) and call its own "
            "step(losses), which runs the scaler."
        )
    if unknown:
        raise RuntimeError(
            "This GradScaler is unknown to MSOO, whose solver must see unscaled gradients. "
            "Pass MSOO(..., scaler=scaler) or set opt.scaler, and do not scale the losses."
        )
