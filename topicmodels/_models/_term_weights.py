"""Documents as distributions over words, plain or weighted by TF-IDF."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from topicmodels._data._corpus import Corpus, documents_to_train_on
from topicmodels._models._batch import Batch


def inverse_document_frequency(corpus: Corpus) -> Tensor:
    """Return log((1 + D) / (1 + df)) + 1 for each word, over the D documents that hold a word."""
    frequency = corpus.counts.count_nonzero(axis=0)
    return torch.from_numpy(np.log((1 + len(documents_to_train_on(corpus))) / (1 + frequency)) + 1)


def as_distributions(batch: Batch, word_weights: Tensor | None = None) -> Batch:
    """Weight the counts, and scale each document to sum to 1. An empty one stays empty."""
    if word_weights is not None:
        batch = replace(batch, counts=batch.counts * word_weights[batch.words])
    return replace(batch, counts=batch.counts / batch.lengths()[batch.rows])
