"""Start an adversarial model's networks at clusters of the corpus's documents.

A critic sees a rare word too seldom to teach the encoder anything about it. From a random start the
encoder then sorts short texts almost at random.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topicmodels._data._corpus import Corpus, documents_to_train_on
from topicmodels._data._word_vectors import ppmi_vectors
from topicmodels._models._conditioning import k_means

# Batch norm lifts a one-hot θ to about √(2K), so a topic's logits start near 5.5 times the
# affinities. That is about where documents are likeliest under their topics.
_GENERATOR_GAIN = 4.0
_ENCODER_GAIN = 5.0
# What stays of the generator's random weights, so that a topic's hidden units can part.
_RANDOM_SHARE = 0.1
_MOST_DOCUMENTS = 20_000


def clusters(corpus: Corpus, idf: Tensor, n_topics: int, seed: int) -> tuple[Tensor, Tensor]:
    """Return each word's affinity to each cluster, and its log share of the mean document.

    A document's vector is the mean of its words', by TF-IDF. An affinity is a word's cosine with
    a cluster's centre, less its mean over the clusters.
    """
    given = ppmi_vectors(corpus) if corpus.word_vectors is None else corpus.word_vectors
    vectors = F.normalize(torch.tensor(given)).to(idf)
    filled = documents_to_train_on(corpus)
    # Evenly spaced; with fewer documents than topics, some are repeated.
    size = min(max(len(filled), n_topics), _MOST_DOCUMENTS)
    weighted = corpus.counts[filled[np.arange(size) * len(filled) // size]].multiply(
        idf.double().numpy()
    )
    documents = weighted.multiply(1 / weighted.sum(axis=1)[:, None]).tocsr()
    points = torch.from_numpy(documents @ vectors.numpy()).to(idf)
    cosines = vectors @ k_means(F.normalize(points - points.mean(dim=0)), n_topics, seed).T
    shares = torch.from_numpy(documents.mean(axis=0) + 0.1 / len(idf))
    return cosines - cosines.mean(dim=1, keepdim=True), shares.log()


@torch.no_grad()
def start_generator(generator: nn.Module, affinities: Tensor, bias: Tensor) -> None:
    first, last = _layers(generator)
    owners, shares = _units(first.out_features, affinities)
    gain = _GENERATOR_GAIN / affinities.shape[1] ** 0.5
    first.weight.mul_(_RANDOM_SHARE).add_(owners)
    last.weight.mul_(_RANDOM_SHARE).add_(affinities @ shares.T, alpha=gain)
    last.bias.copy_(bias)


@torch.no_grad()
def start_encoder(encoder: nn.Module, affinities: Tensor) -> None:
    first, last = _layers(encoder)
    owners, shares = _units(first.out_features, affinities)
    first.weight.add_(owners @ affinities.T, alpha=_ENCODER_GAIN)
    last.weight.add_(shares.T)


def _layers(network: nn.Module) -> list[nn.Linear]:
    return [part for part in network.modules() if isinstance(part, nn.Linear)]


def _units(width: int, affinities: Tensor) -> tuple[Tensor, Tensor]:
    """Deal the hidden units out to the topics. Return units × topics, as ones and as shares."""
    n_topics = affinities.shape[1]
    owners = F.one_hot(torch.arange(width) % n_topics, n_topics).to(affinities)
    return owners, owners / owners.sum(dim=0).clamp_min(1)
