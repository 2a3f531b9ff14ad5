"""DeepXDE on Δu + u = q in [−1, 1]², where u = sin(πx)·sin(2πy), with the plain sum and with MSOO.

    DDE_BACKEND=pytorch python examples/deepxde_pinn.py

The two runs differ by the call to use_msoo alone.
"""

import argparse
from typing import Any

import deepxde as dde
import numpy as np
import torch
from torch import Tensor

from gradcombine.integrations.deepxde import use_msoo


def exact(points: Any) -> Any:
    return np.sin(np.pi * points[:, :1]) * np.sin(2 * np.pi * points[:, 1:])


def equation(points: Tensor, u: Tensor) -> Any:
    laplacian = sum(dde.grad.hessian(u, points, i=axis, j=axis) for axis in (0, 1))
    wave = torch.sin(np.pi * points[:, :1]) * torch.sin(2 * np.pi * points[:, 1:])
    return laplacian + u - (1 - 5 * np.pi**2) * wave


def solve(steps: int, seed: int, with_msoo: bool) -> float:
    """Return the relative L2 error on a grid."""
    dde.config.set_random_seed(seed)
    square = dde.geometry.Rectangle([-1, -1], [1, 1])
    edge = dde.icbc.DirichletBC(square, lambda _: 0, lambda _, on_boundary: on_boundary)
    data = dde.data.PDE(square, equation, edge, num_domain=400, num_boundary=80)
    model = dde.Model(data, dde.nn.FNN([2, 48, 48, 1], "tanh", "Glorot normal"))
    if with_msoo:
        use_msoo(model, normalize=True, refresh=10)
    model.compile("adam", lr=1e-2, decay=("cosine", steps, 0), verbose=0)
    model.train(iterations=steps, verbose=0)
    grid = square.uniform_points(64**2)
    return float(dde.metrics.l2_relative_error(exact(grid), model.predict(grid)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Solve a Helmholtz equation with DeepXDE.")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print(f"Relative error, plain sum: {solve(given.steps, given.seed, with_msoo=False):.4f}")
    print(f"Relative error, MSOO: {solve(given.steps, given.seed, with_msoo=True):.4f}")


if __name__ == "__main__":
    main()
