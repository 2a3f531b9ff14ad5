"""The solvers that are optimisation problems: published weights and certificates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from gradcombine import CAGrad, FairGrad, NashMTL
from gradcombine.solvers import _cagrad, _fairgrad, _geometry
from tests.solvers.harness import (
    DEGENERATE,
    FULL_RANK,
    A,
    B,
    assert_close,
    jacobian,
    jacobians,
    mass,
    norms_of,
    projections,
    solved,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

AWKWARD = jacobians(FULL_RANK + DEGENERATE, counts=(2, 3, 6, 25), decades=(0, 1, 4, 12))


@pytest.mark.parametrize(
    ("solver", "on_a", "on_b"),
    [
        ("mgda", [0.6, 0.4], [0.4, 0.566667, 0.033333]),
        ("pcgrad", [2.222222, 1.578947], None),
        ("cagrad", [0.704124, 0.5], [0.557729, 0.847487, 0.333333]),
        (FairGrad(1), [0.591461, 0.407071], [0.607281, 0.814236, 0.238748]),
        (NashMTL(None), [0.591461, 0.407071], [0.607281, 0.814236, 0.238748]),
        (FairGrad(2), [0.471363, 0.319454], [0.542208, 0.747115, 0.141242]),
        ("imtl-g", [0.592330, 0.407670], [0.390590, 0.519550, 0.089859]),
        ("config", [1.226483, 0.844124], [1.443767, 1.920451, 0.332153]),
        ("aligned-mtl", [0.559072, 0.408261], [0.281255, 0.355012, 0.100130]),
        ("dualproj", [0.611111, 0.5], [0.333333, 0.333333, 0.333333]),
        ("upgrad", [1.111111, 0.789474], [0.466667, 0.555556, 0.333333]),
    ],
    ids=str,
)
def test_reference_weights(solver, on_a, on_b):
    assert_allclose(solved(solver, A).weights, on_a, atol=1e-6)
    if on_b:
        assert_allclose(solved(solver, B).weights, on_b, atol=1e-6)


def test_mgda_is_optimal_at_any_scales():
    for rows in AWKWARD:
        run = solved("mgda", rows)
        slack = projections(rows, run.direction) - run.direction @ run.direction / norms_of(rows)

        assert run.weights.min() >= 0
        assert run.weights.sum() == pytest.approx(1)
        assert slack.min() >= -1e-10 * mass(rows, run.weights)


def test_mgda_keeps_a_tiny_weight_on_a_huge_gradient():
    for norms in ([1e-12, 1e12], [1e-12, 1.0, 1e12]):
        expected = np.array(norms) ** -2.0

        assert_allclose(solved("mgda", np.diag(norms)).weights, expected / expected.sum())


@pytest.mark.parametrize("c", [0.01, 0.5, 3])
def test_cagrad_is_optimal_at_any_scales(c):
    for rows in AWKWARD:
        run, norms = solved(CAGrad(c), rows), norms_of(rows)
        mean, multipliers = rows.mean(axis=0), run.weights - 1 / len(rows)
        noise = 1e-8 * mass(rows, run.weights)
        distance, radius = np.linalg.norm(run.direction - mean), c * np.linalg.norm(mean)
        # The multipliers' mean of the gains bounds what any step in the ball can guarantee,
        # if this one is on its edge. Inside it, the gradients cancel and the bound is zero.
        bound = 0.0
        if distance >= radius - noise and radius > noise:
            bound = multipliers @ rows @ run.direction / multipliers.sum()
            assert (multipliers * norms).min() >= -noise

        assert distance <= radius + noise
        assert (projections(rows, run.direction) - bound / norms).min() >= -noise


@pytest.mark.parametrize("alpha", [0.02, 0.5, 1, 2, 5])
def test_fairgrad_solves_its_equation_at_any_scales(alpha):
    for rows in AWKWARD:
        run = solved(FairGrad(alpha), rows)
        gramian, wanted = rows @ rows.T, run.weights ** (-1 / alpha)
        residual = abs(gramian @ run.weights - wanted) / (abs(gramian) @ run.weights)
        # For α > 1 a huge gradient's weight can be negligible, and then it is not resolved.
        matters = run.weights * norms_of(rows) > 1e-30 * mass(rows, run.weights)

        assert run.weights.min() > 0
        assert residual[matters].max() < 1e-10
        assert "converge" not in (run.fallback or "")


def test_fairgrad_runs_from_the_sum_to_mgda():
    shortest = solved("mgda", B).direction
    nearly = solved(FairGrad(1e4), B).direction

    assert np.array_equal(solved(FairGrad(0), B).weights, np.ones(3))
    assert_allclose(solved(FairGrad(1e-4), B).weights, 1, atol=1e-3)
    assert_close(nearly / np.linalg.norm(nearly), shortest / np.linalg.norm(shortest), 1e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("name", ["fairgrad", "nash-mtl"])
def test_fair_solvers_report_a_stationary_point_and_nothing_else(name, count, dtype):
    for kind in ("opposite", "sum-to-zero"):
        assert "Pareto-stationary" in solved(name, jacobian(kind, count), dtype=dtype).fallback
    for kind in (*FULL_RANK, "duplicate", "parallel", "low-rank-downhill"):
        assert solved(name, jacobian(kind, count), dtype=dtype).fallback is None


def test_an_unfinished_solve_is_reported(monkeypatch):
    monkeypatch.setattr(_fairgrad, "_MAX_STEPS", 1)
    monkeypatch.setattr(_cagrad, "_MAX_ROUNDS", 1)

    assert "did not converge" in solved("fairgrad", B).fallback
    assert "did not converge" in solved("cagrad", B).fallback


@pytest.mark.parametrize("pivots", [12, 0], ids=["pivoting", "nnls"])
def test_both_routes_to_a_nonnegative_minimum_match_scipy(pivots, monkeypatch):
    monkeypatch.setattr(_geometry, "_MAX_PIVOTS", pivots)
    for rows in jacobians(FULL_RANK, counts=(1, 3, 30), decades=[0]):
        target = np.random.default_rng(0).normal(size=rows.shape[1])

        found = _geometry.nonnegative_minimum(rows @ rows.T, rows @ target)

        assert_allclose(found, nnls(rows.T, target)[0], atol=1e-8)
