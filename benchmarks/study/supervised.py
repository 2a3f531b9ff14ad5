"""Multi-task networks on public data. Each split is the same for every seed."""

from __future__ import annotations

import csv
import gzip
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy.io import arff, loadmat
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.study.task import Split, Task
from benchmarks.workloads import lenet, mlp

type Splits = dict[str, tuple[Tensor, Tensor]]


class Supervised(Task):
    def __init__(self, network: nn.Module, splits: Splits, batch_size: int) -> None:
        super().__init__(network)
        self.splits, self.batch_size = splits, batch_size

    def batch(self) -> tuple[Tensor, Tensor]:
        inputs, targets = self.splits["training"]
        rows = torch.randint(len(inputs), (self.batch_size,))
        return inputs[rows], targets[rows]

    def examples(self, split: Split, count: int | None) -> tuple[Tensor, Tensor]:
        inputs, targets = self.splits[split]
        return inputs[:count], targets[:count]


class Sarcos(Supervised):
    """Seven joint torques of a robot arm. The score is their mean squared error, standardised."""

    def __init__(self, data: Path) -> None:
        super().__init__(mlp([21, 64, 64, 7], nn.ReLU), sarcos(data), 64)

    def losses(self) -> list[Tensor]:
        inputs, targets = self.batch()
        return list((self.network(inputs) - targets).square().mean(dim=0).unbind())

    def error(self, split: Split, count: int | None = None) -> float:
        inputs, targets = self.examples(split, count)
        return float(functional.mse_loss(self.network(inputs), targets))


class Yeast(Supervised):
    """Fourteen functions of a gene, each yes or no. The score is their mean cross-entropy."""

    def __init__(self, data: Path) -> None:
        super().__init__(mlp([103, 32, 14], nn.ReLU), _yeast(data), 64)

    def losses(self) -> list[Tensor]:
        return list(self._entropies(*self.batch()).unbind())

    def error(self, split: Split, count: int | None = None) -> float:
        return float(self._entropies(*self.examples(split, count)).mean())

    def _entropies(self, inputs: Tensor, targets: Tensor) -> Tensor:
        logits = self.network(inputs)
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(
            0
        )


class Census(Supervised):
    """A high income, and never having married. The score is 1 less their mean ROC AUC."""

    is_shortfall = True

    def __init__(self, data: Path) -> None:
        splits = _census(data)
        super().__init__(mlp([splits["test"][0].shape[1], 64, 32, 2], nn.ReLU), splits, 128)

    def losses(self) -> list[Tensor]:
        inputs, targets = self.batch()
        logits = self.network(inputs)
        return list(map(functional.binary_cross_entropy_with_logits, logits.T, targets.T))

    def error(self, split: Split, count: int | None = None) -> float:
        inputs, targets = self.examples(split, count)
        return 1 - float(roc_auc_score(targets.numpy(), self.network(inputs).numpy()))


class MultiMnist(Supervised):
    """Two overlapping digits, a LeNet and a head for each. The score is the mean error rate."""

    def __init__(self, data: Path) -> None:
        self.model = lenet()
        super().__init__(self.model, _multi_mnist(data), 32)

    def trunk(self) -> nn.Module:
        return self.model.trunk

    def losses(self) -> list[Tensor]:
        images, labels = self.batch()
        return list(map(functional.cross_entropy, self._logits(images), labels.T))

    def error(self, split: Split, count: int | None = None) -> float:
        images, labels = self.examples(split, count)
        guesses = [torch.stack(self._logits(part)).argmax(dim=2) for part in images.split(250)]
        return float((torch.cat(guesses, dim=1) != labels.T).float().mean())

    def _logits(self, images: Tensor) -> list[Tensor]:
        features = self.model.trunk(images)
        return [head(features) for head in self.model.heads]


@cache
def sarcos(data: Path) -> Splits:
    with (data / "multitask" / "sarcos" / "sarcos_inv_test.mat").open("rb") as file:
        table = loadmat(file)["sarcos_inv_test"]
    return _split_table(table, inputs=21, standardised=28)


@cache
def _yeast(data: Path) -> Splits:
    rows, _ = arff.loadarff(data / "multitask" / "mulan" / "yeast.arff")
    return _split_table(np.array(rows.tolist(), dtype=np.float64), inputs=103, standardised=103)


@cache
def _census(data: Path) -> Splits:
    """Education, marital status, the survey's weight and the income are no inputs, as is usual."""
    with gzip.open(data / "multitask" / "census" / "census-income.test.gz", "rt") as file:
        fields = np.array(list(csv.reader(file, skipinitialspace=True)))
    amounts = [0, 5, 16, 17, 18, 30, 39]
    kinds = sorted(set(range(42)) - {*amounts, 4, 7, 24, 41})
    parts = [
        np.log1p(fields[:, amounts].astype(np.float32)),
        OneHotEncoder(sparse_output=False, dtype=np.float32).fit_transform(fields[:, kinds]),
        np.stack([fields[:, 41] == "50000+.", fields[:, 7] == "Never married"], axis=1),
    ]
    table = np.hstack(parts)
    return _split_table(table, inputs=table.shape[1] - 2, standardised=len(amounts))


def _split_table(table: np.ndarray, inputs: int, standardised: int) -> Splits:
    """Split the rows 60 : 20 : 20 at random, and standardise the first columns as in training."""
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(table)).float()
    parts = shuffled.tensor_split([int(0.6 * len(table)), int(0.8 * len(table))])
    spread, mean = torch.std_mean(parts[0][:, :standardised], dim=0)
    shuffled[:, :standardised].sub_(mean).div_(spread)
    pairs = [(part[:, :inputs], part[:, inputs:]) for part in parts]
    return dict(zip(("training", "validation", "test"), pairs, strict=True))


@cache
def _multi_mnist(data: Path) -> Splits:
    (images, labels), test = (mnist(data, name) for name in ("train", "t10k"))
    return {
        "training": _overlap(images[:20_000], labels[:20_000]),
        "validation": _overlap(images[-3000:], labels[-3000:]),
        "test": _overlap(test[0][:3000], test[1][:3000]),
    }


def mnist(data: Path, name: str) -> tuple[Tensor, Tensor]:
    def read(kind: str, header: int) -> Tensor:
        packed = (data / "multitask" / "mnist" / f"{name}-{kind}-ubyte.gz").read_bytes()
        return torch.tensor(np.frombuffer(gzip.decompress(packed), np.uint8, offset=header))

    return read("images-idx3", 16).view(-1, 1, 28, 28), read("labels-idx1", 8).long()


def _overlap(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Put each digit at the top left, and another six pixels down and right (Sener and Koltun)."""
    other = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    first, second = (
        functional.pad(images, (0, 6, 0, 6)),
        functional.pad(images[other], (6, 0, 6, 0)),
    )
    both = functional.interpolate(first.maximum(second) / 255, size=28, mode="bilinear")
    return both, torch.stack([labels, labels[other]], dim=1)
