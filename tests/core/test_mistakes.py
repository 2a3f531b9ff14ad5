"""Slips in a loop that would otherwise train wrongly with no error."""

import math
import pickle

import pytest
import torch
from torch.amp import GradScaler
from torch.optim import LBFGS, SGD

from gradcombine import MSOO


def ones(size=3, **options):
    return torch.ones(size, requires_grad=True, **options)


def pair(x):
    return {"a": (x - 2).square().sum(), "b": (x[0] + 1) ** 2}


def after_one_step():
    MSOO(SGD([x := ones()], lr=0.01)).step(pair(x))
    return x


def scaled(x, **options):
    return MSOO(SGD([x], lr=0.01), scaler=GradScaler("cpu"), **options)


def test_a_step_on_scaled_gradients_is_refused_and_can_be_put_right():
    opt = scaled(x := ones())
    opt.backward(pair(x))
    with pytest.raises(RuntimeError, match=r"scaler\.step\(opt\)"):
        opt.step()
    opt.scaler.step(opt)
    torch.testing.assert_close(x, after_one_step())


def test_an_interrupted_scaled_step_leaves_the_next_one_right():
    def interrupt(*_):
        raise KeyboardInterrupt

    opt = scaled(x := ones())
    with opt.register_step_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
        opt.step(pair(x))
    opt.step(pair(x))
    torch.testing.assert_close(x, after_one_step())


@pytest.mark.parametrize("long_form", [False, True])
def test_a_nan_loss_is_no_overflow(long_form):
    x = ones()
    with pytest.raises(FloatingPointError, match="Loss 'b' is nan"):
        scaled(x).step({**pair(x), "b": x[:0].mean()})
    opt = scaled(x, on_nonfinite="skip")
    (opt.backward if long_form else opt.step)({**pair(x), "b": math.nan * x[0]})
    if long_form:
        opt.scaler.step(opt)
        opt.scaler.update()
        opt.zero_grad()
    assert opt.report.skipped
    assert opt.scaler.get_scale() == 2**16
    opt.step(pair(x))
    torch.testing.assert_close(x, after_one_step())


def test_a_gradient_that_no_scale_cures_is_named_before_the_scale_reaches_zero():
    opt = scaled(x := ones())
    for _ in range(40):
        opt.step({**pair(x), "b": (x[0] - 1).sqrt()})
    with pytest.raises(FloatingPointError, match="gradient of loss 'b'"):
        opt.step({**pair(x), "b": (x[0] - 1).sqrt()})


@pytest.mark.parametrize("solver", ["pcgrad", "sum"])
def test_finite_rows_whose_sum_overflows_float16_change_nothing(solver):
    x = ones(40, dtype=torch.float16)
    with pytest.raises(FloatingPointError, match="too large for the parameters' dtype"):
        MSOO(SGD([x], lr=1e-6), solver, 0.6, length="solver").step([x[0] * 3.2e4, x[1] * 3.2e4])
    assert (x == 1).all()
    # This direction is as long, but each of its entries fits.
    MSOO(SGD([x], lr=1e-6), solver, 0.6, length="solver").step(
        [x[:20].float().sum() * 1e4, x[20:].sum()]
    )
    assert x[0].item() == pytest.approx(1 - 0.022, abs=1e-3)


def test_lbfgs_sees_every_micro_batch_in_every_evaluation():
    def half(centre):
        return [(x - centre).square().sum() / 2, (x - centre - 1).square().sum() / 2]

    def closure():
        opt.accumulate(half(0))
        return half(10)

    opt = MSOO(LBFGS([x := ones()], line_search_fn="strong_wolfe"), "sum", 0)
    opt.step(closure)
    torch.testing.assert_close(x, torch.full((3,), 5.5))
    opt.accumulate(half(0))
    with pytest.raises(RuntimeError, match="inside the closure"):
        opt.step(lambda: half(10))


@pytest.mark.parametrize("form", [lambda losses: sum(losses.values()), dict.values])
def test_a_closure_that_trains_nothing_is_refused(form):
    with pytest.raises(TypeError, match="not their sum"):
        MSOO(SGD([x := ones()], lr=0.1)).step(lambda: form(pair(x)))


def test_a_failed_micro_batch_does_not_leave_a_partial_step():
    opt, spent = MSOO(SGD([x := ones()], lr=0.01)), pair(x)
    opt.accumulate(spent)
    with pytest.raises(RuntimeError, match="graph has been freed"):
        opt.accumulate(spent)
    with pytest.raises(RuntimeError, match="start the step again"):
        opt.step(pair(x))
    opt.zero_grad()
    opt.step(pair(x))
    torch.testing.assert_close(x, after_one_step())


@pytest.mark.parametrize("is_pickled", [False, True])
def test_stepping_the_inner_optimizer_after_backward_is_refused(is_pickled):
    opt = MSOO(SGD([ones()], lr=0.01))
    opt = pickle.loads(pickle.dumps(opt)) if is_pickled else opt
    (x,) = opt.param_groups[0]["params"]
    opt.backward(pair(x))
    with pytest.raises(RuntimeError, match=r"Call step\(\) on the MSOO"):
        opt.inner.step()
    assert (x == 1).all()
    opt.step()
    torch.testing.assert_close(x, after_one_step())


def test_loading_before_wrapping_is_refused():
    (opt := MSOO(SGD([x := ones()], lr=0.1))).step(pair(x))
    (inner := SGD([x], lr=0.5)).load_state_dict(opt.state_dict())
    with pytest.raises(ValueError, match="load_state_dict on the MSOO"):
        MSOO(inner)
    del inner.param_groups[0]["msoo"]
    assert MSOO(inner).param_groups[0]["lr"] == 0.1


def test_a_mask_is_not_taken_for_positions():
    with pytest.raises(TypeError, match="names or positions, not a bool"):
        MSOO(SGD([ones()], lr=0.1), exempt=[False, False, True])


class Delegating(torch.optim.Optimizer):
    """Like Accelerate's wrapper and Lookahead, it does not call ``Optimizer.__init__``."""

    def __init__(self, base):
        self.base, self.param_groups = base, base.param_groups

    def step(self):
        self.base.step()


def test_an_optimizer_without_hook_tables_steps_and_its_base_is_checked():
    opt = MSOO(Delegating(SGD([x := ones()], lr=0.01)))
    opt.backward(pair(x))
    with pytest.raises(RuntimeError, match=r"Call step\(\) on the MSOO"):
        opt.inner.base.step()
    opt.step()
    torch.testing.assert_close(x, after_one_step())


def test_stepping_the_second_of_several_optimizers_is_refused():
    opt = MSOO([SGD([x := ones()]), second := SGD([y := ones()])])
    opt.backward(pair(x + y))
    with pytest.raises(RuntimeError, match=r"Call step\(\) on the MSOO"):
        second.step()
    assert (y == 1).all()
