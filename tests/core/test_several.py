"""One MSOO over several optimizers."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    get_optimizer_state_dict,
    set_optimizer_state_dict,
)
from torch.optim import SGD, Adam, AdamW, SparseAdam
from torch.optim.lr_scheduler import OneCycleLR, StepLR

from gradcombine import MSOO, Search
from tests.core.models import Net, assert_unchanged, flat, sgd, snapshot, twins

pytestmark = pytest.mark.filterwarnings("error")


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(20, 4, sparse=True), nn.Linear(4, 2)

    def forward(self, step=0):
        rows = torch.arange(step, step + 5, device=self.head.weight.device)
        return list((self.head(self.table(rows)) - 1).square().mean(dim=0))


def muon_and_adamw(model):
    matrices, rest = ([p for p in model.parameters() if p.ndim == n] for n in (2, 1))
    return [torch.optim.Muon(matrices, lr=0.01), AdamW(rest, lr=0.02)]


def adam_and_sparse_adam(model):
    return [Adam(model.head.parameters(), 0.01), SparseAdam(model.table.parameters(), 0.03)]


CASES = pytest.mark.parametrize(
    ("make", "split"), [(lambda: Net().float(), muon_and_adamw), (Embedded, adam_and_sparse_adam)]
)


@CASES
@pytest.mark.parametrize("scheduled", ["together", "apart"])
def test_each_steps_on_the_one_combined_gradient_with_schedulers_and_a_scaler(
    make, split, scheduled, device
):
    other = copy.deepcopy(model := make().to(device))
    parts, by_hand = split(model), split(other)
    opt = MSOO(parts, scaler=torch.amp.GradScaler(device.type, 64.0), length="solver")
    solving = MSOO(sgd(other, lr=0), length="solver")
    schedulers = [StepLR(each, 1, 0.7) for each in ([opt] if scheduled == "together" else parts)]
    schedulers += [StepLR(each, 1, 0.7) for each in by_hand]
    for step in range(4):
        opt.step(model(step))
        solving.backward(other(step))
        for each in [*by_hand, solving, *schedulers]:
            each.step()
        solving.zero_grad()
    torch.testing.assert_close(flat(model), flat(other))


def test_an_overflow_stops_all_of_them():
    model = Net().float()
    opt = MSOO(muon_and_adamw(model), scaler=torch.amp.GradScaler("cpu", 2.0**127))
    before = flat(model)
    opt.step({name: 1e3 * loss for name, loss in model().items()})
    assert opt.report.skipped
    assert torch.equal(flat(model), before)
    assert len(opt.state) == 0


@CASES
@pytest.mark.parametrize("way", ["state_dict", "distributed checkpoint", "pickle"])
def test_a_resumed_run_is_the_same_bit_for_bit(make, split, way):
    model = make()
    opt = MSOO(split(model), "famo")
    for step in range(3):
        opt.step(model(step))
    resumed = MSOO(split(other := copy.deepcopy(model)), "famo")
    if way == "pickle":
        other, resumed = pickle.loads(pickle.dumps((model, opt)))
    elif way == "state_dict":
        torch.save(opt.state_dict(), file := io.BytesIO())
        resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    else:
        resumed.step(
            other()
        )  # Or torch would make a state from dense zeros, and SparseAdam refuse.
        other.load_state_dict(model.state_dict())
        state = copy.deepcopy(get_optimizer_state_dict(model, opt))
        set_optimizer_state_dict(other, resumed, state)
    for step in range(3, 6):
        opt.step(model(step))
        resumed.step(other(step))
    assert torch.equal(flat(model), flat(other))


def test_a_state_in_another_order_is_refused_and_nothing_changes():
    model = Embedded()
    opt = MSOO(adam_and_sparse_adam(model))
    opt.step(model())
    before = snapshot(model, opt)
    with pytest.raises(ValueError, match="in the same order"):
        opt.load_state_dict(MSOO(adam_and_sparse_adam(model)[::-1]).state_dict())
    assert_unchanged(before, model, opt)


def test_optimizers_of_other_kinds_do_not_take_each_others_state():
    first, second = (torch.ones(2, requires_grad=True) for _ in range(2))
    saved = MSOO([SGD([first]), Adam([second])]).state_dict()
    with pytest.raises(ValueError, match="in the same order"):
        MSOO([Adam([second]), SGD([first])]).load_state_dict(saved)


def test_closures_hooks_state_and_a_search():
    model, other = twins()
    opt = MSOO([Adam(model.trunk.parameters()), Adam([*model.parameters()][2:])])
    one, calls = MSOO(Adam(other.parameters())), []
    opt.register_step_pre_hook(lambda *_: calls.append(flat(model)))
    opt.register_step_post_hook(lambda *_: calls.append(flat(model)))
    before = flat(model)
    for each, net in [(opt, model), (one, other)]:
        each.step(net)
    assert torch.equal(torch.stack(calls), torch.stack([before, flat(other)]))
    for each, net in [(opt, model), (one, other)]:
        for step in Search(each, lambda n=net: n(9)["first"], steps=20, restore=[net])(range(5)):
            each.step(net(step))
    assert torch.equal(flat(model), flat(other))
    for param, entries in list(opt.state.items()):
        opt.state[param] = dict(entries)
    assert [len(each.state) for each in opt.inner.optimizers] == [2, 4]


def test_what_cannot_work_is_refused():
    model = Net()
    with pytest.raises(ValueError, match="updated twice"):
        MSOO([sgd(model), sgd(model.trunk)])
    with pytest.raises(ValueError, match="Wrap it alone"):
        MSOO([sgd(model.first), torch.optim.LBFGS(model.trunk.parameters())])
    for given in ([], list(model.parameters())):
        with pytest.raises(TypeError, match="or a list of them"):
            MSOO(given)
    opt = MSOO(muon_and_adamw(model))
    with pytest.raises(TypeError, match="the one that trains it"):
        opt.add_param_group({"params": [torch.ones(1, requires_grad=True)]})
    with pytest.raises(ValueError, match="cycle_momentum"):
        OneCycleLR(opt, 0.1, total_steps=9)
