"""The default model: its search against the definition of its merit, and what it finds."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from tests.topicmodels.stories import SUBJECTS, stories
from topicmodels import Corpus, Mixture, TopicModel, metrics, topic_proportions, train
from topicmodels._models._mixture._search import Search, _cheapest_first, unit

TEXTS, LABELS = stories()


def literal_merit(points, bonuses, topics, weight):
    cosines = 0.0
    for topic in set(topics):
        members = np.equal(topics, topic)
        if topic < bonuses.shape[1]:
            centre = bonuses[:, topic] @ points
            cosines += (points @ centre / np.linalg.norm(centre) + bonuses[:, topic])[members].sum()
        else:
            cosines += np.linalg.norm(points[members].sum(axis=0))
    return np.log(max(cosines, 1e-9) / len(points)) - weight * stats.entropy(np.bincount(topics))


@pytest.mark.parametrize(("seed", "n_steered"), list(product(range(3), (0, 1))))
def test_the_search_reaches_the_best_of_all_partitions(seed, n_steered):
    random = np.random.default_rng(seed)
    # Three clumps, of which two must share a topic.
    points = unit(
        np.repeat(random.normal(size=(3, 5)), [5, 3, 2], 0) + random.normal(0, 0.2, (10, 5))
    )
    bonuses = np.eye(10, n_steered, -7, dtype=np.float32) / 2
    best = max(literal_merit(points, bonuses, each, 0.1) for each in product((0, 1), repeat=10))
    search = Search(points, bonuses, 2, 0.1)
    assert max(search.merit(search.afresh(random)) for _ in range(6)) == pytest.approx(
        best, abs=1e-5
    )


def test_a_merge_costs_what_the_merit_loses():
    random = np.random.default_rng(0)
    points, bonuses = unit(random.normal(size=(600, 8))), random.random((600, 1), np.float32) / 9
    search = Search(points, bonuses, 40, 0.05)
    clusters = search._settle(points[:40], np.zeros(40), 200, weigh=False)
    topics = (points @ clusters.centres.T + np.pad(bonuses, ((0, 0), (0, 39)))).argmax(axis=1)
    costs = search._merging_costs(clusters, clusters.centres * clusters.lengths[:, None])
    before = literal_merit(points, bonuses, topics, 0.05)
    for first, second in combinations(range(5), 2):
        after = literal_merit(points, bonuses, np.where(topics == second, first, topics), 0.05)
        # To first order, since the merit is a logarithm.
        assert costs[first, second] / (600 * clusters.cosine) == pytest.approx(
            before - after, rel=0.03
        )


@pytest.mark.parametrize("size", [5, 300])
def test_pairs_come_cheapest_first_and_once_each(size):
    costs = np.random.default_rng(0).integers(0, 1000, (size, size)).astype(float)
    costs[0] = np.inf
    pairs = list(_cheapest_first(costs))
    assert len(set(pairs)) == size**2
    assert [costs[pair] for pair in pairs] == sorted(costs.ravel())


def unequal(sizes, seed=0):
    """Each subject has 40 words of its own, and a quarter of a document is from all of them."""
    random, labels = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    own = np.kron(np.eye(len(sizes)), np.ones(40))
    counts = random.poisson(0.3 * own[labels] + 0.1 / len(sizes))
    return Corpus(counts, map(str, range(own.shape[1])), labels=labels)


def test_topics_take_their_natural_sizes_from_every_seed():
    corpus = unequal([600, 200, 100, 50, 50])
    first, second = (TopicModel(5, random_state=seed).fit(corpus) for seed in (0, 1))
    assert_allclose(np.bincount(first.predict(corpus)), [600, 200, 100, 50, 50], rtol=0.25)
    assert adjusted_rand_score(first.predict(corpus), second.predict(corpus)) > 0.98


def test_a_corpus_larger_than_a_batch_is_as_well_fitted():
    corpus = unequal([300, 200, 102])
    model = Mixture.from_corpus(corpus, 3)
    train(model, corpus, batch_size=200)  # The last batch has two documents.
    assert metrics.nmi(corpus.labels, topic_proportions(model, corpus)) > 0.8


def test_embeddings_part_what_words_cannot_and_are_not_needed_later():
    # Two subjects share all their words.
    corpus, hidden = unequal([200, 100]), np.repeat([0, 1, 2], 100)
    vectors = np.eye(8)[hidden] + np.random.default_rng(0).normal(0, 0.1, (300, 8))
    plain, joined = TopicModel(3).fit(corpus), TopicModel(3).fit(corpus, document_vectors=vectors)
    assert metrics.nmi(hidden, plain.predict(corpus)) < 0.7
    assert metrics.nmi(hidden, joined.predict(corpus, document_vectors=vectors)) > 0.95
    with pytest.warns(UserWarning, match="words alone"):
        assert metrics.purity(corpus.labels, joined.predict(corpus)) > 0.95
    assert_array_equal(plain.transform(corpus, document_vectors=vectors), plain.transform(corpus))


@pytest.mark.filterwarnings("ignore:Many topics share")
@pytest.mark.parametrize("texts", [["cat dog bus"] * 5, ["cat", "dog", "bus"], TEXTS[:3] * 9])
def test_documents_that_cannot_fill_the_topics_give_finite_answers(texts):
    model = TopicModel(3, min_df=1, max_df=1.0).fit(texts)
    assert_allclose(model.transform(texts).sum(axis=1), 1, rtol=1e-6)
    assert np.isfinite(model.components_).all()
    assert np.isfinite(model.fit_scores(texts)).all()


@pytest.mark.filterwarnings("ignore:Many topics share")
def test_seed_words_take_the_first_topics_and_make_one_that_would_not_form():
    refunds = [row for row in range(0, 140, 7) if row % 3 != 2]  # of pets and of travel
    texts = [text + " refund" * (row in refunds) for row, text in enumerate(stories(140)[0])]
    seeds = {"Refunds": ["REFUND"], "Food": ["soup", "bread", "quinoa"]}
    assert len(set(TopicModel(4).fit(texts).predict(texts)[refunds])) > 1
    with pytest.warns(UserWarning, match="not in the vocabulary: 'quinoa'"):
        model = TopicModel(4, seed_words=seeds, model_options={"seed_weight": 2}).fit(texts)
    assert model.topic_names_ == ["Refunds", "Food", "", ""]
    assert np.flatnonzero(model.predict(texts) == 0).tolist() == refunds
    assert set(model.top_words()[1]) <= set(SUBJECTS["food"].split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seed_words": {"A": ["quinoa"]}}, "No seed word of 'A'"),
        ({"seed_words": {"A": "cat"}}, "a list of words"),
        ({"seed_words": dict.fromkeys("ABCD", ("cat",))}, "only 3 topics"),
        ({"seed_words": {"A": ["cat"]}, "model": "ecrtm"}, "ECRTM cannot be steered"),
        ({"model_options": {"size_wieght": 0}}, "size_wieght; its options are size_weight"),
        ({"min_fit": 5}, "min_fit must be"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TopicModel(3, **settings).fit(TEXTS)
