"""MoDo and SDMGrad, which read two independent micro-batches a step."""

import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gradcombine as gc
from tests.solvers.harness import assert_close, jacobian, solved
from tests.solvers.test_through_msoo import start

PAIRED = ["modo", "sdmgrad", gc.CRMOGM("modo")]


def nearest_on_simplex(point):
    """By bisection on the common shift, where the solvers sort."""
    low, high = point.min() - 1, point.max()
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if (point - middle).clip(0).sum() > 1 else (low, middle)
    return (point - low).clip(0)


def modo(products, weights):
    weights = nearest_on_simplex(weights - 0.1 * (products @ weights + 0.1 * weights))
    return weights, weights


def sdmgrad(products, inner, lr=None):
    scale = np.mean([max(square, 0) ** 0.5 for square in products.diagonal()]) ** 2
    uniform, velocity = np.ones(len(inner)) / len(inner), 0
    along = np.eye(len(inner)) - uniform
    lr = lr or min(10, scale / np.linalg.svd(along @ products @ along)[1][0])
    for _ in range(20):
        velocity = 0.5 * velocity + products / scale @ (inner + 0.3 * uniform)
        inner = nearest_on_simplex(inner - lr * velocity)
    return (inner + 0.3 * uniform) / 1.3, inner


@pytest.mark.parametrize("lam", [0, 0.6])
@pytest.mark.parametrize(
    ("solver", "literal"),
    [("modo", modo), ("sdmgrad", sdmgrad), (gc.SDMGrad(lr=10), lambda *a: sdmgrad(*a, 10))],
    ids=["modo", "sdmgrad", "published step size"],
)
def test_a_step_is_the_published_rule_on_the_two_batches(solver, literal, lam):
    (model, opt), state = start(solver, lam=lam, length="solver"), np.ones(4) / 4
    for step in range(5):
        halves, before = [model(2 * step), model(2 * step + 1)], model.flat()
        odd, even = ((np.eye(4) + lam) @ model.jacobian(losses) for losses in halves)
        weights, state = literal(odd @ even.T, state)

        opt.accumulate([loss / 2 for loss in halves[0]])
        opt.step([loss / 2 for loss in halves[1]])

        assert opt.report.fallback is None
        assert_close(before - model.flat(), 0.01 * weights @ (odd + even) / 2, 1e-5)


@pytest.mark.parametrize("solver", PAIRED, ids=str)
def test_one_micro_batch_is_reported_with_the_cure_and_two_are_not(solver):
    model, opt = start(solver)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(2):
            opt.step(model(step))
            assert "opt.accumulate(first)" in opt.report.fallback
        opt.accumulate(model(2))
        opt.step(model(3))

    assert opt.report.fallback is None
    assert ["two independent batches" in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize("solver", PAIRED, ids=str)
def test_a_loss_in_only_one_of_the_micro_batches_is_reported(solver):
    model, opt = start(solver, lam=0)
    opt.accumulate(model(0, absent=[1]))
    with pytest.warns(gc.GradcombineWarning, match="with all the losses"):
        opt.step(model(1))


def test_sdmgrad_survives_halves_that_disagree_on_every_loss():
    run = solved("sdmgrad", np.eye(2))
    run.step(np.eye(2), cross=-np.diag([1.0, 2]))

    assert run.weights.min() > 0
    assert run.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("solver", [gc.MoDo(0.02, rho=0), gc.SDMGrad(0)], ids=str)
def test_without_noise_they_reach_mgda(solver):
    rows = jacobian("independent", 3)

    assert_close(solved(solver, rows, steps=300).direction, solved("mgda", rows).direction, 1e-6)


def test_the_published_step_size_of_sdmgrad_overshoots_on_orthogonal_gradients():
    rows, exact = np.diag([1, 1.1]), 1.21 / 2.21

    assert solved(gc.SDMGrad(lr=10), rows, steps=5).weights[0] == pytest.approx(0.15 / 1.3)
    assert solved("sdmgrad", rows, steps=5).weights[0] == pytest.approx(exact)


def mean_step(solver, micro_batches, steps=500):
    """Two orthogonal unit gradients, the first with noise. Without it the step is (½, ½)."""
    point, generator = torch.zeros(50, requires_grad=True), torch.Generator().manual_seed(0)
    opt, seen = gc.MSOO(torch.optim.SGD([point], lr=0), solver, lam=0), []
    opt.register_step_pre_hook(lambda *_: seen.append(point.grad[:2].clone()))
    for _ in range(steps):
        noise = 0.2 * torch.randn(2, 50, generator=generator)
        odd, even = (torch.stack([point[0] + each @ point, point[1]]) / 2 for each in noise)
        if micro_batches == 2:
            opt.accumulate(odd)
        opt.step(even if micro_batches == 2 else odd + even)
    return torch.stack(seen[50:]).mean(0).numpy()


@pytest.mark.filterwarnings("ignore:.*two independent batches")
@pytest.mark.parametrize("solver", ["modo", "sdmgrad"])
def test_two_micro_batches_remove_the_bias_of_one_batch_of_the_same_data(solver):
    # The noise adds 50·0.2²/2 = 1 to the first squared norm, for which MGDA's answer is (⅓, ⅔).
    assert_allclose(mean_step(solver, 1), [1 / 3, 2 / 3], atol=0.03)
    assert_allclose(mean_step(solver, 2), [1 / 2, 1 / 2], atol=0.03)
