"""The losses of the variational models equal their formulas, written out in dense operations."""

import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F
from torch.testing import assert_close

from tests.topicmodels.small_models import X, assert_same_losses, exact, whole_batch

FLAT_DIRICHLET = math.sqrt(1 - 1 / 4)


def norm(values, module):
    centred = values - values.mean(dim=0)
    return centred / (centred.square().mean(dim=0) + 1e-3).sqrt() + module.shift


def features(model, inputs, activation):
    first, _, second, *_ = model._encoder.hidden
    return activation(second(activation(inputs @ first.weight + first.bias)))


def posterior(model, hidden, normalised):
    heads = model._encoder.mean, model._encoder.log_variance
    mean, log_variance = (norm(h[0](hidden), h[1]) if normalised else h[0](hidden) for h in heads)
    return Normal(mean, log_variance.exp().sqrt())


def sample(q):
    return q.loc + q.scale * torch.randn_like(q.loc)


def elbo(probabilities, q, prior_deviation):
    prior = Normal(torch.zeros_like(q.loc), torch.full_like(q.loc, prior_deviation))
    return {
        "reconstruction": -(X * probabilities.log()).sum(dim=1).mean(),
        "kl": kl_divergence(q, prior).sum(dim=1).mean(),
    }


def test_prodlda():
    model = exact("prodlda", kl_weight=1)

    def slow():
        q = posterior(model, F.dropout(features(model, X, F.softplus), 0.4), normalised=True)
        theta = F.dropout(sample(q).softmax(dim=1), 0.4)
        return elbo(norm(theta @ model._beta, model._word_norm).softmax(dim=1), q, FLAT_DIRICHLET)

    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


def test_nvdm():
    model = exact("nvdm")

    def slow():
        q = posterior(model, features(model, X, F.relu), normalised=False)
        return elbo(model._decoder(sample(q)).softmax(dim=1), q, 1.0)

    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


@pytest.mark.parametrize("train_word_vectors", [False, True])
def test_etm(train_word_vectors):
    model = exact("etm", train_word_vectors=train_word_vectors)

    def slow():
        q = posterior(model, features(model, X / X.sum(1, keepdim=True), F.relu), normalised=False)
        beta = (model.topic_embeddings @ model.word_embeddings.T).softmax(dim=1)
        return elbo(sample(q).softmax(dim=1) @ beta + 1e-12, q, 1.0)

    assert model.word_embeddings.requires_grad == train_word_vectors
    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


def scholar_posterior(model, counts):
    hidden = F.dropout(F.softplus(counts @ model._encoder.hidden[0].weight), 0.2)
    return posterior(model, hidden, normalised=True)


def scholar(model, rho):
    """Return the losses, the noise, z and the words' probabilities."""
    q = scholar_posterior(model, X)
    noise = torch.randn_like(q.loc)
    z = q.loc + q.scale * noise
    background = ((X.sum(dim=0) + 1) / (X.sum() + 31)).log().float()
    eta = F.dropout(z, 0.2).softmax(dim=1) @ model._beta + background
    p = rho * norm(eta, model._word_norm).softmax(dim=1) + (1 - rho) * eta.softmax(dim=1)
    return elbo(p + 1e-10, q, FLAT_DIRICHLET), noise, z, p


@pytest.mark.parametrize(("step", "rho"), [(0, 1.0), (25, 2 / 3), (90, 0.0)])
def test_scholar(step, rho):
    model = exact("scholar")
    batch = whole_batch(model, step=step, n_steps=100)
    assert_same_losses(model, lambda: model(batch), lambda: scholar(model, rho)[0])


def cosine_to_altered(model, noise, z, p, words_of):
    replaced = torch.zeros_like(X, dtype=torch.bool)
    for row in range(len(X)):
        replaced[row, words_of(row)] = True
    q = scholar_posterior(model, torch.where(replaced, p * X.sum(dim=1, keepdim=True), X))
    return (F.normalize(z) * F.normalize(q.loc + q.scale * noise)).sum(dim=1)


def test_clntm_as_released():
    model = exact("clntm", n_replaced=3, contrast_weight=1.5)

    def slow():
        losses, noise, z, p = scholar(model, rho=1)
        cosines = cosine_to_altered(model, noise, z, p, lambda row: p[row].argsort()[-3:])
        return losses | {"contrast": 1.5 * cosines.mean()}

    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


@pytest.mark.parametrize(("step", "rho", "rise"), [(0, 1, 0), (30, 0.6, 0.3), (90, 0, 0.1)])
def test_clntm_as_in_the_paper(step, rho, rise):
    model = exact("clntm", form="paper", n_replaced=3)
    assert_close(model._idf.float(), ((1 + 9) / (1 + (X > 0).sum(dim=0))).log() + 1)
    model._idf += torch.rand(31) / 100  # so that no two words tie

    def ranked(row, descending):
        words = X[row].nonzero().flatten().tolist()
        words.sort(key=lambda word: X[row, word] * model._idf[word], reverse=descending)
        return words[: min(3, len(words) // 2)]

    def slow():
        losses, *parts = scholar(model, rho)
        negative = cosine_to_altered(model, *parts, lambda row: ranked(row, descending=True))
        positive = cosine_to_altered(model, *parts, lambda row: ranked(row, descending=False))
        ratio = (positive / negative).mean().item()
        b = (ratio if ratio > 0 else 1) + rise
        share = positive.exp() / (positive.exp() + b * negative.exp())
        return losses | {"contrast": -share.log().mean()}

    assert_same_losses(model, lambda: model(whole_batch(model, step=step, n_steps=100)), slow)


def test_clntm_measures_its_first_ratio_once():
    model = exact("clntm", form="paper")
    model(whole_batch(model))
    first = model._first_ratio.item()
    model(whole_batch(model))
    assert model._first_ratio.item() == first > 0


@pytest.mark.parametrize("name", ["ecrtm", "prodlda", "etm", "scholar", "nvdm"])
def test_word_probabilities_are_those_of_the_reconstruction_loss(name):
    model = exact(name)
    batch = whole_batch(model)
    model(batch)  # moves the running statistics
    if name == "nvdm":
        # θ determines a code only if its mean is zero.
        for parameter in model._encoder.mean.parameters():
            parameter.data -= parameter.data.mean(dim=0)
    theta = model.eval().encode(batch).detach()
    expected = model(batch)["reconstruction"]
    log_probabilities = model.train().word_log_probabilities(theta.numpy())
    assert_close(-(X * log_probabilities).sum(dim=1).mean(), expected)
    assert model.training
