"""A step whose weights are known takes a short way, and must end where the long one does."""

import pytest
import torch

from gradcombine import MSOO


def weighted(params, priorities, **options):
    return MSOO(torch.optim.SGD(params, lr=0.0), "sum", 0, priorities=priorities, **options)


@pytest.mark.parametrize("weight", [1e-30, 0.05, 0.1, 1, 15, 17, 1e30])
@pytest.mark.parametrize("slope", [1e-20, 1.0, 1e8])
def test_any_size_of_weight_and_gradient(device, weight, slope):
    x, idle = (torch.ones(2, device=device, requires_grad=True) for _ in range(2))
    opt = weighted([idle, x], [weight, weight / 2])
    for _ in range(2):  # The first step also looks for hooks.
        opt.zero_grad()
        opt.backward([slope * x[0], slope * x[1]])
        wanted = torch.tensor([slope * weight, slope * weight / 2])
        torch.testing.assert_close(x.grad.cpu(), wanted, rtol=1e-6, atol=0)
        assert idle.grad is None


class Hidden(torch.autograd.Function):
    """The identity, whose backward pass goes through float16."""

    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient.half().float()


@pytest.mark.parametrize("narrow", [lambda x: x.half().float(), Hidden.apply])
@pytest.mark.parametrize(("weight", "slope"), [(8, 2.0**14), (2.0**-4, 2.0**-23)])
def test_a_moderate_weight_is_kept_out_of_float16(narrow, weight, slope):
    x = torch.ones((), requires_grad=True)
    opt = weighted([x], [weight])
    for _ in range(2):
        opt.zero_grad()
        opt.backward([narrow(x) * slope])
        assert x.grad.item() == weight * slope


def test_a_deferred_factor_changes_no_bit():
    x, slopes, found = torch.ones(100, requires_grad=True), torch.randn(2, 100), []
    for aside in (x, x.half()):
        (opt := weighted([x], [0.7, 3.3, 0])).zero_grad()
        opt.backward([*(slopes @ x), aside.sum()])
        found.append(x.grad)
    assert torch.equal(*found)


def test_a_sum_follows_its_priorities_and_its_absences():
    x = torch.ones(2, requires_grad=True)
    opt = weighted([x], [1, 2])
    steps = [([1, 2], True), ([1, 2], False), ([1, 2], True), ([1, 2], True), ([3, 4], True)]
    for priorities, both in steps:
        opt.priorities = priorities
        opt.zero_grad()
        opt.backward([x[0], x[1] if both else None])
        opt.step()
        wanted = [priorities[0], priorities[1] * both]
        assert x.grad.tolist() == opt.report.effective_weights.tolist() == wanted
        opt.report.effective_weights[:] = 0  # The report is the user's to change.


@pytest.mark.parametrize("fault", ["value", "gradient"])
def test_a_refused_step_leaves_the_earlier_gradient(fault):
    x = torch.zeros(2, requires_grad=True)
    opt = weighted([x], [1, 2])
    opt.backward([x[0], x[1]])
    bad = x[1] + torch.inf if fault == "value" else x[1].sqrt()
    with pytest.raises(FloatingPointError, match="loss_1"):
        opt.backward([x[0], bad])
    assert x.grad.tolist() == [1, 2]
