"""Minimise one loss under a bound on another: with ``limits``, with Cooper, or with no bound."""

from __future__ import annotations

import csv
import gzip
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import Optimizer

from benchmarks.study.generative import Vae
from benchmarks.study.records import Metrics, Settings
from benchmarks.study.supervised import Census
from benchmarks.workloads import mlp
from gradcombine import MSOO

Pair = tuple[Tensor, Tensor]


class Problem(NamedTuple):
    """``losses`` gives the main and the limited one: on a batch, or on a whole split."""

    optimizer: Optimizer
    losses: Callable[[str | None], Pair]


def quadratic(data: Path, scale: float) -> Problem:
    x = torch.randn(2, requires_grad=True)
    return Problem(torch.optim.SGD([x], 0.05), lambda _: (x @ x, scale * (1.5 - x.sum())))


def vae(data: Path, scale: float) -> Problem:
    task = Vae(data)

    def losses(split: str | None) -> Pair:
        misfit, kl = task.losses_on(task.images[split]) if split else task.losses()
        return misfit, scale * kl

    return Problem(torch.optim.Adam(task.network.parameters(), 0.003, fused=True), losses)


def census(data: Path, scale: float) -> Problem:
    splits, female = Census(data).splits, _column_for_women(data)
    network: nn.Module = mlp([splits["test"][0].shape[1], 32, 1], nn.ReLU)

    def losses(split: str | None) -> Pair:
        inputs, targets = splits[split or "training"]
        rows = slice(None) if split else torch.randint(len(inputs), (256,))
        inputs, targets = inputs[rows], targets[rows, 0]
        logits, women = network(inputs)[:, 0], inputs[:, female] > 0
        gap = logits[~women].sigmoid().mean() - logits[women].sigmoid().mean()
        return binary_cross_entropy_with_logits(logits, targets), scale * gap

    return Problem(torch.optim.Adam(network.parameters(), 0.003, fused=True), losses)


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    torch.manual_seed(seed)
    make = {"quadratic": quadratic, "vae": vae, "census": census}[settings["problem"]]
    problem, bound = make(data, settings["scale"]), settings["scale"] * settings["bound"]
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(problem.optimizer, settings["steps"])
    method = dict(settings["method"])
    ways: dict[str, Any] = {"ours": _ours, "cooper": _cooper, "free": _free}
    take_step = ways[method.pop("name")](problem, bound, **method)
    for _ in range(settings["steps"]):
        take_step()
        schedule.step()
    metrics: Metrics = {}
    with torch.no_grad():
        for split in ("training", "test"):
            main, limited = map(float, problem.losses(split))
            metrics |= {f"{split}_main": main, f"{split}_excess": limited / bound - 1}
    return metrics


def _free(problem: Problem, bound: float) -> Callable[[], object]:
    def step() -> None:
        problem.losses(None)[0].backward()
        problem.optimizer.step()
        problem.optimizer.zero_grad()

    return step


def _ours(problem: Problem, bound: float, easing: int = 0, **options: Any) -> Callable[[], object]:
    """Over the first ``easing`` steps, the bound comes down from four times itself."""
    opt, steps = MSOO(problem.optimizer, limits={1: bound}, **options), count()

    def step() -> None:
        if easing:
            opt.limits = {1: bound * 4 ** max(1 - next(steps) / easing, 0)}
        opt.step(problem.losses(None))

    return step


def _cooper(problem: Problem, bound: float, rate: float, damping: float) -> Callable[[], object]:
    import cooper

    class Bounded(cooper.ConstrainedMinimizationProblem):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            multiplier = cooper.multipliers.DenseMultiplier(num_constraints=1)
            self.limit = cooper.Constraint(cooper.ConstraintType.INEQUALITY, multiplier=multiplier)

        def compute_cmp_state(self) -> Any:
            main, limited = problem.losses(None)
            state = cooper.ConstraintState(violation=limited - bound)
            return cooper.CMPState(loss=main, observed_constraints={self.limit: state})

    bounded = Bounded()
    dual = cooper.optim.nuPI(bounded.dual_parameters(), lr=rate, Kp=damping, maximize=True)
    roll: Callable[[], object] = cooper.optim.SimultaneousOptimizer(
        bounded, problem.optimizer, dual
    ).roll
    return roll


@cache
def _column_for_women(data: Path) -> int:
    """Count the inputs that come before the sex: seven amounts, then one for each category."""
    with gzip.open(data / "multitask" / "census" / "census-income.test.gz", "rt") as file:
        fields = np.array([row[:13] for row in csv.reader(file, skipinitialspace=True)])
    return 7 + sum(len(np.unique(fields[:, field])) for field in (1, 2, 3, 6, 8, 9, 10, 11))
