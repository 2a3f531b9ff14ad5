"""The arithmetic on one block: parameters that the same losses reach, on one device and dtype."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import torch
from torch import Tensor

from .._interop._internals import flatten_together, foreach_add_, foreach_mul
from ..solvers._base import Array
from ._products import pair_products, row_products, suits_pairs

# Rows are flattened a tile at a time, so that the only copy of them is small. A CPU wants
# a tile to fit in its cache; an accelerator wants few kernel launches.
_CPU_TILE = 2**19
_ACCELERATOR_TILE = 2**25
LARGEST_SINGLE = torch.finfo(torch.float32).max


def tile_width(on_cpu: bool, rows: int) -> int:
    # With many rows, cutting them finer would cost more in calls than the cache saves.
    return _CPU_TILE // min(rows, 32) if on_cpu else _ACCELERATOR_TILE // rows


def slices(tensor: Tensor, size: int) -> Iterator[Tensor]:
    """Cut a tensor, in order, into views of at most ``size`` entries, whatever its strides."""
    if tensor.numel() <= size:
        yield tensor
    elif (inner := tensor.numel() // len(tensor)) <= size:
        yield from tensor.split(size // inner)
    else:
        for part in tensor:
            yield from slices(part, size)


@dataclass(eq=False)
class Block:
    """Several small parameters, or one large one.

    Attributes:
        losses: The losses that reach these parameters, one for each row.
        params: The parameters.
        rows: ``rows[i][j]`` is the gradient of ``losses[i]`` on ``params[j]``.
        share: This process's part in the block's Gramian, if several processes hold it.
    """

    losses: tuple[int, ...]
    params: list[Tensor]
    rows: list[list[Tensor]]
    share: float = 1.0

    def matrix(self) -> Tensor:
        """Return the rows as a new real matrix."""
        gradients = [gradient for row in self.rows for gradient in row]
        # Of a single tensor, flatten_together would give a view.
        joined = flatten_together(gradients) if len(gradients) > 1 else gradients[0].clone()
        return _as_matrix(joined, len(self.rows))

    def unflatten(self, vector: Tensor) -> list[Tensor]:
        """Cut a vector laid out like a row of :meth:`matrix` into a view for each parameter."""
        return unflatten(vector, self.rows[0])

    def tiles(self) -> Iterator[Tensor]:
        """Yield :meth:`matrix` a few columns at a time, each part a new tensor."""
        first = self.rows[0][0]
        width = tile_width(first.is_cpu, len(self.rows))
        if len(self.rows[0]) > 1 or first.numel() <= width:
            yield self.matrix()
            return
        for parts in zip(*(slices(gradient, width) for (gradient,) in self.rows), strict=True):
            yield _as_matrix(torch.cat(parts), len(parts))

    def gramian(self, scale: Tensor | None, dtype: torch.dtype) -> Tensor | Array:
        if len(self.rows[0]) == 1 and scale is None and dtype == torch.float32:
            gradients = [gradient for (gradient,) in self.rows]
            if suits_pairs(gradients):
                return pair_products(gradients)
        # By map, so that each tile is freed before the next, which takes its place in the cache.
        tiles = map(partial(unscaled, scale=scale, dtype=dtype), self._tiles_for_gramian())
        return reduce(add, map(row_products, tiles))

    def weighted_sum(self, weights: Sequence[float]) -> Sequence[Tensor]:
        """Return a new tensor for each parameter; ``weights`` has an entry for every loss."""
        factors = [weights[loss] for loss in self.losses]
        # A large weight overflows a narrow type, and nearly opposite rows cancel in it.
        if max(map(abs, factors)) > LARGEST_SINGLE:
            return self._wide_sum(factors, torch.float64)
        if self.rows[0][0].dtype.itemsize < 4:
            return self._wide_sum(factors, torch.float32)
        total = foreach_mul(self.rows[0], factors[0])
        for factor, row in zip(factors[1:], self.rows[1:], strict=True):
            foreach_add_(total, row, alpha=factor)
        return total

    def drop_unweighted(self, weights: Sequence[float]) -> None:
        """Free the rows that a weighted sum does not need. One stays, to give it its shape."""
        kept = [place for place, loss in enumerate(self.losses) if weights[loss]] or [0]
        self.losses = tuple(self.losses[place] for place in kept)
        self.rows[:] = [self.rows[place] for place in kept]

    def add_to_grad(self, pieces: Sequence[Tensor]) -> None:
        add_to_grad(self.params, pieces)

    def _tiles_for_gramian(self) -> Iterator[Tensor]:
        return self.tiles()

    def _wide_sum(self, factors: list[float], dtype: torch.dtype) -> Sequence[Tensor]:
        like, start = self.rows[0], 0
        width = sum(each.numel() for each in like) * (2 if like[0].is_complex() else 1)
        total = like[0].new_empty(width, dtype=like[0].dtype.to_real())
        for tile in self.tiles():
            first, *others = unscaled(tile, None, dtype)
            first.mul_(factors[0])
            for factor, row in zip(factors[1:], others, strict=True):
                first.add_(row, alpha=factor)
            total[start : (start := start + len(first))] = first.to(total.dtype)
        return self.unflatten(total)


class SparseBlock(Block):
    """One parameter whose gradients are all sparse and coalesced."""

    def matrix(self) -> Tensor:
        return torch.stack([gradient.to_dense().reshape(-1) for (gradient,) in self.rows])

    def unflatten(self, vector: Tensor) -> list[Tensor]:
        return [vector.view(self.params[0].shape).to_sparse(self.rows[0][0].sparse_dim())]

    def weighted_sum(self, weights: Sequence[float]) -> Sequence[Tensor]:
        dtype = torch.float64 if max(map(abs, weights)) > LARGEST_SINGLE else torch.float32
        terms = [
            unscaled(gradient, None, dtype) * weights[loss]
            for loss, (gradient,) in zip(self.losses, self.rows, strict=True)
        ]
        return [sum(terms[1:], terms[0]).coalesce()]

    def add_to_grad(self, pieces: Sequence[Tensor]) -> None:
        (param,), piece = self.params, pieces[0].to(self.params[0].dtype)
        param.grad = piece if param.grad is None else param.grad + piece

    def tiles(self) -> Iterator[Tensor]:
        yield self.matrix()

    def _tiles_for_gramian(self) -> Iterator[Tensor]:
        """Yield the rows on just those indices that one of them touches."""
        gradients = [gradient for (gradient,) in self.rows]
        indices = torch.cat([gradient.indices() for gradient in gradients], dim=1)
        keys = indices[0]
        for size, index in zip(gradients[0].shape[1:], indices[1:], strict=False):
            keys = keys * size + index
        touched, places = keys.unique(return_inverse=True)
        values = [gradient.values() for gradient in gradients]
        tile = values[0].new_zeros(len(values), len(touched), *values[0].shape[1:])
        for row, place, value in zip(
            tile, places.split([len(value) for value in values]), values, strict=True
        ):
            row[place] = value
        yield tile.flatten(1)


def add_to_grad(params: Sequence[Tensor], pieces: Sequence[Tensor]) -> None:
    """Add to each ``.grad`` a dense tensor that nothing else refers to."""
    for param, piece in zip(params, pieces, strict=True):
        if (earlier := param.grad) is not None and not earlier.is_sparse:
            earlier.add_(piece)
            continue
        # Fused optimizers read .grad in memory order, so its strides must be the parameter's.
        if piece.stride() != param.stride() or piece.dtype != param.dtype:
            piece = torch.empty_like(param, dtype=param.grad_dtype).copy_(piece)
        param.grad = piece if earlier is None else piece.add_(earlier)


def unscaled(matrix: Tensor, scale: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Widen a matrix that is ours to ``dtype``, and divide it by the loss scale."""
    if matrix.dtype not in (dtype, torch.float64):
        # Not every device has float64.
        matrix = (matrix if dtype == torch.float32 or matrix.is_cuda else matrix.cpu()).to(dtype)
    return matrix if scale is None else matrix.div_(scale.to(matrix.device))


def unflatten(vector: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Cut a real vector into views shaped like the given tensors, complex where they are."""
    if like[0].is_complex():
        vector = torch.view_as_complex(vector.view(-1, 2))
    pieces = vector.split([tensor.numel() for tensor in like])
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, like, strict=True)]


def _as_matrix(joined: Tensor, rows: int) -> Tensor:
    if joined.is_complex():
        joined = torch.view_as_real(joined)
    return joined.reshape(rows, joined.numel() // rows)
