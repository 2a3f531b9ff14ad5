"""NeuroMax and FASTopic equal their formulas, with autograd through Sinkhorn's sweeps."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from tests.topicmodels import plain_ecrtm as plain
from tests.topicmodels.small_models import (
    RANDOM,
    X,
    assert_same_losses,
    exact,
    small,
    whole_batch,
)
from topicmodels import topic_proportions, train
from topicmodels._models import _batch

VECTORS = torch.from_numpy(RANDOM.document_vectors).double()


def plan(cost, rows, columns, sharpness, sweeps=150):
    kernel, u = (-sharpness * cost).exp(), torch.ones_like(rows)
    for _ in range(sweeps):
        v = columns / (u @ kernel)
        u = rows / (kernel @ v)
    return u[:, None] * kernel * v


def uniform(n):
    return torch.full((n,), 1 / n, dtype=torch.float64)


def paired_topics(**options):
    """A NeuroMax whose six topics fall into the groups {0, 1, 2, 3} and {4, 5}."""
    model = exact("neuromax", 6, n_groups=2, **options)
    centres = F.normalize(torch.randn(2, 8))[[0, 0, 0, 0, 1, 1]]
    model.topic_embeddings.data = (0.6 * centres + 0.05 * torch.randn(6, 8)).double()
    return model


@pytest.mark.parametrize("self_cost", [0, 10])
def test_neuromax(self_cost):
    options = {"infonce_weight": 3, "gr_weight": 4, "gr_sharpness": 2, "sinkhorn_sharpness": 3}
    model = paired_topics(self_cost=self_cost, **options)
    target = torch.full((6, 6), 0.2, dtype=torch.float64)
    target[:4, :4] = target[4:, 4:] = 1
    target.fill_diagonal_(1e-4)
    for _ in range(50):
        target = target / target.sum(dim=1, keepdim=True) / 6
        target = (target + target.T) / 2

    def slow():
        noise = torch.get_rng_state()
        losses = plain.losses(model, X, sharpness=3)
        torch.set_rng_state(noise)
        mapped = model._projection[0](model.encode(whole_batch(model)))
        scores = F.cosine_similarity(mapped[:, None], VECTORS[None], dim=2).exp()
        cost = plain.distances(model.topic_embeddings, model.topic_embeddings)
        cost = cost + self_cost * torch.eye(6)
        p = plan(cost, target.sum(dim=1), target.sum(dim=0), 2, sweeps=500).clamp_min(1e-6)
        return {
            "elbo": losses["reconstruction"] + losses["kl"],
            "ecr": losses["ecr"],
            "gr": 4 * (target * (target.log() - p.log() - 1) + p).sum(),
            "infonce": -3 * (scores.diagonal() / scores.sum(dim=1)).log().mean(),
        }

    assert_same_losses(model, lambda: model(whole_batch(model, epoch=10)), slow)


def test_groups_are_fixed_in_the_tenth_epoch_and_count_from_the_eleventh():
    model, seen = paired_topics(), []
    for epoch in (8, 9, 10):
        losses = model(whole_batch(model, epoch=epoch, step=epoch, n_steps=500))
        seen.append((model._group_target.clone(), losses["gr"] is not None))
        model.topic_embeddings.data = model.topic_embeddings.data.roll(1, dims=0)
    assert [(target.any(), active) for target, active in seen] == [(0, 0), (1, 0), (1, 1)]
    assert torch.equal(seen[1][0], seen[2][0])


def test_a_short_run_still_reaches_the_group_loss():
    losses = train(small("neuromax", RANDOM), RANDOM, epochs=5).losses
    assert np.isnan(losses["gr"]).tolist() == [True, False, False, False, False]


def test_fastopic():
    model = exact("fastopic")

    def slow():
        to_topics = plain.distances(F.normalize(VECTORS), model.topic_embeddings)
        to_words = plain.distances(model.topic_embeddings, model.word_embeddings)
        pi = plan(to_topics, uniform(9), model._topic_logits.softmax(dim=0), 3)
        phi = plan(to_words, uniform(4), model._word_logits.softmax(dim=0), 2)
        assert_close(model.topic_word_scores(), 4 * phi)
        return {
            "reconstruction": -(X * ((9 * pi) @ (4 * phi) + 1e-12).log()).sum(dim=1).mean(),
            "document_transport": (pi * to_topics).sum(),
            "word_transport": (phi * to_words).sum(),
        }

    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


def test_fastopic_infers_against_all_its_training_documents(monkeypatch):
    monkeypatch.setattr(_batch, "_DOCUMENTS_PER_READING", 4)
    model = exact("fastopic", temperature=0.5)
    train(model, RANDOM, epochs=1, batch_size=3)
    affinities = (-plain.distances(F.normalize(VECTORS), model.topic_embeddings) / 0.5).exp()
    expected = F.normalize(affinities / affinities.sum(dim=0), p=1).detach()
    np.testing.assert_allclose(topic_proportions(model, RANDOM), expected, rtol=1e-5)
