"""The short way for known weights: one pass, whose tensors become ``.grad`` after one look."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter

import torch
from torch import Tensor

from .._interop._internals import foreach_mul_, foreach_norm
from .._measures import Measures
from ._blocks import LARGEST_SINGLE, add_to_grad, unscaled
from ._losses import Losses
from ._rows import SMALLEST_SQUARE, Rows, to_host

_KIND = attrgetter("device", "dtype", "is_sparse")


class Straight:
    """The weighted gradient over ``factor``, in tensors that autograd has made fit for ``.grad``.

    Anything unusual is left to the long way, which starts from :meth:`as_rows`.
    """

    def __init__(
        self, losses: Losses, params: list[Tensor], found: Sequence[Tensor | None], factor: float
    ) -> None:
        self._losses, self._factor, self._length = losses, factor, math.nan
        self._gradients = [gradient for gradient in found if gradient is not None]
        self._params = params
        if len(self._gradients) < len(params):
            self._params = [p for p, g in zip(params, found, strict=True) if g is not None]

    def measure(self, scale: Tensor | None) -> Measures | None:
        """Return None unless the gradients are dense, of one kind, and of an ordinary size."""
        kinds = set(map(_KIND, self._gradients))
        if len(kinds) != 1 or self._factor > LARGEST_SINGLE:
            return None
        _, dtype, sparse = kinds.pop()
        if sparse:
            return None
        # These are only good enough to find a NaN, and to follow the step's length.
        norms = unscaled(torch.stack(foreach_norm(self._gradients)), scale, torch.float32)
        values, on_host = to_host([self._losses.values, norms])
        norm = math.hypot(*on_host.tolist())
        self._length, square = norm * self._factor, norm * norm
        ordinary = square >= SMALLEST_SQUARE and self._length < torch.finfo(dtype).max
        if not (ordinary and all(map(math.isfinite, values.tolist()))):
            return None
        return Measures(values, self._losses.present, [square], True)

    def as_rows(self) -> Rows:
        rows = Rows(1)
        rows.add(0, dict(zip(self._params, self._gradients, strict=True)))
        return rows

    def weigh(self) -> float:
        """Multiply by the factor, and return the length."""
        if (factor := self._factor) != 1:
            # torch would round a plain number to a narrow gradient's own type.
            narrow = self._gradients[0].dtype.itemsize < 4
            by = torch.tensor(factor, dtype=torch.float32, device="cpu") if narrow else factor
            foreach_mul_(self._gradients, by)
        return self._length

    def write(self) -> None:
        add_to_grad(self._params, self._gradients)
