import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from tests.topicmodels.stories import QUICK, SUBJECTS, stories
from topicmodels import Corpus, TopicModel, Vectorizer, metrics
from topicmodels._estimator import _vectors
from topicmodels._training import _epoch

TEXTS, LABELS = stories()


@pytest.fixture(scope="module")
def model():
    return TopicModel(3, model="ecrtm", epochs=60, model_options={"hidden_size": 32}).fit(TEXTS)


def test_it_finds_the_subjects_of_new_texts(model):
    texts, labels = stories(30, seed=1)
    topics = model.predict(texts)
    assert metrics.nmi(labels, topics) == pytest.approx(1)
    for label, topic in zip(labels[:3], topics, strict=False):
        assert set(model.top_words()[topic]) <= set(SUBJECTS[label].split())


@pytest.mark.slow
@pytest.mark.parametrize("n", [12, 60, 201])
def test_the_defaults_need_no_tuning_on_a_small_corpus(n):
    texts, labels = stories(n)
    assert metrics.nmi(labels, TopicModel(3).fit_transform(texts)) > 0.95


def test_components_are_the_correlations_of_words_with_topics(model):
    present = [[word in text.split() for word in model.vocabulary_] for text in TEXTS]
    expected = np.corrcoef(model.transform(TEXTS).T, np.transpose(present))[:3, 3:]
    assert_allclose(model.components_, expected, atol=1e-6)


def test_the_models_own_ranking_is_an_option():
    own = TopicModel(**QUICK, word_ranking="model").fit(TEXTS)
    assert_array_equal(own.components_, own.model_.topic_word_scores())


def test_empty_documents_keep_their_rows_and_change_nothing_else():
    texts = [None, *TEXTS[:30], "", "the of", np.nan, *TEXTS[30:]]
    empty = [0, 31, 32, 33]
    with_gaps, without = TopicModel(**QUICK), TopicModel(**QUICK).fit(TEXTS)
    proportions = with_gaps.fit_transform(texts)
    assert_allclose(proportions[empty], 1 / 3)
    assert np.flatnonzero(with_gaps.predict(texts) == -1).tolist() == empty
    assert_allclose(np.delete(proportions, empty, axis=0), without.transform(TEXTS), atol=1e-6)
    assert_allclose(with_gaps.components_, without.components_, atol=1e-5)


def test_a_document_does_not_depend_on_its_company(model):
    assert_allclose(model.transform(TEXTS[7:8]), model.transform(TEXTS)[7:8], atol=1e-6)


def test_every_kind_of_input_gives_the_same_model():
    vectorizer = Vectorizer()
    counts, words = vectorizer.fit_transform(TEXTS), vectorizer.vocabulary
    expected = TopicModel(**QUICK).fit(TEXTS).transform(TEXTS)
    for documents, vocabulary in [
        (pd.Series(TEXTS, index=range(60, 0, -1)), None),
        (pd.DataFrame({"text": TEXTS}), None),
        (iter(TEXTS), None),
        (counts.tocoo(), words),
        (counts.toarray().tolist(), {word: column for column, word in enumerate(words)}),
        (pd.DataFrame(counts.toarray(), columns=words), None),
        (Corpus(counts, words), None),
    ]:
        fitted = TopicModel(**QUICK, vocabulary=vocabulary).fit(documents)
        assert_array_equal(fitted.transform(TEXTS), expected)


def test_a_corpus_with_another_vocabulary_is_matched_by_word(model):
    vectorizer = Vectorizer(None, vocabulary=["the", *reversed(model.vocabulary_)])
    corpus = Corpus(vectorizer.transform(TEXTS), vectorizer.vocabulary)
    assert_array_equal(model.transform(corpus), model.transform(TEXTS))


def test_a_word_in_no_document_or_in_all_is_harmless():
    counts = np.column_stack([CountVectorizer().fit_transform(TEXTS).toarray(), np.zeros(60)])
    fitted = TopicModel(**QUICK).fit(counts)
    assert np.isfinite(fitted.components_).all()
    assert (fitted.components_ == 0).all(axis=0).sum() == 2


def test_typical_documents_are_the_purest_without_repeats(model):
    texts = TEXTS + TEXTS
    proportions = model.transform(texts)
    for topic, rows in enumerate(model.typical_documents(texts, 4)):
        assert len({texts[row] for row in rows}) == 4
        assert (np.diff(proportions[rows, topic]) <= 0).all()
        assert proportions[rows[0], topic] == proportions[:, topic].max()


def test_the_seed_decides_the_topics():
    first, again, other, free, freer = (
        TopicModel(**QUICK, random_state=seed).fit(TEXTS).components_
        for seed in (1, np.int64(1), 2, None, None)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert not np.allclose(free, freer)


def test_history_has_each_loss_and_weight(model):
    assert list(model.history_.losses) == list(model.history_.weights)
    reconstruction = model.history_.losses["reconstruction"]
    assert len(reconstruction) == 60
    assert reconstruction[-1] < reconstruction[0]


def test_in_a_pipeline_after_a_vectorizer_and_before_a_classifier(model):
    pipeline = make_pipeline(CountVectorizer(), clone(model), LogisticRegression())
    assert pipeline.fit(TEXTS, LABELS).score(*stories(30, seed=1)) == 1
    words = pipeline[1].top_words(5, vocabulary=pipeline[0].get_feature_names_out())
    assert any(set(topic) <= set(SUBJECTS["pets"].split()) for topic in words)
    with pytest.raises(ValueError, match="no vocabulary"):
        pipeline[1].transform(TEXTS)


def test_a_grid_search_prefers_the_true_number_of_topics(model):
    grid = {"n_topics": [2, 3, 9], "solver": [None]}
    splits = [(np.arange(45), np.arange(45, 60))]
    search = GridSearchCV(clone(model), grid, cv=splits, refit=False)
    assert search.fit(TEXTS).best_params_["n_topics"] == 3


def test_pandas_output_and_pickling(model):
    copy = pickle.loads(pickle.dumps(model)).set_output(transform="pandas")
    frame = copy.transform(pd.Series(TEXTS, index=range(100, 160)))
    assert list(frame) == ["topic_0", "topic_1", "topic_2"]
    assert frame.index[0] == 100
    assert_array_equal(frame, model.transform(TEXTS))
    assert copy.predict(TEXTS).shape == (60,)


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "ecrtm", "epochs": 1, "solver": None, "model_options": {"hidden_size": 4}}],
    ids=str,
)
@pytest.mark.slow
def test_scikit_learns_own_checks(settings):
    order = "check_methods_sample_order_invariance"
    reason = "It allows 1e-7, and on some CPUs float32's last bit depends on a row's place."
    estimator = TopicModel(2, **settings)
    results = estimator_checks.check_estimator(estimator, expected_failed_checks={order: reason})
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert len(results) >= 40
    # scikit-learn skips the second unless SciPy was started with its array API.
    assert others <= {order, "check_array_api_input"}


def test_the_order_of_documents_changes_only_rounding(model):
    assert_allclose(model.transform(TEXTS[::-1])[::-1], model.transform(TEXTS), atol=1e-6)


def test_an_interrupted_fit_resumes(tmp_path, monkeypatch):
    settings = QUICK | {"epochs": 5}
    run_epoch, epochs = _epoch.Trainer.run_epoch, []

    def interrupted_once(trainer, *arguments):
        epochs.append(trainer.epoch)
        if epochs == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return run_epoch(trainer, *arguments)

    expected = TopicModel(**settings).fit_transform(TEXTS)
    monkeypatch.setattr(_epoch.Trainer, "run_epoch", interrupted_once)
    model = TopicModel(**settings, checkpoint=tmp_path / "run.pt")
    with pytest.raises(KeyboardInterrupt):
        model.fit(TEXTS)
    assert_array_equal(model.fit_transform(TEXTS), expected)
    assert epochs == [0, 1, 2, 3, 3, 4]


def test_embeddings_come_from_the_user_or_else_the_encoder(monkeypatch):
    def embed(texts, encoder, **_):
        encoders.append(encoder)
        return np.array([[text.count(letter) for letter in "aeiou"] for text in texts])

    encoders = []
    monkeypatch.setattr(_vectors, "embed", embed)
    settings = {"n_topics": 3, "model": "fastopic", "epochs": 2}
    encoded = TopicModel(**settings, encoder="mine").fit(TEXTS).transform(TEXTS)
    assert encoders == ["mine", "mine"]

    vectors = embed(TEXTS, None)
    own = TopicModel(**settings).fit(TEXTS, document_vectors=vectors)
    assert_array_equal(own.transform(TEXTS, document_vectors=vectors), encoded)
    with pytest.raises(ValueError, match="your own sentence embeddings"):
        own.transform(TEXTS)
    with pytest.raises(ValueError, match="59 entries"):
        own.fit(TEXTS, document_vectors=vectors[1:])
    with pytest.raises(ValueError, match="no sentences"):
        own.fit(CountVectorizer().fit_transform(TEXTS))


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ("one text", "one str"),
        ([], "no documents"),
        ([["cat", "dog"], ["bus"]], "lists of tokens"),
        (pd.DataFrame({"id": ["a"], "body": ["cat"]}), r"columns \(id, body\)"),
        (["cat dog bus", "", "fur"], r"more topics \(3\) than documents"),
        (["cat dog"] * 5, r"more topics \(3\) than words"),
        (-np.ones((5, 5)), "not negative"),
    ],
)
def test_bad_documents_are_explained(documents, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TopicModel(**QUICK).fit(documents)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"model": "ectrm"}, "Did you mean"),
        ({"model": "ecrtm", "solver": "fairgard"}, "Did you mean"),
        ({"model": "ecrtm", "lam": -1}, "lam"),
        ({"n_topics": 1}, "at least 2"),
        ({"model": "ecrtm", "model_options": {"ecr": 1}}, "no option"),
        ({"word_ranking": "best"}, "word_ranking"),
        ({"device": "abacus"}, "not available"),
    ],
)
def test_bad_settings_fail_before_a_document_is_read(setting, message):
    with pytest.raises(ValueError, match=message):
        TopicModel(**setting).fit(map(pytest.fail, ["read"]))


def test_use_before_fit_or_with_other_columns_is_explained(model):
    with pytest.raises(NotFittedError):
        TopicModel().transform(TEXTS)
    with pytest.raises(ValueError, match="5 columns"):
        model.transform(np.ones((2, 5)))
