"""A solver that asks for two batches is given their cross products, and steps on their sum."""

import numpy as np
import pytest
import torch

from gradcombine import MSOO, Solution, Solver
from tests.core.models import Net, flat_grad, jacobian, sgd


class Spy(Solver):
    needs_two_batches = True

    def solve(self, problem, state):
        self.problem = problem
        return Solution(np.arange(1.0, len(problem.losses) + 1))


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("normalize", [False, "auto"])
def test_odd_micro_batches_meet_even_ones(count, normalize):
    model, spy = Net(), Spy()
    opt = MSOO(sgd(model), spy, 0.5, normalize=normalize)
    rows = [jacobian(model(part).values(), model.parameters()) for part in range(count)]
    for part in range(count):
        (opt.backward if part == count - 1 else opt.accumulate)(model(part))
    whole, mixing = sum(rows), torch.eye(3).double() + 0.5
    np.testing.assert_allclose(opt.report.gramian, whole @ whole.T)
    expected = torch.tensor(opt.report.effective_weights) @ whole
    torch.testing.assert_close(flat_grad(model.parameters()), expected)
    if count == 1:
        assert spy.problem.cross_gramian is None
    elif not normalize:
        odd, even = mixing @ sum(rows[::2]), mixing @ sum(rows[1::2])
        np.testing.assert_allclose(spy.problem.cross_gramian, 4 * odd @ even.T)


def test_a_loss_in_one_half_only_gives_no_estimate():
    model, spy = Net(), Spy()
    opt = MSOO(sgd(model), spy, 0.5)
    opt.accumulate(model() | {"first": None})
    opt.step(model())
    assert spy.problem.cross_gramian is None


def test_a_bad_gradient_in_the_second_half_is_named():
    model = Net()
    opt = MSOO(sgd(model), Spy())
    opt.accumulate(model())
    with pytest.raises(FloatingPointError, match="gradient of loss 'second' is NaN"):
        opt.step(model() | {"second": (0 * model.second.bias.sum()).sqrt()})


def test_an_exempt_loss_may_be_in_one_half_only():
    model, spy = Net(), Spy()
    opt = MSOO(sgd(model), spy, exempt="penalty")
    opt.accumulate(model() | {"penalty": None})
    opt.step(model())
    np.testing.assert_allclose(spy.problem.cross_gramian, spy.problem.gramian)
