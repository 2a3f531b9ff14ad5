"""Autocast, half-precision parameters and the GradScaler."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.amp import GradScaler

from gradcombine import MSOO
from tests.loops.problem import (
    CLIP,
    assert_same,
    assert_unchanged,
    bare,
    batches,
    build,
    msoo,
    sgd,
    snapshot,
    solvers,
    train,
    under_autocast,
)

HALVES = [(torch.bfloat16, 1e-2), (torch.float16, 1e-3)]


def scaled(model, scale=1024.0, inner=None, **options):
    scaler = GradScaler(next(model.parameters()).device.type, init_scale=scale)
    return msoo(inner or sgd(model), scaler=scaler, **options)


def overflowing(losses):
    """The losses, made too steep for any scale while their values stay as they were."""
    return {**losses, "a": losses["a"] + 1e37 * (losses["a"] - losses["a"].detach())}


@pytest.mark.parametrize(("dtype", "tolerance"), HALVES)
def test_autocast(device, dtype, tolerance):
    opt = train(build(device=device), losses=under_autocast(dtype))
    assert_same(opt, bare(device=device), tolerance)


@pytest.mark.parametrize("refresh", [1, 2])
@pytest.mark.parametrize(("dtype", "tolerance"), HALVES)
def test_half_precision_parameters(device, dtype, tolerance, refresh):
    model = build(device=device).to(dtype)
    data = [(x.to(dtype), labels.to(dtype)) for x, labels in batches(device)]
    opt = train(model, data, refresh=refresh)
    model.float()
    assert_same(opt, bare(device=device, refresh=refresh), 2 * tolerance)


def test_a_step_inside_autocast_keeps_the_gramian_in_float32(device):
    runs = []
    for inside in (True, False):
        model = build(device=device)
        # Squared norms of about a million overflow float16.
        losses = [1000 * loss for loss in model(*batches(device)[0]).values()]
        runs.append(msoo(sgd(model)))
        with torch.autocast(device.type, torch.float16, enabled=inside):
            runs[-1].step(losses)
    assert_same(*runs, 0)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("clip", [None, CLIP])
@pytest.mark.parametrize("scale", [1.0, 1024.0])
def test_the_scalers_long_form(device, scale, clip, fused):
    model = build(device=device)
    opt = scaled(model, scale, sgd(model, fused=fused))
    for batch in batches(device):
        opt.backward(model(*batch))
        if clip:
            opt.scaler.unscale_(opt)
            nn.utils.clip_grad_norm_(model.parameters(), clip)
        opt.scaler.step(opt)
        opt.scaler.update()
        opt.zero_grad()
    assert not opt._step_supports_amp_scaling
    assert_same(opt, bare(device=device, clip=clip))


@pytest.mark.parametrize(
    "options",
    [{"solver": name} for name in solvers()]
    + [{"refresh": 3}, {"normalize": True}, {"exempt": "b"}, {"solver": "db-mtl", "length": "sum"}],
    ids=str,
)
def test_every_solver_sees_unscaled_values_and_forgets_an_overflow(device, options):
    model = build(device=device)
    opt = scaled(model, **options)
    for step, batch in enumerate(batches(device)):
        before = snapshot(opt)
        opt.step(overflowing(model(*batch)))
        assert opt.report.skipped
        assert opt.scaler.get_scale() == 512 / 2**step
        assert_unchanged(opt, before)
        opt.step(model(*batch))
    assert_same(opt, bare(device=device, **options))


def test_a_float16_run_backs_off_until_it_fits(device):
    model, losses = build(device=device), under_autocast(torch.float16)
    opt, skipped = scaled(model, 2.0**20), 0
    for batch in batches(device):
        opt.step(losses(model, *batch))
        while opt.report.skipped and skipped < 20:
            skipped += 1
            opt.step(losses(model, *batch))
    assert 0 < skipped < 20
    assert opt.scaler.get_scale() == 2.0 ** (20 - skipped)
    assert_same(opt, bare(device=device), 1e-3)


def test_a_scale_that_grows_between_solves(device):
    model = build(device=device)
    opt = msoo(sgd(model), refresh=4, scaler=GradScaler(device.type, 4.0, 8.0, growth_interval=1))
    for batch in batches(device):
        opt.step(model(*batch))
    assert opt.scaler.get_scale() == 4 * 8**4
    assert_same(opt, bare(device=device, refresh=4))


def test_an_overflow_in_an_early_micro_batch_leaks_nothing(device):
    model = build(device=device)
    opt = scaled(model)
    for batch in batches(device):
        opt.accumulate(overflowing(model(*batch)))
        opt.step(model(*batch))
        assert opt.report.skipped
        opt.step(model(*batch))
    assert_same(opt, bare(device=device))


def test_a_clipping_hook_sees_unscaled_gradients(device):
    model = build(device=device)
    opt = scaled(model)

    @opt.register_step_pre_hook
    def clip(*_):
        nn.utils.clip_grad_norm_(model.parameters(), CLIP)

    for batch in batches(device):
        opt.step(model(*batch))
    assert_same(opt, bare(device=device, clip=CLIP))


def test_a_scaler_with_sparse_gradients(device):
    runs = []
    for enabled in (True, False):
        table = build(lambda: nn.Embedding(6, 3, sparse=True), device)
        opt = msoo(
            torch.optim.SGD(table.parameters()), scaler=GradScaler(device.type, enabled=enabled)
        )
        for overflow in [True, False][not enabled :]:
            rows = table(torch.tensor([0, 2, 2], device=device))
            losses = {"a": rows.square().sum(), "b": rows.sin().sum()}
            opt.step(overflowing(losses) if overflow else losses)
        runs.append(opt)
    assert_same(*runs)


@pytest.mark.parametrize("norm", [1e-12, 1e12])
def test_extreme_norms_under_a_large_scale(device, norm):
    x = torch.ones(2, device=device, requires_grad=True)
    opt = msoo(torch.optim.SGD([x]), "mgda", scaler=GradScaler(device.type, init_scale=2.0**24))
    opt.step([norm * x[0], 2 * norm * x[1]])
    np.testing.assert_allclose(opt.report.norms, [norm, 2 * norm], rtol=1e-6)


@pytest.mark.parametrize("scale", [1024.0, 2.0**20])
def test_a_scaler_that_msoo_was_not_told_of_names_the_cure(device, scale):
    """At the larger scale the gradients overflow before the scaler's step is reached."""
    model, scaler = build(device=device), GradScaler(device.type, init_scale=scale)
    opt = msoo(sgd(model))
    losses, before = under_autocast(torch.float16)(model, *batches(device)[0]), snapshot(opt)

    def step():
        opt.backward(scaler.scale(list(losses.values())))
        scaler.step(opt)

    with pytest.raises((RuntimeError, FloatingPointError), match="scaler=scaler"):
        step()
    assert_unchanged(opt, before)


def test_float16_parameters_with_a_scaler_name_the_cure(device):
    model = build(device=device).half()
    with pytest.raises(ValueError, match=r"parameters in float32 and use torch\.autocast"):
        scaled(model).step(model(*(tensor.half() for tensor in batches(device)[0])))


def test_losses_given_to_the_scaler_name_the_cure(device):
    model = build(device=device)
    opt = scaled(model, 1024.0)
    opt.step(model(*batches(device)[0]))
    with pytest.raises(RuntimeError, match=r"call its own step\(losses\)"):
        opt.scaler.step(opt, model(*batches(device)[0]))


@pytest.mark.filterwarnings("ignore:No loss reached")
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_step_with_no_loss_counts_as_it_does_without_a_scaler(device, by_hand):
    def run(scaler):
        model = build(device=device)
        opt = msoo(sgd(model), refresh=4, scaler=scaler)
        for batch, tasks in zip(batches(device), ["", "ab", "", "ab"], strict=True):
            if by_hand:
                opt.backward(model(*batch, tasks))
                scaler.step(opt)
                scaler.update()
                opt.zero_grad()
            else:
                opt.step(model(*batch, tasks))
        return opt

    scaled, plain = (
        run(torch.amp.GradScaler(device.type, 1024, enabled=on)) for on in (True, False)
    )
    assert scaled.report.step == 4
    assert_same(scaled, plain)


def test_a_last_micro_batch_with_no_losses_is_solved_outside_autocast(device):
    x = torch.zeros(40, device=device, requires_grad=True)
    opt = MSOO(torch.optim.SGD([x]))
    opt.accumulate([1e3 * x.sum(), x.sum()])
    with torch.autocast(device.type, torch.float16):
        opt.backward([None, None])
    assert opt.report.gramian[0, 0] == 4e7
