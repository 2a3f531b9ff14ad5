"""SARCOS's first torque, learned from few or bad labels. The score is its mean squared error."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from benchmarks.study.supervised import Supervised, sarcos
from benchmarks.study.task import Split
from benchmarks.workloads import mlp


class FewLabels(Supervised):
    """Only the first ``labelled`` rows have the right label, and every batch holds them all."""

    labelled, outputs = 64, 1

    def __init__(self, data: Path) -> None:
        super().__init__(mlp([21, 64, 64, self.outputs], nn.ReLU), sarcos(data), 64)
        rows = len(self.splits["training"][0])
        self.noise = torch.randn(rows, generator=torch.Generator().manual_seed(0))

    def losses(self) -> list[Tensor]:
        return [self._misfit(*(part[: self.labelled] for part in self.splits["training"]))]

    def error(self, split: Split, count: int | None = None) -> float:
        return float(self._misfit(*self.examples(split, count)))

    def noisy_batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return inputs, torques, and each row's own fixed noise of deviation 1."""
        inputs, torques = self.splits["training"]
        rows = torch.randint(len(inputs), (self.batch_size,))
        return inputs[rows], torques[rows], self.noise[rows]

    def _misfit(self, inputs: Tensor, torques: Tensor) -> Tensor:
        return mse_loss(self.network(inputs)[:, 0], torques[:, 0])


class SideTasks(FewLabels):
    """Beside the labels, a useful task (the other torques, on all rows) and one of pure noise."""

    outputs = 8

    def losses(self) -> list[Tensor]:
        inputs, torques, noise = self.noisy_batch()
        found = self.network(inputs)
        useful, useless = mse_loss(found[:, 1:7], torques[:, 1:]), mse_loss(found[:, 7], 3 * noise)
        return [*super().losses(), useful, useless]


class BadLabels(FewLabels):
    """Beside the clean labels, a noisy one and a biased one for every row."""

    labelled = 50

    def losses(self) -> list[Tensor]:
        inputs, torques, noise = self.noisy_batch()
        found, errors = self.network(inputs)[:, 0], (0.5 * noise, 0.7 * inputs[:, 3].tanh())
        return [*super().losses(), *(mse_loss(found, torques[:, 0] + error) for error in errors)]
