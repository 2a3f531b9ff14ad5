"""Names, registration, and the checks on solvers' options."""

import dataclasses
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gradcombine as gc
from gradcombine.solvers import _registry
from gradcombine.solvers._registry import as_solver
from tests.solvers.harness import NAMES, B, solved


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(_registry, "_SOLVERS", dict(_registry._SOLVERS))


def test_the_published_names_all_exist():
    published = """
        aligned-mtl cagrad config constant cosmos cr-mogm db-mtl dualproj dwa excessmtl fairgrad
        famo geometric-mean graddrop gradnorm gradvac imtl imtl-g imtl-l krum mean mgda moco
        nash-mtl pbi pcd pcgrad rlw stch sum trimmed-mean uncertainty upgrad
        jaxpi-norms modo relobralo sdmgrad
    """

    assert set(published.split()) <= set(gc.solver_names())


def test_names_ignore_case_and_separators_and_a_typo_gets_a_suggestion():
    assert as_solver("Nash_MTL") == as_solver("nashmtl") == gc.NashMTL()
    with pytest.raises(ValueError, match="Did you mean 'fairgrad'"):
        as_solver("fairgard")


def test_functions_and_instances_can_be_registered_and_replaced():
    gc.register_solver("mine")(lambda gramian: gramian.diagonal())
    assert_allclose(solved("Mine", B).weights, [5, 3, 15])

    gc.register_solver("mine")(gc.Constant([1, 2, 3]))
    assert_allclose(solved("mine", B).weights, [1, 2, 3])

    gc.register_solver("mine")(gc.Mean)
    gc.register_solver("mine")(gc.Sum)
    assert_allclose(solved("mine", B).weights, 1)


def test_a_registered_class_keeps_its_state_in_the_optimizer():
    @gc.register_solver("counting")
    class Counting(gc.Solver):
        needs = "losses"

        def initial_state(self, count):
            return {"seen": np.zeros(count)}

        def solve(self, problem, state):
            return gc.Solution(state["seen"] + 1, {"seen": state["seen"] + 1})

    point = torch.ones(2, requires_grad=True)
    opt = gc.MSOO(torch.optim.SGD([point], lr=0.01), "counting", lam=0)

    opt.step([point[0] ** 2, None])
    opt.step(point**2)

    assert_allclose(opt.report.solver_weights, [2, 1])


@pytest.mark.parametrize("name", NAMES)
def test_a_built_in_solver_cannot_be_replaced(name):
    with pytest.raises(ValueError, match=f"'{name}' is a built-in"):
        gc.register_solver(name.upper())(np.diag)


def test_bad_registrations_are_refused():
    with pytest.raises(TypeError, match="takes a name"):
        gc.register_solver(np.diag)
    with pytest.raises(TypeError, match="Cannot register"):
        gc.register_solver("mine")(dict)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "x", True, [], [[1.0]], [np.nan]])
def test_every_option_refuses_nonsense_by_name(value):
    for solver in map(as_solver, NAMES):
        for option in {field.name for field in dataclasses.fields(solver)} - {"solver"}:
            with pytest.raises(ValueError, match=f"{type(solver).__name__}'s {option} must be"):
                dataclasses.replace(solver, **{option: value})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gc.FairGrad(-1), r"alpha must be a finite number \(at least 0\), not -1"),
        (lambda: gc.CRMOGM(momentum=1), "at least 0 and below 1"),
        (lambda: gc.CRMOGM("graddrop"), "GradDrop has none"),
        (lambda: gc.DWA(period=2.5), "whole number"),
        (lambda: gc.MGDA("L2"), "one of 'none', 'l2'"),
        (lambda: gc.UPGrad([1, -1]), "one per loss"),
        (lambda: solved(gc.MGDA("loss"), B, [1, 0, 1]), "positive losses"),
    ],
)
def test_values_out_of_range_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_per_loss_options_are_copied_from_lists_arrays_and_tensors():
    values = [1.0, 2.0]
    solver = gc.Constant(values)
    values[0] = 9

    assert solver == gc.Constant(np.array([1, 2])) == gc.Constant(torch.tensor([1.0, 2.0]))


def test_cvxpy_solver_names_the_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(ModuleNotFoundError, match=r"requires cvxpy.*Python 3\.15"):
        gc.CvxpySolver(print)
