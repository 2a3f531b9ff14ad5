"""The Gramian's error is within what the solvers are told, whatever the tiles and the settings."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gradcombine import MSOO, Solution, Solver
from gradcombine._gradients import _blocks, _products

PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.bmm.default, torch.ops.aten.mv.default)


class Listening(Solver):
    def solve(self, problem, state):
        self.problem = problem
        return Solution(np.ones(len(problem.losses)))


def backward(rows, solver, lam=0, mode=nullcontext):
    x = torch.zeros_like(rows[0], requires_grad=True)
    opt, losses = MSOO(torch.optim.SGD([x]), solver, lam), [(x * row).sum() for row in rows]
    with mode():
        opt.backward(losses)
    return x.grad, opt


ROWS = {
    "normal": lambda count, size: torch.randn(count, size),
    "heavy tails": lambda count, size: torch.randn(count, size) * (2 * torch.randn(size)).exp(),
    # An L1 penalty's gradient is like this, and its roundings all go one way.
    "equal entries": lambda count, size: (0.1 + torch.rand(count, 1)).expand(count, size),
}


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("tile", [2**12, 2**18, 2**25])
@pytest.mark.parametrize(("count", "size"), [(1, 10**6), (3, 700_001), (7, 300), (20, 40_000)])
def test_the_error_is_within_eps(device, monkeypatch, kind, tile, count, size):
    monkeypatch.setattr(_blocks, "_CPU_TILE", tile)
    assert_within_eps(ROWS[kind](count, size), device)


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("thin_kernels", [False, True])
@pytest.mark.parametrize(
    ("count", "size"), [(1, 600_001), (2, 9000), (9, 9000), (12, 70_001), (30, 200), (130, 1500)]
)
def test_each_way_to_multiply_on_a_cpu(monkeypatch, kind, thin_kernels, count, size):
    monkeypatch.setattr(_products, "_HAS_THIN_KERNELS", thin_kernels)
    monkeypatch.setattr(_products, "_FEW_ROWS", 0)
    assert_within_eps(ROWS[kind](count, size), "cpu")


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("solver", ["mean", "fairgrad"])
def test_a_gradient_of_zeros_that_has_no_storage(size, solver):
    x = torch.ones(size, requires_grad=True)
    opt = MSOO(torch.optim.SGD([x]), solver, lam=0)
    for _ in range(2):
        opt.zero_grad()
        opt.backward([x.sgn().sum(), x.sum()])
        torch.testing.assert_close(x.grad, x.detach() * opt.report.effective_weights[1])


def assert_within_eps(rows, device):
    solver = Listening()
    _, opt = backward(rows.to(device), solver)
    exact = (rows.double() @ rows.double().T).numpy()
    norms = np.sqrt(exact.diagonal())
    assert (abs(opt.report.gramian - exact) <= solver.problem.eps * np.outer(norms, norms)).all()


def is_tf32():
    matmul = torch.backends.cuda.matmul
    return matmul.fp32_precision == "tf32"


class TF32(TorchDispatchMode):
    """Rounds a product's inputs to 10 bits while TF32 is allowed, as a recent GPU does."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function in PRODUCTS and args[0].dtype == torch.float32 and is_tf32():
            args = [((a.contiguous().view(torch.int32) + 4096) & -8192).view(a.dtype) for a in args]
        return function(*args, **(kwargs or {}))


SETTINGS = {
    "allow_tf32": lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
    "high": lambda: torch.set_float32_matmul_precision("high"),
    "medium": lambda: torch.set_float32_matmul_precision("medium"),
    "backend": lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    "inherited": lambda: setattr(torch.backends, "fp32_precision", "tf32"),
}


@pytest.fixture
def settings_restored():
    yield
    torch.set_float32_matmul_precision("highest")
    for backend in (torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
        backend.fp32_precision = "none"


@pytest.mark.usefixtures("settings_restored")
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("solver", ["config", "imtl-g", "aligned-mtl", "moco"])
def test_tf32_changes_no_step_and_stays_on(device, solver, setting):
    first, second = torch.randn(2, 20_000).to(device)
    rows = torch.stack([first, second, first + second])
    right, _ = backward(rows, solver, "adaptive")
    SETTINGS[setting]()
    found, _ = backward(rows, solver, "adaptive", TF32)
    assert torch.equal(found, right)
    assert is_tf32()
    if setting in ("high", "medium"):
        assert torch.get_float32_matmul_precision() == setting
    if setting == "inherited":
        torch.backends.fp32_precision = "ieee"
        assert not is_tf32()


@pytest.mark.parametrize("solver", ["config", "imtl-g", "aligned-mtl"])
@pytest.mark.parametrize("kind", ROWS)
def test_dependent_gradients_step_as_in_float64(device, solver, kind):
    for _ in range(10):
        first, second = ROWS[kind](2, 50_000) * torch.randn(2, 50_000).sign()
        rows = torch.stack([first, second, first + second])
        right, _ = backward(rows.double(), solver)
        found, _ = backward(rows.to(device), solver)
        assert (found.cpu() - right).norm() < 1e-4 * right.norm()
