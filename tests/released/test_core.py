"""What a release stored opens whole, and the run goes on to where that release's own went."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from gradcombine import AdaptiveLambda, History, diagnose
from tests.released.core_runs import (
    FIRST_HALF,
    RUNS,
    SECOND_HALF,
    build,
    forward,
    parameters,
    train,
)

CLOSE = {"rtol": 1e-9, "atol": 1e-9}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("core-*")), ids=lambda path: path.name)
def folder(request):
    return request.param


def unpickled(folder, name):
    return pickle.loads(pickle.loads((folder / "pickles.pkl").read_bytes())[name])


@pytest.mark.parametrize("name", RUNS)
def test_an_optimizers_state_resumes(folder, name):
    stored, opt = torch.load(folder / "states.pt")[name], build(name)
    torch.nn.utils.vector_to_parameters(stored["stopped"], parameters(opt))
    opt.load_state_dict(stored["state"])
    torch.testing.assert_close(train(name, opt, SECOND_HALF), stored["ended"], **CLOSE)


@pytest.mark.parametrize("again", [False, True], ids=["as stored", "pickled again"])
@pytest.mark.parametrize("name", [name for name in RUNS if name != "lbfgs"])
def test_a_pickled_optimizer_resumes(folder, name, again):
    stored, opt = torch.load(folder / "states.pt")[name], unpickled(folder, name)
    if again:
        opt = pickle.loads(pickle.dumps(opt))
    assert repr(opt) == stored["shown"][0]
    assert set(repr(opt.report).splitlines()) >= set(stored["shown"][1].splitlines())
    assert (opt.scaler is not None) == (name == "scaler")
    torch.testing.assert_close(train(name, opt, SECOND_HALF), stored["ended"], **CLOSE)


@pytest.mark.parametrize("name", ["auto", "default"])
def test_a_pickled_optimizer_treats_nan_as_it_was_told_to(folder, name):
    opt = unpickled(folder, name)
    spoilt = {key: loss * torch.nan for key, loss in forward(opt, 0)[0].items()}
    if name == "auto":
        opt.step(spoilt)
        assert opt.report.skipped
    else:
        with pytest.raises(FloatingPointError):
            opt.step(spoilt)


@pytest.mark.parametrize("form", ["saved", "pickled"])
def test_a_history_goes_on_recording(folder, form):
    saved = form == "saved"
    history = History.load(folder / "history.npz") if saved else unpickled(folder, "others")[0]
    opt, whole = build("default"), History()
    opt.length = "solver"  # The release's default under SGD.
    train("default", opt, FIRST_HALF, whole)
    for step in SECOND_HALF:
        train("default", opt, [step], whole)
        history.record(opt.report)
    assert history.rows() == [pytest.approx(row) for row in whole.rows()]


def test_a_pickled_report_diagnosis_and_lambda_open(folder):
    _, report, diagnosis, lam = unpickled(folder, "others")
    opt = build("default")
    opt.length = "solver"  # The release's default under SGD.
    train("default", opt, FIRST_HALF)
    np.testing.assert_allclose(report.shares, opt.report.shares)
    assert diagnosis.text == diagnose(forward(opt, 0)[0], parameters(opt)).text
    assert lam == AdaptiveLambda(3.0)


def test_pickles_open_in_a_process_that_has_imported_nothing(folder):
    script = "import pickle, sys; [*map(pickle.loads, pickle.load(sys.stdin.buffer).values())]"
    stored = (folder / "pickles.pkl").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=stored, check=True)
