"""One scalar that stands for several losses, for frameworks that call ``backward`` themselves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._internals import uncompiled


def stand_in(value: Tensor, on_backward: Callable[[Tensor], None]) -> Tensor:
    """Return a scalar worth ``value`` whose backward pass calls ``on_backward`` with its factor.

    The factor is whatever the framework multiplied the scalar by: its loss scale over its
    number of micro-batches. The only input is a dummy leaf, so autograd itself goes no further.
    """
    result: Tensor = _StandIn.apply(value.detach().requires_grad_(), on_backward)
    return result


class _StandIn(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, on_backward: Callable[[Tensor], None]) -> Tensor:
        ctx.on_backward = on_backward
        return value.clone()

    @staticmethod
    @uncompiled  # Inside a compiled function, Dynamo would trace the whole solve.
    def backward(ctx: Any, *factors: Tensor) -> tuple[None, None]:
        # Let go of the losses' graph, since frameworks keep the scalar for logging.
        on_backward, ctx.on_backward = ctx.on_backward, None
        if on_backward is None:
            raise RuntimeError("The result of combine() allows one backward pass. Call it again.")
        on_backward(factors[0].detach())
        return None, None
