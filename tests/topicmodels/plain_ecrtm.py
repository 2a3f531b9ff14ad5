"""ECRTM's formulas in dense operations, with no shortcut: the truth that the tests compare with."""

import math

import torch
from torch.nn import functional as F


def distances(first, second):
    return (first[:, None] - second[None]).square().sum(dim=2)


def transport_cost(cost, sharpness, sweeps=600):
    """Sinkhorn from scratch, in logarithms, with autograd through every sweep."""
    n_rows, n_columns = cost.shape
    logits, f = -sharpness * cost, cost.new_zeros(n_rows, 1)
    for _ in range(sweeps):
        g = -math.log(n_columns) - (logits + f).logsumexp(dim=0, keepdim=True)
        f = -math.log(n_rows) - (logits + g).logsumexp(dim=1, keepdim=True)
    return ((logits + f + g).exp() * cost).sum()


def normalise(values, norm):
    """Torch's own batch norm, which also updates the running statistics."""
    statistics = norm.running_mean, norm.running_var
    return F.batch_norm(values, *statistics, training=norm.training) + norm.shift


def reconstruction(theta, beta, norm, counts):
    return -(counts * normalise(theta @ beta, norm).log_softmax(dim=1)).sum(dim=1).mean()


def losses(model, counts, sharpness):
    encoder = model._encoder
    first, second = encoder.hidden[0], encoder.hidden[2]
    hidden = F.softplus(second(F.softplus(counts @ first.weight + first.bias)))
    mean = normalise(encoder.mean[0](hidden), encoder.mean[1])
    deviation = normalise(encoder.log_variance[0](hidden), encoder.log_variance[1]).exp().sqrt()
    logits = mean + deviation * torch.randn_like(mean) if model.training else mean
    prior_deviation = torch.full_like(mean, math.sqrt(1 - 1 / mean.shape[1]))
    kl = torch.distributions.kl_divergence(
        torch.distributions.Normal(mean, deviation),
        torch.distributions.Normal(torch.zeros_like(mean), prior_deviation),
    )
    cost = distances(model.topic_embeddings, model.word_embeddings)
    beta = (-cost / model.temperature).softmax(dim=0)
    return {
        "reconstruction": reconstruction(logits.softmax(dim=1), beta, model._word_norm, counts),
        "kl": kl.sum(dim=1).mean(),
        "ecr": model.ecr_weight * transport_cost(cost, sharpness),
    }
