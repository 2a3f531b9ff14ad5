"""``limits``: the rest is minimised while a loss stays within its bound."""

import re
from functools import partial

import numpy as np
import pytest
import torch
from torch.optim import SGD, Adam

from gradcombine import MSOO, Search
from gradcombine._weights._limits import Steering
from tests.core.models import Net, count_passes, flat, flat_grad, jacobian, sgd

pytestmark = pytest.mark.filterwarnings("error")
ONE_PASS = {"solver": "sum", "lam": 0}


def quadratic(bound, make, steps, scale=1.0, main=1.0, **options):
    """Minimise x² + y² with x + y ≥ 1. The answer is (½, ½), with the multiplier main / scale."""
    x = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    opt = MSOO(make([x]), limits={"short": scale * bound}, **options)
    for _ in range(steps):
        opt.step({"size": main * x.square().sum(), "short": scale * (1 + bound - x.sum())})
    return x.detach(), opt.report


@pytest.mark.parametrize("bound", [0, 0.3, -2])
@pytest.mark.parametrize(("scale", "options"), [(1, {}), (1e5, ONE_PASS), (1e-5, {"refresh": 5})])
def test_the_known_answer_and_its_multiplier_at_any_scale(bound, scale, options):
    x, report = quadratic(bound, lambda p: SGD(p, 0.05), 600, scale, **options)
    np.testing.assert_allclose(x, [0.5, 0.5], atol=0.005)
    np.testing.assert_allclose(report.multipliers * scale, [np.nan, 1], rtol=0.02)


@pytest.mark.parametrize("main", [1e-3, 1e4])
def test_adam_at_any_scale_of_the_main_loss(main):
    x, _ = quadratic(0, lambda p: Adam(p, 0.02), 600, main=main, **ONE_PASS)
    np.testing.assert_allclose(x, [0.5, 0.5], atol=0.01)


def test_of_two_limits_the_slack_one_gets_no_weight():
    x = torch.zeros(2, requires_grad=True)
    opt = MSOO(SGD([x], 0.05), limits={"left": 1, "right": 4}, **ONE_PASS)
    for _ in range(500):
        opt.step({"far": (x - 1.5).square().sum(), "left": x[0] ** 2, "right": x[1] ** 2})
    np.testing.assert_allclose(x.detach(), [1, 1.5], atol=0.005)
    np.testing.assert_allclose(opt.report.multipliers, [np.nan, 0.5, 0], atol=0.005)


@pytest.mark.parametrize("options", [{}, ONE_PASS, {"refresh": 4}, {"normalize": True}], ids=str)
def test_the_reported_multiplier_is_the_applied_one(options):
    model = Net()
    opt = MSOO(sgd(model), limits={"first": 0.3}, **options)
    for step in range(7):
        losses = model(step)
        rows = jacobian(losses.values(), model.parameters())
        opt.backward(losses)
        weights = opt.report.effective_weights
        torch.testing.assert_close(flat_grad(model.parameters()), torch.tensor(weights) @ rows)
        assert weights[0] == opt.report.multipliers[0]
        opt.step()
        opt.zero_grad()
    assert weights[0] > 0
    assert opt.report.violations[0] == pytest.approx(max(losses["first"].item() - 0.3, 0))
    assert {"limit", "multiplier", "violation"} <= set(repr(opt.report).splitlines()[1].split())


def test_it_costs_no_pass_where_the_solver_needs_none():
    model = Net()
    opt = MSOO(sgd(model), "dwa", limits={"first": 0.1})
    passes = count_passes(model.trunk[0].weight)
    for step in range(5):
        opt.step(model(step))
    assert len(passes) == 5


@pytest.mark.parametrize("make", [SGD, partial(SGD, momentum=0.9), Adam])
def test_an_infeasible_bound_raises_before_an_update_and_can_be_loosened(make):
    x = torch.ones(2, requires_grad=True)
    opt, points = MSOO(make([x], 0.005), limits={"cost": 0.5}, **ONE_PASS), []

    def train(step_count):
        for _ in range(step_count):
            points.append(x.detach().clone())
            opt.step({"main": (x - 1).square().sum(), "cost": 1 + x.square().sum()})

    with pytest.raises(RuntimeError, match=r"'cost' cannot be held at its limit of 0\.5"):
        train(3000)
    assert torch.equal(x, points[-1])
    opt.limits = {"cost": 1.5}
    train(2000)
    assert x.tolist() == pytest.approx([0.5, 0.5], abs=0.02)


def draw_ball_problem(seed):
    """Draw min Σ a·(x − c)² with Σ b·x² ≤ bound, whose solution follows from its multiplier."""
    random = np.random.default_rng(seed)
    size, scale = random.integers(1, 8), 10 ** random.uniform(-2, 2)
    a, b = 10 ** random.uniform(0, 1, (2, size)) * [[1], [scale]]
    c, multiplier = random.normal(0, 3, size), 10 ** random.uniform(-1, 1.7) / scale
    return a, b, c, multiplier, a * c / (a + multiplier * b)


def assert_sgd_converges(seed, momentum, rate_fraction, step_count):
    a, b, c, multiplier, solution = map(torch.tensor, draw_ball_problem(seed))
    # Below this rate, SGD with the optimal fixed multiplier converges.
    critical_rate = float((1 + momentum) / (a + multiplier * b).max())
    x = torch.zeros_like(c, requires_grad=True)
    inner = SGD([x], rate_fraction * critical_rate, momentum)
    opt = MSOO(inner, limits={"size": float(b @ solution**2)}, **ONE_PASS)
    for _ in range(step_count):
        opt.step({"fit": a @ (x - c) ** 2, "size": b @ x**2})
    assert (x - solution).norm() < 0.02 * solution.norm()


@pytest.mark.parametrize(("momentum", "rate_fraction"), [(0, 0.9), (0.5, 0.3), (0.9, 0.1)])
def test_sgd_converges_where_a_fixed_multiplier_does(momentum, rate_fraction):
    assert_sgd_converges(0, momentum, rate_fraction, 1000)


@pytest.mark.slow
@pytest.mark.parametrize("momentum", [0, 0.5, 0.9, 0.95, 0.99])
@pytest.mark.parametrize(("seed", "rate_fraction"), list(enumerate([0.02, 0.1, 0.3, 0.6, 0.9])))
def test_sgd_converges_over_rates_and_momenta(momentum, seed, rate_fraction):
    assert_sgd_converges(seed + 1, momentum, rate_fraction, 6000 if momentum > 0.95 else 3000)


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_a_rate_at_which_the_optimal_multiplier_diverges_converges_or_raises(seed):
    try:
        assert_sgd_converges(seed, 0.9, 1.2, 5000)
    except (RuntimeError, FloatingPointError) as error:
        assert re.search("lower learning rate|infinite|is inf", str(error))  # noqa: PT017


def test_an_absent_loss_leaves_its_multiplier_alone():
    model = Net()
    opt = MSOO(sgd(model), limits={"first": 0.01})
    for step in range(3):
        opt.step(model(step))
    seen = []
    for step in range(3):
        opt.step(model(step) | {"first": None})
        seen.append(opt.report.multipliers[0])
    assert seen[0] == seen[2] > 0
    assert np.isnan(opt.report.violations).all()


def test_a_limit_can_be_set_moved_and_lifted_in_mid_run():
    x = torch.zeros(1, requires_grad=True)
    opt = MSOO(SGD([x], 0.05), "famo")
    for bound, expected in [(None, None), (0.25, 0.5), (1, 1), (None, None)]:
        opt.limits = bound and {"size": bound}
        for _ in range(300):
            opt.step({"far": 1 + (x - 2) ** 2, "size": x**2 + 1e-6})
        assert (opt.report.limits is None) == (bound is None)
        assert bound is None or x.item() == pytest.approx(expected, abs=0.02)


def test_a_search_leaves_a_limited_loss_to_its_limit():
    model = Net()
    opt = MSOO(sgd(model), limits={"penalty": 0.1})
    search = Search(opt, lambda: model(99)["first"], steps=40, restore=[model])
    for step in search(range(8)):
        opt.step(model(step))
    assert search.weights["penalty"] == 0 < opt.report.multipliers[2]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ([5.0], "must be a dict"),
        ({"first": float("nan")}, "finite number"),
        ({"first": "5"}, "finite number"),
        ({"frist": 1}, "Did you mean 'first'"),
        ({"first": 1, "second": 1, "penalty": 1}, "none is minimised"),
    ],
)
def test_bad_limits_name_the_cure_and_change_nothing(limits, message):
    model = Net()
    before = flat(model)
    with pytest.raises((TypeError, ValueError), match=message):
        MSOO(sgd(model), limits=limits).step(model())
    assert torch.equal(flat(model), before)


def pulled_apart(opt, x, steps):
    for _ in range(steps):
        opt.step({"far": (x - 2).square().sum(), "size": x.square().sum()})
    return x.square().sum().item()


@pytest.mark.parametrize(("make", "lr", "bound"), [(SGD, 0.01, 0.01), (Adam, 0.005, 0.01)])
def test_a_tight_bound_is_met_though_twice_its_multiplier_would_be_unstable(make, lr, bound):
    x = torch.zeros(4, requires_grad=True)
    opt = MSOO(make([x], lr), limits={"size": bound}, **ONE_PASS)
    assert pulled_apart(opt, x, 1000) == pytest.approx(bound, rel=0.05)


def test_a_bound_that_was_far_away_leaves_no_trace():
    x = torch.zeros(4, requires_grad=True)
    opt = MSOO(SGD([x], 0.02), limits={"size": 1e6}, **ONE_PASS)
    pulled_apart(opt, x, 200)
    opt.limits = {"size": 1}
    assert pulled_apart(opt, x, 500) == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("schedule", ["absent from one micro-batch", "short step", "summed"])
def test_the_bound_applies_to_the_mean_over_the_micro_batches_that_have_the_loss(schedule):
    x = torch.zeros(1, requires_grad=True)
    opt = MSOO(SGD([x], 0.05), limits={"size": 1}, **ONE_PASS)
    for _ in range(400):
        for index in range(2):
            losses = {"far": (x - 3) ** 2 / 2, "size": x**2 / 2}
            if schedule == "absent from one micro-batch":
                opt.combine(losses | ({} if index else {"size": None}), last=index).backward()
            elif schedule == "short step":  # Two micro-batches of the four that are expected.
                total = opt.combine({name: 2 * loss for name, loss in losses.items()}, last=index)
                (total / 4).backward()
            else:
                opt.combine(losses, last=index).backward()
        opt.step()
        opt.zero_grad()
    assert x.item() == pytest.approx(1, abs=0.02)


def test_lbfgs_is_refused():
    with pytest.raises(ValueError, match="Use Adam or SGD first"):
        MSOO(torch.optim.LBFGS(Net().parameters()), limits={"first": 1})


def test_a_skipped_last_micro_batch_does_not_inflate_the_limited_loss():
    x = torch.zeros(1, requires_grad=True)
    opt = MSOO(SGD([x], 0.1), limits={"size": 1}, **ONE_PASS)
    for _ in range(250):
        (opt.combine({"far": (x - 3) ** 2, "size": x**2}, last=False) / 2).backward()
        opt.step({"far": None, "size": None})  # As combine_losses ends such a step.
    assert x.item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("distribution", ["lognormal", "sparse"])
def test_a_skewed_loss_settles_at_its_bound(distribution):
    """The controller is driven directly, because this takes too many steps for autograd."""
    random, step_count = np.random.default_rng(1), 10_000
    if distribution == "lognormal":
        noise = random.lognormal(-1.125, 1.5, step_count)
    else:
        noise = 20.0 * (random.random(step_count) < 0.05)
    limit, x, velocity, values = Steering(1.0, damping=0.1), 0.0, 0.0, []
    for factor in noise.tolist():
        values.append(factor * x**2)
        velocity = 0.9 * velocity + 2 * (x - 3) + limit.multiplier * 2 * factor * x
        limit = limit.after(values[-1], (x - 3) ** 2)
        x -= 1e-4 * velocity
        assert not limit.unmet
    assert np.mean(values[5000:]) == pytest.approx(1, abs=0.07)
