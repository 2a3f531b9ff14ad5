"""Options that are assigned in mid-run, and losses that join."""

import copy

import numpy as np
import pytest
import torch

from gradcombine import MSOO, History, Search
from tests.core.models import Net, assert_unchanged, flat, sgd, snapshot, twins
from tests.core.scenarios import SOLVERS

CHANGES = {
    "lam": 0.05,
    "refresh": 3,
    "normalize": True,
    "exempt": ("penalty",),
    "priorities": {"first": 4.0},
    "limits": {"first": 0.01},
    "length": "solver",
    "on_nonfinite": "skip",
    "max_grad_norm": 0.1,
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_assigned_option_acts_as_if_a_checkpoint_had_restored_it(name):
    model, other = twins()
    opt, built = MSOO(sgd(model)), MSOO(sgd(other))
    for step in range(3):
        opt.step(model(step))
    setattr(opt, name, CHANGES[name])
    other.load_state_dict(model.state_dict())
    built.load_state_dict(opt.state_dict())
    assert getattr(opt, name) == getattr(built, name) == CHANGES[name]
    for step in range(3, 8):
        factor = torch.nan if name == "on_nonfinite" and step == 4 else 1
        for each, net in [(opt, model), (built, other)]:
            each.step({key: factor * loss for key, loss in net(step).items()})
    assert torch.equal(flat(model), flat(other))


def test_every_keyword_applies_or_raises():
    keywords = set(MSOO.__init__.__annotations__) - {"optimizer", "return"}
    assert [name for name in keywords if not isinstance(getattr(MSOO, name), property)] == []


def test_what_cannot_change_raises_unless_it_stays_the_same():
    model = Net()
    opt = MSOO(sgd(model), "mgda")
    opt.solver, opt.solve_on, opt.process_group = "MGDA", None, None
    for name, value in [("solver", "pcgrad"), ("solve_on", model.trunk.parameters())]:
        with pytest.raises(AttributeError, match=rf"MSOO\(opt.inner, {name}="):
            setattr(opt, name, value)
    with pytest.raises(AttributeError, match="process_group"):
        opt.process_group = False


@pytest.mark.parametrize(
    ("name", "bad"),
    [("lam", [1, 2]), ("lam", -1), ("refresh", 0), ("exempt", "third"), ("limits", {"third": 1})],
)
def test_a_bad_value_is_refused_and_the_old_one_stays(name, bad):
    model = Net()
    opt = MSOO(sgd(model), refresh=3)
    opt.step(model())
    before, old = snapshot(model, opt), getattr(opt, name)
    with pytest.raises(ValueError, match=name):
        setattr(opt, name, bad)
    assert getattr(opt, name) == old
    assert_unchanged(before, model, opt)


def test_a_new_lambda_drops_held_weights():
    model = Net()
    opt = MSOO(sgd(model), refresh=9)
    opt.step(model())
    opt.lam = 2
    opt.step(model())
    assert opt.report.lam.tolist() == [2, 2, 2]


@pytest.mark.parametrize("normalize", [True, "auto"])
def test_normalize_does_not_undo_a_warm_up(normalize):
    model, other = twins()
    opt, steady = (
        MSOO(sgd(each, lr=0), normalize=normalize, length="solver") for each in (model, other)
    )
    for step, warmth in enumerate([0, 1e-4, 0.5, 1]):
        for each, net in [(opt, model), (steady, other)]:
            for part, give in enumerate([each.accumulate, each.step]):
                opt.priorities, opt.lam = {"second": warmth}, 0.1 + step
                steady.lam = 0.1 + step
                give(net(2 * step + part))
        expected = steady.report.effective_weights * [1, warmth, 1]
        np.testing.assert_allclose(opt.report.effective_weights, expected)


def test_a_loss_that_leaves_the_solve_takes_only_its_own_state_with_it():
    model = Net()
    opt = MSOO(sgd(model), "uncertainty", 0)
    for step in range(4):
        opt.step(model(step))
    same = copy.deepcopy((model, opt))
    opt.exempt, opt.length = "first", "solver"
    for net, each in [(model, opt), same]:
        each.step(net())
    assert opt.report.effective_weights.tolist() == [1, *same[1].report.effective_weights[1:]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_loss_joins_under_every_solver_and_the_run_resumes(solver):
    model, other = twins()
    opt, resumed, history = MSOO(sgd(model), solver), MSOO(sgd(other), solver), History()
    for step in range(6):
        losses = model(step)
        if step < 3:
            del losses["second"]
        opt.step(losses)
        history.record(opt.report)
        if step in (2, 4):
            other.load_state_dict(model.state_dict())
            resumed.load_state_dict(copy.deepcopy(opt.state_dict()))
            resumed.step(other(step + 1))
        if step in (3, 5):
            assert torch.equal(flat(model), flat(other))
    assert opt.report.names == ("first", "penalty", "second")
    assert ["loss/second" in row for row in history.rows()] == [False] * 3 + [True] * 3
    assert history.latest()["loss/second"] == losses["second"].item()


def test_joining_is_like_having_been_absent_where_lambda_is_zero():
    model, other = twins()
    opt, absent = (MSOO(sgd(each), "uncertainty", 0) for each in (model, other))
    for step in range(6):
        early = {"penalty": None} if step < 3 else {}
        opt.step({name: loss for name, loss in model(step).items() if name not in early})
        absent.step(other(step) | early)
    torch.testing.assert_close(flat(model), flat(other))


def test_a_renamed_or_unnamed_loss_does_not_join_nor_one_within_a_step():
    model = Net()
    first, second, penalty = model().values()
    named, unnamed = MSOO(sgd(model, lr=0)), MSOO(sgd(model, lr=0))
    named.step({"first": model()["first"]})
    unnamed.step([model()["first"]])
    with pytest.raises(ValueError, match="missing"):
        named.step({"frist": first, "second": second})
    with pytest.raises(ValueError, match="only a dict's new key may join"):
        unnamed.step([first, second])
    named.accumulate({"first": model()["first"]})
    with pytest.raises(ValueError, match="between steps"):
        named.step({"first": first, "penalty": penalty})


def test_a_search_asks_for_all_losses_from_the_start():
    model = Net()
    opt = MSOO(sgd(model))
    search = Search(opt, lambda: model(99)["first"], steps=40, restore=[model])
    with pytest.raises(ValueError, match="as None from the first step"):  # noqa: PT012
        for step in search(range(8)):
            opt.step(model(step) | ({"late": model(0)["first"]} if search.step > 20 else {}))


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("solver", ["gradnorm", "fairgrad"])
def test_a_run_resumes_exactly_when_its_schedule_assigns_after_the_load(name, solver):
    model, other = twins()
    opt, resumed = (MSOO(sgd(each), solver, refresh=4) for each in (model, other))
    for step in range(12):
        if step == 7:
            other.load_state_dict(model.state_dict())
            resumed.load_state_dict(opt.state_dict())
        for each, net in [(opt, model), (resumed, other)][: 1 + (step >= 7)]:
            if step >= 2:
                setattr(each, name, CHANGES[name])
            each.step(net(step))
    assert torch.equal(flat(model), flat(other))


def test_a_position_from_the_end_does_not_move_to_a_loss_that_joins():
    model = Net()
    opt = MSOO(sgd(model), exempt=-1)
    opt.step(model())
    with pytest.raises(ValueError, match="by its name"):
        opt.step(model() | {"late": model()["first"]})


def test_a_history_follows_a_run_back_to_before_a_loss_joined():
    model, history = Net(), History()
    opt = MSOO(sgd(model))

    def train(steps, **late):
        for _ in range(steps):
            opt.step(model() | {name: model()[like] for name, like in late.items()})
            history.record(opt.report)

    train(2)
    saved = opt.state_dict()
    train(3, late="first")
    opt.load_state_dict(saved)
    train(3)
    train(1, late="first")
    assert ["loss/late" in row for row in history.rows()] == [True] * 3 + [False] * 5 + [True]
