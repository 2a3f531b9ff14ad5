import warnings

import numpy as np
import pytest

from tests.topicmodels.planted import planted_corpus
from topicmodels import TopicModel, Training
from topicmodels._estimator._collapse import warn_of_collapse
from topicmodels._findings import Findings

CORPUS = planted_corpus()
# Every twentieth epoch of two recorded runs of ECRTM on AGNews.
COLLAPSED = {
    "reconstruction": [174.1, 149.5, 148.1, 147.8, 146.5, 145.6, 137.0, 132.7, 131.3, 130.4, 129.6],
    "kl": [9.917, 2.417, 2.615, 2.684, 3.014, 3.388, 28.68, 28.91, 28.82, 28.89, 28.88],
}
SOUND = {
    "reconstruction": [174.3, 149.3, 145.6, 144.4, 143.2, 142.3, 141.8, 141.0, 140.5, 139.9, 139.7],
    "kl": [14.12, 2.919, 3.736, 4.13, 4.636, 5.009, 5.071, 5.221, 5.425, 5.622, 5.672],
}
PAID_FOR = {"reconstruction": [170.0, 160, 140, 138], "kl": [1.0, 2, 9, 9]}


def messages(losses, main_topics=None, word_scores=None):
    main_topics = np.arange(len(CORPUS)) % 6 if main_topics is None else main_topics
    word_scores = np.kron(np.eye(6), np.ones(8)) if word_scores is None else word_scores
    findings = Findings(CORPUS, np.eye(6, dtype=np.float32)[main_topics], word_scores)
    history = Training(losses={k: np.array(v) for k, v in losses.items()}, weights={})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_collapse(findings, history)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("losses", [SOUND, PAID_FOR, {}, {"kl": [0.0]}])
def test_a_sound_fit_gets_no_warning(losses):
    assert messages(losses) == ""


def test_a_leap_of_the_kl_term_is_dated():
    assert "collapsed after epoch 6: the KL term leapt to 28.9" in messages(COLLAPSED)


def test_repeated_topics_are_counted():
    repeated = np.kron(np.eye(6), np.ones(8))[[0, 0, 0, 1, 2, 3]]
    assert "(TD 0.50)" in messages(SOUND, word_scores=repeated)


def test_a_topic_that_takes_nearly_every_document_is_named():
    assert "holds 95%" in messages(SOUND, main_topics=(np.arange(200) < 10).astype(int))


def test_the_estimator_warns_at_its_callers_line():
    with pytest.warns(RuntimeWarning, match="share their top words") as caught:
        TopicModel(24, model="prodlda", epochs=20).fit(CORPUS)
    assert caught[0].filename == __file__
