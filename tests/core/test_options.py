"""What each option means, alone and with the others."""

import numpy as np
import pytest
import torch

from gradcombine import MSOO, AdaptiveLambda, FairGrad
from tests.core.models import (
    Net,
    count_passes,
    flat,
    flat_grad,
    jacobian,
    linear_losses,
    sgd,
    twins,
)


def lambdas_for(values, lam="adaptive"):
    """Return λ at each step of a run whose losses take these values."""
    x = torch.zeros(len(values[0]), dtype=torch.float64, requires_grad=True)
    opt = MSOO(torch.optim.SGD([x], lr=0), lam=lam)
    found = []
    for row in values:
        opt.step([None if value is None else x[i] + value for i, value in enumerate(row)])
        found.append(opt.report.lam)
    return found


def softmax(speeds, temperature=2):
    return (torch.tensor(speeds, dtype=torch.float64) / temperature).softmax(0).numpy()


@pytest.mark.parametrize(
    ("older", "newer", "speed"),
    [
        (6, 2, 3),
        (-6, -2, 3),
        (6, 0, 1),
        (0, 0, 1),
        (0, 2, 0.1),
        (-6, 2, 1),
        (6, -2, 1),
        (1e300, 1e-300, 10),
        (1e-300, 1e300, 0.1),
    ],
)
def test_adaptive_lambda_uses_the_clamped_ratio_of_the_last_two_steps(older, newer, speed):
    first, second, third = lambdas_for([(older, 1), (newer, 1), (5, 9)])

    np.testing.assert_allclose([first, second], 0.5)
    np.testing.assert_allclose(third, softmax([speed, 1]))


def test_a_very_low_temperature_stays_finite():
    assert lambdas_for([(6, 1), (2, 1), (1, 1)], AdaptiveLambda(1e-9))[-1].tolist() == [1, 0]


def test_an_absent_loss_leaves_no_entry_in_the_history():
    lam = lambdas_for([(8, 1), (None, 1), (2, 1), (None, 1), (1, 1)])[-1]

    np.testing.assert_allclose(lam, softmax([4, 1]))


def test_lambda_by_name_equals_lambda_by_position():
    model, other = twins()
    MSOO(sgd(model), lam={"penalty": 2, "first": 0.1, "second": 0}).step(model())
    MSOO(sgd(other), lam=torch.tensor([0.1, 0, 2], dtype=torch.float64)).step(other())

    assert torch.equal(flat(model), flat(other))


@pytest.mark.parametrize("solver", ["fairgrad", "mgda", "pcgrad", "cagrad"])
def test_lambda_bounds_how_far_the_weights_differ(solver):
    x, losses = linear_losses([[1e4, 0, 1], [-1, 1, 0], [0, 1e-4, 1e-4]])
    opt = MSOO(torch.optim.SGD([x], lr=0), solver, 0.25)

    opt.step(losses())

    weights = opt.report.effective_weights
    assert 0 < weights.max() <= 5 * weights.min() * (1 + 1e-12)


def test_a_function_gets_the_surrogates_gramian():
    model, seen = Net(), []
    losses = model()
    rows = jacobian([x + 0.5 * sum(losses.values()) for x in losses.values()], model.parameters())

    def solver(gramian):
        seen.append(gramian)
        return [1, 2, 3]

    MSOO(sgd(model), solver, 0.5, length="solver").backward(losses)

    np.testing.assert_allclose(seen[0], (rows @ rows.T).numpy())
    torch.testing.assert_close(flat_grad(model.parameters()), rows[0] + 2 * rows[1] + 3 * rows[2])


@pytest.mark.parametrize("name", ["FairGrad", "fair-grad", "FAIR_GRAD", FairGrad, FairGrad()])
def test_a_solver_has_many_spellings(name):
    model, reference = twins()
    MSOO(sgd(model), name).step(model())
    MSOO(sgd(reference)).step(reference())

    assert torch.equal(flat(model), flat(reference))


class TestRefresh:
    def test_steps_between_solves_take_one_pass_with_the_held_weights(self):
        model = Net()
        opt = MSOO(sgd(model), refresh=3)
        stale, counts, weights = [], [], []
        passes = count_passes(model.trunk[0].weight)
        for step in range(7):
            losses = model(step)
            rows = jacobian(losses.values(), model.parameters())
            opt.zero_grad()
            passes.clear()
            opt.backward(losses)
            counts.append(len(passes))
            stale.append(opt.report.stale)
            weights.append(opt.report.effective_weights.tolist())
            expected = torch.tensor(opt.report.effective_weights) @ rows
            torch.testing.assert_close(flat_grad(model.parameters()), expected)
            opt.step()

        assert counts == [3, 1, 1, 3, 1, 1, 3]
        assert stale == [count == 1 for count in counts]
        assert weights[0] == weights[1] == weights[2] != weights[3] == weights[5]

    def test_lambdas_history_advances_at_every_step(self):
        model, values = Net(), []
        opt = MSOO(sgd(model), refresh=4)
        for step in range(5):
            opt.step(model(step))
            values.append(opt.report.losses)

        np.testing.assert_allclose(opt.report.lam, softmax(values[2] / values[3]))

    def test_a_change_in_the_losses_present_solves_at_once(self):
        model, stale = Net(), []
        opt = MSOO(sgd(model), refresh=100)
        for step in range(6):
            opt.step({**model(step), **({"first": None} if step in (2, 3) else {})})
            stale.append(opt.report.stale)

        assert stale == [False, True, False, True, False, True]

    @pytest.mark.parametrize("factor", [100, 0.01])
    def test_a_jump_in_length_solves_at_the_next_step(self, factor):
        x, losses = linear_losses([[1, 0], [0, 2]])
        opt, stale = MSOO(torch.optim.SGD([x], lr=0), refresh=100), []
        for step in range(5):
            opt.step([loss * (factor if step >= 2 else 1) for loss in losses()])
            stale.append(opt.report.stale)

        assert stale == [False, True, True, False, True]

    def test_a_loss_that_wakes_between_solves_is_not_ignored(self):
        x = torch.zeros(2, requires_grad=True)
        opt = MSOO(torch.optim.SGD([x], lr=1), lam=0, refresh=10)
        opt.step([x[0], 0 * x[1]])
        opt.step([x[0], x[1]])

        assert opt.report.stale
        assert x.tolist() == pytest.approx([-2, -1])

    def test_micro_batches_give_the_large_batchs_steps(self):
        model, reference = twins()
        opt, whole = MSOO(sgd(model), refresh=3), MSOO(sgd(reference), refresh=3)
        passes = count_passes(model.trunk[0].weight)
        for step in range(6):
            opt.accumulate([loss / 2 for loss in model(2 * step).values()])
            opt.step([loss / 2 for loss in model(2 * step + 1).values()])
            halves = zip(
                reference(2 * step).values(), reference(2 * step + 1).values(), strict=True
            )
            whole.step([(a + b) / 2 for a, b in halves])

        torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-13)
        assert len(passes) == 2 * (3 + 1 + 1) * 2

    def test_changing_a_report_does_not_change_the_held_weights(self):
        model, reference = twins()
        opt, untouched = MSOO(sgd(model), refresh=5), MSOO(sgd(reference), refresh=5)
        for step in range(7):
            opt.step(model(step))
            untouched.step(reference(step))
            opt.report.effective_weights[:] = opt.report.losses[:] = 7

        assert torch.equal(flat(model), flat(reference))


class TestNormalize:
    def test_it_makes_the_run_blind_to_a_losss_scale(self):
        model, reference = twins()
        opt, unscaled = (
            MSOO(sgd(net), normalize=True, length="solver") for net in (model, reference)
        )
        for step in range(10):
            losses = model(step)
            opt.step({**losses, "first": 1e6 * losses["first"]})
            unscaled.step(reference(step))

        torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-9)

    def test_the_running_mean_moves_on_solves_with_a_gradient(self):
        x = torch.zeros(2, dtype=torch.float64, requires_grad=True)
        equal = lambda gramian: np.ones(len(gramian))  # noqa: E731
        opt = MSOO(torch.optim.SGD([x], lr=0), equal, 0, normalize=True, refresh=2)
        for norm in [10, 11, 0, 0, 20]:
            opt.step([norm * x[0], 4 * x[1]])

        np.testing.assert_allclose(opt.report.effective_weights, [1 / (0.9 * 10 + 0.1 * 20), 1 / 4])


class TestExempt:
    @pytest.mark.parametrize("exempt", ["penalty", ["penalty"], 2, (-1,)])
    def test_it_equals_a_backward_pass_of_ones_own(self, exempt):
        model, reference = twins()
        opt = MSOO(sgd(model), exempt=exempt, length="solver")
        by_hand = MSOO(sgd(reference), length="solver")
        for step in range(6):
            opt.step(model(step))
            losses = reference(step)
            losses.pop("penalty").backward(retain_graph=True)
            by_hand.step(losses)

        torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-13)

    @pytest.mark.parametrize("solver", ["fairgrad", "sum"])
    @pytest.mark.parametrize("normalize", [False, True])
    def test_the_balanced_part_then_has_its_plain_sums_length(self, solver, normalize):
        model = Net()
        losses = model()
        first, second, penalty = jacobian(losses.values(), model.parameters())
        normalize &= solver != "sum"

        MSOO(sgd(model), solver, exempt="penalty", normalize=normalize).backward(losses)

        balanced = flat_grad(model.parameters()) - penalty
        torch.testing.assert_close(balanced.norm(), (first + second).norm())

    def test_with_every_loss_exempt_it_is_the_plain_sum(self):
        x, losses = linear_losses([[1, 0], [5, 2]])
        MSOO(torch.optim.SGD([x], lr=1), exempt=[0, 1]).step(losses())

        assert x.tolist() == [-6, -2]


class TestLength:
    @pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
    def test_sum_keeps_the_direction_at_any_scale(self, scale):
        rows = scale * torch.tensor([[1, 0.2], [-3, 5]], dtype=torch.float64)
        steps = {}
        for length in ("solver", "sum"):
            x, losses = linear_losses(rows)
            MSOO(torch.optim.SGD([x], lr=1), length=length).backward(losses())
            steps[length] = x.grad

        expected = steps["solver"] / steps["solver"].norm() * rows.sum(0).norm()
        torch.testing.assert_close(steps["sum"], expected, rtol=1e-10, atol=0)

    def test_what_is_left_of_gradients_that_cancel_is_not_blown_up(self):
        x, losses = linear_losses([[1, 1e-5], [-3, 1e-5]])
        MSOO(torch.optim.SGD([x], lr=1), "mgda", 0, length="sum").backward(losses())

        assert 1e-5 < x.grad.norm() < 1e-3


@pytest.mark.parametrize("solver", [FairGrad(alpha=1), "mgda", "sum"])
@pytest.mark.parametrize("lam", [0, 0.6])
def test_a_priority_of_two_doubles_a_losss_weight(solver, lam):
    model, reference = twins()
    opt = MSOO(sgd(model), solver, lam, priorities={"second": 2}, length="solver")
    even = MSOO(sgd(reference), solver, lam, length="solver")
    opt.step(model())
    even.step(reference())

    np.testing.assert_allclose(
        opt.report.effective_weights, even.report.effective_weights * [1, 2, 1]
    )


class TestSolveOn:
    @pytest.mark.parametrize("lam", [0, "adaptive"])
    @pytest.mark.parametrize("refresh", [1, 3])
    def test_the_trunk_gets_the_solvers_gradient_and_the_heads_the_sums(self, lam, refresh):
        model, reference = twins()
        opt = MSOO(sgd(model), lam=lam, refresh=refresh, solve_on=model.trunk.parameters())
        trunk = MSOO(sgd(reference.trunk), lam=lam, refresh=refresh)
        heads = [*reference.first.parameters(), *reference.second.parameters()]
        plain = torch.optim.SGD(heads, lr=0.02)
        for step in range(6):
            opt.step(model(step))
            losses = reference(step)
            sum(losses.values()).backward(inputs=heads, retain_graph=True)
            trunk.step(losses)
            plain.step()
            plain.zero_grad()

        torch.testing.assert_close(flat(model), flat(reference), rtol=0, atol=1e-13)
        np.testing.assert_allclose(opt.report.norms, trunk.report.norms)

    def test_a_loss_that_misses_the_subset_leaves_the_solve(self):
        model, reference = twins()
        opt = MSOO(sgd(model), solve_on=model.trunk[0].bias)
        without = MSOO(sgd(reference), solve_on=reference.trunk[0].bias)
        opt.step(model())
        without.step({name: loss for name, loss in reference().items() if name != "penalty"})

        expected = [*without.report.effective_weights, 1]
        np.testing.assert_allclose(opt.report.effective_weights, expected)


def test_a_solver_of_loss_values_takes_one_pass():
    model = Net()
    passes = count_passes(model.trunk[0].weight)
    opt = MSOO(sgd(model), "sum", 0.5, length="solver")

    opt.step(model())

    assert len(passes) == 1
    assert opt.report.effective_weights.tolist() == [2.5] * 3
    assert opt.report.norms is None


def test_a_dormant_loss_keeps_its_surrogate():
    x, losses = linear_losses([[2, 0]])
    opt = MSOO(torch.optim.SGD([x], lr=1), FairGrad(alpha=1), 0.5, length="solver")

    opt.step([*losses(), torch.tensor(0.0)])

    # Nash's step has length √n for n surrogates.
    assert x.tolist() == pytest.approx([-(2**0.5), 0])
