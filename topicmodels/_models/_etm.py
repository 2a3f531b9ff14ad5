"""ETM: LDA's mixture, with topics in the space of word vectors."""

from __future__ import annotations

from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from topicmodels._checks import check_choice
from topicmodels._data._corpus import Corpus
from topicmodels._models._base import Losses
from topicmodels._models._batch import Batch
from topicmodels._models._decoder import mixture_log_probabilities, mixture_loss
from topicmodels._models._encoder import GaussianEncoder, two_layers
from topicmodels._models._geometry import soft_assignment
from topicmodels._models._seeding import seeded
from topicmodels._models._term_weights import as_distributions
from topicmodels._models._word_space import WordSpaceModel


class ETM(WordSpaceModel):
    """The embedded topic model (Dieng, Ruiz and Blei, 2020), at TopMost's settings.

    With T the topics' vectors and W the words', β = softmax(TWᵀ) over the words. Its losses are
    ``"reconstruction"``, under the mixture θβ, and ``"kl"`` from N(0, I).

    The paper is [Topic Modeling in Embedding Spaces](https://arxiv.org/abs/1907.04907).

    Args:
        word_vectors: Words × dimensions, used as they are. ``from_corpus`` takes the corpus's
            own, or else its :func:`ppmi_vectors`.
        train_word_vectors: Whether W is trained too. In ``from_corpus`` it is, unless the corpus
            brings its own vectors.
        hidden_size: The width of the encoder's two hidden layers.
        dropout: The rate after the second of them.
        seed: Fixes the initial parameters.

    Example:
        >>> from topicmodels import Corpus, train
        >>> corpus = Corpus(3 * [[2, 1, 0, 0], [0, 0, 2, 1]], ["cat", "dog", "bus", "tram"])
        >>> model = ETM.from_corpus(corpus, 2, hidden_size=16)
        >>> list(train(model, corpus, epochs=1).losses)
        ['reconstruction', 'kl']
    """

    def __init__(
        self,
        word_vectors: ArrayLike,
        n_topics: int = 50,
        *,
        train_word_vectors: bool = False,
        hidden_size: int = 800,
        dropout: float = 0.0,
        seed: int = 0,
    ) -> None:
        vectors = self._as_tensor(word_vectors)
        super().__init__(len(vectors), n_topics, seed=seed)
        check_choice("train_word_vectors", train_word_vectors, (True, False))
        self.train_word_vectors = train_word_vectors
        self.hidden_size, self.dropout = hidden_size, dropout
        with seeded(seed):
            hidden = two_layers(len(vectors), hidden_size, nn.ReLU(), dropout)
            self._encoder = GaussianEncoder(hidden, hidden_size, n_topics, norm_epsilon=None)
            self.topic_embeddings = nn.Parameter(torch.randn(n_topics, vectors.shape[1]))
        self.word_embeddings = nn.Parameter(vectors, requires_grad=bool(train_word_vectors))

    @classmethod
    def _for_corpus(cls, corpus: Corpus, n_topics: int, options: dict[str, Any]) -> Self:
        default = {"train_word_vectors": corpus.word_vectors is None}
        return super()._for_corpus(corpus, n_topics, default | options)

    def forward(self, batch: Batch) -> Losses:
        logits, kl = self._encoder(as_distributions(batch))
        reconstruction = mixture_loss(logits.softmax(dim=1), self._topic_words(), batch)
        return {"reconstruction": reconstruction, "kl": kl}

    def encode(self, batch: Batch) -> Tensor:
        return F.softmax(self._encoder(as_distributions(batch))[0], dim=1)

    def _topic_words(self) -> Tensor:
        # A softmax over the words that keeps clear of subnormal numbers.
        return soft_assignment(self.word_embeddings @ -self.topic_embeddings.T, 1.0).T

    def _log_probabilities(self, theta: Tensor) -> Tensor:
        return mixture_log_probabilities(theta, self._topic_words())
