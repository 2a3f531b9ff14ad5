"""A checkpoint restores the options, as torch's restores a learning rate."""

import io
import json

import pytest
import torch

from gradcombine import MSOO, AdaptiveLambda, FairGrad, Search
from tests.core.models import Net, flat, sgd, twins


def reload_state(state):
    torch.save(state, buffer := io.BytesIO())
    buffer.seek(0)
    return torch.load(buffer, weights_only=True)


@pytest.mark.parametrize(
    "options",
    [
        {"limits": {"first": 0.1}, "priorities": {1: 3.0}, "max_grad_norm": 0.5},
        {"lam": AdaptiveLambda(0.5, sum_to_n=True), "refresh": 3, "exempt": -1},
        {"lam": {"first": 0.1, 1: 2, "penalty": 0}, "normalize": "auto", "length": "solver"},
        {"lam": [0.1, 0.2, 0.3], "priorities": [1, 2, 3], "on_nonfinite": "skip"},
        {"solve_on": "trunk"},
    ],
    ids=lambda options: ",".join(options),
)
def test_a_run_resumes_exactly_without_its_options(options):
    model, other = twins()
    if "solve_on" in options:
        options = {"solve_on": list(model.trunk.parameters())}
    opt, resumed = MSOO(sgd(model), **options), MSOO(sgd(other), priorities={"first": 9})
    for step in range(4):
        opt.step(model(step))
    other.load_state_dict(model.state_dict())
    resumed.load_state_dict(reload_state(opt.state_dict()))
    for step in range(4, 9):
        opt.step(model(step))
        resumed.step(other(step))
    assert torch.equal(flat(model), flat(other))
    for name in options.keys() - {"solve_on"}:
        assert getattr(resumed, name) == getattr(opt, name)


def test_a_solver_with_other_arguments_is_refused():
    opt = MSOO(sgd(model := Net()), FairGrad(alpha=2))
    opt.step(model())
    with pytest.raises(ValueError, match=r"saved with the solver FairGrad\(alpha=2"):
        MSOO(sgd(model)).load_state_dict(opt.state_dict())


def test_a_plain_optimizers_checkpoint_leaves_the_options_alone():
    opt = MSOO(sgd(model := Net()), limits={"first": 1})
    opt.load_state_dict(sgd(model).state_dict())
    assert opt.limits == {"first": 1}


def test_a_version_2_run_keeps_its_step_length_when_saved_again():
    model = Net()
    opt = MSOO(sgd(model), FairGrad(alpha=1))
    opt.step(model())
    state = opt.state_dict()
    record = json.loads(state["param_groups"][0]["msoo"])
    del record["settings"]
    state["param_groups"][0]["msoo"] = json.dumps(record | {"version": 2})
    for _ in range(2):
        opt = MSOO(sgd(model), FairGrad(alpha=1))
        opt.load_state_dict(state)
        before = flat(model)
        opt.step(model())
        assert (flat(model) - before).norm().item() == pytest.approx(0.02 * 3**0.5)
        state = opt.state_dict()


def test_a_checkpoint_from_within_a_search_still_raises_on_nan():
    opt = MSOO(sgd(model := Net()))
    search = Search(opt, lambda: model(99)["first"], steps=20, restore=[model])
    for step in search(range(8)):
        opt.step(model(step))
        state = opt.state_dict()
    resumed = MSOO(sgd(model))
    resumed.load_state_dict(state)
    with pytest.raises(FloatingPointError):
        resumed.step({name: torch.nan * loss for name, loss in model().items()})
