"""The default model, and the checkpoints that were written when the default was ECRTM."""

import hashlib
import pickle

import pytest
from numpy.testing import assert_array_equal

from tests.topicmodels.stories import stories, write_table
from topicmodels import ECRTM, Mixture, TopicModel, Vectorizer
from topicmodels._cli import main
from topicmodels._models._recipe import Recipe
from topicmodels._training import _epoch

TEXTS, LABELS = stories()
# TopicModel(3).get_params() in the first release, less what a checkpoint's name leaves out.
RELEASED = {
    **dict.fromkeys(("batch_size", "checkpoint", "device", "encoder", "epochs")),
    **{"lam": "adaptive", "language": "english", "lr": None, "max_df": None, "max_words": 5000},
    **{"min_df": None, "model": "ecrtm", "model_options": None, "msoo_options": None},
    **{"n_topics": 3, "random_state": 0, "solver": "fairgrad", "stop_words": None},
    **{"vocabulary": None, "word_ranking": "correlation"},
}


@pytest.fixture(autouse=True)
def _short_runs(monkeypatch):
    monkeypatch.setattr(ECRTM, "_recipe", lambda *_: Recipe(epochs=3, min_steps=3))


@pytest.mark.parametrize(
    "setting",
    [
        *({"solver": solver} for solver in ("fairgrad", None)),
        *({"lam": lam} for lam in ("adaptive", 0.5)),
        *({name: value} for name, value in (("epochs", 2), ("batch_size", 9), ("lr", 0.1))),
        {"msoo_options": {"refresh": 2}},
        {"model_options": {"ecr_weight": 5}},
    ],
    ids=str,
)
def test_a_neural_setting_without_a_model_is_refused(setting):
    (name,) = setting.get("model_options", setting)
    estimator = TopicModel(3, **setting)
    # A parallel grid search pickles the estimator, which must not be migrated as an old one.
    for copy in (estimator, pickle.loads(pickle.dumps(estimator))):
        with pytest.raises(ValueError, match=rf'does not use {name};.*model="ecrtm"'):
            copy.fit(TEXTS)


@pytest.mark.parametrize("flags", ["--epochs 2", "--solver sum", "--option hidden_size=8"])
def test_the_command_refuses_a_neural_flag_without_a_model(flags, tmp_path, capsys):
    file = write_table(tmp_path / "in.csv", TEXTS, LABELS)
    assert main(["fit", str(file), "--out", str(tmp_path / "out"), *flags.split()]) == 1
    assert "--model ecrtm" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("setting", [{}, {"model_options": {"size_weight": 0}}, {"device": "cpu"}])
def test_otherwise_it_is_the_mixture(setting):
    assert type(TopicModel(3, **setting).fit(TEXTS).model_) is Mixture


def interrupted(path, monkeypatch):
    """Leave a checkpoint of ECRTM after two epochs; return the epochs that run from then on."""
    run_epoch, epochs = _epoch.Trainer.run_epoch, []

    def once(trainer, *arguments):
        epochs.append(trainer.epoch)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return run_epoch(trainer, *arguments)

    monkeypatch.setattr(_epoch.Trainer, "run_epoch", once)
    with pytest.raises(KeyboardInterrupt):
        TopicModel(3, model="ecrtm", checkpoint=path).fit(TEXTS)
    epochs[:] = ["resumed"]
    return epochs


def test_an_ecrtm_checkpoint_resumes_only_when_the_model_is_named(tmp_path, monkeypatch):
    expected = TopicModel(3, model="ecrtm").fit_transform(TEXTS)
    epochs = interrupted(tmp_path / "run.pt", monkeypatch)
    estimator = TopicModel(3, checkpoint=tmp_path / "run.pt")
    with pytest.raises(ValueError, match='the model was "ECRTM"'):
        estimator.fit(TEXTS)
    assert_array_equal(estimator.set_params(model="ecrtm").fit_transform(TEXTS), expected)
    assert epochs == ["resumed", 2]


def test_the_command_resumes_a_checkpoint_of_the_first_release(tmp_path, monkeypatch, capsys):
    vectorizer = Vectorizer()
    counts = vectorizer.fit_transform(TEXTS).astype("float32")
    key = hashlib.sha256(repr((RELEASED, vectorizer.vocabulary)).encode())
    for array in (counts.indptr, counts.indices, counts.data):
        key.update(array)
    epochs = interrupted(tmp_path / f"out/checkpoint-{key.hexdigest()[:16]}.pt", monkeypatch)
    file = write_table(tmp_path / "in.csv", TEXTS, LABELS)
    flags = ["--model", "ecrtm", "--topics", "3", "--out", str(tmp_path / "out")]
    assert main(["fit", str(file), *flags]) == 0
    assert epochs == ["resumed", 2]
    assert "ECRTM, trained with MSOO" in capsys.readouterr().out
