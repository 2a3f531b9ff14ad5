"""The surrogates' gradients, tile by tile, for the solvers that need more than a Gramian."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import mul

import numpy as np
import torch
from torch import Tensor

from .._measures import Kept
from ..solvers._base import Array, RowBlock
from ..solvers._blocks import OnDevices
from ._blocks import Block, unscaled
from ._rows import to_host


@dataclass
class SurrogateRows:
    """One step's blocks as a solver sees them, so that the balancer need not touch a tensor.

    A solver's memory is kept by parameter, with a row for every loss, because the blocks and
    the losses that take part change from step to step.
    """

    blocks: Sequence[Block]
    count: int
    scale: Tensor | None
    dtype: torch.dtype
    sum_over_ranks: Callable[[Array], Array] | None
    _recalled: dict[Block, Tensor] = field(default_factory=dict)

    def mixed(
        self, mixing: Array, index: list[int], kept: Kept, later: Array | None
    ) -> Iterator[RowBlock]:
        """Yield ``mixing`` times each tile; its rows belong to the losses at ``index``.

        If a sum with the weights ``later`` is all that follows, the other rows are freed.
        """
        self._recalled.clear()
        for block in self.blocks:
            start, factors = 0, OnDevices(mixing[:, block.losses])
            for tile in block.tiles():
                tile = unscaled(tile, self.scale, self.dtype)
                span = slice(start, start := start + tile.shape[1])
                recall = partial(self._recall, block, kept)
                yield _MixedTile(factors.like(tile) @ tile, recall, index, span)
            if later is not None:
                block.drop_unweighted(later.tolist())

    def remember(self, matrices: Sequence[Tensor], index: list[int], kept: Kept) -> Kept:
        """Return the memory with the rows at ``index`` replaced by a matrix for each tile."""
        memory, tiles = dict(kept), iter(matrices)
        for block in self.blocks:
            whole, parts = self._recall(block, kept), list(_spans(block, tiles))
            # A solver that updates its memory in place has written it already.
            if not all(_is_same(matrix, whole[:, span]) for span, matrix in parts):
                whole = whole.clone()
                for span, matrix in parts:
                    whole[index, span] = matrix
            memory.update(zip(block.params, whole.split(_widths(block), dim=1), strict=True))
        return memory

    def length(self, direction: Sequence[Tensor]) -> float:
        tiles = iter(direction)
        shares = [block.share for block in self.blocks for _ in _spans(block, tiles)]
        squares = to_host([vector @ vector for vector in direction])
        local = np.atleast_1d(sum(map(mul, shares, squares)))
        return float(np.sqrt(self.sum_over_ranks(local) if self.sum_over_ranks else local)[0])

    def _recall(self, block: Block, kept: Kept) -> Tensor:
        """Return this step's one copy of the block's memory, with a row for every loss."""
        if block not in self._recalled:
            like = unscaled(block.params[0].detach().real.new_empty(0), None, self.dtype)
            parts = [
                kept[param].to(like)
                if param in kept
                else like.new_zeros(()).expand(self.count, width)
                for param, width in zip(block.params, _widths(block), strict=True)
            ]
            self._recalled[block] = torch.cat(parts, dim=1)
        return self._recalled[block]


@dataclass
class _MixedTile:
    rows: Tensor
    recall: Callable[[], Tensor]
    index: list[int]
    span: slice

    @cached_property
    def memory(self) -> Tensor:
        part = self.recall()[:, self.span]
        return part if len(self.index) == len(part) else part[self.index]


def add_direction(
    block: Block, pieces: Sequence[Tensor], tiles: Iterator[Tensor], scale: Tensor | None
) -> Sequence[Tensor]:
    """Add to a block's weighted sum the next vectors of a solver's direction, times ``scale``."""
    first, total = pieces[0], None
    for span, vector in _spans(block, tiles):
        vector = vector if scale is None else vector * scale.to(vector.device)
        # Narrowed first: after a second look it is in float64, which not every device has.
        vector = vector.to(first.dtype.to_real()).to(first.device)
        if span.stop - span.start == _width(block):
            return [a + b for a, b in zip(pieces, block.unflatten(vector), strict=True)]
        total = first.contiguous() if total is None else total
        (torch.view_as_real(total) if total.is_complex() else total).view(-1)[span] += vector
    return pieces if total is None else [total]


def _spans(block: Block, tiles: Iterator[Tensor]) -> Iterator[tuple[slice, Tensor]]:
    """Take from a solver's results those of one block, and say which columns each is for."""
    start, width = 0, _width(block)
    while True:
        tile = next(tiles)
        yield slice(start, start := start + tile.shape[-1]), tile
        if start >= width:
            return


def _is_same(first: Tensor, second: Tensor) -> bool:
    same_layout = first.shape == second.shape and first.stride() == second.stride()
    return same_layout and first.data_ptr() == second.data_ptr()


def _width(block: Block) -> int:
    return sum(each.numel() * (2 if each.is_complex() else 1) for each in block.rows[0])


def _widths(block: Block) -> list[int]:
    return [param.numel() * (2 if param.is_complex() else 1) for param in block.params]
