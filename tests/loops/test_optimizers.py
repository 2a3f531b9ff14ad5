"""Inner optimizers: fused, foreach, and other people's."""

from functools import partial

import pytest
import torch
from lion_pytorch import Lion
from schedulefree import AdamWScheduleFree, SGDScheduleFree

from tests.loops.problem import assert_same, bare, batches, build, msoo, train


@pytest.mark.parametrize("variant", ["fused", "foreach"])
@pytest.mark.parametrize("kind", [partial(torch.optim.SGD, momentum=0.9), torch.optim.AdamW])
def test_fused_and_foreach(device, kind, variant):
    runs = []
    for flag in (True, False):
        model = build(device=device)
        runs.append(train(model, inner=kind(model.parameters(), lr=0.05, **{variant: flag})))
    assert_same(*runs)


@pytest.mark.parametrize("kind", [Lion, SGDScheduleFree, AdamWScheduleFree])
def test_third_party_optimizers_step_along_the_weighted_sum(device, kind):
    model, other = build(device=device), build(device=device)
    opt, plain = msoo(kind(model.parameters(), lr=0.05)), kind(other.parameters(), lr=0.05)
    assert hasattr(opt, "train") == hasattr(plain, "train")

    def switch(mode):
        for optimizer in (opt, plain):
            getattr(optimizer, mode, lambda: None)()

    switch("train")
    for batch in batches(device):
        opt.step(model(*batch))
        weighted = zip(opt.report.effective_weights, other(*batch).values(), strict=True)
        sum(float(weight) * loss for weight, loss in weighted).backward()
        plain.step()
        plain.zero_grad()
    switch("eval")

    torch.testing.assert_close(model.state_dict(), other.state_dict())


def test_a_scheduler_under_a_scaler(device):
    runs = []
    for enabled in (True, False):
        model = build(device=device)
        scaler = torch.amp.GradScaler(device.type, enabled=enabled)
        opt = msoo(torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9), scaler=scaler)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(opt, 0.5)
        for batch in batches(device):
            opt.step(model(*batch))
            scheduler.step()
        runs.append(opt)
    assert_same(*runs)
    assert runs[0].report.losses.sum() > bare(device=device).report.losses.sum()
