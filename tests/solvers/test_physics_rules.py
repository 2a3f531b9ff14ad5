"""The gradient-norm rule and ReLoBRaLo, against their formulas in plain Python."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gradcombine as gc
from gradcombine.solvers._registry import as_solver
from tests.solvers.harness import Run, jacobian, norms_of, solved

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("solver", "kept"), [("jaxpi-norms", 0.9), (gc.JaxpiNorms(0.2), 0.2)])
def test_jaxpi_norms(solver, kept):
    run, weights = Run(solver), [1.0] * 3
    for seed in range(6):
        rows = jacobian("independent", 3, seed, decades=seed)
        norms = [math.hypot(*row) for row in rows]
        mean = sum(norms) / 3
        for index, norm in enumerate(norms):
            weights[index] = kept * weights[index] + (1 - kept) * mean / (norm + 1e-5 * mean)
        run.step(rows)

        assert_allclose(run.weights, weights)


def test_jaxpi_norms_ends_at_equal_norms():
    rows = jacobian("independent", 4, decades=1)
    weights = solved("jaxpi-norms", rows, steps=200).weights

    assert_allclose(weights * norms_of(rows), norms_of(rows).mean(), rtol=1e-3)


def test_the_two_rules_of_norms_are_told_apart():
    assert as_solver("grad_norm") == gc.GradNorm()
    for guess in ("jaxpi", "jaxpi-grad-norm"):
        with pytest.raises(ValueError, match="Did you mean 'jaxpi-norms'"):
            as_solver(guess)


def balance(losses, earlier, temperature):
    powers = np.exp([now / (temperature * then) for now, then in zip(losses, earlier, strict=True)])
    return len(losses) * powers / sum(powers)


@pytest.mark.parametrize("options", [(), (0.6, 0.7, 0.3)])
def test_relobralo(options):
    alpha, beta, temperature = options or (0.95, 0.99, 1)
    history = np.random.default_rng(1).uniform(1, 2, (400, 3)) * [1e-6, 1, 1e6]
    run, weights, lookbacks = Run(gc.ReLoBRaLo(*options)), np.ones(3), 0
    for step, losses in enumerate(history):
        if step:
            rho = int(np.random.default_rng((0, step)).random() < beta)
            old = rho * weights + (1 - rho) * balance(losses, history[0], temperature)
            weights = alpha * old + (1 - alpha) * balance(losses, history[step - 1], temperature)
            lookbacks += 1 - rho
        run.step(np.eye(3), losses)

        assert_allclose(run.weights, weights)
    assert lookbacks > 0


def test_relobralo_survives_a_loss_that_leaps_from_almost_nothing():
    run = Run(gc.ReLoBRaLo(alpha=0, temperature=0.1))
    run.step(np.eye(2), [1e-320, 1])
    run.step(np.eye(2), [1, 1])

    assert_allclose(run.weights, [2, 0])


def test_relobralo_names_a_loss_that_is_not_positive_and_starts_it_when_it_is():
    run = Run(gc.ReLoBRaLo(alpha=1, beta=0))
    run.step(np.eye(2), [4, 0])
    assert "'loss_1'" in run.fallback
    run.step(np.eye(2), [3, 2])
    run.step(np.eye(2), [2, 3])

    assert run.fallback is None
    assert_allclose(run.weights, balance([2, 3], [4, 2], 1))


@pytest.mark.parametrize("name", ["jaxpi-norms", "relobralo"])
def test_a_loss_that_joins_is_like_one_that_was_absent(name):
    weights = []
    for early in ({}, {"late": None}):
        point = torch.tensor([1.0, 2, 3], requires_grad=True)
        opt = gc.MSOO(torch.optim.SGD([point], lr=0.1), name, lam=0)
        for step in range(6):
            late = early if step < 3 else {"late": 0.1 * point[2] ** 2}
            opt.step({"first": point[0] ** 2, "second": 2 * point[1] ** 2, **late})
        weights.append(opt.report.effective_weights)

    assert_allclose(*weights)
    assert weights[0][2] != 1
