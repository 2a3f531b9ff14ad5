"""Each private name of torch's still means what we take it to. If one fails, torch has changed it.

FSDP's are tried in tests/loops/test_fsdp.py, and Accelerate's frame in test_accelerate.py.
"""

import warnings
from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from gradcombine import MSOO, GradcombineWarning
from gradcombine._interop import _internals


@pytest.fixture
def x():
    return torch.ones(2, requires_grad=True)


def test_the_engines_arguments(x):
    loss, seeds = x.square().sum(), (torch.tensor(3.0),)
    unused = torch.ones(1, requires_grad=True)
    options = {"create_graph": False, "inputs": (x, unused), "allow_unreachable": True}
    run = partial(_internals.run_backward, (loss,), seeds, **options)
    found, absent = run(keep_graph=True, accumulate_grad=False)
    assert (found.tolist(), absent, x.grad) == ([6, 6], None, None)
    run(keep_graph=False, accumulate_grad=True)
    assert x.grad.tolist() == [6, 6]


def test_flattening_follows_the_indices_and_not_the_memory():
    parts = [torch.arange(4.0).view(2, 2).T, torch.tensor(4.0), torch.ones(0)]
    assert _internals.flatten_together(parts).tolist() == [0, 2, 1, 3, 4]


def test_the_dtypes_that_a_node_is_given(x):
    assert _internals.gradient_dtypes(x.half().grad_fn) == [torch.float16]
    assert _internals.gradient_dtypes(x.half().float().grad_fn) == [torch.float32]


def test_a_default_device_does_not_reach_into_hooks(x):
    x.register_hook(lambda gradient: gradient + torch.zeros(2))
    opt = MSOO(torch.optim.SGD([x]), "mgda", lam=0)
    with torch.device("meta"):
        opt.backward([x[0], x[1]])
    assert x.grad.tolist() == [0.5, 0.5]


def test_the_nodes_names(x):
    assert torch.stack([x[0], x[1]]).grad_fn.name() == _internals.STACK_NODE
    node = checkpoint(torch.sin, x, use_reentrant=True).grad_fn
    assert type(node).__name__ == _internals.REENTRANT_NODE


def test_a_tensors_hooks(x):
    assert not _internals.has_hooks(x)
    x.register_hook(print)
    assert _internals.has_hooks(x)


def test_an_optimizers_hook_tables(x):
    inner = torch.optim.SGD([x])
    inner.register_state_dict_pre_hook("before_save")
    inner.register_state_dict_post_hook("after_save")
    inner.register_load_state_dict_pre_hook("before_load")
    inner.register_load_state_dict_post_hook("after_load")
    for moment, table in _internals.HOOK_TABLES.items():
        assert list(getattr(inner, table).values()) == [moment]


def test_a_schedulers_marks(x):
    inner = torch.optim.SGD([x])
    before = set(vars(inner))
    scheduler = torch.optim.lr_scheduler.StepLR(inner, 1)
    scheduler.optimizer.step()
    assert set(vars(inner)) - before == set(_internals.SCHEDULER_MARKS)


def test_a_scalers_records_and_its_question(x):
    class Noticing(_internals.NoticesScaler, torch.optim.SGD):
        def _before_scaler_steps(self, *seen):
            self.seen = seen

    scaler, inner = torch.amp.GradScaler("cpu"), Noticing([x])
    scaler.scale(x.sum()).backward()
    assert not _internals.has_unscaled(scaler, inner)
    scaler.unscale_(inner)
    assert _internals.has_unscaled(scaler, inner)
    _internals.forget_unscaling(scaler, inner)
    assert not _internals.has_unscaled(scaler, inner)
    x.grad = None
    _internals.record_no_overflow(scaler, inner)
    scaler.step(inner, None)
    assert inner.seen == (scaler, (None,))


@pytest.mark.parametrize(
    "call",
    [
        lambda opt, losses: opt.step(losses),
        lambda opt, losses: opt.step(lambda: losses),
        lambda opt, losses: opt.combine(losses, last=True).backward(),
    ],
)
def test_a_warning_has_our_class_and_points_at_the_users_line(x, call):
    stranger = torch.nn.Parameter(torch.ones(()))  # The optimizer lacks it.
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        call(MSOO(torch.optim.SGD([x])), [x.sum() * stranger, 3 * x.sum()])
    where = [(one.category, one.filename, one.lineno) for one in given]
    assert where == [(GradcombineWarning, __file__, call.__code__.co_firstlineno)]
    assert issubclass(GradcombineWarning, RuntimeWarning)
