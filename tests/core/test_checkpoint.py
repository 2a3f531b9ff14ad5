"""A resumed run is the uninterrupted run, bit for bit."""

import json
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict

from gradcombine import MSOO, Solution, Solver
from tests.core.models import Net, assert_unchanged, flat, snapshot


class Stateful(Solver):
    """Uses every kind of state: random numbers, arrays of each rank, and the model's size."""

    needs = "rows"

    def initial_state(self, count):
        return {"calls": 0, "sums": [0] * count, "pairs": [[0] * count] * count}

    def solve(self, problem, state):
        memory = [block.memory + block.rows.square() for block in problem.blocks()]
        sizes = sum(matrix.sum(dim=1) for matrix in memory).numpy()
        state = {
            "calls": state["calls"] + 1,
            "sums": state["sums"] + problem.losses,
            "pairs": state["pairs"] + problem.gramian,
        }
        weights = problem.rng.uniform(1, 2, len(sizes)) * state["calls"] * state["sums"]
        return Solution(weights / sizes / state["pairs"].diagonal(), state, memory=memory)


OPTIONS = {
    "default": {},
    "random": {"solver": "pcgrad", "lam": 0},
    "auto": {"normalize": "auto", "refresh": 2},
    "everything": {"solver": Stateful(), "refresh": 3, "normalize": True, "exempt": "penalty"},
    "limited": {"normalize": "auto", "refresh": 3, "limits": {"penalty": 0.1}},
    "values": {"solver": "sum", "refresh": 3},
}


def build(options, seed, dtype=torch.float64):
    torch.manual_seed(seed)
    model = Net().to(dtype)
    groups = [{"params": model.trunk.parameters()}]
    groups.append({"params": [*model.first.parameters(), *model.second.parameters()], "lr": 0.03})
    return model, MSOO(torch.optim.Adam(groups, lr=0.01), **options)


def train(model, opt, steps):
    for step in steps:
        losses = model(step)
        # In conflict with the rest, so that PCGrad's random order matters.
        losses["contrary"] = 9 - 0.5 * losses["first"] - 0.3 * losses["second"]
        opt.step(losses)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("stop", [0, 1, 4])
@pytest.mark.parametrize("case", OPTIONS)
def test_resume_through_a_file(case, stop, dtype, tmp_path):
    model, opt = build(OPTIONS[case], 0, dtype)
    train(model, opt, range(stop))
    torch.save([model.state_dict(), opt.state_dict()], tmp_path / "run.pt")
    train(model, opt, range(stop, 9))

    resumed, resumed_opt = build(OPTIONS[case], 1, dtype)
    weights, state = torch.load(tmp_path / "run.pt", weights_only=True)
    resumed.load_state_dict(weights)
    resumed_opt.load_state_dict(state)
    train(resumed, resumed_opt, range(stop, 9))

    assert torch.equal(flat(resumed), flat(model))
    assert str(resumed_opt.report) == str(opt.report)


def test_a_random_solver_follows_torchs_seed():
    def run(seed):
        model, _ = build({}, 0)
        torch.manual_seed(seed)
        train(model, MSOO(torch.optim.SGD(model.parameters(), 0.01), "pcgrad", 0), range(5))
        return flat(model)

    assert torch.equal(run(1), run(1))
    assert not torch.equal(run(1), run(2))


@pytest.mark.filterwarnings("ignore:torch.distributed is (disabled|unavailable)")
@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("case", ["default", "everything"])
def test_resume_through_a_distributed_checkpoint(case, flatten, tmp_path):
    options = StateDictOptions(flatten_optimizer_state_dict=flatten)
    model, opt = build(OPTIONS[case], 0)
    train(model, opt, range(4))
    weights, state = get_state_dict(model, opt, options=options)
    dcp.save({"model": weights, "opt": state}, checkpoint_id=tmp_path)
    train(model, opt, range(4, 9))

    resumed, resumed_opt = build(OPTIONS[case], 1)
    weights, state = get_state_dict(resumed, resumed_opt, options=options)
    loaded = {"model": weights, "opt": state}
    dcp.load(loaded, checkpoint_id=tmp_path)
    set_state_dict(
        resumed,
        resumed_opt,
        model_state_dict=loaded["model"],
        optim_state_dict=loaded["opt"],
        options=options,
    )
    train(resumed, resumed_opt, range(4, 9))

    assert torch.equal(flat(resumed), flat(model))


@pytest.mark.parametrize(("version", "run"), [(1, "everything"), (2, "limited")])
def test_each_version_opens_and_continues_as_it_did(version, run):
    """The file holds that run after 4 steps, and its parameters after 9."""
    stored = torch.load(Path(__file__).with_name(f"state-v{version}.pt"), weights_only=True)
    model, opt = build(OPTIONS[run], 1)
    model.load_state_dict(stored["model"])
    opt.load_state_dict(stored["opt"])

    train(model, opt, range(4, 9))

    torch.testing.assert_close(flat(model), stored["continued"], rtol=0, atol=1e-10)


def test_a_pickle_of_version_2_continues_as_it_did():
    """It holds the same run, with an Adam for each group."""
    model, opt = torch.load(Path(__file__).with_name("pickle-v2.pt"), weights_only=False)
    train(model, opt, range(4, 9))
    expected = torch.load(Path(__file__).with_name("state-v2.pt"))["continued"]
    torch.testing.assert_close(flat(model), expected, rtol=0, atol=1e-10)


def test_a_plain_optimizers_checkpoint_loads_and_the_reverse():
    model, opt = build({}, 0)
    train(model, opt, range(3))
    _, other = build({}, 0)

    other.inner.load_state_dict(opt.state_dict())
    plain = other.inner.state_dict()
    del plain["param_groups"][0]["msoo"]
    opt.load_state_dict(plain)
    opt.step(model())

    assert opt.report.step == 1
    assert opt.state[model.first.weight]["step"] == 4


def edited(**changes):
    return lambda text: json.dumps({**json.loads(text), **changes})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (edited(version=99), "format version 99.*Upgrade"),
        (edited(solver="MGDA"), "saved with the solver MGDA, not FairGrad"),
        (edited(history=[1]), "damaged"),
        (edited(solver_rows=[0]), "damaged"),
        (edited(solver_state={"other": 1}), "other state"),
        (lambda text: text[:50], "damaged"),
        (lambda text: "[]", "damaged"),
    ],
)
def test_a_state_that_cannot_be_used_changes_nothing(edit, message):
    model, opt = build({}, 0)
    train(model, opt, range(2))
    state = snapshot(model, opt)[1]
    state["param_groups"][0]["msoo"] = edit(state["param_groups"][0]["msoo"])
    train(model, opt, range(2))
    before = snapshot(model, opt)

    with pytest.raises(ValueError, match=message):
        opt.load_state_dict(state)

    assert_unchanged(before, model, opt)


def test_a_models_state_is_not_an_optimizers():
    model, opt = build({}, 0)
    with pytest.raises(ValueError, match="not an optimizer's state"):
        opt.load_state_dict(model.state_dict())
