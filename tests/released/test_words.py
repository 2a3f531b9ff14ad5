"""What release 0.1.0 stored still splits texts as it did, though the rules have changed."""

import json
import pickle
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from numpy.testing import assert_allclose

from topicmodels import TopicModel, Vectorizer
from topicmodels._cli import main
from topicmodels._commands import _fit, _folder
from topicmodels._estimator._fitting import count
from topicmodels._text import _vectorizer

FOLDER = Path(__file__).with_name("words-v1")
RELEASE = SimpleNamespace(**runpy.run_path(str(FOLDER / "write.py")))
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TEXTS = RELEASE.TEXTS


def unpickled():
    return pickle.loads((FOLDER / "objects.pickle").read_bytes())


def assert_is_the_released_model(model):
    assert list(model._state.counting.vectorizer.tokens(TEXTS)) == EXPECTED["tokens"][0]
    assert list(model.vocabulary_) == EXPECTED["vocabulary"]
    assert_allclose(model.transform(TEXTS), EXPECTED["proportions"], atol=1e-4)


def test_todays_rules_split_every_text_differently():
    today = Vectorizer(stop_words=RELEASE.STOP_WORDS).tokens(TEXTS)
    assert all(new != old for new, old in zip(today, EXPECTED["tokens"][0], strict=True))


def test_a_saved_or_pickled_model_keeps_its_rules_when_stored_again(tmp_path):
    for model in (TopicModel.load(FOLDER / "model.npz"), unpickled()[0]):
        model.save(tmp_path / "again.npz")
        again = TopicModel.load(tmp_path / "again.npz")
        for stored in (model, again, pickle.loads(pickle.dumps(model))):
            assert_is_the_released_model(stored)


def test_pickled_vectorizers_keep_their_rules():
    vectorizers = unpickled()[1]
    assert [list(v.tokens(TEXTS)) for v in vectorizers] == EXPECTED["tokens"]
    assert [v.transform(TEXTS).toarray().tolist() for v in vectorizers] == EXPECTED["counts"]


def test_a_new_fit_of_an_old_model_takes_todays_rules():
    assert "5g" in TopicModel.load(FOLDER / "model.npz").fit(TEXTS).vocabulary_


def test_an_interrupted_fit_resumes_by_the_rules_that_it_began_with(tmp_path):
    model = RELEASE.estimator(checkpoint=shutil.copy(FOLDER / "checkpoint.pt", tmp_path))
    with pytest.raises(ValueError, match="another run"):
        model.fit(TEXTS[1:])
    assert_is_the_released_model(model.fit(iter(TEXTS)))


def test_so_does_the_commands(tmp_path, monkeypatch):
    def count_as_the_release_did(*arguments):
        counting, corpus = count(*arguments)
        return list(counting.recount_by_released_rules(corpus))[-1]

    (texts := tmp_path / "texts.json").write_text(json.dumps(TEXTS))
    command = ["fit", str(texts), "--out", str(tmp_path), "--topics=2", "--epochs=2", "--quiet"]
    command.append("--model=ecrtm")
    with monkeypatch.context() as patch:
        patch.setattr(_fit, "count", count_as_the_release_did)
        patch.setattr(_folder, "write_report", Mock(side_effect=KeyboardInterrupt))
        assert main(command) == 130
    for takes_todays_rules in (False, True):
        assert main(command) == 0
        assert ("5g" in TopicModel.load(tmp_path).vocabulary_) == takes_todays_rules


def test_checkpoint_of_unrepaired_texts_resumes_with_english_stop_words(tmp_path, monkeypatch):
    # Release 0.2.0 had version 2 of the rules, and English as its default language.
    texts = [f"der und das nicht mit cafÃ© w{index % 4}" for index in range(12)]
    checkpoint = tmp_path / "checkpoint.pt"
    with monkeypatch.context() as patch:
        patch.setattr(_vectorizer, "_VERSION", 2)
        released = RELEASE.estimator(checkpoint=checkpoint).set_params(language="english")
        released.fit(texts)
    resumed = RELEASE.estimator(checkpoint=checkpoint).fit(texts)
    assert resumed.vocabulary_ == released.vocabulary_
    assert {"und", "cafã"} <= set(resumed.vocabulary_)
    assert resumed.language_ == "english"


def test_command_resumes_a_checkpoint_of_unrepaired_texts(tmp_path, monkeypatch):
    texts = [f"der und das nicht mit cafÃ© 5G w{index % 4}" for index in range(12)]
    (path := tmp_path / "texts.json").write_text(json.dumps(texts))
    command = ["fit", str(path), "--out", str(tmp_path), "--topics=2", "--quiet"]
    with monkeypatch.context() as patch:
        patch.setattr(_vectorizer, "_VERSION", 2)
        patch.setattr(_folder, "write_report", Mock(side_effect=KeyboardInterrupt))
        assert main([*command, "--language=english"]) == 130
    assert main(command) == 0
    assert {"und", "cafã", "5g"} <= set(TopicModel.load(tmp_path).vocabulary_)
