"""What the estimator says of its counts, and the word probabilities that it finds in them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from tests.topicmodels.stories import QUICK, SUBJECTS, stories
from topicmodels import Corpus, TopicModel
from topicmodels._estimator import _word_probabilities

TEXTS, LABELS = stories()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "placeholder", ["[No abstract available]", "[deleted]", "n/a, see p. 3x ok"]
)
def test_a_placeholder_is_named_with_a_cure_that_works(placeholder):
    texts = TEXTS + 4 * [placeholder] + 2 * [f" {placeholder.upper()}"]
    with pytest.warns(UserWarning, match=re.escape(f"{placeholder.lower()!r} 6 times")) as warned:
        TopicModel(**QUICK).fit(texts)
    phrase = re.search(r"the phrase (\S+) to", str(warned[0].message))[1]
    cured = TopicModel(**QUICK, stop_words=[phrase]).fit(texts)
    assert np.flatnonzero(cured.predict(texts) == -1).tolist() == list(range(60, 66))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("texts", [TEXTS * 6, TEXTS + TEXTS[:1] * 2, TEXTS + ["", "the"] * 9])
def test_even_rare_or_empty_repeats_pass(texts):
    assert len(TopicModel(**QUICK).fit_transform(texts)) == len(texts)


@pytest.mark.filterwarnings("error::UserWarning")
def test_weights_are_told_from_counts():
    weights = TfidfVectorizer().fit_transform(TEXTS)
    model = TopicModel(**QUICK).fit(CountVectorizer(dtype=float).fit_transform(TEXTS))
    for given in (weights, weights.toarray(), Corpus(weights, model.vocabulary_)):
        for method in (TopicModel(**QUICK).fit, model.transform):
            with pytest.warns(UserWarning, match="TF-IDF.*CountVectorizer"):
                method(given)


def test_a_flat_array_is_one_row_unless_its_texts_are_missing():
    model = TopicModel(**QUICK).fit(TEXTS)
    with pytest.raises(ValueError, match="Reshape"):
        model.transform(np.ones(model.n_features_in_))
    assert model.predict(np.full(2, np.nan)).tolist() == [-1, -1]


def test_word_probabilities_recover_a_planted_mixture(monkeypatch):
    monkeypatch.setattr(_word_probabilities, "_DOCUMENTS_PER_BLOCK", 16)
    random = np.random.default_rng(0)
    theta, beta = random.dirichlet([0.5] * 3, 50), random.dirichlet([1] * 12, 3)
    counts = sparse.csr_array(1000 * theta @ beta)
    assert_allclose(_word_probabilities.word_probabilities(counts, theta), beta, atol=3e-3)


@pytest.mark.parametrize(("name", "options"), [("lda", {}), ("ecrtm", {"hidden_size": 32})])
def test_word_probabilities_put_a_topic_on_its_subjects_words(name, options):
    model = TopicModel(3, model=name, model_options=options, solver=None, epochs=60).fit(TEXTS)
    probabilities = model.word_probabilities([*TEXTS, ""])
    assert probabilities.min() > 0
    assert_allclose(probabilities.sum(axis=1), 1)
    for label, topic in zip(LABELS[:3], model.predict(TEXTS), strict=False):
        assert (
            probabilities[topic, np.isin(model.vocabulary_, SUBJECTS[label].split())].sum() > 0.95
        )
