"""What FSDP2 (``fully_shard``) needs beyond DDP: its parameters are shards that it manages."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from ..solvers._base import Solver
from ..solvers._registry import label
from ._blocks import Block


class ShardBlock(Block):
    """The local shards of parameters that FSDP2 manages."""

    def add_to_grad(self, pieces: Sequence[Tensor]) -> None:
        for param, piece in zip(self.params, pieces, strict=True):
            if param.grad is None:
                param.grad = torch.zeros_like(param)
            assert isinstance(param.grad, DTensor)
            param.grad.to_local().add_(piece)


def share_of(param: Tensor) -> float | None:
    """Return one over the number of ranks that hold each shard, or None if not sharded."""
    if not isinstance(param, DTensor):
        return None
    sizes = zip(param.device_mesh.shape, param.placements, strict=True)
    return 1 / math.prod(size for size, placement in sizes if placement.is_replicate())


def check_shards(shards: Sequence[DTensor], size: int | None, solver: Solver) -> None:
    if any(param.device_mesh.size() != size for param in shards):
        raise ValueError(
            "The model is sharded, so process_group must hold exactly the ranks of its device "
            "mesh. Pass that group, or leave process_group out if the mesh has every rank."
        )
    if solver.needs == "rows" and not solver.coordinatewise:
        raise ValueError(
            f"{label(solver)} keeps state of the model's size or reads whole gradients, and "
            "cannot run on a sharded model. Use DDP, or a solver that needs only the Gramian."
        )
