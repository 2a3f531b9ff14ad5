"""DDP and FSDP2: every rank solves on the Gramian of the global gradients.

``autograd.grad`` bypasses DDP's hooks, so replicated parameters' rows are averaged here. FSDP2
hands over shards of rows that it has averaged. Every decision comes from reduced numbers, so
that no rank raises, skips or solves alone.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor

from .._interop._internals import sharded_modules
from ..solvers._base import Array, Flags, Solver
from ._blocks import Block, SparseBlock, unflatten
from ._fsdp import ShardBlock, check_shards, share_of
from ._losses import Losses
from ._rows import Rows

# How a gradient is stored: 0 for none, its sparse_dim if it is sparse, or this.
_DENSE = 127


def join(
    group: dist.ProcessGroup | Literal[False] | None, params: Sequence[Tensor], solver: Solver
) -> Ranks | None:
    """Return the ranks to work with, or None if this process is on its own."""
    shards = [param for param in params if isinstance(param, DTensor)]
    if shards:
        check_shards(shards, None if group is False else dist.get_world_size(group), solver)
    if group is False or (dist.get_world_size(group) == 1 and not shards):
        return None
    if not params:
        raise ValueError(
            "The optimizer has no trainable parameter, so MSOO cannot tell how the model is "
            "distributed. Unfreeze some before the first step."
        )
    device = _device_for(group, params)
    return Ranks(group, device, bool(shards), whole_rows=solver.needs == "rows")


def _device_for(group: dist.ProcessGroup | None, params: Sequence[Tensor]) -> torch.device:
    """Return a device on which the group can exchange small arrays. NCCL has no CPU backend."""
    kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    # With FSDP2's CPU offload every parameter is on the CPU, and FSDP uses the current device.
    current = torch.device(kinds[0])
    return next((param.device for param in params if param.device.type in kinds), current)


class Ranks:
    def __init__(
        self, group: dist.ProcessGroup | None, device: torch.device, sharded: bool, whole_rows: bool
    ) -> None:
        self.group, self.device = group, device
        self.size, self.sharded, self.whole_rows = dist.get_world_size(group), sharded, whole_rows
        self._modules: WeakSet[Any] = WeakSet()
        self._compared: set[Tensor] = set()
        self._seed: int | None = None

    def prepare(self, losses: Losses, params: Sequence[Tensor], last: bool) -> None:
        """Check, before a micro-batch's backward passes, that all ranks can take them together."""
        if new := [param for param in params if param not in self._compared]:
            self._check_agreement(new, losses.names)
            self._modules.update(sharded_modules(set(new)) if self.sharded else ())
            self._compared.update(new)
        if not self.sharded:
            return
        # Frameworks turn the sync off to accumulate, and FSDP then adds all losses into one buffer.
        for module in self._modules:
            module.set_requires_gradient_sync(True, recurse=False)
        # FSDP's own collectives run in each pass, so a pass on some ranks only would hang.
        *counts, finishing = self.sum(np.append(losses.present, last).astype(np.float64))
        if 0 < finishing < self.size:
            raise RuntimeError(
                "The ranks have different numbers of micro-batches in this step, which a sharded "
                "model cannot train on. Give each the same number, with losses times 0 to fill up."
            )
        for name, count in zip(losses.names, counts, strict=True):
            if 0 < count < self.size:
                raise RuntimeError(
                    f"Loss {name!r} is absent on some ranks only, which a sharded model cannot "
                    "train on. Compute it on every rank, and multiply it by 0 where it is absent."
                )

    def _check_agreement(self, params: Sequence[Tensor], names: Sequence[str]) -> None:
        """Refuse ranks that do not train one model: averaging their gradients would be wrong."""
        replicas = [param.detach() for param in params if not isinstance(param, DTensor)]
        checksums = [float(param.abs().sum(dtype=torch.float64)) for param in replicas]
        everyone = self._gather((list(names), checksums))
        for rank, (other_names, other_sums) in enumerate(everyone):
            if other_names != everyone[0][0]:
                raise ValueError(
                    f"Rank 0 has the losses {everyone[0][0]} and rank {rank} has {other_names}. "
                    "Pass the same names in the same order, with None for a loss that is absent."
                )
            # The tolerance is for ranks that add up in a different order.
            if len(other_sums) != len(everyone[0][1]) or not np.allclose(
                other_sums, everyone[0][1], rtol=1e-10, atol=0, equal_nan=True
            ):
                raise RuntimeError(
                    f"The parameters on ranks 0 and {rank} differ. Wrap the model in "
                    "DistributedDataParallel or fully_shard before the first step, and broadcast "
                    "any parameter from outside it; if each rank trains a model of its own, pass "
                    "process_group=False."
                )

    def shared_seed(self, seed: int) -> int:
        if self._seed is None:
            self._seed = self._gather(seed)[0]
        return self._seed

    def any(self, flags: Flags) -> Flags:
        return self.sum(flags.astype(np.float64)) > 0

    def sum(self, array: Array) -> Array:
        tensor = torch.tensor(array, device=self.device)
        dist.all_reduce(tensor, group=self.group)
        return tensor.cpu().numpy()

    def pool(self, values: Array, present: Flags, gramians: Array) -> tuple[Array, Flags, Array]:
        """Return the mean values, the losses present anywhere, and the summed Gramians."""
        total = self.sum(np.concatenate([values, present, gramians.ravel()]))
        values, counts, flat = np.split(total, [len(values), 2 * len(values)])
        return values / self.size, counts > 0, flat.reshape(gramians.shape)

    def blocks(
        self, rows: Rows, params: Sequence[Tensor], apart: Collection[Tensor]
    ) -> list[Block]:
        """Return blocks of the rows' mean over the ranks."""
        self._match_up(rows, params)
        blocks = rows.take_blocks(apart, kind=share_of)
        # Replaced one by one, so that each block's local rows are freed as it goes.
        for position, block in enumerate(blocks):
            if (share := share_of(block.params[0])) is not None:
                blocks[position] = ShardBlock(**{**vars(block), "share": share})
            elif isinstance(block, SparseBlock):
                blocks[position] = self._average_sparse(block)
            elif self.whole_rows or len(block.losses) == 1:
                blocks[position] = self._average(block)
            else:
                blocks[position] = self._scatter(block)
        return blocks

    def _match_up(self, rows: Rows, params: Sequence[Tensor]) -> None:
        """Give every rank the same entries in the same order, so that their collectives match."""
        local = [[_storage(row.get(param)) for param in params] for row in rows.gradients]
        storage = torch.tensor(local, dtype=torch.uint8, device=self.device)
        dist.all_reduce(storage, dist.ReduceOp.MAX, self.group)
        for index, codes in enumerate(storage.tolist()):
            row = rows.gradients[index]
            rows.gradients[index] = {
                param: _stored_as(row.get(param), param, code)
                for param, code in zip(params, codes, strict=True)
                if code
            }

    def _average(self, block: Block) -> Block:
        matrix = block.matrix().div_(self.size)
        dist.all_reduce(matrix, group=self.group)
        return replace(block, rows=[block.unflatten(row) for row in matrix], share=1 / self.size)

    def _average_sparse(self, block: Block) -> Block:
        gradients = [gradient / self.size for (gradient,) in block.rows]
        for gradient in gradients:
            dist.all_reduce(gradient, group=self.group)
        rows = [[gradient.coalesce()] for gradient in gradients]
        return replace(block, rows=rows, share=1 / self.size)

    def _scatter(self, block: Block) -> Block:
        """Leave each rank a slice of the mean rows, at half the traffic of averaging them whole."""
        matrix = block.matrix().div_(self.size)
        count, width = matrix.shape
        matrix = torch.nn.functional.pad(matrix, (0, -width % self.size))
        slices = [part.contiguous() for part in matrix.tensor_split(self.size, dim=1)]
        mine = torch.empty_like(slices[0])
        dist.reduce_scatter(mine, slices, group=self.group)
        rows = [[mine[row]] for row in range(count)]
        return _SliceBlock(block.losses, block.params, rows, ranks=self, width=width)

    def _gather[Item](self, item: Item) -> list[Item]:
        """Return every rank's item, which JSON must be able to hold.

        Under NCCL ``all_gather_object`` uses the current GPU, which need not be the model's.
        """
        text = json.dumps(item).encode()
        longest = torch.tensor(len(text), device=self.device)
        dist.all_reduce(longest, dist.ReduceOp.MAX, self.group)
        mine = torch.frombuffer(bytearray(text.ljust(int(longest))), dtype=torch.uint8)
        everyone = torch.empty(self.size, len(mine), dtype=torch.uint8, device=self.device)
        dist.all_gather(list(everyone), mine.to(self.device), group=self.group)
        return [json.loads(row.tobytes()) for row in everyone.cpu().numpy()]


@dataclass(eq=False, kw_only=True)
class _SliceBlock(Block):
    """This rank's slice of a block's flattened rows. The weighted sum comes back whole."""

    ranks: Ranks
    width: int

    def weighted_sum(self, weights: Sequence[float]) -> Sequence[Tensor]:
        mine = super().weighted_sum(weights)[0].to(self.rows[0][0].dtype)
        whole = mine.new_empty(self.ranks.size, len(mine))
        dist.all_gather(list(whole), mine, group=self.ranks.group)
        return unflatten(whole.view(-1)[: self.width], self.params)


def _storage(gradient: Tensor | None) -> int:
    if gradient is None:
        return 0
    return gradient.sparse_dim() if gradient.is_sparse else _DENSE


def _stored_as(gradient: Tensor | None, param: Tensor, code: int) -> Tensor:
    """Return the local gradient as the ranks agreed to store it, with zeros if there is none."""
    if code != _DENSE:
        if gradient is not None:
            return gradient
        indices = torch.empty(code, 0, dtype=torch.long, device=param.device)
        values = param.new_empty(0, *param.shape[code:])
        return torch.sparse_coo_tensor(indices, values, param.shape, check_invariants=False)
    if gradient is None:
        gradient = torch.zeros_like(param)
    if isinstance(gradient, DTensor) and isinstance(param, DTensor):
        return gradient.redistribute(placements=param.placements).to_local()
    return gradient.to_dense()
