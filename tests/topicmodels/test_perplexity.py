import numpy as np
import pytest
import torch

from tests.topicmodels.planted import N_TOPICS, planted_corpus
from topicmodels import Corpus, train
from topicmodels._models._base import Model
from topicmodels._models._registry import model_class
from topicmodels.metrics import _perplexity, perplexity


class Fixed(Model):
    """Predicts the given probabilities, whatever it sees."""

    def __init__(self, probabilities):
        super().__init__(len(probabilities), 2)
        self.logs = torch.nn.Parameter(torch.tensor(probabilities).log())

    def encode(self, batch):
        return torch.full((len(batch.documents), 2), 0.5)

    def _log_probabilities(self, theta):
        return self.logs.expand(len(theta), -1)


def test_both_figures_by_hand(monkeypatch, device):
    monkeypatch.setattr(_perplexity, "_DOCUMENTS_PER_BATCH", 1)
    # One token of the first document is hidden and three of the last. The others are too short.
    counts = [[5, 0, 0], [0, 0, 0], [2, 2, 0], [0, 14, 0]]
    found = perplexity(Fixed([0.8, 0.2, 0.0]).to(device), counts)
    assert (found.n_documents, found.n_tokens) == (2, 4)
    assert found.perplexity == pytest.approx((0.8 * 0.2**3) ** -0.25)
    assert found.log_predictive == pytest.approx((np.log(0.8) + np.log(0.2)) / 2)


def test_guessing_scores_the_size_of_the_vocabulary():
    corpus = planted_corpus()
    before = corpus.counts.toarray()
    assert perplexity(Fixed([1 / 48] * 48), corpus).perplexity == pytest.approx(48)
    assert (corpus.counts.toarray() == before).all()


def test_tokens_are_hidden_evenly_and_by_the_seed():
    model, counts = Fixed([0.75, 0.25]), [[15, 5]] * 1000
    found = perplexity(model, counts)
    assert found.log_predictive == pytest.approx(
        0.75 * np.log(0.75) + 0.25 * np.log(0.25), abs=0.02
    )
    assert found == perplexity(model, counts, seed=0) != perplexity(model, counts, seed=1)


def test_the_model_never_sees_the_hidden_tokens(monkeypatch):
    shown = []

    def proportions(model, counts):
        shown.append(counts.toarray()[0])
        return np.full((1, 2), 0.5)

    monkeypatch.setattr(_perplexity, "topic_proportions", proportions)
    probabilities = np.arange(1, 11) / 55
    found = perplexity(Fixed(probabilities), np.ones((1, 10)))
    assert shown[0].sum() == 8
    assert found.log_predictive == pytest.approx(np.log(probabilities[shown[0] == 0]).mean())


def test_a_trained_model_predicts_new_documents():
    corpus, new = planted_corpus(), planted_corpus(seed=1)
    model = model_class("lda").from_corpus(corpus, N_TOPICS)
    train(model, corpus, solver=None, epochs=10, progress=False)
    # The planted distributions have a perplexity of 17.3, and guessing has 48.
    assert 16 < perplexity(model, new).perplexity < 30


@pytest.mark.parametrize("name", ["bat", "fastopic"])
def test_a_model_without_a_likelihood_says_so(name):
    planted = planted_corpus()
    corpus = Corpus(planted.counts, planted.vocabulary, document_vectors=planted.counts.toarray())
    with pytest.raises(ValueError, match=r"no .*perplexity"):
        perplexity(model_class(name).from_corpus(corpus, N_TOPICS), corpus)


@pytest.mark.parametrize(
    ("counts", "message"),
    [([[2, 2]], "5 or more tokens"), ([[4.5, 3]], "whole word counts"), ([[5, 5, 5]], "3 words")],
)
def test_bad_counts_are_named(counts, message):
    with pytest.raises(ValueError, match=message):
        perplexity(Fixed([0.5, 0.5]), counts)
