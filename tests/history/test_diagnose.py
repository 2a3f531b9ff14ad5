import copy
import math
import re

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

from gradcombine import diagnose
from tests.loops.problem import EXACT, Checkpointed, bare, batches, build, msoo, parameters, sgd


def linear(lam="adaptive", **slopes):
    x = torch.zeros(2, requires_grad=True)
    losses = {name: x @ torch.tensor(slope, dtype=x.dtype) for name, slope in slopes.items()}
    return diagnose(losses, x, lam).text


def test_norms_and_cosines_match_full_backward_passes(device, capsys):
    model, batch = build(device=device), batches(device)[0]
    found, rows = diagnose(model(*batch), model), []
    for name in "ab":
        gradients = torch.autograd.grad(
            model(*batch)[name], list(model.parameters()), materialize_grads=True
        )
        rows.append(torch.cat([gradient.flatten() for gradient in gradients]))
    np.testing.assert_allclose(found.norms, [row.norm().item() for row in rows], rtol=1e-5)
    assert found.cosines[0, 1] == pytest.approx(torch.cosine_similarity(*rows, 0).item(), abs=1e-5)
    assert capsys.readouterr().out == found.text + "\n"


def test_training_goes_on_exactly_as_without_it(device):
    model = build(device=device)
    opt = msoo(sgd(model))
    for batch in batches(device):
        losses = model(*batch)
        diagnose(losses, model.parameters())
        assert all(param.grad is None for param in model.parameters())
        opt.step(losses)
    torch.testing.assert_close(parameters(opt), parameters(bare(device=device)), **EXACT)


def test_the_reading_names_the_dominant_loss_the_conflicts_and_the_cure():
    text = linear(big=(300, 400), small=(-3, 0), middle=(0, 50))
    assert re.search(r"'big' dominates.* 10 times.*'middle'.* 167 times", text)
    assert "'big' and 'small' conflict (cosine -0.60)" in text
    assert text.count(" conflict ") == 1
    assert "by 4 times at most" in text
    assert 'normalize="auto"' in text


@pytest.mark.parametrize(
    ("lam", "verdict"),
    [(0.1, "by 11 times, which covers"), (0.5, "by 3 times at most"), (0, "without limit")],
)
def test_the_imbalance_is_judged_against_the_chosen_lambda(lam, verdict):
    assert verdict in linear(lam, a=(10, 0), b=(0, 1))


def test_a_peaceful_pair_and_a_crowd():
    text = linear(a=(1, 0), b=(1, 0.5))
    assert "No loss dominates" in text
    assert "No two losses conflict" in text
    crowd = linear(**{f"task{i}": (math.cos(i), math.sin(i)) for i in range(40)})
    assert len(crowd.splitlines()) < 50
    assert max(map(len, crowd.splitlines())) < 100


@pytest.mark.filterwarnings("error")
def test_losses_that_give_no_usable_gradient_are_each_named():
    x, other = torch.zeros(2, requires_grad=True), torch.ones((), requires_grad=True)
    losses = {
        "fine": x.sum(),
        "absent": None,
        "detached": x.sum().detach(),
        "elsewhere": 2 * other,
        "flat": 0 * x.sum(),
        "steep": x.sqrt().sum(),
        "broken": x.sum() + math.nan,
    }
    text = diagnose(losses, [x]).text
    for name in ("absent", "detached", "elsewhere"):
        assert f"{name!r} reaches no parameter" in text
    assert "'flat' reaches parameters, but its gradient is zero" in text
    assert "The gradient of 'steep' is NaN or infinite" in text
    assert "'broken' is nan" in text


def test_bad_input_names_the_cure():
    model, batch = build(), batches()[0]
    spent = model.parameters()
    opt = torch.optim.SGD(spent, lr=0.1)
    with pytest.raises(ValueError, match="afresh"):
        diagnose(model(*batch), spent)
    with pytest.raises(TypeError, match=r"model\.parameters\(\)"):
        diagnose(model(*batch), opt)
    with pytest.raises(ValueError, match="lam must be"):
        diagnose(model(*batch), model, lam=-1)
    hidden = Checkpointed(from_the_input=True, use_reentrant=True)
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        diagnose(hidden(*batch), hidden)


def test_a_checkpointed_batch_norm_keeps_its_statistics():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    losses = checkpoint(model, torch.randn(5, 2), use_reentrant=False).square()[0].unbind()
    before = copy.deepcopy(model.state_dict())
    diagnose(losses, model)
    torch.testing.assert_close(model.state_dict(), before, **EXACT)


@pytest.mark.parametrize(
    ("sizes", "ending"),
    [
        ([1000, 900, 1e-3], "exempt=[...]."),
        ([1000, 1, 1e-3], " 'loss_1'."),
        ([1000, 1e-3, 1, 1, 1, 1, 1], " 'loss_2', 'loss_3', 'loss_4', 2 more."),
    ],
)
def test_a_small_regulariser_does_not_hide_a_drowned_task(sizes, ending, capsys):
    x = torch.ones(len(sizes), requires_grad=True)
    diagnose([size * x[i] for i, size in enumerate(sizes)], [x])
    assert " ".join(capsys.readouterr().out.split()).endswith(ending)
