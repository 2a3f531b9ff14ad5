"""Agreement with cvxpy, for the solvers that are convex optimization problems."""

import numpy as np
import pytest

from gradcombine import MGDA, PCD, CAGrad, DualProj, FairGrad, UPGrad
from tests.conftest import NO_CVXPY
from tests.solvers.harness import (
    assert_close,
    jacobians,
    norms_of,
    solved,
)

cp = pytest.importorskip("cvxpy", reason=NO_CVXPY)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MODERATE = jacobians(["independent", "square"], counts=(2, 3, 8), decades=[0.5], seeds=[0])


def solve_problem(objective, constraints, variable):
    cp.Problem(objective, constraints).solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return variable.value


def project_onto_cone(rows, vector):
    step = cp.Variable(len(vector))
    return solve_problem(cp.Minimize(cp.sum_squares(step - vector)), [rows @ step >= 0], step)


@pytest.mark.parametrize("rows", MODERATE, ids=lambda rows: str(rows.shape))
class TestAgainstCvxpy:
    """Each is stated on the step itself, as in its paper, not on the weights that we solve for."""

    @pytest.mark.parametrize("normalization", ["none", "l2", "loss", "loss+"])
    def test_mgda(self, rows, normalization):
        losses = np.arange(1.0, len(rows) + 1)
        by = {"none": losses**0, "l2": norms_of(rows), "loss": losses}
        divisors = by.get(normalization, losses * norms_of(rows))
        shares = cp.Variable(len(rows), nonneg=True)
        objective = cp.Minimize(cp.norm((shares / divisors) @ rows))
        weights = solve_problem(objective, [cp.sum(shares) == 1], shares) / divisors

        assert_close(solved(MGDA(normalization), rows).weights, weights / weights.sum(), 1e-4)

    @pytest.mark.parametrize("c", [0.1, 0.5, 2])
    def test_cagrad(self, rows, c):
        step, mean = cp.Variable(rows.shape[1]), rows.mean(axis=0)
        ball = cp.norm(step - mean) <= c * np.linalg.norm(mean)
        expected = solve_problem(cp.Maximize(cp.min(rows @ step)), [ball], step)

        assert_close(solved(CAGrad(c), rows).direction, expected, 1e-4)

    @pytest.mark.parametrize("alpha", [0.5, 1, 2])
    def test_fairgrad(self, rows, alpha):
        step = cp.Variable(rows.shape[1])
        gains = rows @ step
        utility = cp.log(gains) if alpha == 1 else gains ** (1 - alpha) / (1 - alpha)
        expected = solve_problem(cp.Maximize(cp.sum(utility)), [cp.norm(step) <= 1], step)

        direction = solved(FairGrad(alpha), rows).direction

        assert_close(direction / np.linalg.norm(direction), expected, 1e-4)

    def test_dualproj_and_upgrad(self, rows):
        preference = np.linspace(1, 2, len(rows))
        projected = np.array([project_onto_cone(rows, row) for row in rows])

        assert_close(solved(UPGrad(preference), rows).direction, preference @ projected, 1e-4)
        expected = project_onto_cone(rows, preference @ rows)
        assert_close(solved(DualProj(preference), rows).direction, expected, 1e-4)

    def test_pcd(self, rows):
        step, units = cp.Variable(rows.shape[1]), rows / norms_of(rows)[:, None]
        nearest = solve_problem(
            cp.Minimize(cp.norm(step - units[0])), [units[1:] @ step >= 0.3], step
        )
        expected = nearest * np.linalg.norm(rows[0]) / np.linalg.norm(nearest)

        assert_close(solved(PCD(tau=0.3), rows).direction, expected, 1e-4)
