import weakref

import pytest
import torch

from benchmarks.measuring import peak_bytes
from gradcombine import MSOO, MoCo, Solution
from gradcombine._gradients import _blocks


def test_a_step_holds_the_gradients_that_exist_and_not_n_times_all(device):
    size, count = 200_000, 20
    trunk, *heads = [torch.ones(size, device=device, requires_grad=True) for _ in range(count + 1)]
    opt = MSOO(torch.optim.SGD([trunk, *heads], lr=0.1))
    losses = [trunk @ head for head in heads]
    existing = 2 * count * trunk.nbytes

    peak = peak_bytes(lambda: opt.backward(losses), device)

    # An accelerator's tile is larger than this whole model.
    assert existing <= peak <= (1.1 if device.type == "cpu" else 1.7) * existing


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.complex64])
def test_a_parameter_longer_than_a_tile_gives_the_whole_gramian(count, dtype):
    weight = torch.zeros(700, 500, dtype=dtype, requires_grad=True)
    slopes = torch.randn(count, 500, 700, dtype=dtype)
    opt = MSOO(torch.optim.SGD([weight], lr=1.0), lam=0.5)
    opt.step([torch.real(weight.T * slope.conj()).sum() for slope in slopes])

    rows = slopes.flatten(1).to(torch.complex128)
    expected = (rows @ rows.mH).real.numpy()
    assert abs(opt.report.gramian - expected).max() < 1e-5 * expected.max()


@pytest.mark.parametrize(
    ("dtype", "options", "copies"),
    [
        (torch.float32, {}, 4),
        (torch.bfloat16, {}, 4),
        (torch.float32, {"normalize": "auto"}, 4),
        (torch.float32, {"solver": "graddrop"}, 4),
        (torch.float32, {"solver": "trimmed-mean"}, 4),
        (torch.float32, {"solver": "moco"}, 6),
        (torch.float32, {"solver": "db-mtl"}, 6),
        (torch.float32, {"solver": "sum", "priorities": [9, 1, 1]}, 1),
    ],
)
def test_three_losses_on_one_large_parameter(monkeypatch, dtype, options, copies):
    monkeypatch.setattr(_blocks, "_CPU_TILE", 2**14)
    # On some CPUs oneDNN forms a bfloat16 product in float32, with or without MSOO.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    weight = torch.full((1000, 500), 0.01, dtype=dtype, requires_grad=True)
    opt = MSOO(torch.optim.SGD([weight], lr=1e-9), **options)

    def step():
        y = torch.nn.functional.linear(torch.ones(1, 500, dtype=dtype), weight).float()
        opt.step([(y - target).square().mean() for target in range(3)])

    step()
    assert copies <= peak_bytes(step, torch.device("cpu")) / weight.nbytes < copies + 0.5


@pytest.mark.parametrize("solver", ["trimmed-mean", "moco", "db-mtl", "excessmtl"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_a_solver_of_rows_steps_alike_whatever_the_tiles(monkeypatch, solver, dtype):
    start, slopes, ends = torch.randn(6, 50, dtype=dtype), torch.randn(4, 50, 6, dtype=dtype), []
    for tile in (2**18, 64):
        monkeypatch.setattr(_blocks, "_CPU_TILE", tile)
        weight = start.clone().requires_grad_()
        opt = MSOO(torch.optim.SGD([weight], lr=0.01), solver, lam=0, exempt=[3])
        for step in range(3):
            losses = [(weight.T - slope).abs().square().mean() for slope in slopes]
            opt.step([None, *losses[1:]] if step == 1 and solver != "db-mtl" else losses)
        ends.append(weight)
    torch.testing.assert_close(*ends)


def test_many_heads_are_asked_only_for_what_they_reach():
    trunk, *heads = [torch.randn(3, dtype=torch.float64, requires_grad=True) for _ in range(71)]
    opt = MSOO(torch.optim.SGD([trunk, *heads]))
    for shift in range(3):  # The graph changes from step to step.
        opt.zero_grad()
        order = heads[shift:] + heads[:shift]
        opt.backward([trunk @ head for head in order])
        weights = opt.report.effective_weights.tolist()
        torch.testing.assert_close([head.grad for head in order], [w * trunk for w in weights])


def test_one_gradient_outlives_a_step_and_goes_with_the_next():
    params = [torch.ones(20_000, requires_grad=True) for _ in range(4)]
    opt, seen = MSOO(torch.optim.SGD(params, lr=0.01)), []
    for param in params:
        param.register_hook(lambda gradient: seen.append(weakref.ref(gradient)))
    for _ in range(3):
        opt.step([sum((p - target).square().sum() for p in params) for target in (0, 2, 5)])
        assert sum(reference() is not None for reference in seen) == 1


def test_a_subclass_may_read_the_rows_that_its_parent_would_free():
    class Twice(MoCo):
        def solve(self, problem, state):
            super().solve(problem, state)
            return Solution(direction=[block.rows.sum(0) for block in problem.blocks()])

    x = torch.ones(2, requires_grad=True)
    MSOO(torch.optim.SGD([x]), Twice(), lam=0).backward([x[0], 3 * x[1]])
    assert x.grad.tolist() == [1, 3]


def test_the_gradient_that_is_kept_is_no_view_of_a_large_one():
    prompt, seen = torch.ones(20_000, requires_grad=True), []
    prompt.register_hook(lambda gradient: seen.append(weakref.ref(gradient)))
    whole = torch.cat([prompt, torch.ones(9_000_000)])
    (opt := MSOO(torch.optim.SGD([prompt]))).step([whole.square().sum()])
    assert opt.report.norms[0] > 0
    assert [reference() for reference in seen] == [None]
