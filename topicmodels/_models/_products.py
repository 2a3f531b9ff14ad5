"""Large matrix products, dense and sparse, by the fastest kernel that the device has."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

LOG2_E = 1 / math.log(2)

_STRIP = 128
_WIDE_VECTORS = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Return ``left @ right`` as a new tensor, outside autograd.

    ``@`` goes to MKL, which uses AVX-512 on Intel's processors only. oneDNN uses it wherever it
    exists, and is twice as fast on AMD's.
    """
    if _WIDE_VECTORS and left.is_cpu and left.dtype == right.dtype == torch.float32:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
        return result
    # With out=, autocast leaves the product in its factors' dtype, as oneDNN's is.
    return torch.mm(left, right, out=left.new_empty(len(left), right.shape[1]))


def symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """Return ``left @ right``, which must be symmetric, from the strips on one side of it."""
    result = left.new_empty(len(left), len(left))
    for start in range(0, len(left), _STRIP):
        end = start + _STRIP
        strip = product(left[start:], right[:, start:end])
        result[start:end, start:], result[start:, start:end] = strip.T, strip
    return result


def differentiable_product(left: Tensor, right: Tensor) -> Tensor:
    """Return ``left @ right``, with :func:`product` in the backward pass too."""
    result: Tensor = _Product.apply(left, right)
    return result


def bag_sums(
    table: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor | None = None
) -> Tensor:
    """Return the weighted sum of ``table[indices]`` from each offset up to the next."""
    # Unlike index_add_ on CUDA, this adds in a fixed order, so a seed fixes the result.
    return F.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return product(left, right)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        left, right = ctx.saved_tensors
        return product(grad, right.T), product(left.T, grad)
