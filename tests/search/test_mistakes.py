"""Each mistake gets a message with its cure, and costs no finished round."""

import copy
import math
import pickle

import pytest
import torch

from gradcombine import Search
from tests.search.runs import Pulls, Training, assert_same_state


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 19}, "too few for a round, which takes 20"),
        ({"steps": 1e3}, "steps must be a whole number"),
        ({"budget": 1}, "over 1"),
        ({"budget": math.inf}, "finite"),
        ({"budget": 1.2}, r"Raise it to 1\.34"),
        ({"score": 0.25}, "without calling it"),
        ({"restore": ()}, r"\(6, 3\), and 5 more, would be trained but not restored"),
        ({"restore": [3]}, "has a int, which Search cannot rewind"),
    ],
)
def test_bad_arguments_are_refused_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Training().search(**options)


def test_a_plain_optimizer_is_told_how_to_be_wrapped():
    with pytest.raises(TypeError, match='solver="sum", lam=0'):
        Search(Pulls().opt.inner, float, steps=20)


def test_a_parameter_outside_the_model_must_be_restored_whoever_trains_it():
    training, extra = Training(), torch.zeros(4, 1, requires_grad=True)
    other = torch.optim.SGD([extra])
    with pytest.raises(ValueError, match=r"shape \(4, 1\) would be trained but not restored"):
        training.search(restore=[training.model, other])
    training.search(restore=[training.model, other, extra])
    training.search(restore=training.model)


@pytest.mark.parametrize(
    ("batches", "score", "message"),
    [
        (lambda given: [], None, "batches are empty"),
        (iter, None, "ran out after 7 and cannot be started again"),
        (len, None, "iterable of batches, not a int"),
        (list, lambda: None, "one number, on every rank, not a NoneType"),
        (list, lambda: torch.ones(3), r"Tensor of shape \(3,\)"),
    ],
)
def test_bad_batches_or_a_bad_score_leave_the_run_as_it_was(batches, score, message):
    training = Training()
    with pytest.raises((TypeError, ValueError), match=message):
        training.run(training.search(score), batches(training.batches))
    assert_same_state(training.state(), Training().state())


def with_fixed_priorities(pulls):
    pulls.opt.priorities = [1, 2]
    pulls.opt.step(pulls.losses())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda pulls: None, "took no step"),
        (lambda pulls: pulls.opt.accumulate(pulls.losses()), "a list of micro-batches"),
        (with_fixed_priorities, "assigns opt.priorities"),
        (lambda pulls: pulls.opt.step([sum(pulls.losses())]), "nothing to search"),
    ],
)
def test_a_body_that_cannot_be_searched(body, message):
    pulls = Pulls()
    with pytest.raises((RuntimeError, ValueError), match=message):
        [body(pulls) for _ in pulls.search()(range(3))]
    assert pulls.x.item() == 0


@pytest.mark.parametrize("value", [0.5, math.nan])
def test_a_score_that_never_changes_is_warned_of_and_changes_no_weight(value):
    pulls = Pulls()
    with pytest.warns(RuntimeWarning, match="for every branch so far") as caught:
        search = pulls.run(pulls.search(lambda: value, steps=60))
    assert [warning.filename.endswith("runs.py") for warning in caught] == [True]
    assert search.weights == {"loss_0": 1, "loss_1": 1}
    assert "never changed" in str(search)


def test_a_scheduler_that_is_not_rewound_is_refused_and_the_model_is_restored():
    training = Training()
    before = copy.deepcopy(training.model.state_dict())
    with pytest.raises(RuntimeError, match="the scheduler in restore"):
        training.run(training.search(steps=20, restore=[training.model, training.history]))
    torch.testing.assert_close(training.model.state_dict(), before)


def test_a_search_refuses_pickling():
    with pytest.raises(TypeError, match="state_dict"):
        pickle.dumps(Training().search(steps=20))


@pytest.mark.filterwarnings("error")
def test_a_right_loop_gets_no_warning_but_a_second_one_does():
    training = Training()
    search = training.run(training.search(steps=20))
    with pytest.warns(RuntimeWarning, match="One loop covers every epoch"):
        assert list(search(training.batches)) == []


def test_two_loops_cannot_be_open_at_once():
    search = Pulls().search()
    next(first := iter(search(range(3))))
    with pytest.raises(RuntimeError, match="still open"):
        next(iter(search(range(3))))
    first.close()
    assert next(iter(search(range(3)))) == 0


def test_a_rewound_plateau_scheduler_may_give_the_branches_different_rates():
    training, rates = Training(), {}
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(training.opt, factor=0.9, patience=0)
    search = training.search(steps=20, restore=[training.model, scheduler])
    for batch in search(training.batches):
        training.opt.step(training.losses(batch))
        is_improving = training.opt.priorities is None  # Only the incumbent has none.
        scheduler.step(-search.step if is_improving else 0)
        rates.setdefault(search.step, set()).add(training.opt.param_groups[0]["lr"])
    assert search.step == 20
    assert max(map(len, rates.values())) > 1
