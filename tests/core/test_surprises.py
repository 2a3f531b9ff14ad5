"""Runs that would go wrong with no word: each is put right, or says so."""

import gc

import numpy as np
import pytest
import torch
from torch import nn

from gradcombine import MSOO, GradcombineWarning, diagnose
from tests.core.models import Net, flat, flat_grad, jacobian, sgd, twins

pytestmark = pytest.mark.filterwarnings("error")


def summed_by_the_host(model, opt, with_closure):
    def closure():
        opt.zero_grad()
        (total := sum(model().values())).backward()
        return total

    return opt.step(closure) if with_closure else (closure(), opt.step())


@pytest.mark.parametrize("with_closure", [False, True])
def test_a_host_that_only_sums_the_losses_is_refused(with_closure):
    model = Net()
    opt, before = MSOO(sgd(model)), flat(model)
    with pytest.raises(RuntimeError, match="never been given the losses"):
        summed_by_the_host(model, opt, with_closure)
    assert torch.equal(flat(model), before)


@pytest.mark.parametrize("with_closure", [False, True])
def test_a_host_that_begins_to_sum_the_losses_gets_one_warning(with_closure):
    model = Net()
    opt = MSOO(sgd(model))
    opt.step(model())
    with pytest.warns(GradcombineWarning, match="without being given the losses") as seen:
        [summed_by_the_host(model, opt, with_closure) for _ in range(50)]
    assert [warning.filename for warning in seen] == [__file__]


def test_a_resumed_run_whose_host_only_sums_the_losses_is_refused():
    model = Net()
    opt, resumed = MSOO(sgd(model)), MSOO(sgd(model))
    opt.step(model())
    resumed.load_state_dict(opt.state_dict())
    with pytest.raises(RuntimeError, match="never been given the losses"):
        [summed_by_the_host(model, resumed, with_closure=False) for _ in range(20)]


def test_plain_steps_between_balanced_ones_and_empty_steps_do_not_warn():
    model = Net()
    opt = MSOO(sgd(model))
    for _ in range(25):
        opt.step(model())
        summed_by_the_host(model, opt, with_closure=False)
        opt.zero_grad()
    for _ in range(25):
        opt.step()
    assert opt.report.step == 25


@pytest.mark.parametrize("has_own_backward", [False, True])
def test_a_second_optimizer_that_would_train_nothing_is_refused(has_own_backward):
    model = Net()
    opt = MSOO(torch.optim.SGD([*model.trunk.parameters(), *model.first.parameters()], 0.01))
    head_optimizer, before = sgd(model.second), flat(model.second)
    with pytest.warns(GradcombineWarning, match="optimizer does not hold"):
        opt.step(model())
    if has_own_backward:  # As for a GAN's discriminator.
        model()["second"].backward()
        head_optimizer.step()
        assert not torch.equal(flat(model.second), before)
    else:
        with pytest.raises(RuntimeError, match="Wrap both optimizers"):
            head_optimizer.step()


@pytest.mark.parametrize("entry", ["step", "combine"])
def test_parameters_that_no_optimizer_holds_are_named_once(entry):
    model = Net()
    opt = MSOO(torch.optim.SGD([*model.trunk.parameters(), *model.first.parameters()], 0.01))
    give = opt.step if entry == "step" else lambda x: opt.combine(x, last=True).backward()
    with pytest.warns(GradcombineWarning, match=r"'second'.* 2 trainable .*\(2, 8\)") as seen:
        [give(model()) for _ in range(3)]
    assert len(seen) == 1


def test_parameters_that_are_unfrozen_later_are_noticed():
    model = Net()
    model.trunk.requires_grad_(False)
    opt = MSOO(torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 0.01))
    opt.step(model())
    model.requires_grad_()
    with pytest.warns(GradcombineWarning, match="no gradient"):
        [opt.step(model()) for _ in range(100)]


@pytest.mark.parametrize("way", ["leave_out", "its own MSOO"])
def test_a_gan_can_turn_that_off_for_its_discriminator_alone(way):
    generator, critic, other = nn.Linear(2, 2), nn.Linear(2, 1), nn.Linear(2, 1)
    opt, held = MSOO(sgd(generator)), None
    if way == "leave_out":
        opt.leave_out([critic])
    else:
        held = MSOO(sgd(critic))
    x = torch.randn(4, 2, requires_grad=True)
    opt.backward([critic(generator(x)).mean(), generator(x).square().mean()])
    assert critic.weight.grad is x.grad is None
    opt.zero_grad()
    with pytest.warns(GradcombineWarning, match="2 trainable"):
        opt.backward([critic(generator(x)).mean(), other(generator(x)).mean()])
    del held
    gc.collect()


def cached(model, name, style):
    """Return a loss whose gradient comes from a backward pass in a hook, as GradCache's does."""
    value = model()[name].detach().requires_grad_()

    def replay(gradient):
        with torch.enable_grad():
            (gradient * model()[name]).backward()

    if style == "leaf":
        value.register_hook(replay)
        return value
    (inner := value * 1).register_hook(replay)
    # With "mixed", half of the gradient comes the usual way.
    return inner * 1 if style == "scaled" else (inner + model()[name]) / 2


@pytest.mark.parametrize("options", [{}, {"solver": "sum", "lam": 0}], ids=str)
def test_a_detached_term_beside_a_cached_loss_is_refused(options):
    model = Net()
    opt, before = MSOO(sgd(model), **options), flat(model)
    with pytest.raises(ValueError, match=r"\['second'\] have values but no graph"):
        opt.step({"first": cached(model, "first", "leaf"), "second": model()["second"].detach()})
    assert torch.equal(flat(model), before)


@pytest.mark.parametrize("style", ["leaf", "scaled", "mixed"])
@pytest.mark.parametrize("options", [{}, {"refresh": 3}, {"solver": "dwa"}], ids=str)
def test_a_loss_that_backpropagates_in_a_hook_is_weighted_like_any_other(style, options):
    model, other = twins()
    opt, plain = (MSOO(sgd(m), priorities={"first": 10}, **options) for m in (model, other))
    for step in range(5):
        late = {"first": None} if step == 0 else {}
        opt.step(model() | {"first": cached(model, "first", style)} | late)
        plain.step(other() | late)
    torch.testing.assert_close(flat(model), flat(other))


def test_such_a_loss_adds_to_a_gradient_that_is_there_and_diagnose_sees_it():
    model = Net()
    rows, opt = jacobian(model().values(), model.parameters()), MSOO(sgd(model))
    model()["second"].backward()
    losses = model() | {"first": cached(model, "first", "leaf")}
    np.testing.assert_allclose(diagnose(losses, model).norms, rows.norm(dim=1))
    opt.backward(losses)
    expected = rows[1] + torch.tensor(opt.report.effective_weights) @ rows
    torch.testing.assert_close(flat_grad(model.parameters()), expected)


def test_the_report_says_when_the_step_is_far_from_the_plain_sums_length():
    x = torch.zeros(2, requires_grad=True)
    for length in ("solver", "sum"):
        opt = MSOO(torch.optim.SGD([x], lr=0), "nash-mtl", 0, length=length)
        opt.zero_grad()
        opt.backward(400 * (x - 1) ** 2)
        assert opt.report.relative_length == pytest.approx(x.grad.norm() / (800 * 2**0.5))
        assert ("times the plain sum's" in repr(opt.report)) == (length == "solver")


def test_a_closure_that_omits_its_last_micro_batch_is_refused_and_loses_nothing():
    model, other = twins()
    opt = MSOO(sgd(model))
    opt.combine(model(), last=False).backward()
    with pytest.raises(RuntimeError, match="pass None for each loss"):
        opt.step(lambda: None)
    opt.step(dict.fromkeys(model()))
    MSOO(sgd(other)).step(other())
    torch.testing.assert_close(flat(model), flat(other))


def test_looking_for_such_hooks_does_not_differentiate_the_inputs():
    inputs, param = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
    MSOO(torch.optim.SGD([param]), "sum", 0).backward([torch.igamma(inputs, param).sum()])
    torch.testing.assert_close(param.grad, torch.full((3,), -1.0).exp())


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_second_optimizer_may_idle_once_its_parameters_are_left_out_or_frozen(is_frozen):
    model = Net()
    opt = MSOO(torch.optim.SGD([*model.trunk.parameters(), *model.first.parameters()], 0.01))
    head_optimizer, before = sgd(model.second), flat(model.second)
    with pytest.warns(GradcombineWarning, match="optimizer does not hold"):
        opt.step(model())
    if is_frozen:
        model.second.requires_grad_(False)
    else:
        opt.leave_out(model.second)
    head_optimizer.step()
    assert torch.equal(flat(model.second), before)
