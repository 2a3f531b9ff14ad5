"""What makes each method itself, against a literal version or the property that defines it."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gradcombine as gc
from gradcombine.solvers._simplex import project_on_simplex
from tests.solvers.harness import (
    FULL_RANK,
    A,
    B,
    Run,
    assert_close,
    jacobian,
    jacobians,
    norms_of,
    projections,
    solved,
)

LOSSES = np.array([0.5, 2.0, 7.0])
UNEVEN = np.array([1e-6, 1.0, 1e6])


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def test_fixed_weights():
    assert_allclose(solved("sum", B).weights, 1)
    assert_allclose(solved("mean", B).weights, 1 / 3)
    assert_allclose(solved("constant", B).weights, 1)
    assert_allclose(solved(gc.Constant([1, -2, 0]), B).weights, [1, -2, 0])


def test_pcgrad_draws_every_outcome_of_literal_surgery_and_no_other():
    rows = np.array([[1.0, 0.1, 0.3], [-0.6, 1.0, 0.0], [-0.5, -0.9, 0.2]])

    def projected(own, order):
        for other in rows[list(order)]:
            own = own - min(own @ other, 0) / (other @ other) * other
        return own

    choices = [
        [projected(rows[i], order) for order in itertools.permutations({0, 1, 2} - {i})]
        for i in range(3)
    ]
    run = Run("pcgrad")

    drawn = {tuple(run.step(rows).round(9)) for _ in range(80)}

    assert drawn == {tuple(sum(parts).round(9)) for parts in itertools.product(*choices)}


def test_pcgrad_is_the_sum_when_nothing_conflicts():
    assert np.array_equal(solved("pcgrad", jacobian("aligned", 4)).weights, np.ones(4))


def test_gradvac_starts_as_pcgrad_and_stays_so_without_memory():
    rows = jacobian("square", 6, decades=3)

    assert_close(solved("gradvac", rows).weights, solved("pcgrad", rows).weights)
    assert_close(
        solved(gc.GradVac(0), rows, steps=3).weights, solved("pcgrad", rows, steps=3).weights
    )


def test_gradvac_turns_each_gradient_to_its_target_cosine():
    run, usual = Run(gc.GradVac(beta=0.5)), np.array([[1.0, 0, 0], [1, 1, 0]])
    run.step(usual)

    run.step(A)

    for own, other in ((0, 1), (1, 0)):
        turned = A[own] + (run.weights[other] - 1) * A[other]
        assert cosine(turned, A[other]) == pytest.approx(0.5 * cosine(*usual))


def test_gradvac_stays_bounded_when_parallel_gradients_part():
    run = solved("gradvac", jacobian("parallel", 2), steps=100)

    run.step(np.eye(2, 5))

    assert 1 < run.weights.max() < 10


def test_nash_mtl_ignores_the_losses_scales_and_has_a_fixed_length():
    unclipped = solved(gc.NashMTL(max_norm=None), B).direction

    assert np.linalg.norm(unclipped) == pytest.approx(3**0.5)
    assert_close(solved("nash-mtl", UNEVEN[:, None] * B).direction, unclipped / 3**0.5)
    assert_close(solved(gc.NashMTL(max_norm=5), B).direction, unclipped)


def test_imtl_g_projects_equally_on_every_gradient():
    for rows in jacobians(FULL_RANK):
        run = solved("imtl-g", rows)
        along = projections(rows, run.direction)

        assert along.min() > 0
        assert_allclose(along, along[0], rtol=1e-7)
        assert run.fallback or run.weights.sum() == pytest.approx(1)


def test_imtl_g_turns_round_where_its_formula_points_uphill():
    rows = np.array([[1, 0, 0], [0, 1, 0], [0.1, 0.1, 0.01]])

    run = solved("imtl-g", rows)

    assert "downhill" in run.fallback
    assert (rows @ run.direction > 0).all()


def test_imtl_is_imtl_g_on_the_losses_that_imtl_l_scaled():
    scales = solved("imtl-l", B, LOSSES, steps=20).weights

    expected = solved("imtl-g", scales[:, None] * B).direction

    assert_close(solved("imtl", B, LOSSES, steps=20).direction, expected)


@pytest.mark.parametrize(("name", "product"), [("imtl-l", 1), ("uncertainty", 0.5)])
def test_learned_scales_settle_at_the_inverse_losses(name, product):
    assert_allclose(solved(name, B, LOSSES, steps=600).weights * LOSSES, product, rtol=1e-3)


def test_config_has_the_preferred_cosines_and_the_projections_length():
    rows = UNEVEN[:, None] * B

    direction = solved(gc.ConFIG([1, 2, 3]), rows).direction

    along = projections(rows, direction)
    assert_allclose(along / along[0], [1, 2, 3])
    assert direction @ direction == pytest.approx((rows @ direction).sum())
    assert not solved("config", jacobian("opposite", 2)).weights.any()


@pytest.mark.parametrize("scale", ["min", "median", "rmse"])
def test_aligned_mtl_equalises_the_singular_values(scale):
    left, values, right = np.linalg.svd(B, full_matrices=False)
    common = {"min": values[-1], "median": values[1], "rmse": np.sqrt(np.mean(values**2))}[scale]

    direction = solved(gc.AlignedMTL([1, 2, 3], scale), B).direction

    assert_close(direction, common * np.array([1, 2, 3]) @ left @ right)


def test_aligned_mtl_can_raise_one_of_two_losses():
    rows = np.array([[1.0, 0.0], [-3.0, 0.5]])

    assert rows[0] @ solved("aligned-mtl", rows).direction < 0


def test_aligned_mtl_does_not_take_float32_noise_for_a_singular_value():
    rows = jacobian("duplicate", 4)

    direction = solved("aligned-mtl", rows, dtype=np.float32).direction

    assert_close(direction, solved("aligned-mtl", rows).direction, 1e-5)


def test_upgrad_is_linear_in_the_losses_scales():
    def step(scales):
        return solved("upgrad", np.array(scales)[:, None] * B).direction

    assert_close(step([1, 2, 3]) + step([1e-3, 50, 1]), step([1.001, 52, 4]))


def test_pcd_reports_other_losses_that_cannot_all_fall():
    rows = np.array([[1.0, 1.0], [1.0, 0.0], [-2.0, 0.0]])

    run = solved("pcd", rows)

    assert "followed the first" in run.fallback
    assert_close(run.direction, rows[0])


@pytest.mark.parametrize(("outliers", "selected"), [(None, 1), (0, 1), (2, 3)])
def test_krum_averages_the_best_scoring_gradients(outliers, selected):
    rows = jacobian("independent", 8)
    rows[3] *= 1e12
    neighbours = 8 - 2 - (2 if outliers is None else outliers)
    scores = [sum(sorted(((rows - row) ** 2).sum(axis=1))[1 : neighbours + 1]) for row in rows]

    direction = solved(gc.Krum(outliers, selected), rows).direction

    assert_close(direction, rows[np.argsort(scores)[:selected]].mean(axis=0))


def test_krum_reports_that_two_losses_are_too_few():
    run = solved("krum", A)

    assert "took their mean" in run.fallback
    assert_allclose(run.weights, 0.5)


@pytest.mark.parametrize("inner", ["mgda", "famo", "excessmtl", gc.CRMOGM("gradvac")], ids=str)
def test_cr_mogm_smooths_any_solver_that_has_weights(inner):
    plain, smoothed, mean = Run(inner), Run(gc.CRMOGM(inner, momentum=0.75)), None
    for seed in range(5):
        for run in (plain, smoothed):
            run.step(jacobian("square", 3, seed), LOSSES + seed)
        mean = plain.weights if mean is None else 0.75 * mean + 0.25 * plain.weights

        assert_close(smoothed.weights, mean)


def test_gradnorm_follows_a_literal_version_with_autograd_and_adam():
    run, weights = Run("gradnorm"), torch.ones(3, dtype=torch.float64, requires_grad=True)
    adam = torch.optim.Adam([weights], lr=0.025)
    for seed in range(10):
        rows, losses = jacobian("independent", 3, seed), LOSSES * np.array([0.9, 0.8, 1]) ** seed
        run.step(rows, losses)
        assert_close(run.weights, weights.detach().numpy())

        weighted, rates = weights * torch.tensor(norms_of(rows)), torch.tensor(losses / LOSSES)
        adam.zero_grad()
        (weighted - weighted.mean().detach() * (rates / rates.mean()) ** 1.5).abs().sum().backward()
        adam.step()
        weights.data *= 3 / weights.data.sum()


def test_gradnorm_evens_out_the_weighted_norms():
    weighted = solved(gc.GradNorm(alpha=0, lr=0.005), B, steps=400).weights * norms_of(B)

    assert_allclose(weighted, weighted.mean(), rtol=0.03)


def test_excessmtl_favours_the_loss_whose_gradient_does_not_shrink():
    run = Run(gc.ExcessMTL(lr=0.1))
    for step in range(20):
        run.step(B * np.array([[1.0], [0.5**step], [0.5**step]]))

    assert run.weights.sum() == pytest.approx(3)
    assert run.weights[0] > 1.5 * run.weights[1:].max()
    assert_allclose(solved("excessmtl", B, steps=20).weights, 1, rtol=1e-6)


def test_db_mtl_follows_a_literal_version():
    run, means, priorities = Run(gc.DBMTL(0.8, beta_decay=0.5)), 0, np.array([1, 2, 3])
    for step in range(1, 5):
        rows, losses, kept = jacobian("independent", 3, step), LOSSES + step, 0.8 / step**0.5
        means = kept * means + (1 - kept) * rows / losses[:, None]
        expected = norms_of(means).max() * (priorities / norms_of(means)) @ means

        assert_close(run.step(rows, losses, priorities), expected)


def test_db_mtl_ignores_the_losses_scales():
    expected = solved("db-mtl", B, LOSSES).direction

    assert_close(solved("db-mtl", UNEVEN[:, None] * B, UNEVEN * LOSSES).direction, expected)


def test_moco_tends_to_mgda_on_steady_gradients():
    direction = solved(gc.MoCo(gamma_decay=0), B, steps=300).direction

    assert_close(direction, solved("mgda", B).direction, 1e-4)


def test_moco_follows_a_literal_version():
    run, means, weights = Run(gc.MoCo(rho=0.3)), 0, np.full(3, 1 / 3)
    for step in range(1, 5):
        rows = jacobian("independent", 3, step)
        means = means + 0.5 / step**0.5 * (rows - means)
        moved = weights - 0.1 / step**0.5 * (means @ means.T + 0.3 * np.eye(3)) @ weights
        weights = project_on_simplex(moved)

        assert_close(run.step(rows, priorities=[1, 2, 3]), weights * [1, 2, 3] @ means)


def test_the_simplex_projection_is_the_nearest_point():
    for point in np.random.default_rng(0).normal(size=(20, 5)):
        nearest = project_on_simplex(point)

        assert nearest.sum() == pytest.approx(1)
        assert (point - nearest).max() <= (point - nearest) @ nearest + 1e-12
    assert_allclose(project_on_simplex(np.array([-1e24, -2e24])), [1, 0])


def test_graddrop_keeps_one_sign_in_proportion_to_its_mass():
    rows = np.tile([[2.0], [1.0], [-1.0]], 20_000)

    direction = solved("graddrop", rows).direction

    assert set(direction) == {3, -1}
    assert (direction == 3).mean() == pytest.approx(0.75, abs=0.01)
    assert not np.array_equal(direction[:1000], direction[10_001:11_001])


def test_graddrop_leaks_and_respects_priorities():
    rows = np.tile([[2.0, 1, 0], [1, 2, 0], [-1, 4, 0]], 100)

    direction = Run(gc.GradDrop(leak=[0.5, 0, 0.25])).step(rows, priorities=[1, 2, 4])

    assert set(direction[0::3]) == {2 + 2 - 1, 1 + 0 - 4}
    assert set(direction[1::3]) == {1 + 4 + 16}
    assert set(direction[2::3]) == {0}


@pytest.mark.parametrize("priorities", [np.full(7, 2.0), np.arange(1.0, 8)])
@pytest.mark.parametrize("trim", [0, 1, 2, 3])
def test_trimmed_mean_drops_each_coordinates_extremes(trim, priorities):
    rows = jacobian("independent", 7)
    rows[2] *= 1e20
    kept = [np.argsort(column)[trim : 7 - trim] for column in rows.T]
    expected = [(priorities * rows[:, k])[owners].mean() for k, owners in enumerate(kept)]

    assert_close(Run(gc.TrimmedMean(trim)).step(rows, priorities=priorities), expected)


def test_rlw_is_the_softmax_of_standard_normals():
    run, logits = Run("rlw"), []
    for _ in range(1000):
        run.step(A)
        assert run.weights.sum() == pytest.approx(1)
        logits.append(np.log(run.weights[0] / run.weights[1]))

    assert np.mean(logits) == pytest.approx(0, abs=0.15)
    assert np.var(logits) == pytest.approx(2, abs=0.3)


def test_dwa_favours_the_slow_loss_after_two_periods():
    run = Run(gc.DWA(temperature=2, period=2))
    for losses in ([3, 100], [5, 100], [4, 60], [4, 40]):
        run.step(A, losses)
        assert_allclose(run.weights, 1)

    run.step(A, [1, 1])

    powers = np.exp(np.array([1.0, 0.5]) / 2)
    assert_allclose(run.weights, 2 * powers / powers.sum())


def test_dwa_reports_a_loss_that_is_not_positive_and_counts_it_as_unchanged():
    run = Run(gc.DWA(period=1))
    for value in (1e-9, -5.0, 0.0, -1.0):
        run.step(A, [2.0, value])
        assert_allclose(run.weights, 1)

    assert "'loss_1'" in run.fallback


def test_famo_starts_at_inverse_losses_and_favours_the_slowest():
    run = solved("famo", B, LOSSES)
    assert_allclose(run.weights, 1 / LOSSES / (1 / LOSSES).sum())

    for step in range(1, 10):
        losses = LOSSES * np.array([0.5, 0.99, 0.7]) ** step
        run.step(B, losses)

    assert np.argsort(run.weights * losses).tolist()[::2] == [0, 1]


def test_geometric_mean_does_not_overflow():
    losses = np.full(40, 1e12) * np.arange(1, 41)

    weights = solved("geometric-mean", np.eye(40), losses).weights

    assert_allclose(weights * losses, np.exp(np.log(losses).mean()) / 40)


PREFERENCE, IDEAL = torch.tensor([0.2, 0.3, 0.9]).double(), torch.tensor([0.1, -1, 3]).double()
RAY = PREFERENCE / PREFERENCE.norm()


@pytest.mark.parametrize(
    ("solver", "objective"),
    [
        (gc.GeometricMean(), lambda x: x.prod() ** (1 / 3)),
        (
            gc.STCH(0.7, PREFERENCE, IDEAL),
            lambda x: 0.7 * torch.logsumexp(PREFERENCE * (x - IDEAL) / 0.7, 0),
        ),
        (gc.COSMOS(3, PREFERENCE), lambda x: PREFERENCE @ x - 3 * RAY @ x / x.norm()),
        (
            gc.PBI(4, PREFERENCE, IDEAL),
            lambda x: RAY @ (x - IDEAL) + 4 * (x - IDEAL - RAY @ (x - IDEAL) * RAY).norm(),
        ),
    ],
    ids=["geometric-mean", "stch", "cosmos", "pbi"],
)
def test_a_scalarisation_weights_by_its_objectives_gradient(solver, objective):
    expected = torch.func.grad(objective)(torch.tensor(LOSSES)).numpy()

    assert_close(solved(solver, B, LOSSES).weights, expected)


@pytest.mark.parametrize("value", [0.0, 0.1, 3e11])
def test_losses_on_the_ray_get_no_penalty(value):
    assert_allclose(solved("pbi", B, [value] * 3).weights, 3**-0.5, rtol=1e-4)
    assert_allclose(solved("cosmos", B, [value] * 3).weights, 1 / 3)
