"""Autoencoders of scikit-learn's 8 × 8 digits, each with a regulariser on its code."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.workloads import mlp

_TESTED = 360


class Autoencoder:
    """The score is the loss as written, on test digits: the misfit plus ``weight`` × the penalty.

    The weight grows from zero over the first ``warm_up`` steps.
    """

    encoded, decoded = 32, 32

    def __init__(self, steps: int, weight: float, warm_up: int = 0) -> None:
        self.steps, self.weight, self.warm_up = steps, weight, warm_up
        self.encoder = mlp([64, 48, self.encoded], nn.ReLU)
        self.decoder = mlp([self.decoded, 48, 64], nn.ReLU)
        self.network = nn.ModuleList([self.encoder, self.decoder])
        digits = torch.tensor(load_digits().data / 16, dtype=torch.float32)
        order = torch.randperm(len(digits), generator=torch.Generator().manual_seed(0))
        self.test, self.training = digits[order].tensor_split([_TESTED])

    def batches(self) -> Iterator[list[Tensor]]:
        for step in range(self.steps):
            misfit, penalty = self._losses(self.training[torch.randint(len(self.training), (64,))])
            warmth = min(1, step / self.warm_up) if self.warm_up else 1
            yield [misfit, warmth * self.weight * penalty]

    def scores(self) -> dict[str, float]:
        misfit, penalty = map(float, self._losses(self.test.repeat(10, 1)))
        return {"score": misfit + self.weight * penalty, "penalty": penalty}

    def _losses(self, images: Tensor) -> tuple[Tensor, Tensor]:
        codes, penalty = self._code(self.encoder(images))
        misfit = binary_cross_entropy_with_logits(self.decoder(codes), images, reduction="sum")
        return misfit / len(images), penalty / len(images)

    def _code(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError


class Variational(Autoencoder):
    encoded, decoded = 16, 8

    def _code(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = encoded.chunk(2, dim=1)
        kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        return mean + (log_variance / 2).exp() * torch.randn_like(mean), kl


class Sparse(Autoencoder):
    def _code(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        return encoded.relu(), encoded.relu().sum()


class Decorrelated(Autoencoder):
    """The penalty is the sum of the squared covariances between the code's units."""

    def _code(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        return encoded, len(encoded) * encoded.T.cov().triu(1).square().sum()
