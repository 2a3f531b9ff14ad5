"""Two problems of PINNacle (Hao et al., 2023), scored against its simulations."""

from __future__ import annotations

from functools import cache
from math import pi
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.study.pinns import Pinn, laplacian, navier_stokes
from benchmarks.study.task import Split
from benchmarks.workloads import mlp


class Simulated(Pinn):
    """A fifth of the simulation's nodes are for validation, and the rest for the test."""

    def __init__(self, network: nn.Module, path: Path) -> None:
        super().__init__(network)
        nodes = _nodes(path)
        self.nodes = {"validation": nodes[: len(nodes) // 5], "test": nodes[len(nodes) // 5 :]}

    def compared(self, split: Split, count: int | None = None) -> tuple[Tensor, Tensor]:
        nodes = self.nodes[split][:count]
        return self.network(nodes[:, :2]), nodes[:, 2:]


class Poisson(Simulated):
    """Δu = 0 on a square less four discs, with u = 1 on the square and 0 on the circles."""

    low, high = (-0.5, -0.5), (0.5, 0.5)
    offset, radius = 0.3, 0.1

    def __init__(self, data: Path) -> None:
        path = data / "multitask" / "pinnacle" / "poisson1_cg_data.dat.gz"
        super().__init__(mlp([2, 32, 32, 32, 1], nn.Tanh), path)

    def losses(self) -> list[Tensor]:
        points = self.inside(144).detach()
        points = points[(points.abs() - self.offset).norm(dim=1) > self.radius].requires_grad_()
        angles, centres = 2 * pi * torch.rand(64), self.offset * (2 * torch.randint(2, (64, 2)) - 1)
        circles = centres + self.radius * torch.stack([angles.cos(), angles.sin()], dim=1)
        errors = [
            laplacian(self.network(points)[:, 0], points),
            self.network(self.edge(64)) - 1,
            self.network(circles),
        ]
        return [error.square().mean() for error in errors]


class Cavity(Simulated):
    """Steady flow in a square whose lid moves at 4x(1 − x), with no pressure at the origin."""

    low, high = (0.0, 0.0), (1.0, 1.0)
    viscosity = 0.01

    def __init__(self, data: Path) -> None:
        path = data / "multitask" / "pinnacle" / "lid_driven_a4.dat.gz"
        super().__init__(mlp([2, 32, 32, 3], nn.Tanh), path)

    def losses(self) -> list[Tensor]:
        points, edge = self.inside(128), self.edge(64)
        x, y = edge.unbind(1)
        walls = torch.stack([4 * x * (1 - x) * (y == 1), torch.zeros_like(x)], dim=1)
        errors = [
            *navier_stokes(self.network(points), points, self.viscosity),
            self.network(edge)[:, :2] - walls,
            self.network(torch.zeros(1, 2))[:, 2],
        ]
        return [error.square().mean() for error in errors]


@cache
def _nodes(path: Path) -> Tensor:
    table = np.loadtxt(path, comments="%", encoding="utf-8")
    return torch.from_numpy(np.random.default_rng(0).permutation(table)).float()
