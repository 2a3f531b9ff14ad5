"""Solvers stated as convex programmes."""

import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gradcombine import MSOO, CvxpySolver, FairGrad
from tests.conftest import NO_CVXPY
from tests.solvers.harness import DEGENERATE, B, assert_close, jacobian, solved

cp = pytest.importorskip("cvxpy", reason=NO_CVXPY)
pytestmark = pytest.mark.filterwarnings("error")


def floored_mgda(weights, gramian, losses, floor=0.1):
    objective = cp.Minimize(cp.quad_form(weights, gramian))
    return cp.Problem(objective, [cp.sum(weights) == 1, weights >= floor])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_mgda_with_a_floor_at_any_scale(scale):
    # With w = 0.1 + 0.7v, it is plain MGDA on shifted gradients.
    expected = 0.1 + 0.7 * solved("mgda", 0.7 * B + 0.1 * B.sum(axis=0)).weights

    weights = solved(CvxpySolver(floored_mgda), scale * B).weights

    assert weights.min() == pytest.approx(0.1)
    assert_allclose(weights, expected, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_degenerate_gramians_are_solved(dtype):
    solver = CvxpySolver(floored_mgda)
    for kind in DEGENERATE:
        for count, decades in ((1, 0), (2, 0), (5, 0), (5, 12)):
            weights = solved(solver, jacobian(kind, count, 0, decades), dtype=dtype).weights

            assert weights.sum() == pytest.approx(1)
            assert weights.min() >= 0.1 - 1e-8


@pytest.mark.parametrize("scale", [0.1, 10])
def test_a_programme_that_depends_on_scale_sees_the_true_gramian(scale):
    def fair(weights, gramian, losses):
        return cp.Problem(cp.Minimize(cp.quad_form(weights, gramian) / 2 - cp.sum(cp.log(weights))))

    expected = solved(FairGrad(1), scale * B).weights

    assert_close(solved(CvxpySolver(fair), scale * B).weights, expected, 1e-4)


def test_norms_gains_and_extra_variables_state_cagrad():
    def cagrad(weights, gramian, losses):
        worst = cp.Variable()
        ball = cp.sqrt(cp.quad_form(weights - 1 / 3, gramian)) <= np.linalg.norm(B.mean(axis=0)) / 2
        return cp.Problem(cp.Maximize(worst), [gramian @ weights >= worst, ball])

    assert_close(solved(CvxpySolver(cagrad), B).weights, solved("cagrad", B).weights, 1e-4)


def test_it_is_stated_once_for_each_count_and_sees_each_steps_losses():
    counts = []

    def worst_loss(weights, gramian, losses):
        counts.append(weights.size)
        return cp.Problem(cp.Maximize(losses @ weights), [cp.sum(weights) == 1, weights >= 0])

    solver = CvxpySolver(worst_loss)
    for losses in ([1, 2, 3], [3, 1], [5, 2, 3], [1, 4]):
        weights = solved(solver, B[: len(losses)], losses).weights

        assert_allclose(weights, np.equal(losses, max(losses)), atol=1e-8)
    assert counts == [3, 2]


def test_a_used_solver_copies_and_pickles_and_has_no_hidden_state():
    solver = CvxpySolver(floored_mgda)
    solved(solver, jacobian("square", 3))
    expected = solved(solver, B).weights

    for twin in (copy.deepcopy(solver), pickle.loads(pickle.dumps(solver))):
        assert np.array_equal(solved(twin, B).weights, expected)


@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        (lambda w, k, x: floored_mgda(w, k, x, 0.6), ValueError, "infeasible.*Loosen"),
        (lambda w, k, x: cp.Problem(cp.Minimize(x @ w)), ValueError, "unbounded.*Bound"),
        (lambda w, k, x: cp.Problem(cp.Minimize(w @ k @ k @ w)), ValueError, "cp.quad_form"),
        (lambda w, k, x: cp.Problem(cp.Maximize(cp.quad_form(w, k))), ValueError, "not convex"),
        (lambda w, k, x: cp.Problem(cp.Minimize(0)), ValueError, "must use the weights"),
        (lambda w, k, x: cp.Minimize(x @ w), TypeError, r"Return cp\.Problem"),
    ],
)
def test_a_bad_programme_is_a_clear_error_that_changes_nothing(program, error, message):
    point = torch.ones(2, requires_grad=True)
    opt = MSOO(torch.optim.SGD([point], lr=0.1), CvxpySolver(program))

    with pytest.raises(error, match=message):
        opt.step(point**2)

    assert point.tolist() == [1, 1]
