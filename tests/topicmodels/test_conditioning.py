"""ECRTM's departures from its paper, each against the published model."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.topicmodels.planted import N_TOPICS, WORDS_PER_TOPIC, planted_corpus
from topicmodels import ECRTM, Corpus, topic_proportions, train
from topicmodels._models._batch import make_batch

CORPUS = planted_corpus()
COUNTS, ROWS = CORPUS.counts.toarray(), np.arange(len(CORPUS))
VECTORS = np.random.default_rng(0).normal(size=(len(CORPUS.vocabulary), 5))


def batch_of(counts, model):
    return make_batch(Corpus(counts, CORPUS.vocabulary).counts, ROWS, model)


def test_damping_is_the_published_model_on_other_counts():
    model = ECRTM(VECTORS, 4, damp_counts=True, kl_weight=0.25).eval()
    published = ECRTM(VECTORS, 4).eval()
    logs = np.log2(1 + COUNTS)
    source = batch_of(8 * logs / np.linalg.norm(logs, axis=1, keepdims=True), model)
    theta = published.encode(source)
    likelihood = (published.word_log_probabilities(theta) * torch.tensor(logs).float()).sum(dim=1)
    expected = published(source)
    expected.update(reconstruction=-likelihood.mean(), kl=expected["kl"] / 4)

    assert_close(model.encode(batch_of(COUNTS, model)), theta)
    assert_close(model(batch_of(COUNTS, model)), expected)


def test_the_weights_follow_the_length_of_the_documents():
    short, long = (
        ECRTM.from_corpus(Corpus(times * COUNTS, CORPUS.vocabulary), 4, damp_counts=False)
        for times in (1, 10)
    )
    assert long.ecr_weight / short.ecr_weight == pytest.approx(10, rel=0.01)
    assert long.kl_weight / short.kl_weight == pytest.approx(10, rel=0.01)


def test_a_clustered_start_is_already_near_the_planted_topics():
    owners = ECRTM.from_corpus(CORPUS, N_TOPICS).topic_word_scores().argmax(dim=0)
    by_planted_topic = owners.view(N_TOPICS, WORDS_PER_TOPIC)
    assert sorted(row.unique().item() for row in by_planted_topic) == list(range(N_TOPICS))


def test_words_that_all_coincide_still_give_different_topics():
    corpus = Corpus(COUNTS, CORPUS.vocabulary, word_vectors=np.ones_like(VECTORS))
    assert len(ECRTM.from_corpus(corpus, 4).topic_embeddings.unique(dim=0)) == 4


def test_after_one_step_inference_matches_a_batch_of_the_whole_corpus():
    model = ECRTM.from_corpus(CORPUS, 4, dropout=0)
    train(model, CORPUS, epochs=1)
    inferred = torch.from_numpy(topic_proportions(model, CORPUS))
    model._encoder.mean.train()
    assert_close(inferred, model.encode(batch_of(COUNTS, model)), atol=1e-4, rtol=0)
