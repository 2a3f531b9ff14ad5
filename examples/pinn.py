"""A physics-informed network for Δu + u = q on [−1, 1]², where u = sin(πx)·sin(2πy).

    python examples/pinn.py

The equation's gradient is far longer than the boundary's, which is what normalize=True is for.
"""

import argparse
from math import pi

import torch
from torch import Tensor, nn

from gradcombine import MSOO


def exact(points: Tensor) -> Tensor:
    return torch.sin(pi * points[:, 0]) * torch.sin(2 * pi * points[:, 1])


def losses(net: nn.Module) -> dict[str, Tensor]:
    inside = (2 * torch.rand(256, 2) - 1).requires_grad_()
    u = net(inside)[:, 0]
    (slopes,) = torch.autograd.grad(u.sum(), inside, create_graph=True)
    u_xx, u_yy = (
        torch.autograd.grad(slopes[:, axis].sum(), inside, create_graph=True)[0][:, axis]
        for axis in (0, 1)
    )
    source = (1 - 5 * pi**2) * exact(inside.detach())
    edge = 2 * torch.rand(64, 2) - 1
    edge /= edge.abs().amax(dim=1, keepdim=True)
    return {
        "equation": (u_xx + u_yy + u - source).square().mean(),
        "boundary": net(edge).square().mean(),
    }


def solve(steps: int, with_msoo: bool) -> float:
    """Return the relative L2 error on a grid."""
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(2, 48), nn.Tanh(), nn.Linear(48, 48), nn.Tanh(), nn.Linear(48, 1))
    adam = torch.optim.Adam(net.parameters(), lr=1e-2)
    opt = MSOO(adam, normalize=True, refresh=10) if with_msoo else MSOO(adam, "sum", lam=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, steps)
    for _ in range(steps):
        opt.step(losses(net))
        schedule.step()
    grid = torch.cartesian_prod(*[torch.linspace(-1, 1, 64)] * 2)
    with torch.no_grad():
        return float((net(grid)[:, 0] - exact(grid)).norm() / exact(grid).norm())


def main() -> None:
    parser = argparse.ArgumentParser(description="Solve a Helmholtz equation with a network.")
    parser.add_argument("--steps", type=int, default=2000)
    steps = parser.parse_args().steps
    print(f"Relative error, plain sum: {solve(steps, with_msoo=False):.3f}")
    print(f"Relative error, MSOO: {solve(steps, with_msoo=True):.3f}")


if __name__ == "__main__":
    main()
