"""MSOO as a torch optimizer: the long form, wrapping, schedulers, groups, hooks and closures."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau, StepLR
from torch.optim.optimizer import register_optimizer_step_post_hook

from gradcombine import MSOO
from tests.core.models import Net, assert_unchanged, flat, flat_grad, sgd, snapshot, twins

DENSE_OPTIMIZERS = [
    name
    for name, kind in vars(torch.optim).items()
    if isinstance(kind, type)
    and issubclass(kind, torch.optim.Optimizer)
    and name not in ("Optimizer", "LBFGS", "SparseAdam")
]


@pytest.mark.parametrize("name", DENSE_OPTIMIZERS)
def test_it_wraps_every_optimizer(name):
    model, reference = twins()
    inner, plain = (
        getattr(torch.optim, name)([p for p in net.parameters() if p.ndim == 2], lr=0.01)
        for net in (model, reference)
    )
    opt = MSOO(inner)
    for step in range(3):
        opt.step(model(step))
        plain.zero_grad()
        weights = opt.report.effective_weights
        sum(w * loss for w, loss in zip(weights, reference(step).values(), strict=True)).backward()
        plain.step()
        opt.load_state_dict(opt.state_dict())

    torch.testing.assert_close(flat(model), flat(reference))


@pytest.mark.parametrize("style", ["zero_grad", "long", "closure", "returning", "combine"])
def test_every_way_to_write_a_step_agrees(style):
    model, reference = twins()
    opt, short = MSOO(sgd(model, momentum=0.9)), MSOO(sgd(reference, momentum=0.9))
    for step in range(5):

        def closure(step=step):
            opt.zero_grad()
            opt.backward(model(step))
            return "mine"

        if style == "zero_grad":
            opt.zero_grad()
            opt.step(model(step))
        elif style == "long":
            closure()
            opt.step()
        elif style == "closure":
            assert opt.step(closure=closure) == "mine"
        elif style == "returning":
            total = opt.step(lambda step=step: model(step))
            assert total == pytest.approx(opt.report.losses.sum())
        else:
            total = opt.combine(model(step), last=True)
            opt.zero_grad()
            total.backward()
            opt.step()
        short.step(reference(step))

    assert torch.equal(flat(model), flat(reference))
    assert opt.report.step == 5


def test_backward_adds_to_grad_and_advances_nothing():
    model = Net()
    opt = MSOO(sgd(model))
    before = snapshot(model, opt)

    opt.backward(model())
    once = flat_grad(model.parameters())
    opt.backward(model())

    torch.testing.assert_close(flat_grad(model.parameters()), 2 * once)
    assert_unchanged(before, model, opt)


def test_a_step_with_nothing_staged_is_the_inner_step():
    model, reference = twins()
    opt, plain = MSOO(sgd(model)), sgd(reference)
    opt.step(model())
    reference.load_state_dict(model.state_dict())
    saved = opt.state_dict()["param_groups"]
    for net, optimizer in [(model, opt), (reference, plain)]:
        net()["first"].backward()
        optimizer.step()

    assert torch.equal(flat(model), flat(reference))
    assert opt.state_dict()["param_groups"] == saved


def test_zero_grad_drops_micro_batches_as_it_does_gradients():
    model, reference = twins()
    opt = MSOO(sgd(model))
    opt.accumulate(model(1))
    opt.zero_grad()
    opt.step(model(2))
    MSOO(sgd(reference)).step(reference(2))

    assert torch.equal(flat(model), flat(reference))


def test_stepping_before_the_last_micro_batch_is_an_error_that_keeps_them():
    model, reference = twins()
    opt = MSOO(sgd(model))
    opt.accumulate(model())

    with pytest.raises(RuntimeError, match=r"backward\(losses\)"):
        opt.step()

    opt.step(model())
    MSOO(sgd(reference)).step({name: 2 * loss for name, loss in reference().items()})
    torch.testing.assert_close(flat(model), flat(reference))


def test_it_leaves_the_users_random_numbers_alone():
    model = Net()
    state, numpy_state = torch.get_rng_state(), np.random.get_state()[1]  # noqa: NPY002

    MSOO(sgd(model), "pcgrad", 0).step(model())

    assert torch.equal(torch.get_rng_state(), state)
    assert (np.random.get_state()[1] == numpy_state).all()  # noqa: NPY002


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scheduled", ["outer", "inner"])
@pytest.mark.parametrize("loaded", ["outer", "inner"])
def test_a_scheduler_on_either_works_after_a_load_on_either(scheduled, loaded):
    model = Net()
    inner = sgd(model, lr=0.01)
    both = {"inner": inner, "outer": MSOO(inner)}
    scheduler = StepLR(both[scheduled], step_size=1, gamma=0.5)
    both[loaded].load_state_dict(both[loaded].state_dict())

    both["outer"].step(model())
    scheduler.step()

    assert inner.param_groups[0]["lr"] == both["outer"].param_groups[0]["lr"] == 0.005


def test_schedulers_that_inspect_the_optimizer():
    model = Net()
    opt = MSOO(torch.optim.Adam(model.parameters()))
    OneCycleLR(opt, max_lr=1.0, total_steps=10)
    plateau = ReduceLROnPlateau(opt, patience=0)
    plateau.step(1.0)
    plateau.step(2.0)

    assert opt.inner.param_groups[0]["betas"][0] == 0.95
    assert opt.inner.param_groups[0]["lr"] == pytest.approx(0.004)


def test_a_group_added_later_trains_at_its_own_rate():
    model = Net()
    opt = MSOO(sgd(model.trunk))
    opt.step(model())
    opt.add_param_group({"params": model.first.parameters(), "lr": 0.5})
    before = flat(model.first)

    opt.backward(model())
    opt.step()

    torch.testing.assert_close(
        flat(model.first), before - 0.5 * flat_grad(model.first.parameters())
    )
    assert not torch.equal(flat(model.first), before)


def test_wrapping_keeps_the_inner_state():
    model = Net()
    inner = torch.optim.Adam(model.parameters())
    sum(model().values()).backward()
    inner.step()

    assert MSOO(inner).state[model.first.weight]["step"] == 1


def test_a_clipping_hook_sees_the_combined_gradient_and_global_hooks_fire_once():
    model, calls = Net(), []
    opt, before = MSOO(sgd(model, lr=1)), flat(model)

    def clip(*_):
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.01)

    opt.register_step_pre_hook(clip)
    opt.register_step_post_hook(lambda *_: calls.append("own"))
    with register_optimizer_step_post_hook(lambda *_: calls.append("global")):
        opt.step(model())

    assert (flat(model) - before).norm() == pytest.approx(0.01, rel=1e-4)
    assert calls == ["own", "global"]


def test_state_dict_hooks_run():
    opt, calls = MSOO(sgd(Net())), []
    opt.register_state_dict_pre_hook(lambda _: calls.append("saving"))
    opt.register_state_dict_post_hook(lambda _, state: {**state, "tag": "saved"})
    opt.register_load_state_dict_pre_hook(lambda _, state: calls.append(state.pop("tag")))
    opt.register_load_state_dict_post_hook(lambda _: calls.append("loaded"))

    opt.load_state_dict(opt.state_dict())

    assert calls == ["saving", "saved", "loaded"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_moves_only_its_own_model_and_in_the_same_way(clone):
    model = Net()
    opt = MSOO(sgd(model, momentum=0.9), refresh=2, solve_on=model.trunk.parameters())
    StepLR(opt, 10)
    for step in range(3):
        opt.step(model(step))
    twin, twin_opt = clone((model, opt))
    before = flat(model)

    twin_opt.step(twin(3))
    assert torch.equal(flat(model), before)

    opt.step(model(3))
    assert torch.equal(flat(model), flat(twin))


def test_importing_loads_no_optional_library():
    heavy = ["matplotlib", "cvxpy", "sklearn", "lightning", "scipy"]
    code = f"import sys, gradcombine; print([name for name in {heavy} if name in sys.modules])"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


class TestLBFGS:
    @staticmethod
    def problem():
        """Three least-squares losses of unlike scale with one solution."""
        x, truth = torch.zeros(6, dtype=torch.float64, requires_grad=True), torch.randn(6).double()
        matrices = [scale * torch.randn(4, 6).double() for scale in (1, 3, 0.5)]
        return x, truth, lambda: [(a @ (x - truth)).square().mean() for a in matrices]

    @pytest.mark.parametrize("line_search", [None, "strong_wolfe"])
    @pytest.mark.parametrize("style", ["torch", "returning"])
    def test_it_converges_with_one_solve_a_step(self, line_search, style):
        x, truth, losses = self.problem()
        solves = []

        def solver(gramian):
            solves.append(1)
            return gramian.diagonal() ** -0.5

        opt = MSOO(torch.optim.LBFGS([x], max_iter=10, line_search_fn=line_search), solver)

        def closure():
            opt.zero_grad()
            opt.backward(losses())
            return -1.0

        for _ in range(5):
            opt.step(closure if style == "torch" else losses)

        torch.testing.assert_close(x.detach(), truth, rtol=0, atol=1e-4)
        assert len(solves) == opt.report.step == 5

    @pytest.mark.parametrize("options", [{}, {"exempt": 2}, {"refresh": 2}])
    def test_a_step_is_lbfgs_on_the_weighted_sum(self, options):
        x, _, losses = self.problem()
        settings = {"max_iter": 4, "line_search_fn": "strong_wolfe"}
        opt, plain = MSOO(torch.optim.LBFGS([x], **settings), **options), None
        opt.step(losses)
        ours, weights = x.detach().clone(), opt.report.effective_weights
        x.data.zero_()
        plain = torch.optim.LBFGS([x], **settings)

        def closure():
            plain.zero_grad()
            total = sum(w * loss for w, loss in zip(weights, losses(), strict=True))
            total.backward()
            return total

        plain.step(closure)

        assert weights.sum() == pytest.approx(3)
        torch.testing.assert_close(ours, x.detach())

    @pytest.mark.parametrize("on_nonfinite", ["raise", "skip"])
    def test_a_nonfinite_trial_undoes_the_whole_step(self, on_nonfinite):
        model, reference = twins()
        opt = MSOO(torch.optim.LBFGS(model.parameters(), max_iter=4), on_nonfinite=on_nonfinite)
        clean = MSOO(torch.optim.LBFGS(reference.parameters(), max_iter=4))
        opt.step(model)
        clean.step(reference)
        factors = iter([1, 1, torch.nan])

        def spoilt():
            factor = next(factors)
            return {name: loss * factor for name, loss in model().items()}

        if on_nonfinite == "raise":
            with pytest.raises(FloatingPointError, match="'first' is nan"):
                opt.step(spoilt)
        else:
            opt.step(spoilt)
            assert opt.report.skipped

        opt.step(model)
        clean.step(reference)
        assert torch.equal(flat(model), flat(reference))

    def test_what_it_cannot_do_is_refused(self):
        model = Net()
        with pytest.raises(TypeError, match="Pass a function"):
            MSOO(torch.optim.LBFGS(model.parameters())).step(model())
        with pytest.raises(ValueError, match="solve_on"):
            MSOO(torch.optim.LBFGS(model.parameters()), solve_on=model.trunk.parameters())
        with pytest.raises(ValueError, match="Leave length out"):
            MSOO(torch.optim.LBFGS(model.parameters()), length="sum")
