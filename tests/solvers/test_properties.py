"""Properties of every registered solver. A new solver joins without being listed."""

import copy
import pickle

import numpy as np
import pytest

import gradcombine
from gradcombine import MGDA, CAGrad, FairGrad, NashMTL
from gradcombine.solvers._registry import as_solver
from tests.solvers.harness import (
    DEGENERATE,
    FULL_RANK,
    NAMES,
    Run,
    assert_close,
    jacobian,
    jacobians,
    mass,
    norms_of,
    projections,
    solved,
)

# An overflow or a division by zero is a failure, even if the result survives it.
pytestmark = pytest.mark.filterwarnings("error")

RANDOM = {"pcgrad", "gradvac", "graddrop", "rlw"}
# These learn from the gradients with a step size or an epsilon that has units.
WITHOUT_DEGREE = {"gradnorm", "excessmtl", "moco", "modo"}
DEGREES = {"fairgrad": 1 / 3, "nash-mtl": 0}
NON_CONFLICTING = [
    *["mgda", "fairgrad", "nash-mtl", "upgrad", "dualproj"],
    *[MGDA("l2"), MGDA("loss"), MGDA("loss+"), FairGrad(0.1), FairGrad(5), CAGrad(1), CAGrad(3)],
]
NEED_POSITIVE_LOSSES = {
    *["imtl-l", "imtl", "uncertainty", "gradnorm", "db-mtl", "famo", "geometric-mean"]
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", NAMES)
def test_output_and_state_are_finite_on_degenerate_gradients(name, dtype):
    cases = jacobians(DEGENERATE, counts=(1, 2, 3, 7), seeds=[0])
    cases += [scale * jacobian(kind, 3) for kind in DEGENERATE for scale in (1e-12, 1e12)]
    for rows in cases:
        run = solved(name, rows, losses=norms_of(rows), steps=2, dtype=dtype)

        assert np.isfinite(run.direction).all()
        assert all(np.isfinite(value).all() for value in run.state.values())
        assert "converge" not in (run.fallback or "")


@pytest.mark.parametrize("name", NAMES)
def test_a_slightly_indefinite_gramian_is_tolerated(name):
    rows = jacobian("parallel", 5).astype(np.float32)
    assert np.linalg.eigvalsh((rows @ rows.T).astype(float))[0] < 0

    direction = solved(name, rows, dtype=np.float32).direction

    assert np.linalg.norm(direction) < 100 * norms_of(rows).sum()


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"rlw"}))
def test_reordering_the_losses_changes_nothing(name):
    rng = np.random.default_rng(0)
    # Random visiting orders are tied to positions, but two losses have only one order.
    for count in [2] if name in ("pcgrad", "gradvac") else [2, 3, 6]:
        order = np.roll(np.arange(count), 1)
        if name == "pcd":  # Its first loss is special by definition.
            order = np.r_[0, np.roll(np.arange(1, count), 1)]
        plain, reordered = Run(name), Run(name)
        for seed in range(5):
            rows, losses = jacobian("square", count, seed, 0.3), rng.uniform(1, 2, count)

            assert_close(reordered.step(rows[order], losses[order]), plain.step(rows, losses))


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize(
    ("solver", "degree"),
    [(name, DEGREES.get(name, 1)) for name in NAMES if name not in WITHOUT_DEGREE]
    + [(FairGrad(2), -1 / 3), (NashMTL(None), 0)],
    ids=str,
)
def test_scaling_all_gradients_scales_the_step_by_the_stated_degree(solver, degree, scale):
    for rows in jacobians(["independent"], decades=[0.5], seeds=[0]):
        expected = scale**degree * solved(solver, rows, steps=2).direction

        assert_close(solved(solver, scale * rows, steps=2).direction, expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-5)])
@pytest.mark.parametrize("solver", NON_CONFLICTING, ids=str)
def test_the_step_raises_no_loss(solver, dtype, tolerance):
    for rows in jacobians(FULL_RANK + DEGENERATE):
        run = solved(solver, rows, dtype=dtype)

        assert projections(rows, run.direction).min() >= -tolerance * mass(rows, run.weights)


@pytest.mark.parametrize(("name", "counts"), [("config", (2, 3, 6)), ("pcgrad", [2])])
def test_the_step_raises_no_loss_at_full_rank(name, counts):
    for rows in jacobians(FULL_RANK, counts, decades=(0, 2), seeds=range(5)):
        run = solved(name, rows)

        assert projections(rows, run.direction).min() >= -1e-9 * mass(rows, run.weights)


@pytest.mark.parametrize("name", NAMES)
def test_only_the_random_solvers_depend_on_the_seed(name):
    rows = jacobian("square", 8)
    first, again, other = (solved(name, rows, seed=seed).direction for seed in (0, 0, 1))

    assert np.array_equal(first, again)
    assert np.array_equal(first, other) == (name not in RANDOM)


@pytest.mark.parametrize("value", [0.0, -2.0])
@pytest.mark.parametrize("name", NAMES)
def test_a_loss_that_is_not_positive_is_refused_by_name_or_does_no_harm(name, value):
    rows, losses = jacobian("independent", 3), [1.0, value, 2.0]
    if name in NEED_POSITIVE_LOSSES:
        with pytest.raises(ValueError, match=r"needs positive losses.*'loss_1'.*Add a constant"):
            solved(name, rows, losses)
    else:
        assert np.isfinite(solved(name, rows, losses, steps=3).direction).all()


@pytest.mark.parametrize("name", NAMES)
def test_solvers_are_public_values(name):
    solver = as_solver(name)

    assert getattr(gradcombine, type(solver).__name__) is type(solver)
    assert copy.deepcopy(solver) == pickle.loads(pickle.dumps(solver)) == solver
