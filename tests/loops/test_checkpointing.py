"""Activation checkpointing: non-reentrant, reentrant and selective."""

from functools import partial

import pytest
import torch
from torch.utils.checkpoint import create_selective_checkpoint_contexts

from tests.loops.problem import (
    Checkpointed,
    Net,
    assert_same,
    assert_unchanged,
    bare,
    batches,
    build,
    divided,
    msoo,
    part,
    sgd,
    snapshot,
    train,
)


@pytest.mark.parametrize("refresh", [1, 2])
@pytest.mark.parametrize("from_the_input", [False, True])
@pytest.mark.parametrize("reentrant", [False, True])
def test_both_kinds_match_the_bare_loop(device, reentrant, from_the_input, refresh):
    model = build(partial(Checkpointed, from_the_input, use_reentrant=reentrant), device)
    assert_same(train(model, refresh=refresh), bare(device=device, refresh=refresh))


def test_each_loss_recomputes_the_segment(device):
    model, calls = build(partial(Checkpointed, use_reentrant=False), device), []
    model.second.register_forward_pre_hook(lambda *_: calls.append(None))
    train(model, batches(device)[:1])
    assert len(calls) == 1 + 2


def test_reentrant_with_a_stack_a_scaler_and_micro_batches(device):
    model = build(partial(Checkpointed, True, use_reentrant=True), device)
    opt = msoo(sgd(model), scaler=torch.amp.GradScaler(device.type))
    for batch in batches(device):
        for index, add in enumerate([opt.accumulate, opt.step]):
            add(torch.stack(list(divided(model(*part(batch, index, 2)), 2).values())))
    assert_same(opt, bare(device=device))


def test_reentrant_with_solve_on(device):
    runs = []
    for kind in (partial(Checkpointed, use_reentrant=True), Net):
        model = build(kind, device)
        runs.append(train(model, solve_on=model.second.parameters(), refresh=2))
    assert_same(*runs)


def test_reentrant_keeps_a_gradient_that_was_already_there(device):
    gradients = []
    for kind in (partial(Checkpointed, use_reentrant=True), Net):
        model = build(kind, device)
        model.second[1].bias.sum().backward()
        msoo(sgd(model)).backward(model(*batches(device)[0]))
        gradients.append([param.grad for param in model.parameters()])
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("from_the_input", [False, True])
def test_reentrant_that_starts_later_names_the_cure(device, from_the_input):
    model = build(partial(Checkpointed, from_the_input), device)
    opt = train(model)
    model.options, before = {"use_reentrant": True}, snapshot(opt)

    with pytest.raises(RuntimeError, match="Pass use_reentrant=False"):
        opt.step(model(*batches(device)[0]))

    assert_unchanged(opt, before)


def test_selective_checkpointing_names_the_cure(device):
    contexts = partial(create_selective_checkpoint_contexts, [torch.ops.aten.addmm.default])
    model = build(partial(Checkpointed, use_reentrant=False, context_fn=contexts), device)
    with pytest.raises(RuntimeError, match="Use plain non-reentrant checkpointing"):
        train(model)
