"""Gradient clipping, for any mix of dense, sparse and sharded gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm


def clip_gradients(params: Iterable[Tensor], max_norm: float) -> None:
    """Scale ``.grad`` in place so that its total 2-norm over all ranks is at most ``max_norm``.

    ``clip_grad_norm_`` itself refuses sparse gradients, and DTensors beside plain tensors.
    """
    params_by_mesh: dict[object, list[Tensor]] = defaultdict(list)
    for param in params:
        if param.grad is not None:
            params_by_mesh[getattr(param, "device_mesh", None)].append(param)
    if not params_by_mesh:
        return
    norms = [_compute_norm(group) for group in params_by_mesh.values()]
    total_norm = get_total_norm(norms)
    for group in params_by_mesh.values():
        clip_grads_with_norm_(group, max_norm, total_norm)


def _compute_norm(params: list[Tensor]) -> Tensor:
    gradients = [param.grad for param in params if param.grad is not None]
    with torch.no_grad():
        norm = get_total_norm([g.coalesce().values() if g.is_sparse else g for g in gradients])
    return norm.full_tensor() if hasattr(norm, "full_tensor") else norm
