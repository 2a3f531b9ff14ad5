"""MSOO against the paper's algorithm, written out with no shortcut."""

import numpy as np
import pytest
import torch
from scipy.optimize import root
from torch import nn
from torch.nn.utils import vector_to_parameters

from gradcombine import MSOO, AdaptiveLambda, FairGrad
from gradcombine._gradients import _blocks
from tests.core.models import flat, flat_grad, jacobian, sgd, twins


def generic_fairgrad(gramian, alpha):
    found = root(
        lambda logs: np.exp(logs / alpha) * (gramian @ np.exp(logs)) - 1,
        np.full(len(gramian), -1.0),
        method="lm",
        tol=1e-14,
    )
    assert abs(found.fun).max() < 1e-10
    return torch.tensor(np.exp(found.x))


def literal_run(model, lam, alpha, steps, lr):
    past = []
    for step in range(steps):
        losses = list(model(step).values())
        if isinstance(lam, AdaptiveLambda):
            speeds = (past[-2] / past[-1]).clamp(0.1, 10) if step >= 2 else torch.ones(3).double()
            lams = (speeds / lam.temperature).softmax(0) * (3 if lam.sum_to_n else 1)
        else:
            lams = np.broadcast_to(lam, 3)
        past.append(torch.stack(losses).detach())
        surrogates = [loss + lams[i] * sum(losses) for i, loss in enumerate(losses)]
        rows = jacobian(surrogates, model.parameters())
        weights = generic_fairgrad((rows @ rows.T).cpu().numpy(), alpha).to(rows)
        vector_to_parameters(flat(model) - lr * weights @ rows, model.parameters())


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
@pytest.mark.parametrize(
    "lam", [0.6, [0.2, 0.0, 1.5], AdaptiveLambda(), AdaptiveLambda(0.5, sum_to_n=True)], ids=str
)
def test_fifty_steps_match_the_literal_algorithm(lam, alpha, device):
    model, reference = (twin.to(device) for twin in twins())
    start = flat(model)
    opt = MSOO(sgd(model), FairGrad(alpha=alpha), lam, length="solver")
    for step in range(50):
        opt.step(model(step))

    literal_run(reference, lam, alpha, steps=50, lr=0.02)

    assert (flat(model) - start).norm() > 0.1
    torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-8)


def test_the_defaults_are_fairgrad_at_one_half_with_adaptive_lambda():
    model, reference = twins()
    opt = MSOO(sgd(model), length="solver")
    for step in range(5):
        opt.step(model(step))

    literal_run(reference, AdaptiveLambda(temperature=2, sum_to_n=False), 0.5, steps=5, lr=0.02)

    torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-9)


def test_sum_at_lambda_zero_is_the_plain_sum():
    model, reference = twins()
    opt, plain = MSOO(sgd(model, momentum=0.9), "sum", 0), sgd(reference, momentum=0.9)
    for step in range(10):
        opt.step(model(step))
        plain.zero_grad()
        sum(reference(step).values()).backward()
        plain.step()

    torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        torch.stack,
        lambda losses: torch.stack(losses) * 1,
        lambda ls: [x[None] for x in ls],
    ],
    ids=["list", "tuple", "stack", "vector", "one-element"],
)
def test_every_form_of_losses_gives_the_same_step(form):
    model, reference = twins()
    opt, by_name = MSOO(sgd(model)), MSOO(sgd(reference))
    for step in range(4):
        opt.step(form(list(model(step).values())))
        by_name.step(reference(step))

    torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-14)
    assert opt.report.names == ("loss_0", "loss_1", "loss_2")


def test_a_dict_may_change_its_order():
    model, reference = twins()
    opt, steady = MSOO(sgd(model), lam=[0.1, 0.5, 1]), MSOO(sgd(reference), lam=[0.1, 0.5, 1])
    for step in range(4):
        losses = model(step)
        opt.step(dict(reversed(losses.items())) if step % 2 else losses)
        steady.step(reference(step))

    assert torch.equal(flat(model), flat(reference))
    np.testing.assert_array_equal(opt.report.losses, steady.report.losses)


@pytest.mark.parametrize("tile", [7, 40, 2**18])
@pytest.mark.parametrize("seed", range(5))
def test_blocks_of_any_reach_and_size_give_the_dense_result(seed, tile, monkeypatch):
    monkeypatch.setattr(_blocks, "_CPU_TILE", tile)
    rng = np.random.default_rng(seed)
    shapes = [(), (2,), (0,), (3, 1), (30,), (4, 5), (2, 3, 4), (3,), (6, 7)]
    params = [nn.Parameter(torch.randn(shape, dtype=torch.float64)) for shape in shapes]
    reach = rng.random((4, len(params))) < 0.5
    reach[:, -1] = True
    losses = [
        sum(
            (p * torch.randn_like(p)).sin().sum() for p, hit in zip(params, row, strict=True) if hit
        )
        for row in reach
    ]
    rows = jacobian(losses, params)
    opt = MSOO(torch.optim.SGD(params, lr=1))

    opt.backward(losses)

    np.testing.assert_allclose(opt.report.gramian, (rows @ rows.T).numpy(), rtol=1e-12)
    expected = torch.tensor(opt.report.effective_weights) @ rows
    torch.testing.assert_close(flat_grad(params), expected, rtol=1e-12, atol=1e-14)
    assert [p.grad is not None for p in params] == reach.any(axis=0).tolist()
