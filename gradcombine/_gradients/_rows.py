"""Per-loss gradients: they add up, fall into blocks, and give a Gramian and a weighted sum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._interop._internals import foreach_add
from ..solvers._base import Array, Flags
from ._blocks import Block, SparseBlock, slices, tile_width
from ._products import DOUBLE_ERROR, SINGLE_ERROR

# Below this squared norm, a row may have lost entries whose squares underflow float32.
SMALLEST_SQUARE = 2.0**-80

# In bytes. Smaller tensors fill the holes in glibc's heap, and it maps larger ones on their own.
_SMALLEST_ON_TOP, _LARGEST_ON_HEAP = 2**16, 2**25

# A parameter, and then its gradient in each row.
_Column = tuple[Tensor, ...]


class Rows:
    """For each loss, its gradient on the parameters that it reaches, and on no others.

    The tensors are autograd's own, which may be aliases or views, so they are never written to.
    """

    def __init__(self, count: int) -> None:
        self.gradients: list[dict[Tensor, Tensor]] = [{} for _ in range(count)]

    def add(self, index: int, gradients: dict[Tensor, Tensor]) -> None:
        row = self.gradients[index]
        if row:
            shared = [param for param in gradients if param in row]
            sums = _add([row[param] for param in shared], [gradients[param] for param in shared])
            row.update(gradients)
            row.update(zip(shared, sums, strict=True))
        else:
            row.update(gradients)

    def push_outward(self, asked: Flags) -> Flags:
        """Say which of the asked rows would move some coordinate away from zero."""
        entries = [(i, pair) for i in np.flatnonzero(asked) for pair in self.gradients[i].items()]
        flags = to_host([_pushes_outward(*pair) for _, pair in entries])
        found = np.zeros_like(asked)
        found[[row for (row, _), flag in zip(entries, flags, strict=True) if flag.any()]] = True
        return found

    def take_blocks(
        self, apart: Collection[Tensor] = (), kind: Callable[[Tensor], Hashable] | None = None
    ) -> list[Block]:
        """Hand the gradients over to blocks, none of which mixes kinds or straddles ``apart``."""
        columns: defaultdict[Tensor, dict[int, Tensor]] = defaultdict(dict)
        for index, row in enumerate(self.gradients):
            for param, gradient in row.items():
                columns[param][index] = gradient
            row.clear()

        blocks: list[Block] = []
        groups = defaultdict(list)
        for param, column in columns.items():
            losses, gradients = tuple(column), list(column.values())
            if any(sparse := [gradient.is_sparse for gradient in gradients]):
                if all(sparse):
                    blocks.append(SparseBlock(losses, [param], [[g.coalesce()] for g in gradients]))
                    continue
                gradients = [gradient.to_dense() for gradient in gradients]
            key = losses, param in apart, param.device, param.dtype, kind and kind(param)
            groups[key].append((param, *gradients))

        for (losses, *_), group in groups.items():
            for packed in _pack(group, tile_width(group[0][0].is_cpu, len(losses))):
                params, *rows = map(list, zip(*packed, strict=True))
                blocks.append(Block(losses, params, rows))
        return blocks


def measure(
    parts: Sequence[Sequence[Block]],
    count: int,
    values: Tensor,
    scale: Tensor | None,
    dtype: torch.dtype,
) -> tuple[Array, Array]:
    """Bring the loss values and each part's Gramian to the host, in one transfer for each device.

    Rows are divided by ``scale``, and multiplied in ``dtype`` or their own, whichever is wider.
    """
    gramians = np.zeros((len(parts), count, count))
    blocks = [(block, gramians[place]) for place, part in enumerate(parts) for block in part]
    # Infinities are for the caller to report.
    with np.errstate(all="ignore"):
        host_values, *products = to_host([values, *(b.gramian(scale, dtype) for b, _ in blocks)])
        for (block, gramian), part in zip(blocks, products, strict=True):
            size = len(block.losses)
            if block.share != 1:
                part *= block.share
            if size == count:
                gramian += part.reshape(size, size)
            elif size == 1:
                gramian[block.losses[0], block.losses[0]] += part[0]
            else:
                gramian[np.ix_(block.losses, block.losses)] += part.reshape(size, size)
    return host_values, gramians


def too_small(blocks: Sequence[Block], gramian: Array, anywhere: Callable[[Flags], Flags]) -> bool:
    """Say whether a row that is not zero is too short for a Gramian formed in float32."""
    squares = gramian.diagonal().tolist()
    if min(squares) >= SMALLEST_SQUARE or rounding_error(blocks) == DOUBLE_ERROR:
        return False
    entries = [
        (gradient.values() if gradient.is_sparse else gradient).any()
        for block in blocks
        for loss, row in zip(block.losses, block.rows, strict=True)
        if squares[loss] < SMALLEST_SQUARE
        for gradient in row
    ]
    return bool(entries and anywhere(np.array([np.any(to_host(entries))]))[0])


def rounding_error(blocks: Sequence[Block]) -> float:
    """Return the relative precision of the Gramian that :func:`measure` gives."""
    exact = all(block.params[0].dtype in (torch.float64, torch.complex128) for block in blocks)
    return DOUBLE_ERROR if exact else SINGLE_ERROR


def highest_on_heap(blocks: Sequence[Block]) -> Tensor | None:
    """Return the gradient to keep until the next step, so that the others' pages stay mapped.

    glibc gives the free top of its heap back to the system. Faulting the rows' pages in again at
    every step would take longer than the Gramian.
    """
    gradients = [
        gradient
        for block in blocks
        if type(block) is Block and block.params[0].is_cpu
        for row in block.rows
        for gradient in row
        # It may be a view of something far larger, such as a batch's activations.
        if gradient.nbytes >= _SMALLEST_ON_TOP
        and gradient.untyped_storage().nbytes() < _LARGEST_ON_HEAP
    ]
    return max(gradients, key=Tensor.data_ptr, default=None)


def to_host(items: Sequence[Tensor | Array]) -> list[Array]:
    """Return the tensors as flat float64 arrays, waiting once for each device."""
    arrays: list[Any] = list(items)
    positions: dict[torch.device, list[int]] = {}
    for position, item in enumerate(items):
        if isinstance(item, np.ndarray):
            arrays[position] = item.ravel()
        else:
            positions.setdefault(item.device, []).append(position)
    for group in positions.values():
        tensors = [arrays[position].flatten() for position in group]
        joined = torch.cat(tensors) if len(tensors) > 1 else tensors[0]
        flat, start = joined.cpu().numpy().astype(np.float64), 0
        for position, tensor in zip(group, tensors, strict=True):
            arrays[position] = flat[start : (start := start + tensor.numel())]
    return arrays


def _pushes_outward(param: Any, gradient: Any) -> Tensor:
    param = param.detach()
    if hasattr(param, "to_local"):
        param, gradient = param.to_local(), gradient.to_local()
    if gradient.is_sparse:
        gradient = gradient.coalesce()
        param, gradient = param[tuple(gradient.indices())], gradient.values()
    size = tile_width(param.is_cpu, 4)
    parts = zip(slices(gradient, size), slices(param, size), strict=True)
    # By the sign, since the product of two small numbers can round to zero.
    return torch.stack([torch.any((part * own.sgn().conj()).real < 0) for part, own in parts])


def _add(left: list[Tensor], right: list[Tensor]) -> Sequence[Tensor]:
    if left and not any(gradient.is_sparse for gradient in (*left, *right)):
        return foreach_add(left, right)
    # torch adds a sparse tensor to a dense one, but not the other way round.
    return [b + a if a.is_sparse else a + b for a, b in zip(left, right, strict=True)]


def _pack(columns: list[_Column], width: int) -> Iterator[list[_Column]]:
    """Gather small parameters up to one tile's width, and leave each large one alone."""
    packed: list[_Column] = []
    total = 0
    for column in columns:
        if (size := column[0].numel()) > width:
            yield [column]
            continue
        if total + size > width:
            yield packed
            packed, total = [], 0
        packed.append(column)
        total += size
    if packed:
        yield packed
