"""A branch's score, taken at the mean of its last parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ._run import Run


class TailMean:
    """At a high learning rate the last step's score is mostly luck, and this mean's is not."""

    def __init__(self, params: Sequence[Tensor]) -> None:
        self._params = [param for param in params if param.requires_grad]
        self._means: list[Tensor] = []
        self._count = 0
        # Half precision would round a step's share of the mean away.
        self._dtypes = [torch.promote_types(param.dtype, torch.float32) for param in self._params]

    @torch.no_grad()
    def add(self) -> None:
        self._count += 1
        pairs = zip(self._params, self._dtypes, strict=True)
        if self._count == 1:
            self._means = [param.to(dtype, copy=True) for param, dtype in pairs]
            return
        for mean, (param, dtype) in zip(self._means, pairs, strict=True):
            mean.lerp_(param.to(dtype), 1 / self._count)

    @contextmanager
    def in_the_model(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        """A tensor at a time, so that no further copy of the model is needed."""
        for position, param in enumerate(self._params):
            other, self._means[position] = self._means[position], param.clone()
            param.copy_(other)


def take_score(score: Callable[[], Any], run: Run, mean: TailMean) -> float:
    """Return the score's mean over the ranks, or NaN if that is not finite."""
    with run.undisturbed(), mean.in_the_model():
        found = score()
        try:
            number = float(found.detach() if isinstance(found, Tensor) else found)
        except (TypeError, ValueError, RuntimeError) as error:
            shape = f" of shape {tuple(found.shape)}" if hasattr(found, "shape") else ""
            raise TypeError(
                f"score() must return one number, on every rank, not a {type(found).__name__}"
                f"{shape}. Return a mean, such as the validation error."
            ) from error
    number = run.controls.mean_over_ranks(number)
    return number if math.isfinite(number) else math.nan
