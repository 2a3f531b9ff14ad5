"""Search the weights of a physics-informed network, beside the plain sum.

    python examples/search.py

The equation is Δu + u = q on [−1, 1]². The search sees the error at 64 points where u is known,
as it might be from sensors, and both runs are then judged on a grid.
"""

import argparse
from pathlib import Path

import torch
from pinn import exact, losses
from torch import Tensor, nn

from gradcombine import MSOO, Search


@torch.no_grad()
def error(net: nn.Module, points: Tensor) -> float:
    return float((net(points)[:, 0] - exact(points)).norm() / exact(points).norm())


def solve(steps: int, seed: int, plot: Path | None) -> float:
    """Return the relative L2 error on a grid: of a search if there is a plot, else of the sum."""
    torch.manual_seed(seed)
    net = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
    opt = MSOO(torch.optim.Adam(net.parameters(), lr=0.03), solver="sum", lam=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, steps)
    known = 2 * torch.rand(64, 2) - 1
    search = Search(opt, lambda: error(net, known), steps=steps, restore=[net, schedule])

    for _ in search(range(steps)) if plot else range(steps):
        opt.step(losses(net))
        schedule.step()

    if plot:
        print(search)
        search.plot(plot)
    return error(net, torch.cartesian_prod(*[torch.linspace(-1, 1, 64)] * 2))


def main() -> None:
    parser = argparse.ArgumentParser(description="Search the loss weights of a Helmholtz equation.")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/search"), help="the plot's folder")
    options = parser.parse_args()
    torch.set_num_threads(1)  # The network is too small to gain from more.
    plot = options.out / "search.png"
    plain, searched = (solve(options.steps, options.seed, each) for each in (None, plot))
    print(f"\nRelative error, plain sum: {plain:.3f}")
    print(f"Relative error, Search: {searched:.3f}")
    print(f"The weights and scores are drawn in {plot}")


if __name__ == "__main__":
    main()
