"""The default length of a step, and ``max_grad_norm``."""

import copy

import pytest
import torch
from torch import nn, optim

from gradcombine import MSOO, FairGrad
from tests.core.models import Net, count_passes, flat, flat_grad, jacobian, sgd, twins

pytestmark = pytest.mark.filterwarnings("error::gradcombine.GradcombineWarning")


def split_between_adam_and_sgd(params):
    first, *rest = params
    return [optim.Adam([first]), optim.SGD(rest)]


def compute_direction(make, **options):
    torch.manual_seed(0)
    model = Net()
    MSOO(make(list(model.parameters())), **options).backward(model())
    return flat_grad(model.parameters()), jacobian(model().values(), model.parameters()).sum(0)


@pytest.mark.parametrize("solver", ["fairgrad", "mgda", "trimmed-mean"])
@pytest.mark.parametrize("make", [optim.SGD, optim.ASGD, split_between_adam_and_sgd])
def test_sgd_takes_a_step_of_the_plain_sums_length(make, solver):
    direction, plain_sum = compute_direction(make, solver=solver)
    assert direction.norm().item() == pytest.approx(plain_sum.norm().item())


@pytest.mark.parametrize(
    ("make", "lam"),
    [
        *((getattr(optim, name), 0.5) for name in ("Adam", "AdamW", "RMSprop", "Adagrad", "Rprop")),
        (optim.SGD, 0),
        (optim.SGD, [0, 0, 0]),
    ],
)
def test_normalizing_optimizers_and_the_published_solver_keep_their_length(make, lam):
    direction, _ = compute_direction(make, solver=FairGrad(alpha=1), lam=lam)
    assert direction.norm().item() == pytest.approx(3**0.5)  # That of Nash-MTL's every step.


@pytest.mark.parametrize("solver", ["sum", "famo", "dwa", "mean"])
def test_a_solver_of_loss_values_keeps_sgds_rate_in_one_pass(solver):
    model = Net()
    passes = count_passes(model.trunk[0].weight)
    opt = MSOO(sgd(model), solver)
    opt.step(model())
    assert len(passes) == 1
    assert opt.report.effective_weights.sum() == pytest.approx(3)


def step_in_parts(opt, model, step):
    opt.backward(model(step))
    opt.step()
    opt.zero_grad()


def step_with_scaler(opt, model, step):
    opt.scaler = opt.scaler or torch.amp.GradScaler(next(model.parameters()).device.type, 1024.0)
    opt.step(model(step))


ENTRY_POINTS = {
    "step": lambda opt, model, step: opt.step(model(step)),
    "closure": lambda opt, model, step: opt.step(lambda: model(step)),
    "parts": step_in_parts,
    "scaler": step_with_scaler,
}


@pytest.mark.parametrize("max_norm", [0.05, 1e3])
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_max_grad_norm_equals_clipping_the_plain_sum(entry_point, max_norm, device):
    model, reference = (net.float().to(device) for net in twins())
    opt, plain = MSOO(sgd(model), "sum", 0, max_grad_norm=max_norm), sgd(reference)
    for step in range(3):
        ENTRY_POINTS[entry_point](opt, model, step)
        sum(reference(step).values()).backward()
        nn.utils.clip_grad_norm_(reference.parameters(), max_norm)
        plain.step()
        plain.zero_grad()
    torch.testing.assert_close(flat(model), flat(reference))


def test_max_grad_norm_counts_sparse_gradients():
    model = nn.Sequential(nn.Embedding(5, 3, sparse=True), nn.Linear(3, 2))
    before = flat(copy.deepcopy(model))
    opt = MSOO(sgd(model, lr=1), max_grad_norm=0.01)
    opt.step(model(torch.tensor([1, 1, 4])).square().mean(dim=0))
    assert (flat(model) - before).norm().item() == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("max_norm", [0, -1, float("nan"), "1"])
def test_an_invalid_max_grad_norm_is_refused(max_norm):
    with pytest.raises(ValueError, match="max_grad_norm must be"):
        MSOO(sgd(Net()), max_grad_norm=max_norm)


def test_lbfgs_refuses_max_grad_norm():
    with pytest.raises(ValueError, match="Leave max_grad_norm out"):
        MSOO(optim.LBFGS(Net().parameters()), max_grad_norm=1)


def test_a_stationary_point_is_reported_without_a_warning():
    x = torch.zeros(1, requires_grad=True)
    opt = MSOO(optim.Adam([x]))
    opt.step([(x - 1) ** 2, (x + 1) ** 2])
    assert "stationary" in opt.report.fallback
    assert x.item() == pytest.approx(0, abs=1e-6)
