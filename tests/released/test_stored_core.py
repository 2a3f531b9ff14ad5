"""What gradcombine 0.2.0 stored loads, and continues to that release's own results."""

import pickle
from pathlib import Path

import pytest
import torch

import gradcombine
from gradcombine import History
from tests.conftest import NO_CVXPY
from tests.released import core_scenarios as core
from tests.released.archives import (
    assert_matches,
    extract_archive,
    read_expected,
    sample_torch_generator,
)

ARCHIVE = Path(__file__).with_name("stored-abcd059") / "core.tar.xz"
EXPECTED = read_expected(ARCHIVE)
TOLERANCE = 1e-8
SEARCH_PHASES = [
    (name, phase)
    for name, search in EXPECTED["searches"].items()
    for phase in search["stored_steps"]
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return extract_archive(ARCHIVE, tmp_path_factory.mktemp("stored"))


def load_pickle(directory, name):
    return pickle.loads((directory / f"{name}.pickle").read_bytes())


def skip_if_cvxpy_is_missing(name):
    if name == "CvxpySolver":
        pytest.importorskip("cvxpy", reason=NO_CVXPY)


def restore_optimizer(directory, name):
    """Load a state dict into a new optimizer. It holds no options, so those are assigned again."""
    scenario, stored = core.SCENARIOS[name], torch.load(directory / f"optimizer-{name}.pt")
    optimizer, parameters = core.build_optimizer(scenario)
    for parameter, value in zip(parameters, stored["parameters"], strict=True):
        parameter.detach().copy_(value)
    optimizer.load_state_dict(stored["optimizer"])
    for options in scenario.assignments.values():
        core.assign_options(optimizer, options)
    if "measure-next" in scenario.traits:
        optimizer.measure_next()
    return optimizer, parameters


def finish_run(name, optimizer, parameters, history=None):
    scenario = core.SCENARIOS[name]
    steps = scenario.stored_step, scenario.final_step
    return core.run_steps(scenario, optimizer, parameters, *steps, history)


def assert_final_state(name, optimizer, parameters):
    if name == "GradDrop" and sample_torch_generator() != EXPECTED["torch_draws"]:
        pytest.skip("this version of torch draws other random numbers than the release's did")
    # cvxpy's solvers are iterative, and their precision depends on their version.
    tolerance = 1e-3 if name == "CvxpySolver" else TOLERANCE
    expected = EXPECTED["optimizers"][name]["final"]
    assert_matches(core.describe_optimizer(optimizer, parameters), expected, tolerance)


@pytest.mark.parametrize("name", EXPECTED["optimizers"])
def test_optimizer_state_dict_resumes(directory, name):
    skip_if_cvxpy_is_missing(name)
    optimizer, parameters = restore_optimizer(directory, name)
    finish_run(name, optimizer, parameters)
    assert_final_state(name, optimizer, parameters)


@pytest.mark.parametrize("name", core.PICKLED_SCENARIOS)
def test_pickled_optimizer_resumes(directory, name):
    skip_if_cvxpy_is_missing(name)
    expected, loaded = EXPECTED["optimizers"][name], load_pickle(directory, f"optimizer-{name}")
    for optimizer, parameters in (loaded, pickle.loads(pickle.dumps(loaded))):
        stored = core.describe_optimizer(optimizer, parameters)
        assert_matches(stored, expected["stored"], TOLERANCE)
        # A warning that was issued before pickling is not issued again.
        assert finish_run(name, optimizer, parameters) == expected["warning_count"]
        assert_final_state(name, optimizer, parameters)


def test_pickled_solvers_equal_new_ones(directory):
    for name, solver in load_pickle(directory, "solvers").items():
        arguments, new_solver = core.SOLVER_ARGUMENTS[name], core.build_solver(name)
        assert type(solver) is type(new_solver)
        assert core.get_attributes(solver, arguments) == core.get_attributes(new_solver, arguments)


def test_solver_reprs_are_unchanged():
    # A topic checkpoint identifies its solver by repr, so another repr refuses the checkpoint.
    expected = EXPECTED["solver_reprs"]
    assert {name: repr(core.build_solver(name)) for name in expected} == expected


def test_pickled_classes_and_functions_resolve_to_the_public_ones(directory):
    exports = load_pickle(directory, "exports")
    assert exports == core.get_attributes(gradcombine, exports)


def test_pickled_diagnosis_keeps_its_fields(directory):
    diagnosis, expected = load_pickle(directory, "diagnosis"), EXPECTED["diagnosis"]
    assert isinstance(diagnosis, gradcombine.Diagnosis)
    assert_matches(core.get_attributes(diagnosis, expected), expected, TOLERANCE)


def test_pickled_toy_comparison_keeps_its_rows(directory):
    assert_matches(load_pickle(directory, "toy-comparison").rows(), EXPECTED["toy_rows"], TOLERANCE)


@pytest.mark.parametrize("storage_format", ["file", "state_dict", "pickle"])
@pytest.mark.parametrize("name", EXPECTED["histories"])
def test_history_continues_recording(directory, name, storage_format):
    if storage_format == "file":
        history = History.load(directory / f"history-{name}.npz")
    elif storage_format == "state_dict":
        (history := History()).load_state_dict(torch.load(directory / f"history-{name}.pt"))
    else:
        history = load_pickle(directory, f"history-{name}")
    expected, scenario_name = EXPECTED["histories"][name], core.HISTORIES[name][0]
    assert_matches(core.describe_history(history), expected["stored"], TOLERANCE)
    finish_run(scenario_name, *restore_optimizer(directory, scenario_name), history)
    assert_matches(core.describe_history(history), expected["final"], TOLERANCE)


@pytest.mark.parametrize(("name", "phase"), SEARCH_PHASES)
def test_search_state_resumes(directory, name, phase):
    expected, run = EXPECTED["searches"][name], core.build_search(name, seed=0)
    run.search.load_state_dict(torch.load(directory / f"search-{name}-{phase}.pt"))
    assert run.search.step == expected["stored_steps"][phase]
    if run.search.step < expected["final"]["step"]:
        for batch_index in run.search(core.ShuffledBatches()):
            core.run_search_step(run, batch_index)
    assert_matches(core.describe_search(run), expected["final"], 1e-6)
