"""ProdLDA: a product of experts in place of LDA's mixture."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topicmodels._checks import check_positive
from topicmodels._data._corpus import Corpus
from topicmodels._models._base import Losses, Model
from topicmodels._models._batch import Batch
from topicmodels._models._conditioning import kl_weight_for
from topicmodels._models._decoder import reconstruction_loss
from topicmodels._models._encoder import GaussianEncoder, two_layers
from topicmodels._models._normalisation import ShiftNorm, settle_statistics
from topicmodels._models._seeding import seeded

_NORM_EPSILON = 1e-3


class ProdLDA(Model):
    """The autoencoding topic model of Srivastava and Sutton (2017), at TopMost's settings.

    Its losses are ``"reconstruction"``, under softmax(BN(θβ)) with β a free matrix, and ``"kl"``
    from the logistic-normal prior.

    BN is batch normalisation with a shift and no scale. Its momentum is 0.1, here and in Scholar,
    because the sources' 0.001 needs thousands of steps to converge. The paper's ``kl_weight`` is 1,
    at which short texts give many copies of one topic, so ``from_corpus`` takes the mean length /
    80 where that is less.

    The paper is [Autoencoding Variational Inference for Topic
    Models](https://arxiv.org/abs/1703.01488).

    Args:
        hidden_size: The width of the encoder's two hidden layers.
        dropout: The rate after them, and on θ.
        kl_weight: The weight of ``"kl"``. ``from_corpus`` lowers it for short texts, whose words it
            would outweigh.
        seed: Fixes the initial parameters.

    Example:
        >>> from topicmodels import Corpus, train
        >>> corpus = Corpus(3 * [[2, 1, 0, 0], [0, 0, 2, 1]], ["cat", "dog", "bus", "tram"])
        >>> model = ProdLDA.from_corpus(corpus, 2, kl_weight=1)
        >>> list(train(model, corpus, epochs=1).losses)
        ['reconstruction', 'kl']
    """

    _added_options = ("kl_weight",)
    kl_weight = 1.0

    def __init__(
        self,
        n_words: int,
        n_topics: int = 50,
        *,
        hidden_size: int = 200,
        dropout: float = 0.4,
        kl_weight: float = 1.0,
        seed: int = 0,
    ) -> None:
        super().__init__(n_words, n_topics, seed=seed)
        check_positive("kl_weight", kl_weight, or_zero=True)
        self.hidden_size, self.dropout, self.kl_weight = hidden_size, dropout, kl_weight
        with seeded(seed):
            hidden = two_layers(n_words, hidden_size, nn.Softplus(), dropout)
            self._encoder = GaussianEncoder(hidden, hidden_size, n_topics, _NORM_EPSILON)
            self._beta = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_topics, n_words)))
        self._word_norm = ShiftNorm(n_words, _NORM_EPSILON)

    @classmethod
    def _for_corpus(cls, corpus: Corpus, n_topics: int, options: dict[str, Any]) -> Self:
        return super()._for_corpus(corpus, n_topics, {"kl_weight": kl_weight_for(corpus)} | options)

    def forward(self, batch: Batch) -> Losses:
        logits, kl = self._encoder(batch)
        theta = F.dropout(logits.softmax(dim=1), self.dropout, self.training)
        reconstruction = reconstruction_loss(theta, self._beta, self._word_norm, batch)
        return {"reconstruction": reconstruction, "kl": self.kl_weight * kl}

    def encode(self, batch: Batch) -> Tensor:
        return F.softmax(self._encoder(batch)[0], dim=1)

    def _finish(self, batches: Iterable[Batch]) -> None:
        settle_statistics(self._encoder, self.encode, batches)

    def _topic_words(self) -> Tensor:
        return self._beta

    def _log_probabilities(self, theta: Tensor) -> Tensor:
        return F.log_softmax(self._word_norm(theta @ self._beta), dim=1)
