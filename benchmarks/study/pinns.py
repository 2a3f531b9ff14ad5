"""Physics-informed networks whose exact solutions are known."""

from __future__ import annotations

from math import pi, sqrt

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.study.task import Split, Task
from benchmarks.workloads import mlp

_SCORED_POINTS = 4096
_SCORING_SEEDS = {"validation": 1000, "test": 1001}


class Pinn(Task):
    """Points are redrawn at each step. The score is the relative L2 error at fixed other points."""

    low: tuple[float, float]
    high: tuple[float, float]

    def exact(self, points: Tensor) -> Tensor:
        raise NotImplementedError

    def error(self, split: Split, count: int | None = None) -> float:
        found, wanted = self.compared(split, count)
        return float((found - wanted).norm() / wanted.norm())

    def compared(self, split: Split, count: int | None = None) -> tuple[Tensor, Tensor]:
        """Return the network's answers and the right ones."""
        generator = torch.Generator().manual_seed(_SCORING_SEEDS[split])
        points = self.placed(torch.rand(_SCORED_POINTS, 2, generator=generator)[:count])
        return self.network(points), self.exact(points)

    def inside(self, count: int) -> Tensor:
        return self.placed(torch.rand(count, 2)).requires_grad_()

    def edge(self, count: int) -> Tensor:
        centred = 2 * torch.rand(count, 2) - 1
        return self.placed((centred / centred.abs().amax(dim=1, keepdim=True) + 1) / 2)

    def placed(self, unit: Tensor) -> Tensor:
        return torch.tensor(self.low).lerp(torch.tensor(self.high), unit)


class Helmholtz(Pinn):
    """Δu + u = q on [−1, 1]², with u = sin(πx)·sin(2πy)."""

    low, high = (-1.0, -1.0), (1.0, 1.0)

    def __init__(self) -> None:
        super().__init__(mlp([2, 32, 32, 1], nn.Tanh))

    def exact(self, points: Tensor) -> Tensor:
        return torch.sin(pi * points[:, :1]) * torch.sin(2 * pi * points[:, 1:])

    def losses(self) -> list[Tensor]:
        points = self.inside(128)
        u = self.network(points)[:, 0]
        source = (1 - 5 * pi**2) * self.exact(points.detach())[:, 0]
        residual = laplacian(u, points) + u - source
        return [residual.square().mean(), self.network(self.edge(64)).square().mean()]


class Kovasznay(Pinn):
    """Steady flow behind a grid at Reynolds number 40: velocity u, v and pressure p."""

    low, high = (-0.5, -0.5), (1.0, 1.5)
    viscosity = 1 / 40

    def __init__(self) -> None:
        super().__init__(mlp([2, 32, 32, 3], nn.Tanh))

    def exact(self, points: Tensor) -> Tensor:
        half = 1 / (2 * self.viscosity)
        decay = half - sqrt(half**2 + 4 * pi**2)
        fading, angle = (decay * points[:, 0]).exp(), 2 * pi * points[:, 1]
        u, v = 1 - fading * angle.cos(), decay / (2 * pi) * fading * angle.sin()
        return torch.stack([u, v, (1 - fading**2) / 2], dim=1)

    def losses(self) -> list[Tensor]:
        points, edge = self.inside(128), self.edge(64)
        momentum, continuity = navier_stokes(self.network(points), points, self.viscosity)
        errors = [momentum, continuity, self.network(edge) - self.exact(edge)]
        return [error.square().mean() for error in errors]


class Burgers(Pinn):
    """u_t + u·u_x = ν·u_xx from u = −sin(πx), as ConFIG's authors set it. The score is the MSE.

    They draw ``stratified`` points, by Latin hypercube, which makes the gradients less noisy.
    """

    low, high = (-1.0, 0.0), (1.0, 1.0)
    viscosity = 0.01 / pi

    def __init__(self, stratified: bool = True) -> None:
        super().__init__(mlp([2, 50, 50, 50, 50, 50, 1], nn.Tanh))
        self.stratified = stratified
        for layer in self.network.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)
                nn.init.zeros_(layer.bias)

    def exact(self, points: Tensor) -> Tensor:
        """The Cole–Hopf integral, by Gauss–Hermite quadrature."""
        nodes, weights = map(torch.from_numpy, np.polynomial.hermite.hermgauss(200))
        x, t = points.double().split(1, dim=1)
        y = pi * (x - (4 * self.viscosity * t).sqrt() * nodes)
        shares = (weights.log() - y.cos() / (2 * pi * self.viscosity)).softmax(dim=1)
        return torch.sum(-shares * y.sin(), dim=1, keepdim=True).to(points.dtype)

    def error(self, split: Split, count: int | None = None) -> float:
        return float(nn.functional.mse_loss(*self.compared(split, count)))

    def residual(self, u: Tensor, points: Tensor) -> Tensor:
        u_x, u_t = _slopes(u, points).unbind(1)
        return u_t + u * u_x - self.viscosity * _slopes(u_x, points)[:, 0]

    def drawn(self, count: int) -> Tensor:
        """Return new points; if stratified, one in each of ``count`` slices of either axis."""
        unit = torch.rand(count, 2)
        if self.stratified:
            unit = (unit + torch.rand(count, 2).argsort(dim=0)) / count
        return self.placed(unit)

    def losses(self) -> list[Tensor]:
        points = self.drawn(2000).requires_grad_()
        given = torch.cat([self.drawn(50), self.drawn(50)])
        given[:50, 1], given[50:, 0] = 0, given[50:, 0].sign()
        known = self.network(given)[:, 0] + torch.sin(pi * given[:, 0])
        errors = [self.residual(self.network(points)[:, 0], points), *known.split(50)]
        return [error.square().mean() for error in errors]


def navier_stokes(fields: Tensor, points: Tensor, viscosity: float) -> tuple[Tensor, Tensor]:
    """Return a steady flow's residuals: of momentum, along both axes, and of continuity."""
    du, dv, dp = (_slopes(field, points) for field in fields.unbind(1))
    momentum = [
        (fields[:, :2] * slopes).sum(1) - viscosity * _divergence(slopes, points)
        for slopes in (du, dv)
    ]
    return torch.stack(momentum, dim=1) + dp, du[:, 0] + dv[:, 1]


def laplacian(field: Tensor, points: Tensor) -> Tensor:
    return _divergence(_slopes(field, points), points)


def _slopes(field: Tensor, points: Tensor) -> Tensor:
    return torch.autograd.grad(field.sum(), points, create_graph=True)[0]


def _divergence(slopes: Tensor, points: Tensor) -> Tensor:
    return _slopes(slopes[:, 0], points)[:, 0] + _slopes(slopes[:, 1], points)[:, 1]
