"""MSOO in the real DeepXDE. test_deepxde.py runs these, in a process of their own."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gradcombine import MSOO
from gradcombine.integrations.deepxde import use_msoo

PLAIN = """\
import deepxde as dde

line = dde.geometry.Interval(-1, 1)
ends = dde.icbc.DirichletBC(line, lambda x: 0, lambda x, on_boundary: on_boundary)
data = dde.data.PDE(line, lambda x, u: dde.grad.hessian(u, x) + 2, ends, 32, 2)
model = dde.Model(data, dde.nn.FNN([1, 16, 1], "tanh", "Glorot normal"))
model.compile("adam", lr=0.01)
model.train(iterations=100)
"""
SUM = {"solver": "sum", "lam": 0}
pytestmark = pytest.mark.filterwarnings("error::gradcombine.GradcombineWarning")


@pytest.fixture
def dde():
    """Imported late, because the search for doctests imports this file in the main process."""
    assert os.environ["DDE_BACKEND"] == "pytorch"
    import deepxde

    deepxde.config.set_default_float("float64")
    return deepxde


def build(dde, regularization=None, boundary=True):
    """An inverse problem: u″ = -c, with u = 1 - x² known at three points."""
    dde.config.set_random_seed(0)
    line, unknown = dde.geometry.Interval(-1, 1), dde.Variable(1.0)
    known = dde.icbc.PointSetBC(np.array([[-1.0], [0], [1]]), np.array([[0.0], [1], [0]]))
    conditions = [known] if boundary else []
    data = dde.data.PDE(line, lambda x, u: dde.grad.hessian(u, x) + unknown, conditions, 16)
    net = dde.nn.FNN([1, 8, 1], "tanh", "Glorot normal", regularization=regularization)
    return dde.Model(data, net), unknown


def flat(model, *unknowns):
    return torch.nn.utils.parameters_to_vector([*model.net.parameters(), *unknowns]).detach()


def by_hand(model, unknown):
    """The two losses, with none of DeepXDE's training code."""
    x = torch.tensor(model.data.train_x, requires_grad=True)
    u = model.net(x)
    (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
    (curve,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
    return [(curve[3:] + unknown).square().mean(), (u[:3] - (1 - x[:3] ** 2)).square().mean()]


def test_the_documented_script_takes_the_bare_step(dde):
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"^```py\n(.*?)^```", page, re.S | re.M)

    plain, adopted, bare = {}, {}, {}
    for text, names in [(PLAIN, plain), (script, adopted), (PLAIN.split("model.train")[0], bare)]:
        dde.config.set_random_seed(0)
        exec(text, names)
    model = bare["model"]
    opt = MSOO(model.opt, normalize=True)
    for _ in range(100):
        opt.step(model.outputs_losses_train(*model.data.train_next_batch())[1])

    assert adopted["model"].opt.report.names == ("pde_0", "bc_0")
    assert_allclose(flat(adopted["model"]), flat(model), atol=1e-9)
    assert (flat(adopted["model"]) - flat(plain["model"])).norm() > 0.01


@pytest.mark.parametrize("before_compile", [True, False])
def test_the_step_is_msoo_on_the_separate_weighted_losses(dde, before_compile):
    (model, unknown), (twin, its_unknown) = build(dde), build(dde)
    if before_compile:
        use_msoo(model, solver="mgda", lam=0.3)
    given = {"decay": ("step", 2, 0.5), "external_trainable_variables": unknown}
    model.compile("sgd", lr=0.01, loss_weights=[2, 30], **given)
    if not before_compile:
        use_msoo(model, solver="pcgrad")
        use_msoo(model, solver="mgda", lam=0.3)
    history, _ = model.train(iterations=5, display_every=1)

    opt = MSOO(torch.optim.SGD([*twin.net.parameters(), its_unknown]), "mgda", 0.3)
    for step in range(5):
        opt.param_groups[0]["lr"] = 0.01 * 0.5 ** (step // 2)
        equation, points = by_hand(twin, its_unknown)
        opt.step([2 * equation, 30 * points])
        assert_allclose(history.loss_train[step], opt.report.losses)

    assert_allclose(model.opt.report.gramian, opt.report.gramian)
    assert_allclose(flat(model, unknown), flat(twin, its_unknown), atol=1e-12)
    assert unknown.item() != 1


@pytest.mark.parametrize(
    "problem",
    [{}, {"regularization": ["l1", 0.01]}, {"regularization": ["l2", 0.1]}, {"boundary": False}],
    ids=str,
)
def test_with_the_sum_nothing_changes_in_the_run_or_its_log(dde, capsys, problem):
    runs = []
    for adopt in (False, True):
        model, unknown = build(dde, **problem)
        if adopt:
            use_msoo(model, **SUM)
        given = {"decay": ("cosine", 6, 0), "external_trainable_variables": unknown}
        model.compile("adam", lr=0.01, **given)
        model.train(iterations=6, display_every=2, callbacks=[dde.callbacks.VariableValue(unknown)])
        runs.append((flat(model, unknown), re.sub(r"took .*", "", capsys.readouterr().out)))

    assert_allclose(runs[1][0], runs[0][0], atol=1e-9)
    assert "Test loss" in runs[0][1]
    assert runs[1][1] == runs[0][1]


def test_mixed_precision_runs_the_network_in_float16(dde, monkeypatch):
    monkeypatch.setattr(dde.config, "mixed", False)
    dde.config.set_default_float("mixed")
    line, seen = dde.geometry.Interval(-1, 1), []
    data = dde.data.PDE(line, lambda x, u: [u - 1, dde.grad.jacobian(u, x)], [], 8)
    model = dde.Model(data, dde.nn.FNN([1, 8, 1], "tanh", "Glorot normal"))
    model.net.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    use_msoo(model)
    model.compile("adam", lr=0.01)
    model.train(iterations=3)

    assert seen.count(torch.float16) == model.opt.report.step == 3


def test_a_saved_run_resumes_exactly_and_a_plain_one_opens(dde, tmp_path):
    def started(adopt=True):
        model, _ = build(dde)
        if adopt:
            use_msoo(model, solver="jaxpi-norms")
        model.compile("adam", lr=0.01)
        return model

    model, resumed, plain = started(), started(), started(adopt=False)
    model.train(iterations=3)
    path = model.save(str(tmp_path / "ours"))
    model.train(iterations=3)
    resumed.train(iterations=3, model_restore_path=path)
    assert torch.equal(flat(resumed), flat(model))

    plain.train(iterations=2)
    resumed.restore(plain.save(str(tmp_path / "plain")))
    assert torch.equal(flat(resumed), flat(plain))
    resumed.train(iterations=1)
    assert resumed.opt.report.step == 1


@pytest.mark.parametrize(
    ("regularization", "names", "expected"),
    [
        (None, None, ("pde_0", "bc_0")),
        (["l1", 0.01], None, ("pde_0", "bc_0", "l1")),
        (["l2", 0.01], ["residual", "data"], ("residual", "data")),
    ],
)
def test_the_losses_have_names_that_options_can_use(dde, regularization, names, expected):
    model, _ = build(dde, regularization)
    use_msoo(model, names=names, priorities={expected[1]: 7}, **SUM)
    model.compile("adam", lr=0.01)
    model.train(iterations=1)
    assert model.opt.report.names == expected
    assert model.opt.report.effective_weights[:2].tolist() == [1, 7]


@pytest.mark.parametrize("adds_condition", [False, True])
def test_a_checkpoint_of_a_problem_with_other_conditions_trains_on(dde, tmp_path, adds_condition):
    def train_model(has_condition, use_plain=False, **arguments):
        model, _ = build(dde, boundary=has_condition)
        if not use_plain:
            use_msoo(model, priorities=[1] * (1 + has_condition), **SUM)
        model.compile("adam", lr=0.01)
        model.train(iterations=3, **arguments)
        return model

    path = train_model(not adds_condition).save(str(tmp_path / "source"))
    actual = train_model(adds_condition, model_restore_path=path)
    expected = train_model(adds_condition, use_plain=True, model_restore_path=path)
    assert_allclose(flat(actual), flat(expected), rtol=1e-9)


def test_a_checkpoint_with_the_earlier_default_names_resumes(dde):
    model, unknown = build(dde)
    use_msoo(model)
    model.compile("adam", lr=0.01)
    model.opt.step(by_hand(model, unknown))
    assert model.opt.report.names == ("loss_0", "loss_1")
    model.train(iterations=1)
    assert (model.opt.report.names, model.opt.report.step) == (("pde_0", "bc_0"), 2)


def test_lbfgs_after_adam_solves_once_a_block_and_minimises_that_weighted_sum(dde, monkeypatch):
    for option, value in [("iter_per_step", 10), ("fun_per_step", 100), ("maxiter", 10)]:
        monkeypatch.setitem(dde.optimizers.LBFGS_options, option, value)
    (model, unknown), (twin, its_unknown) = build(dde), build(dde)
    for each, variable in [(model, unknown), (twin, its_unknown)]:
        use_msoo(each, normalize=True)
        each.compile("adam", lr=0.01, external_trainable_variables=variable)
        each.train(iterations=20)
    model.compile("L-BFGS", external_trainable_variables=unknown)
    model.train()

    weights, plain = model.opt.report.effective_weights, dde.Model(twin.data, twin.net)
    assert model.opt.report.step == 1
    assert abs(weights - 1).max() > 0.01
    plain.compile("L-BFGS", loss_weights=weights, external_trainable_variables=its_unknown)
    plain.train()
    assert_allclose(flat(model, unknown), flat(twin, its_unknown), atol=1e-7)

    monkeypatch.setitem(dde.optimizers.LBFGS_options, "maxiter", 60)
    model.train()
    assert model.opt.report.step > 2
    assert unknown.item() == pytest.approx(2, abs=0.05)


def test_what_cannot_work_is_refused_with_the_cure(dde):
    model, _ = build(dde)
    with pytest.raises(TypeError, match="DDE_BACKEND=pytorch"):
        use_msoo(model.net)
    use_msoo(model)
    with pytest.raises(ValueError, match="Use L-BFGS"):
        model.compile("NNCG")
    with pytest.raises(TypeError, match="a plain optimizer"):
        model.compile(MSOO(torch.optim.Adam(model.net.parameters())))
    model.compile("adam", lr=0.01, loss_weights=[1, np.inf])
    with pytest.raises(FloatingPointError, match="bc_0"):
        model.train(iterations=1)
