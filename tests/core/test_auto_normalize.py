import warnings

import numpy as np
import pytest
import torch

from gradcombine import MSOO
from tests.core.models import flat, sgd, twins

PENALTIES = {
    "L2": lambda x: (x * x.conj()).real.sum(),
    "L1": lambda x: x.abs().sum(),
    "elastic, uneven": lambda x: 100 * x[0].abs().sum() + x[1].abs().square().sum(),
    "group lasso": lambda x: x.norm(dim=1).sum(),
    "largest norm": lambda x: (x.norm(dim=1) - 0.5).relu().sum(),
}


def equal(gramian):
    return np.ones(len(gramian))


def divided_by(losses, params, **options):
    """Return what each loss is divided by: with equal weights and no λ, nothing else is left."""
    opt = MSOO(torch.optim.SGD(params, lr=0), equal, 0, normalize="auto", **options)
    opt.step(losses)
    return 1 / opt.report.effective_weights[opt.report.present]


@pytest.mark.parametrize(
    ("norms", "expected"),
    [
        ([1, 9, 0.2], [1, 1, 1]),
        ([1, 1000, 2], [1, 500, 1]),
        ([1, 2, 0.001], [1, 1, 0.001]),
        ([3, 3000], [1, 1000]),
        ([1, 10**1.5], [1, 10**0.75]),
        ([1e-12, 1e12], [1, 1e24]),
        ([5], [1]),
    ],
)
def test_only_outliers_are_brought_to_the_median(norms, expected):
    x = torch.ones(len(norms), dtype=torch.float64, requires_grad=True)
    losses = [-norm * part for norm, part in zip(norms, x, strict=True)]
    np.testing.assert_allclose(divided_by(losses, [x]), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64], ids=str)
@pytest.mark.parametrize("kind", PENALTIES)
def test_a_weight_penalty_keeps_its_scale_and_sets_no_others(kind, dtype, device):
    x = torch.randn(4, 8, dtype=dtype, device=device, requires_grad=True)
    task = (x - torch.randn_like(x)).abs().sum()
    np.testing.assert_allclose(divided_by([task, 1e-6 * PENALTIES[kind](x)], [x]), [1, 1])


@pytest.mark.parametrize("sign", [1, -1], ids=["towards zero", "away from it"])
def test_a_huge_task_is_scaled_down_whichever_way_it_pulls(sign):
    x = torch.ones(2, dtype=torch.float64, requires_grad=True)
    np.testing.assert_allclose(divided_by([1e4 * sign * x[0], -x[1]], [x]), [1e4, 1])


def test_a_task_that_passes_for_a_penalty_is_not_brought_down_to_a_real_one():
    x = torch.ones(2, dtype=torch.float64, requires_grad=True)
    np.testing.assert_allclose(divided_by([x[0], 1e-6 * x.square().sum()], [x]), [1, 1])


def test_sparse_gradients_are_told_apart_too():
    table = torch.nn.Embedding(9, 8, sparse=True)
    ids = torch.tensor([1, 4, 4])
    losses = [table(ids).sum(), 1000 * table(ids).sum(), 1e-6 * table(ids).square().sum()]
    np.testing.assert_allclose(divided_by(losses, table.parameters()), [1, 1000, 1], rtol=1e-5)


def test_an_exempt_or_absent_loss_has_no_say_in_the_median():
    x = torch.ones(2, requires_grad=True)
    losses = [-x[0], -1e-6 * x[1], None]
    np.testing.assert_allclose(divided_by(losses, [x], exempt=1), [1, 1])


def test_a_loss_stays_a_task_once_it_has_pushed_outward():
    x = torch.ones(2, requires_grad=True)
    opt = MSOO(torch.optim.SGD([x], lr=0), equal, 0, normalize="auto")
    weights = []
    for sign in (1, -1, 1):
        opt.step([-1000 * x[0], sign * x[1]])
        weights.append(opt.report.effective_weights[0])
    np.testing.assert_allclose(weights, [1, 0.001, 0.001])


@pytest.mark.parametrize("refresh", [1, 3])
def test_like_tasks_and_a_tiny_penalty_train_as_by_default(refresh):
    model, reference = twins()
    opts = (
        MSOO(sgd(model), normalize="auto", refresh=refresh),
        MSOO(sgd(reference), refresh=refresh),
    )
    for step in range(7):
        for net, opt in zip((model, reference), opts, strict=True):
            losses = net(step)
            opt.step({**losses, "penalty": 1e-5 * losses["penalty"]})
    assert torch.equal(flat(model), flat(reference))


def mirrored(size):
    """Any gradient pushes one of the two rows outward, so no loss passes for a weight penalty."""
    return torch.tensor([[1.0] * size, [-1.0] * size], dtype=torch.float64, requires_grad=True)


def scripted(course, steps, **options):
    """Feed chosen values and gradients; return each step's weights, and the warnings."""
    x = mirrored(len(course(0)[0][1]))
    opt = MSOO(torch.optim.SGD([x], lr=0), equal, 0, normalize="auto", **options)
    weights = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(steps):
            opt.step(as_losses(course(step), x))
            weights.append(opt.report.effective_weights)
    return weights, [str(each.message) for each in caught]


def as_losses(pairs, x):
    return {
        name: value + (x - x.detach()).sum(0) @ x.new_tensor(gradient)
        for name, (value, gradient) in zip("abc", pairs, strict=False)
    }


def warming(step):
    return [(1, [1, 0]), (1e-6 * (step + 1), [0, 1e-4 * (step + 1)])]


def vanishing(step):
    return [(1, [1, 0]), (0.9 ** (2 * step), [0, 0.9**step])]


def pinned(step):
    """As in PPO: the entropy pulls against the policy, and the value has a network of its own."""
    return [(0.9**step, [1, 0]), (1000, [0, 1000]), (-0.007, [-1e-4, 0])]


def test_a_loss_that_begins_near_zero_gets_a_tenth_of_its_boost_while_it_grows():
    weights, said = scripted(warming, 200)
    np.testing.assert_allclose(weights[0], [1e-3, 1])
    np.testing.assert_allclose(weights[-1], [1, 1])
    (message,) = said
    assert message.startswith("Loss 'b' began near zero")
    assert "exempt=['b']" in message


def test_a_penalty_that_grows_in_value_alone_stays_held_back():
    weights, said = scripted(lambda step: [(1, [1, 0]), (1e-6 * (step + 1), [0, 1e-4])], 60)
    np.testing.assert_allclose(weights[-1], [1e-3, 1])
    assert len(said) == 1


@pytest.mark.parametrize(
    ("course", "steps"),
    [
        (lambda step: [(1, [1, 0]), (1e-6, [0, 1e-4])], 51),
        (lambda step: [(1, [1.5**step, 0]), (1e-6, [0, 1e-4])], 8),
        (lambda step: [(1, [1, 0]), (1e-6 * (-1) ** step, [0, 1e-4])], 2),
    ],
    ids=["it does not grow", "its rival grows", "zero is not its minimum"],
)
def test_a_held_loss_that_is_no_regulariser_gets_its_whole_boost(course, steps):
    weights, said = scripted(course, steps)
    np.testing.assert_allclose(weights[0], [1e-3, 1])
    assert weights[-1][0] < 1.001e-4
    assert not said


@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize(
    ("course", "name", "expected"), [(vanishing, "b", [1, 1]), (pinned, "c", [1, 1e-3, 1])]
)
def test_a_boosted_loss_at_its_minimum_is_weighed_as_written(course, name, expected, refresh):
    weights, said = scripted(course, 120, refresh=refresh)
    assert max(each[-1] / each[0] for each in weights) > 5
    np.testing.assert_allclose(weights[-1], expected)
    (message,) = said
    assert message.startswith(f"Loss {name!r} sits at its minimum")
    assert "hold back 'a'" in message
    assert f"exempt=[{name!r}]" in message


def test_a_tied_loss_follows_its_rival_down_to_a_smaller_task():
    def course(step):
        return [(1, [1, 0, 0]), (1e-3 * 0.8**step, [0, 1e-3 * 0.9**step, 0]), (1e-3, [0, 0, 1e-3])]

    np.testing.assert_allclose(scripted(course, 60)[0][-1], [1e-3, 1e-3, 1])


@pytest.mark.parametrize(
    "course",
    [
        lambda t: [(0.8**t, [0.9**t, 0]), (1e-4 * 0.8**t, [0, 1e-4 * 0.9**t])],
        lambda t: [(1, [1, 0]), (1e-4 * 0.8**t, [0, 1e-4])],
        lambda t: [(1, [1, 0]), (-1e-4 * 0.8**t, [0, 1e-4 * 0.9**t])],
        lambda t: [(0.9**t, [1, 0]), (1e-4, [0, 1e-4])],
        lambda t: [(0.9**t, [1, 0]), (1e-4 * 0.95**t, [-1e-4, 1e-5])],
    ],
    ids=["both are learned", "no smaller gradient", "negative", "a plateau", "a conflict"],
)
def test_a_starved_task_keeps_its_boost(course):
    weights, said = scripted(course, 80)
    assert max(each[0] / each[1] for each in weights) < 1.01e-4
    assert not said


@pytest.mark.parametrize("course", [warming, vanishing, pinned])
def test_the_guards_do_not_depend_on_the_losses_common_scale(course):
    def scaled(step):
        return [(1e9 * value, 1e9 * np.array(gradient)) for value, gradient in course(step)]

    (weights, said), (found, again) = scripted(course, 80), scripted(scaled, 80)
    np.testing.assert_allclose(found, weights)
    assert again == said


@pytest.mark.filterwarnings("ignore:Loss")
@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("course", [warming, vanishing, pinned])
def test_neither_resuming_nor_a_skipped_step_changes_what_the_guards_do(course, refresh):
    x, saved = mirrored(2), None
    for step, expected in enumerate(scripted(course, 80, refresh=refresh)[0]):
        inner = torch.optim.SGD([x], lr=0)
        opt = MSOO(inner, equal, 0, normalize="auto", refresh=refresh, on_nonfinite="skip")
        if saved:
            opt.load_state_dict(saved)
        opt.step({key: torch.nan * loss for key, loss in as_losses(course(step), x).items()})
        opt.step(as_losses(course(step), x))
        np.testing.assert_array_equal(opt.report.effective_weights, expected)
        saved = opt.state_dict()


def test_a_loss_that_joins_is_held_back_like_any_other():
    weights, said = scripted(lambda step: warming(step - 60)[: 1 + (step >= 60)], 120)
    np.testing.assert_allclose(weights[60], [1e-3, 1])
    assert ["(step 111)" in message for message in said] == [True]


def test_an_exempt_regulariser_gives_no_warning():
    assert not scripted(pinned, 40, exempt="c")[1]
