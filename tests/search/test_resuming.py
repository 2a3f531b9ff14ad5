"""A search resumes bit for bit, and what a release stored still opens."""

import io
import json
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from tests.search.runs import Training, assert_same_state, kept


class Jittered(torch.utils.data.Dataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index] + 0.1 * torch.randn(3, device=self.rows.device)


def shuffled(training):
    return DataLoader(Jittered(training.x), 8, shuffle=True)


def endless(training):
    while True:
        yield torch.randn(8, 3, device=training.device)


def cycled(training):
    while True:
        yield from shuffled(training)


def with_lasting_workers(training):
    return DataLoader(training.x.cpu(), 8, shuffle=True, num_workers=1, persistent_workers=True)


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (shuffled, {"refresh": 7}),
        (cycled, {"solver": "sum", "lam": 0}),
        pytest.param(with_lasting_workers, {}, marks=pytest.mark.slow),
    ],
)
def test_a_checkpoint_from_any_step_resumes_bit_for_bit(source, options, device):
    whole, saved = Training(device, **options), []
    search = whole.search()
    for count, batch in enumerate(search(source(whole))):
        whole.step(batch)
        if count in (95, 179):
            saved.append(through_a_file(search.state_dict()))
    state = whole.state()

    for checkpoint in saved:
        fresh = Training(device, seed=1, **options)
        resumed = fresh.search()
        resumed.load_state_dict(checkpoint)
        torch.rand(3)
        fresh.run(resumed, source(fresh))
        assert resumed.rows() == search.rows()
        assert_same_state(fresh.state(), state)


@pytest.mark.parametrize(("source", "leave_at"), [(shuffled, 10), (endless, 70)])
def test_a_loop_that_was_left_goes_on_as_if_it_had_not_been(source, leave_at):
    whole = Training()
    expected, state = whole.run(whole.search(steps=40), source(whole)), whole.state()
    training = Training()
    search, batches = training.search(steps=40), source(training)
    for count, batch in enumerate(search(batches)):
        training.step(batch)
        if count == leave_at:
            break
    torch.rand(3)
    assert training.run(search, batches).rows() == expected.rows()
    assert_same_state(training.state(), state)


def with_version(state, version):
    return {**state, "search": json.dumps({**json.loads(state["search"]), "version": version})}


def with_another_group(state):
    state["run"]["optimizer"]["param_groups"] *= 2
    return state


def with_a_wider_layer(state):
    state["run"]["objects"][0]["state"]["4.weight"] = torch.ones(1, 7)
    return state


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda state: with_version(state, 2), {}, "version 2.*Upgrade"),
        (lambda state: state["run"]["optimizer"], {}, "is not a search's"),
        (lambda state: {**state, "search": state["search"][:50]}, {}, "damaged"),
        (lambda state: state, {"steps": 80}, "Build the Search with steps=60, budget=3.0"),
        (with_another_group, {}, "it has 2 parameter groups"),
        (with_a_wider_layer, {}, r"(?s)does not fit.*4\.weight"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(spoil, options, message):
    training = Training()
    search = training.search(**options)
    with pytest.raises(ValueError, match=message):
        search.load_state_dict(spoil(version_1()))
    assert (search.step, training.opt.priorities) == (0, None)
    assert_same_state(training.state(), Training().state())


def version_1():
    """Saved by ``Training().search()`` on ``shuffled`` batches, within its second round."""
    return torch.load(Path(__file__).with_name("search-v1.pt"), weights_only=True)


def test_version_1_opens_whole_and_goes_on():
    training, stored = Training(seed=1), version_1()
    search = training.search()
    search.load_state_dict(stored)
    assert search.step == training.scheduler.last_epoch == len(training.history.rows()) == 20
    assert training.opt.priorities == kept(search)[0]["weights"]
    torch.testing.assert_close(training.model.state_dict(), stored["run"]["objects"][0]["state"])
    assert search.state_dict()["search"] == stored["search"]

    training.run(search, shuffled(training))
    assert training.opt.report.step == 60
    assert kept(search)[-1]["score"] < kept(search)[0]["score"]
