"""``features=``: the solve at a shared representation, against a literal version of it."""

import copy
import math
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from gradcombine import MSOO, FairGrad
from tests.core.models import assert_unchanged, count_passes, flat_grad, jacobian, sgd, snapshot

LAM = 0.5


class Net(nn.Module):
    """Each shape gives three losses and the features, in a graph that is awkward in its own way."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.neck = nn.Linear(5, 6), nn.Linear(6, 6), nn.Linear(6, 6)
        self.heads = nn.ModuleList(nn.Linear(6, 1) for _ in range(3))
        self.double()

    def forward(self, shape="heads", seed=0):
        x = torch.randn(8, 5, generator=torch.Generator().manual_seed(seed)).to(self.first.weight)
        early = self.first(x).tanh()
        if shape.endswith("checkpoint"):
            late = checkpoint(self.second, early, use_reentrant=shape.startswith("reentrant"))
        else:
            late = self.second(early)
        features, inputs = late, [late] * 3
        if shape == "neck":
            inputs = [self.neck(late).tanh()] * 3
        elif shape == "bypass":
            inputs[1] = late + early
        elif shape == "tied":
            inputs[1] = self.second(late)
        elif shape == "nested":
            features, inputs[1] = [early, late], early
        elif shape == "branches":
            features = [late, self.neck(early)]
            inputs[1:] = features[1], late * features[1]
        elif shape == "one output of two":
            features, other = torch.cat([late, early], dim=1).split(6, dim=1)
            inputs = [features, features, features * other]
        elif shape == "hooked":
            late.register_hook(lambda gradient: gradient / 4)
        triples = enumerate(zip(self.heads, inputs, strict=True))
        losses = [3**i * (head(z) - x[:, i : i + 1]).square().mean() for i, (head, z) in triples]
        if shape == "penalty":
            losses[2] = 0.1 * sum(param.square().sum() for param in self.parameters())
        return losses, features


SHAPES = [
    "heads",
    "neck",
    "penalty",
    "branches",
    "checkpoint",
    "bypass",
    "tied",
    "nested",
    "one output of two",
    "hooked",
    "reentrant checkpoint",
]


def literal_weights(losses, features):
    """FairGrad by a fixed-point iteration on the surrogates' own gradients at the features."""
    features = [features] if isinstance(features, torch.Tensor) else features
    rows = jacobian(losses, features)
    inside = [i for i, row in enumerate(rows) if row.any()]
    total = sum(losses[i] for i in inside)
    surrogates = jacobian([losses[i] + LAM * total for i in inside], features)
    gramian, w = surrogates @ surrogates.T, rows.new_ones(len(inside))
    for _ in range(200):
        w = (w * (gramian @ w) ** -0.5).sqrt()
    mixed = w + LAM * w.sum()
    weights = rows.new_ones(len(losses))
    weights[inside] = mixed * rows[inside].sum(0).norm() / (mixed @ rows[inside]).norm()
    return weights


def backward_weighted(weights, losses):
    sum(weight * loss for weight, loss in zip(weights, losses, strict=True)).backward()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_gradient_is_that_of_the_weighted_sum_with_literal_weights(shape, device):
    model = Net().to(device)
    twin = copy.deepcopy(model)
    opt = MSOO(sgd(model), lam=LAM)

    losses, features = model(shape)
    opt.backward(losses, features=features)

    weights = literal_weights(*twin(shape))
    backward_weighted(weights, twin(shape)[0])
    np.testing.assert_allclose(opt.report.effective_weights, weights.cpu(), rtol=1e-7)
    torch.testing.assert_close(flat_grad(model.parameters()), flat_grad(twin.parameters()))


@pytest.mark.parametrize(("shape", "through_head"), [("heads", 1), ("penalty", 1), ("bypass", 2)])
def test_the_trunk_takes_one_pass_and_a_clean_cut_spares_the_heads_a_second(shape, through_head):
    model, head_passes = Net(), []
    trunk_passes = count_passes(model.first.weight)
    losses, features = model(shape)
    losses[0].register_hook(lambda gradient: head_passes.append(1))

    MSOO(sgd(model)).step(losses, features=features)

    assert (len(trunk_passes), len(head_passes)) == (1, through_head)


def test_the_first_micro_batch_sets_the_weights_for_all():
    model = Net()
    twin, opt = copy.deepcopy(model), MSOO(sgd(model), lam=LAM)

    for seed, call in enumerate([opt.accumulate, opt.backward]):
        losses, features = model(seed=seed)
        call(losses, features=features)

    weights = literal_weights(*twin(seed=0))
    for seed in range(2):
        backward_weighted(weights, twin(seed=seed)[0])
    torch.testing.assert_close(flat_grad(model.parameters()), flat_grad(twin.parameters()))


def test_combine_and_a_scaler_change_nothing():
    model = Net().float()
    twin, scaler = copy.deepcopy(model), torch.amp.GradScaler("cpu", 1024.0)
    opt = MSOO(sgd(model), FairGrad(alpha=2), length="solver", scaler=scaler)
    plain = MSOO(sgd(twin), FairGrad(alpha=2), length="solver")

    losses, features = model()
    scaler.scale(opt.combine(torch.stack(losses), last=True, features=features)).backward()
    scaler.unscale_(opt)
    losses, features = twin()
    plain.backward(losses, features=features)

    torch.testing.assert_close(flat_grad(model.parameters()), flat_grad(twin.parameters()))


def test_refresh_holds_the_weights_and_a_checkpoint_keeps_them():
    model = Net()
    opt, resumed = (MSOO(sgd(model, lr=1e-3), refresh=2) for _ in range(2))
    losses, features = model()
    opt.step(losses, features=features)
    resumed.load_state_dict(opt.state_dict())

    losses, features = model(seed=1)
    resumed.step(losses, features=features)

    assert resumed.report.stale
    np.testing.assert_array_equal(resumed.report.effective_weights, opt.report.effective_weights)


def test_a_loss_absent_from_the_first_micro_batch_is_still_normalised():
    model = Net()
    opt = MSOO(sgd(model, lr=0), normalize=True)

    def share_of_the_large_loss(absent):
        losses, features = model()
        opt.accumulate([*losses[:2], None if absent else 1e4 * losses[2]], features=features)
        losses, features = model(seed=1)
        opt.step([*losses[:2], 1e4 * losses[2]], features=features)
        return opt.report.effective_weights[2] / opt.report.effective_weights[0]

    usual = share_of_the_large_loss(absent=False)
    assert 0.5 < share_of_the_large_loss(absent=True) / usual < 2


def test_a_plain_solver_does_not_drop_a_loss_that_comes_in_a_later_micro_batch():
    model = Net()
    opt = MSOO(sgd(model), lam=0)
    losses, features = model()
    opt.accumulate([*losses[:2], None], features=features)
    opt.backward(model(seed=1)[0])
    assert model.heads[2].weight.grad.any()


def test_a_solver_of_loss_values_also_takes_one_pass_a_micro_batch():
    model = Net()
    opt, passes = MSOO(sgd(model), "dwa"), count_passes(model.first.weight)
    for call in (opt.accumulate, opt.backward):
        losses, features = model("penalty")
        call(losses, features=features)
    assert len(passes) == 2
    assert opt.report.balanced.tolist() == [True, True, False]


def test_a_batch_with_no_task_takes_the_penalty_as_given():
    model = Net()
    losses, features = model("penalty")
    MSOO(sgd(model)).backward([None, None, losses[2]], features=features)
    torch.testing.assert_close(model.first.weight.grad, 0.2 * model.first.weight)


def test_several_losses_that_miss_the_features_give_a_warning_unless_exempt():
    model = Net()

    def step(**options):
        losses, features = model()
        copied = features.clone()
        MSOO(sgd(model), **options).step([*losses[:2], copied.square().mean()], features=copied)

    with pytest.warns(RuntimeWarning, match=r"\['loss_0', 'loss_1'\] are not computed from"):
        step()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        step(exempt=[0, 1])


def test_reentrant_checkpointing_in_a_head_is_refused():
    model = Net()
    _, features = model()
    losses = [checkpoint(head, features, use_reentrant=True).mean() for head in model.heads]
    with pytest.raises(RuntimeError, match="in a head"):
        MSOO(sgd(model)).step(losses, features=features)


def test_an_absent_loss_leaves_its_head_alone():
    model = Net()
    losses, features = model()
    MSOO(sgd(model)).backward([*losses[:2], None], features=features)
    assert model.heads[2].weight.grad is None
    assert model.heads[1].weight.grad.any()


@pytest.mark.parametrize("shape", ["heads", "bypass"])
@pytest.mark.parametrize("fault", ["value", "gradient"])
def test_a_nan_changes_nothing(shape, fault):
    model = Net()
    opt = MSOO(sgd(model))
    before = snapshot(model, opt)
    losses, features = model(shape)
    losses[1] = losses[1] * math.nan if fault == "value" else (0 * losses[1]).sqrt()

    with pytest.raises(FloatingPointError, match="'loss_1'"):
        opt.step(losses, features=features)

    assert_unchanged(before, model, opt)


def test_an_overflow_makes_the_scaler_back_off():
    model, scaler = Net().float(), torch.amp.GradScaler("cpu", 2.0**30)
    opt = MSOO(sgd(model), scaler=scaler)
    before = snapshot(model, opt)
    with torch.autocast("cpu", torch.float16):
        losses, features = model()

    opt.step(losses, features=features)

    assert scaler.get_scale() == 2.0**29
    assert_unchanged(before, model, opt)


@pytest.mark.parametrize(
    ("options", "spoil", "message"),
    [
        ({}, lambda z: z.detach(), "no graph"),
        ({}, lambda z: z.clone(), "very tensor that the heads read"),
        ({}, lambda z: {"z": z}, "tensor that the trunk returned"),
        ({}, lambda z: [], "tensor that the trunk returned"),
        ({}, lambda z: [z, None], "Found NoneType"),
        ({}, lambda z: z.to_sparse(), "Found torch.sparse_coo"),
        ({"solver": "graddrop"}, lambda z: z, "GradDrop reads"),
        ({"solve_on": True}, lambda z: z, "features and solve_on"),
    ],
)
def test_mistakes_are_named_and_change_nothing(options, spoil, message):
    model = Net()
    if "solve_on" in options:
        options = {"solve_on": model.first.parameters()}
    opt = MSOO(sgd(model), **options)
    before = snapshot(model, opt)
    losses, features = model()

    with pytest.raises((TypeError, ValueError), match=message):
        opt.step(losses, features=spoil(features))

    assert_unchanged(before, model, opt)


def test_features_without_losses_are_refused():
    model = Net()
    with pytest.raises(TypeError, match=r"backward\(losses\)"):
        MSOO(sgd(model)).step(features=model()[1])


@pytest.mark.parametrize("activation", [torch.nn.Tanh, torch.nn.ReLU, torch.nn.SiLU])
def test_a_loss_that_differentiates_by_the_inputs_is_refused(activation):
    trunk, head = torch.nn.Sequential(torch.nn.Linear(2, 4), activation()), torch.nn.Linear(4, 1)
    opt = MSOO(torch.optim.Adam([*trunk.parameters(), *head.parameters()]))
    x = torch.randn(8, 2, requires_grad=True)
    u = head(features := trunk(x))
    (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
    with pytest.raises(ValueError, match="'residual' appears to differentiate"):
        opt.step({"fit": u.square().mean(), "residual": slope.square().mean()}, features=features)
    assert not opt.state


def test_inputs_that_require_a_gradient_are_accepted_beside_a_weight_penalty():
    trunk, head = torch.nn.Linear(2, 4), torch.nn.Linear(4, 2)
    opt = MSOO(torch.optim.Adam([*trunk.parameters(), *head.parameters()]))
    features = trunk(torch.randn(8, 2, requires_grad=True))
    first, second = head(features).square().mean(dim=0)
    opt.step([first + trunk.weight.square().sum(), second], features=features)
    assert opt.report.balanced.all()


def test_inputs_that_require_a_gradient_are_accepted_beside_a_skip_connection():
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(torch.nn.Linear(2, 2) for _ in range(3))
    inputs, gradients = torch.randn(8, 2), []
    for requires_grad in (False, True):
        opt = MSOO(torch.optim.Adam(layers.parameters()))
        opt.zero_grad()
        hidden = layers[0](inputs.requires_grad_(requires_grad)).tanh()
        outputs = layers[2](features := layers[1](hidden)) + hidden
        opt.backward(outputs.square().mean(dim=0), features=features)
        gradients.append([param.grad for param in layers.parameters()])
    torch.testing.assert_close(*gradients)
