"""Memory, host synchronisations and kernel launches, all by counting."""

import gc
import sys
import weakref
from collections import Counter

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from gradcombine._gradients import _products
from tests.loops.problem import batches, build, msoo, sgd, solvers

WAYS = {
    "step": lambda opt, losses: opt.step(losses),
    "stack": lambda opt, losses: opt.step(torch.stack(list(losses.values()))),
    "backward": lambda opt, losses: opt.backward(losses),
    "accumulate": lambda opt, losses: opt.accumulate(losses),
    "closure": lambda opt, losses: opt.step(lambda: losses),
}


class Saved:
    def __init__(self, tensor):
        self.tensor = tensor.detach()


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


def watched_losses(model, device):
    """Return the losses, and a set that holds what their graph saved for as long as it lives."""
    alive = weakref.WeakSet()

    def pack(tensor):
        alive.add(saved := Saved(tensor))
        return saved

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda saved: saved.tensor):
        return model(*batches(device)[0]), alive


@pytest.mark.usefixtures("no_cycle_collector")
@pytest.mark.parametrize("options", [{}, {"refresh": 2}, {"solver": "moco"}], ids=str)
@pytest.mark.parametrize("way", WAYS)
def test_the_graph_dies_with_the_callers_losses(device, way, options):
    model = build(device=device)
    opt = msoo(sgd(model), **options)
    for _ in range(2):
        losses, alive = watched_losses(model, device)
        assert alive
        WAYS[way](opt, losses)
        del losses
        assert not alive


@pytest.mark.usefixtures("no_cycle_collector")
def test_the_scalar_from_combine_lets_go_of_the_graph(device):
    model = build(device=device)
    losses, alive = watched_losses(model, device)
    total = msoo(sgd(model)).combine(losses, last=True)
    del losses
    assert alive
    total.backward()
    assert not alive


@pytest.mark.usefixtures("no_cycle_collector")
@pytest.mark.parametrize("steps", [500, pytest.param(10_000, marks=pytest.mark.slow)])
def test_memory_is_flat(device, steps):
    """Every live tensor, array and graph node holds a block of Python's, so a leak adds blocks."""
    model, batch = build(device=device), batches(device)[0]
    opt = msoo(sgd(model), refresh=2, normalize=True, scaler=torch.amp.GradScaler(device.type))

    def blocks_after(count):
        for _ in range(count):
            opt.accumulate(model(*batch))
            opt.step(model(*batch))
        gc.collect()
        return sys.getallocatedblocks()

    warm = blocks_after(100)
    # A leak adds at least a block a step; the interpreter's caches add some hundreds in all.
    assert blocks_after(steps) - warm < max(400, steps / 10)


class Transfers(TorchFunctionMode):
    """Counts the calls that make the host wait for an accelerator, on whatever device."""

    def __init__(self):
        super().__init__()
        self.reads = self.uploads = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        self.reads += name in {"cpu", "item", "tolist", "__bool__", "__float__", "__int__"}
        self.reads += name in {"nonzero", "unique", "masked_select", "equal", "coalesce"}
        self.uploads += name in {"tensor", "as_tensor", "new_tensor"}
        return function(*args, **(kwargs or {}))


def transfers(device, **options):
    """Return the counts of a solved step and the step after it."""
    model, counts = build(device=device), []
    opt = msoo(sgd(model), **options)
    for batch in batches(device)[:2]:
        losses = model(*batch)
        with Transfers() as seen:
            opt.step(losses)
        counts.append((seen.reads, seen.uploads))
    return counts


@pytest.mark.parametrize(
    "options",
    [{"solver": name} for name in solvers(lambda solver: solver.needs == "gramian")]
    + [{"refresh": 2}, {"normalize": True}, {"exempt": "b"}],
    ids=str,
)
def test_a_step_makes_one_host_synchronisation(device, options):
    assert transfers(device, **options) == [(1, 0)] * 2


@pytest.mark.parametrize("solver", solvers(lambda solver: solver.needs != "gramian"))
def test_other_solvers_read_from_the_device_at_most_twice(device, solver):
    assert all(1 <= reads <= 2 for reads, _ in transfers(device, solver=solver, length="solver"))


class Kernels(TorchDispatchMode):
    """Counts the operations that are not views, leaving out the backward passes themselves."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if not function.is_view and torch._C._current_graph_task_id() == -1:
            self.counts[function] += 1
        return function(*args, **(kwargs or {}))


@pytest.fixture
def products_by_torch(monkeypatch):
    """As on an accelerator. Some CPUs and some sizes go to NumPy, whose calls are not counted."""
    monkeypatch.setattr(_products, "_FEW_ENTRIES", 0)
    monkeypatch.setattr(_products, "_SOME_ROWS", 128)
    monkeypatch.setattr(_products, "_HAS_THIN_KERNELS", False)


def kernels(device, depth, count, dtype=torch.float32, **options):
    model = nn.Sequential(*(nn.Linear(20, 20) for _ in range(depth)), nn.Linear(20, count))
    opt = msoo(sgd(model.to(device, dtype), foreach=True), **options)
    for _ in range(2):
        losses = list(model(torch.randn(3, 20, device=device, dtype=dtype)).square().mean(0))
        with Kernels() as seen:
            opt.step(losses)
    return seen.counts.total()


@pytest.mark.usefixtures("products_by_torch")
@pytest.mark.parametrize("options", [{}, {"refresh": 2}, {"dtype": torch.bfloat16}], ids=str)
def test_kernel_launches_do_not_grow_with_the_number_of_tensors(device, options):
    assert kernels(device, 2, 3, **options) == kernels(device, 40, 3, **options)


@pytest.mark.usefixtures("products_by_torch")
def test_each_further_loss_adds_one_kernel_launch_to_a_block(device):
    assert kernels(device, 10, 12) - kernels(device, 10, 2) == 10
