"""The mean of each loss over a Trainer's evaluation loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._gradients import parse


class EvaluationLosses:
    """Weights batches and ranks by their examples, as the Trainer does for ``eval_loss``."""

    def __init__(self, accelerator: Any, batch_size: int) -> None:
        self._accelerator, self._batch_size = accelerator, batch_size
        self._totals: dict[str, Tensor] = {}

    def add_batch(self, losses: Mapping[str, Tensor | None]) -> None:
        parsed = parse(losses)
        # Every rank must gather the same dtype, and a half-precision mean is too coarse.
        values = parsed.values.to(self._accelerator.device, torch.float32)
        is_present = values.new_tensor([loss is not None for loss in losses.values()])
        rows = torch.stack([values, is_present], dim=1).repeat(self._batch_size, 1, 1)
        # This drops the rows that exceed the last batch's examples.
        gathered = self._accelerator.gather_for_metrics(rows)
        for name, total in zip(parsed.names, gathered.sum(dim=0).cpu().double(), strict=True):
            self._totals[name] = self._totals.get(name, 0) + total

    def compute_means(self) -> dict[str, float]:
        """Return each loss's mean over the batches that have it. Omit a loss that none has."""
        return {
            name: (loss_sum / example_count).item()
            for name, (loss_sum, example_count) in self._totals.items()
            if example_count
        }
