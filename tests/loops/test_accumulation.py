"""Micro-batches and clipping, by hand and through ``combine``."""

import pytest
import torch
from torch import nn

from tests.loops.problem import (
    CLIP,
    Checkpointed,
    assert_same,
    bare,
    batches,
    build,
    divided,
    msoo,
    part,
    sgd,
    train,
)

OPTIONS = [
    {},
    {"refresh": 3},
    {"normalize": True},
    {"normalize": "auto"},
    *({"solver": name} for name in ["mgda", "famo", "rlw", "moco"]),
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_micro_batches_give_the_step_of_one_large_batch(device, options):
    model = build(device=device)
    opt = msoo(sgd(model), **options)
    for batch in batches(device):
        for index, add in enumerate([opt.accumulate, opt.accumulate, opt.step]):
            add(divided(model(*part(batch, index, 3)), 3))
    assert_same(opt, bare(device=device, **options))


@pytest.mark.parametrize("refresh", [1, 3])
def test_tasks_that_take_turns_in_micro_batches(device, refresh):
    model = build(device=device)
    opt = msoo(sgd(model), refresh=refresh)
    for batch in batches(device):
        opt.accumulate(model(*batch, tasks=["a"]))
        opt.step(model(*batch, tasks=["b"]))
    # The first micro-batch cannot vouch for the other task, so every step solves.
    assert_same(opt, bare(device=device))


def test_clipping_bounds_the_combined_gradient(device):
    model, start = build(device=device), build(device=device)
    train(model, batches(device)[:1], torch.optim.SGD(model.parameters(), lr=1), clip=CLIP)
    moves = [new - old for new, old in zip(model.parameters(), start.parameters(), strict=True)]
    assert nn.utils.get_total_norm(moves).item() == pytest.approx(CLIP, rel=1e-4)


@pytest.mark.parametrize("reentrant", [None, False, True])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_combine_with_a_frameworks_scaling_accumulation_and_clipping(device, options, reentrant):
    checkpointing = {} if reentrant is None else {"use_reentrant": reentrant}
    model = build(lambda: Checkpointed(**checkpointing), device)
    scaler = torch.amp.GradScaler(device.type)
    opt = msoo(sgd(model), scaler=scaler, **options)
    for batch in batches(device):
        for index in range(2):
            losses = model(*part(batch, index, 2))
            total = opt.combine(losses, last=index == 1)
            torch.testing.assert_close(total, sum(losses.values()))
            scaler.scale(total / 2).backward()
        scaler.unscale_(opt)
        nn.utils.clip_grad_norm_(model.parameters(), CLIP / 10)
        scaler.step(opt)
        scaler.update()
        model.zero_grad()
    assert_same(opt, bare(device=device, clip=CLIP / 10, **options))


def test_a_step_before_the_last_micro_batch_names_the_cure(device):
    model = build(device=device)
    opt = msoo(sgd(model))
    opt.combine(model(*batches(device)[0]), last=False).backward()
    with pytest.raises(RuntimeError, match="last=True"):
        opt.step()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_combine_in_evaluation_is_the_plain_sum(device, mode):
    model = build(device=device)
    with mode():
        losses = model(*batches(device)[0])
        total = msoo(sgd(model)).combine(losses, last=True)
    assert not total.requires_grad
    torch.testing.assert_close(total, sum(losses.values()))


def test_a_term_added_to_combine_on_the_same_graph_raises(device):
    model = build(device=device)
    losses = model(*batches(device)[0])
    total = msoo(sgd(model)).combine(losses, last=True) + losses["a"]
    with pytest.raises(RuntimeError, match="second time"):
        total.backward()


def test_combine_allows_one_backward_pass(device):
    model = build(device=device)
    total = msoo(sgd(model)).combine(model(*batches(device)[0]), last=True)
    total.backward()
    with pytest.raises(RuntimeError, match="Call it again"):
        total.backward()
