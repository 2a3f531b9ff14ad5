"""Priorities that change during a run, and asking for one measured step."""

import numpy as np
import pytest
import torch

from gradcombine import MSOO
from tests.core.models import Net, count_passes, flat, jacobian, sgd, twins


@pytest.mark.parametrize("options", [{}, {"refresh": 9}, {"solver": "sum", "lam": 0}], ids=str)
def test_new_priorities_count_from_the_next_step(options):
    model = Net()
    opt = MSOO(sgd(model, lr=0), length="solver", **options)
    opt.step(model())
    before = opt.report.effective_weights
    opt.priorities = {"second": 100}
    opt.step(model())
    np.testing.assert_allclose(opt.report.effective_weights, before * [1, 100, 1])


def test_held_weights_are_dropped_only_by_a_change_even_one_before_the_update():
    model = Net()
    opt, stale = MSOO(sgd(model), refresh=9, priorities=[1, 2, 1]), []
    for priorities in ({"second": 2}, None, [1, 1, 1], None):
        opt.backward(model())
        stale.append(opt.report.stale)
        opt.priorities = priorities
        opt.step()
        opt.zero_grad()
    assert stale == [False, True, False, True]


def test_an_exempt_loss_is_added_times_its_priority():
    model, other = twins()
    losses = other()
    MSOO(sgd(other), exempt="penalty").step({**losses, "penalty": 7 * losses["penalty"]})
    MSOO(sgd(model), exempt="penalty", priorities={"penalty": 7}).step(model())
    torch.testing.assert_close(flat(model), flat(other))


@pytest.mark.parametrize("bad", [{"third": 2}, [1, 2], [1, -1, 1], 2])
def test_bad_priorities_are_refused_and_the_old_ones_stay(bad):
    model = Net()
    opt = MSOO(sgd(model), priorities={"first": 3})
    opt.step(model())
    with pytest.raises((TypeError, ValueError), match="priorities"):
        opt.priorities = bad
    assert opt.priorities == {"first": 3}


def test_changes_that_would_be_lost_are_refused():
    model = Net()
    opt = MSOO(sgd(model), priorities={"first": 3})
    with pytest.raises(TypeError, match="item assignment"):
        opt.priorities["first"] = 4
    opt.accumulate(model())
    with pytest.raises(RuntimeError, match="within a step"):
        opt.priorities = None


def test_one_step_is_measured_on_request_and_goes_the_same_way():
    model, other = twins()
    opt, unmeasured = (MSOO(sgd(each), "sum", 0, on_nonfinite="skip") for each in (model, other))
    norms = jacobian(model().values(), model.parameters()).norm(dim=1)
    opt.measure_next()
    opt.step({name: loss * torch.nan for name, loss in model().items()})
    passes = count_passes(model.trunk[0].weight)
    opt.step(model())
    np.testing.assert_allclose(opt.report.norms, norms)
    opt.step(model())
    assert (len(passes), opt.report.norms) == (3 + 1, None)
    for _ in range(2):
        unmeasured.step(other())
    torch.testing.assert_close(flat(model), flat(other))
