"""An interrupted run, resumed from its checkpoint, is the run that was never interrupted."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from torch.testing import assert_close

from gradcombine import AdaptiveLambda, FairGrad
from tests.topicmodels.small_models import RANDOM, small
from topicmodels import Corpus, train
from topicmodels._models._registry import MODELS
from topicmodels._training import _checkpoint

SETTINGS = {"epochs": 5, "batch_size": 4, "halve_lr_every": 2}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs" / "checkpoint.pt"


def interrupt(model, corpus, path, at_step, **settings):
    def press_ctrl_c(step):
        if step.index == at_step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(model, corpus, checkpoint=path, on_step=press_ctrl_c, **settings)


def assert_resumes(build, path, **settings):
    whole, resumed, steps = build(), build(), []
    expected = train(whole, RANDOM, **SETTINGS, **settings)
    interrupt(build(), RANDOM, path, at_step=6, **SETTINGS, **settings)  # within the fourth epoch
    found = train(resumed, RANDOM, checkpoint=path, on_step=steps.append, **SETTINGS, **settings)
    assert [step.index for step in steps] == [6, 7, 8, 9]
    assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize("name", MODELS)
def test_every_model_resumes_bit_for_bit(name, path, device):
    options = {"clntm": {"form": "paper"}, "ntm-acl": {"strategy": "cl-both-ca"}}.get(name, {})
    assert_resumes(lambda: small(name, RANDOM, **options), path, device=device)


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": None},
        {"solver": "pcgrad", "lam": np.array([0.5, 0.6])},
        {"solver": "moco"},
        {"solver": FairGrad(alpha=1), "lam": AdaptiveLambda(temperature=1), "refresh": 4},
        {"solver": lambda gramian: 1 / gramian.diagonal(), "exempt": {"kl"}},
    ],
)
def test_the_solvers_state_resumes_too(settings, path):
    assert_resumes(lambda: small("prodlda", RANDOM), path, **settings)


def test_the_interrupted_model_itself_can_resume(path):
    whole, model = small("ecrtm", RANDOM), small("ecrtm", RANDOM)
    train(whole, RANDOM, solve_on=whole._encoder.parameters(), **SETTINGS)
    interrupt(model, RANDOM, path, at_step=5, solve_on=model._encoder.parameters(), **SETTINGS)
    train(model, RANDOM, checkpoint=path, solve_on=model._encoder.parameters(), **SETTINGS)
    assert_close(model.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_finished_run_takes_no_more_steps(path):
    first, again = small("fastopic", RANDOM), small("fastopic", RANDOM)
    train(first, RANDOM, checkpoint=path, **SETTINGS)
    train(again, RANDOM, checkpoint=path, on_step=pytest.fail, **SETTINGS)
    assert_close(again.state_dict(), first.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("seconds", "written"), [(0, [False, True, True]), (999, [False] * 3)])
def test_a_running_job_writes_as_time_passes(seconds, written, path, monkeypatch):
    monkeypatch.setattr(_checkpoint, "_SECONDS_BETWEEN_WRITES", seconds)
    model, seen = small("nvdm", RANDOM), []
    train(model, RANDOM, epochs=3, checkpoint=path, on_step=lambda _: seen.append(path.exists()))
    assert seen == written
    assert list(path.parent.iterdir()) == [path]


def altered(**parts):
    vectors = {"word_vectors": RANDOM.word_vectors, "document_vectors": RANDOM.document_vectors}
    return Corpus(**{"counts": RANDOM.counts, "vocabulary": RANDOM.vocabulary} | vectors | parts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corpus": altered(counts=RANDOM.counts[::-1])}, "the corpus differs"),
        ({"corpus": altered(vocabulary=RANDOM.vocabulary[::-1])}, "the corpus differs"),
        ({"corpus": altered(document_vectors=-RANDOM.document_vectors)}, "the corpus differs"),
        ({"model": small("scholar", RANDOM)}, 'model was "NVDM" and is now "Scholar"'),
        ({"model": small("nvdm", RANDOM, 3)}, "model's n_topics was 4 and is now 3"),
        ({"epochs": 2}, "epochs was 1 and is now 2"),
        ({"seed": 1}, "seed was 0"),
        ({"solver": FairGrad(alpha=2)}, "solver was"),
        ({"lam": 0.5}, "lam was not given and is now 0.5"),
    ],
)
def test_another_run_is_refused(change, message, path):
    run = {"corpus": RANDOM, "epochs": 1, "solver": FairGrad(alpha=1), "checkpoint": path}
    train(small("nvdm", RANDOM), **run)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        train(**{"model": small("nvdm", RANDOM)} | run | change)
    assert path.read_bytes() == before


def flip_a_weight(path):
    weights = torch.load(path)["trainer"]["model"]["_decoder.bias"].numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(weights, weights[::-1]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (flip_a_weight, "damaged"),
        (lambda path: path.write_text("my notes"), "not a checkpoint"),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "not a checkpoint"),
        (lambda path: torch.save(torch.load(path) | {"code": Path()}, path), "not a checkpoint"),
        (lambda path: torch.save(torch.load(path) | {"version": 2}, path), "Upgrade"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_named_and_kept(spoil, message, path):
    train(small("nvdm", RANDOM), RANDOM, epochs=1, checkpoint=path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        train(small("nvdm", RANDOM), RANDOM, epochs=1, checkpoint=path)
    assert path.read_bytes() == before


def test_a_path_that_cannot_be_written_fails_before_training(tmp_path):
    with pytest.raises(OSError, match="is a folder"):
        train(small("nvdm", RANDOM), RANDOM, checkpoint=tmp_path, on_step=pytest.fail)


def test_version_1_still_resumes(tmp_path):
    # The file holds the first two epochs of this very call.
    path = shutil.copy(Path(__file__).with_name("checkpoint-v1.pt"), tmp_path)
    corpus, steps = Corpus([[2, 0, 1], [0, 3, 1], [1, 1, 0]], "abc"), []
    model = MODELS["prodlda"](3, 2, hidden_size=2)
    training = train(model, corpus, epochs=3, checkpoint=path, on_step=steps.append)
    assert [step.optimizer.report.step for step in steps] == [3]
    assert np.isfinite(training.weights["kl"]).tolist() == [True] * 3
