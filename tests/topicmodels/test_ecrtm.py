from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from tests.topicmodels.planted import N_TOPICS, planted_corpus
from topicmodels import ECRTM, Corpus, metrics, read_topmost, top_words, topic_proportions, train

CORPUS = planted_corpus()
VECTORS = np.random.default_rng(0).normal(size=(len(CORPUS.vocabulary), 8))


@pytest.fixture(scope="module")
def trained():
    model = ECRTM(VECTORS, N_TOPICS, hidden_size=16)
    train(model, CORPUS, epochs=2, batch_size=50)
    return model


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "fairgrad"])
def test_planted_topics_are_recovered_from_random_word_vectors(solver, device):
    model = ECRTM(VECTORS, N_TOPICS, ecr_weight=5, hidden_size=32)
    train(model, CORPUS, solver=solver, epochs=40, batch_size=50, lr=0.02, device=device)

    topics = top_words(model, CORPUS.vocabulary, 12)
    owners = dict(Counter(word[:2] for word in topic).most_common(1)[0] for topic in topics)
    held_out = planted_corpus(seed=1)
    assert len(owners) == N_TOPICS
    assert sum(owners.values()) >= 40  # of 48 words; chance places about 20
    assert metrics.nmi(held_out.labels, topic_proportions(model, held_out)) > 0.9


def test_losses_fall_on_real_news(data_dir):
    news = read_topmost(data_dir / "topmost" / "AGNews", "test")
    sample = Corpus(news.counts[:400], news.vocabulary, word_vectors=news.word_vectors)
    losses = train(ECRTM.from_corpus(sample, 10, hidden_size=32), sample, epochs=4).losses
    assert losses["reconstruction"][-1] < losses["reconstruction"][0]
    assert losses["ecr"][-1] < losses["ecr"][0]


def test_from_corpus_prefers_given_vectors_and_scales_them_once():
    vectors = VECTORS.copy()
    vectors[2] = 0
    model = ECRTM.from_corpus(Corpus(CORPUS.counts, CORPUS.vocabulary, word_vectors=vectors), 3)
    expected = vectors / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    assert_allclose(model.word_embeddings.detach(), expected, rtol=1e-5)


def test_unused_words_and_empty_documents_are_harmless():
    counts = np.pad(CORPUS.counts.toarray(), ((0, 3), (0, 1)))
    corpus = Corpus(counts, [*CORPUS.vocabulary, "unused"])
    model = ECRTM.from_corpus(corpus, N_TOPICS, hidden_size=8)
    train(model, corpus, epochs=2)
    assert all(tensor.isfinite().all() for tensor in model.state_dict().values())
    assert_allclose(topic_proportions(model, corpus).sum(axis=1), np.ones(203), rtol=1e-5)


def test_a_documents_proportions_do_not_depend_on_its_batch(trained):
    many = CORPUS.counts[np.arange(1001) % 200]
    together = topic_proportions(trained.train(), many)
    assert trained.training
    assert_allclose(together[[7, 1000]], topic_proportions(trained, many[[7, 0]]), atol=1e-6)
    assert_allclose(together[[7]], topic_proportions(trained, many[[7]]), atol=1e-6)
    assert topic_proportions(trained, many[:0]).shape == (0, N_TOPICS)


def test_state_loads_into_a_new_model(trained, tmp_path):
    torch.save(trained.state_dict(), tmp_path / "model.pt")
    fresh = ECRTM(np.ones_like(VECTORS), N_TOPICS, hidden_size=16, seed=1)
    fresh.load_state_dict(torch.load(tmp_path / "model.pt", weights_only=True))
    assert_array_equal(topic_proportions(fresh, CORPUS), topic_proportions(trained, CORPUS))
    assert torch.equal(fresh.topic_word_scores(), trained.topic_word_scores())


def test_top_words_rank_scores_near_one_and_break_ties_by_position():
    model = ECRTM([[1, 0.3], [1, 0], [1, 0], [-1, 0]], 2)
    model.topic_embeddings.data = torch.tensor([[1.0, 0.0], [-1.0, 0.0]])
    assert top_words(model, "abcd", 9) == [list("bcad"), list("dabc")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_topics": 1}, "n_topics must be .* at least 2"),
        ({"n_topics": 2.5}, "n_topics must be a whole number"),
        ({"n_topics": 49}, "only 48 words"),
        ({"temperature": 0}, "temperature"),
        ({"ecr_weight": float("nan")}, "ecr_weight"),
        ({"dropout": 2}, "dropout"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ECRTM(VECTORS, **{"n_topics": 4} | options)


def test_a_corpus_in_place_of_vectors_is_redirected():
    with pytest.raises(TypeError, match="from_corpus"):
        ECRTM(CORPUS, 4)


def test_another_vocabulary_is_refused(trained):
    with pytest.raises(ValueError, match="47 words, but the model has 48"):
        topic_proportions(trained, CORPUS.counts[:, 1:])
    with pytest.raises(ValueError, match="47 words, but the model has 48"):
        top_words(trained, CORPUS.vocabulary[1:])
