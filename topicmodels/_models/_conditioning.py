"""What lets a model reach good topics in a short run, on long or short documents, untuned."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from topicmodels._data._corpus import Corpus, documents_to_train_on
from topicmodels._extras import require
from topicmodels._models._batch import Batch

# That of 64 different words, so the first layer sees the scale that raw counts would give it.
_ENCODER_NORM = 8.0
_TOKENS_TO_OUTWEIGH_KL = 80


def mean_length(corpus: Corpus, *, damp: bool) -> float:
    counts = np.log2(1 + corpus.counts.data) if damp else corpus.counts.data
    return float(counts.sum(dtype=np.float64)) / len(documents_to_train_on(corpus))


def kl_weight_for(corpus: Corpus) -> float:
    """Return 1, or less where the documents are too short to outweigh the KL term."""
    return min(1.0, round(mean_length(corpus, damp=False) / _TOKENS_TO_OUTWEIGH_KL, 3))


def damped(batch: Batch) -> Batch:
    return replace(batch, counts=(1 + batch.counts).log2())


def of_equal_norm(batch: Batch) -> Batch:
    norms = replace(batch, counts=batch.counts.square()).lengths().sqrt()
    # Fractional counts can be so small that their damped norm rounds to 0.
    return replace(batch, counts=_ENCODER_NORM * batch.counts / norms.clamp_min(1e-12)[batch.rows])


def cluster_centres(vectors: Tensor, corpus: Corpus, n_clusters: int, seed: int) -> Tensor:
    """Return the directions of k-means centres, weighing each word by its document frequency."""
    frequencies = np.bincount(corpus.counts.indices, minlength=len(vectors))
    return k_means(vectors, n_clusters, seed, frequencies)


def k_means(points: Tensor, n_clusters: int, seed: int, weights: Any = None) -> Tensor:
    """Return the centres' directions."""
    search = require("sklearn.cluster").KMeans(n_clusters, n_init=3, random_state=seed % 2**32)
    # With several threads, the order of the library's sums changes from run to run.
    with warnings.catch_warnings(), require("threadpoolctl").threadpool_limits(1, "openmp"):
        # Points that coincide leave a cluster empty, which does no harm.
        warnings.simplefilter("ignore", require("sklearn.exceptions").ConvergenceWarning)
        search.fit(points.numpy(), sample_weight=weights)
    return F.normalize(torch.from_numpy(search.cluster_centers_).to(points))
