"""Every solver inside the optimizer, with surrogates, absent losses, options and checkpoints."""

import io
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import gradcombine as gc
from gradcombine import MSOO
from gradcombine.solvers._registry import as_solver
from tests.solvers.harness import NAMES, Run, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*two independent batches")

WITH_WEIGHTS = [name for name in NAMES if as_solver(name).gives_weights]
OF_LOSSES = [name for name in NAMES if as_solver(name).needs == "losses"]


class Tasks(nn.Module):
    """A trunk with a head for each loss, so that the gradients come in several blocks."""

    def __init__(self, count=4, dtype=torch.float64):
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        self.trunk = nn.Parameter(torch.randn(3, 3, generator=generator).to(dtype))
        self.heads = nn.ParameterList(
            torch.randn(3, generator=generator).to(dtype) for _ in range(count)
        )
        self.data = torch.randn(12, 5, 3, generator=generator).to(dtype)

    def forward(self, step=0, absent=()):
        inputs = self.data[step].to(self.trunk.device)
        self.features = (inputs @ self.trunk).tanh()
        return [
            None if task in absent else (self.features @ head - task).square().mean() + 0.1
            for task, head in enumerate(self.heads)
        ]

    def flat(self):
        return nn.utils.parameters_to_vector(self.parameters()).detach().cpu().numpy()

    def jacobian(self, losses):
        params = list(self.parameters())
        rows = [
            torch.autograd.grad(loss, params, retain_graph=True, materialize_grads=True)
            for loss in losses
        ]
        return np.array([torch.cat([g.ravel() for g in row]).detach().numpy() for row in rows])


def start(solver, model=None, **options):
    model = model or Tasks()
    return model, MSOO(torch.optim.SGD(model.parameters(), lr=0.01), solver, **options)


def train(model, opt, steps, absent=lambda step: ()):
    for step in steps:
        opt.step(model(step, absent(step)))
    return model.flat()


@pytest.mark.parametrize("lam", [0.0, 0.6, [0.1, 0.0, 2.0, 0.5], "adaptive"], ids=str)
@pytest.mark.parametrize("name", sorted(set(NAMES) - {"pcgrad", "gradvac", "graddrop", "rlw"}))
def test_a_step_is_the_solver_on_the_surrogates(name, lam):
    (model, opt), run = start(name, lam=lam, length="solver"), Run(name)
    for step in range(3):
        losses, before = model(step), model.flat()
        rows, values = model.jacobian(losses), np.array([loss.item() for loss in losses])

        opt.step(losses)

        mixing = np.eye(4) + opt.report.lam[:, None]
        assert_close(before - model.flat(), 0.01 * run.step(mixing @ rows, mixing @ values), 1e-7)


@pytest.mark.parametrize("lam", [0.0, "adaptive"])
@pytest.mark.parametrize("name", NAMES)
def test_resume_is_exact_while_losses_come_and_go(name, lam):
    def absent(step):
        return {1: [0], 2: [1, 2, 3], 4: [3], 5: [0, 1]}.get(step, ())

    solver = gc.DWA(period=2) if name == "dwa" else name
    model, opt = start(solver, lam=lam)
    train(model, opt, range(3), absent)
    torch.save({"model": model.state_dict(), "opt": opt.state_dict()}, file := io.BytesIO())
    expected = train(model, opt, range(3, 8), absent)

    torch.manual_seed(1)
    model, opt = start(as_solver(solver), lam=lam)
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    model.load_state_dict(saved["model"])
    opt.load_state_dict(saved["opt"])

    assert np.array_equal(train(model, opt, range(3, 8), absent), expected)
    assert np.isfinite(expected).all()


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"graddrop", "trimmed-mean", "krum"}))
def test_a_loss_that_is_always_absent_changes_nothing(name):
    model, opt = start(name, lam=0)
    with_gap = train(model, opt, range(4), lambda step: [3])
    torch.manual_seed(0)
    model, opt = start(name, lam=0)

    for step in range(4):
        opt.step(model(step)[:3])

    assert_close(with_gap, model.flat())


@pytest.mark.parametrize("name", NAMES)
def test_a_zero_gradient_halts_no_other_loss(name, device):
    model, opt = start(name, Tasks(dtype=torch.float32).to(device), lam=0)
    before = model.flat()

    for step in range(2):
        first, *others = model(step)
        opt.step([0 * first + 1, *others])

    assert np.isfinite(model.flat()).all()
    assert not np.allclose(model.flat()[:9], before[:9])


@pytest.mark.parametrize("name", OF_LOSSES)
def test_a_solver_of_loss_values_costs_one_backward_pass(name):
    (model, opt), passes = start(name), []
    losses = model()
    model.features.register_hook(passes.append)

    opt.step(losses)

    assert len(passes) == 1


@pytest.mark.parametrize("name", NAMES)
def test_accumulated_halves_make_the_whole_step(name):
    model, opt = start(name)
    expected = train(model, opt, range(2))
    torch.manual_seed(0)
    model, opt = start(name)

    for step in range(2):
        opt.accumulate([loss / 2 for loss in model(step)])
        opt.step([loss / 2 for loss in model(step)])

    assert_close(model.flat(), expected)


@pytest.mark.parametrize("name", NAMES)
def test_refresh_holds_weights_or_is_refused(name):
    if name not in WITH_WEIGHTS:
        with pytest.raises(ValueError, match="no weights"):
            start(name, refresh=2)
        return
    model, opt = start(name, refresh=2)
    train(model, opt, [0])
    solved_weights = opt.report.effective_weights

    train(model, opt, [0])

    assert opt.report.stale
    assert np.array_equal(opt.report.effective_weights, solved_weights)


@pytest.mark.parametrize("name", NAMES)
def test_normalize_removes_the_losses_scales_or_is_refused(name):
    if name in OF_LOSSES:
        with pytest.raises(ValueError, match="only loss values"):
            start(name, normalize=True)
        return
    results = []
    for scale in (1, 1e4):
        torch.manual_seed(0)
        model, opt = start(name, normalize=True, lam=0.6, length="solver")
        first, *others = model()
        before = model.flat()
        opt.step([scale * first, *others])
        results.append(model.flat() - before)

    assert_close(*results, 1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_an_exempt_loss_and_unsolved_parameters_get_the_plain_gradient(name):
    model = Tasks()
    _, opt = start(name, model, exempt=[3], solve_on=[model.trunk], priorities={0: 1.0})
    losses, before = model(), model.flat()
    plain = model.jacobian(losses).sum(axis=0)

    opt.step(losses)

    assert_allclose((before - model.flat())[9:], 0.01 * plain[9:], atol=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_a_common_priority_scales_the_step(name):
    steps = []
    for priority in (1, 3):
        torch.manual_seed(0)
        model, opt = start(name, priorities=[priority] * 4)
        steps.append(model.flat() - train(model, opt, [0]))

    assert_close(steps[1], 3 * steps[0])


def test_per_loss_options_skip_exempt_and_absent_losses():
    model, opt = start(gc.Constant([1, 2, 3]), lam=0, exempt=[0], length="solver")

    opt.step(model(absent=[2]))

    assert_allclose(opt.report.solver_weights, [0, 1, 0, 3])


def test_a_per_loss_option_of_the_wrong_length_is_refused():
    model, opt = start(gc.UPGrad([1, 2]))
    before = model.flat()

    with pytest.raises(ValueError, match="preference has 2 entries, but there are 4 losses"):
        opt.step(model())

    assert np.array_equal(model.flat(), before)


@pytest.mark.parametrize(
    ("solver", "message"),
    [("pcd", "'loss_1' led"), (gc.Krum(1), "took their mean"), (gc.TrimmedMean(1), "trimmed 0")],
    ids=["pcd", "krum", "trimmed-mean"],
)
def test_a_fallback_is_in_every_report_and_warns_once(solver, message):
    model, opt = start(solver, lam=0)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(3):
            opt.step(model(step, absent=[0, 3]))
            assert message in opt.report.fallback

    assert [message in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize("solver", [gc.Krum(2), gc.Krum(selected=5), gc.TrimmedMean(2)], ids=str)
def test_options_that_need_more_losses_than_exist_are_refused(solver):
    model, opt = start(solver)

    with pytest.raises(ValueError, match="but there are 4"):
        opt.step(model())


@pytest.mark.parametrize("name", ["moco", "modo", "sdmgrad", "gradnorm"])
def test_an_absent_loss_keeps_its_share_of_the_weight(name):
    run, key = Run(name), "weights"
    run.step(np.eye(3))
    run.state[key] = np.array([0.1, 0.2, 0.3])

    run.step(np.diag([1.0, 2, 3]))

    assert run.state[key].sum() == pytest.approx(0.6)


@pytest.mark.filterwarnings("ignore:.*times the weight")
@pytest.mark.parametrize(
    "solver", [gc.MoCo(gamma_decay=0), gc.MoDo(rho=0), gc.SDMGrad(0, lr=0.01)], ids=str
)
def test_losses_that_had_no_weight_go_on_learning_when_the_other_leaves(solver):
    point = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    opt = MSOO(torch.optim.SGD([point], lr=0), solver, lam=0)
    for first in [True] * 150 + [False] * 100:
        opt.step([0.1 * point.sum() if first else None, point[0], 2 * point[1]])

    opt.backward([None, point[0], 2 * point[1]])

    assert_allclose(point.grad, [0.8, 0.4], atol=1e-4)


def test_more_losses_than_the_limit_are_refused():
    point = torch.zeros(501, requires_grad=True)
    opt = MSOO(torch.optim.SGD([point], lr=0.1))

    with pytest.raises(ValueError, match="500"):
        opt.step((point - 1) ** 2)
