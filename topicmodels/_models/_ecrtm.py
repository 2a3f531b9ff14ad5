"""ECRTM: topics and words as points in one space."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from topicmodels._checks import check_choice, check_positive
from topicmodels._data._corpus import Corpus
from topicmodels._models._base import Losses
from topicmodels._models._batch import Batch
from topicmodels._models._conditioning import cluster_centres, damped, mean_length, of_equal_norm
from topicmodels._models._decoder import reconstruction_loss
from topicmodels._models._encoder import GaussianEncoder, two_layers
from topicmodels._models._geometry import soft_assignment, squared_distances
from topicmodels._models._normalisation import ShiftNorm, settle_statistics
from topicmodels._models._recipe import Recipe
from topicmodels._models._seeding import seeded
from topicmodels._models._transport import TransportCost
from topicmodels._models._word_space import WordSpaceModel


class ECRTM(WordSpaceModel):
    """The topic model with embedding clustering regularisation (Wu, Dong, Nguyen and Luu, 2023).

    With C[k, v] the squared distance from topic k to word v, the topic–word scores are
    β = softmax(−C/τ) over the topics, so each column sums to 1. The losses are:

    - ``"reconstruction"``: a document's negative log-likelihood under softmax(BN(θβ));
    - ``"kl"``: ``kl_weight`` times the encoder's divergence from the logistic-normal prior;
    - ``"ecr"``: ``ecr_weight`` times the cost of sharing the words equally among the topics.

    Unlike the authors' code, Sinkhorn's iteration resumes from the previous step and is
    differentiated at its fixed point, and the encoder's batch norm is set from the whole corpus
    when training ends. The losses have no second derivatives.

    The constructor's defaults are the published model. Those of ``from_corpus`` suit a short run on
    a new corpus: ``damp_counts``, ``clustered_start``, a dropout of 0.2, and both weights in
    proportion to the documents' mean length.

    With L that length after damping, ``kl_weight`` is L / 50 and ``ecr_weight`` is 0.7 L. These
    were chosen on the training splits of five TopMost corpora and the demo's corpus, at 20 topics
    and mostly on one seed.

    For the published run, pass ``kl_weight=1, damp_counts=False, clustered_start=False, dropout=0``
    and the corpus's ``ecr_weight``: 5 with ``temperature=0.1`` for AGNews, 60 for YahooAnswers and
    250 for 20NG. Give the corpus GloVe vectors, and train with ``lr=0.002, epochs=500,
    halve_lr_every=125``.

    The paper is [Effective Neural Topic Modeling with Embedding Clustering
    Regularization](https://arxiv.org/abs/2306.04217).

    Args:
        word_vectors: Words × dimensions. Rows are scaled to unit length once, then trained.
            ``from_corpus`` takes the corpus's own, or else its :func:`ppmi_vectors`.
        n_topics: At least 2, and no more than there are words.
        ecr_weight: Should grow with document length. The authors use 5 at 20 words a document,
            60 at 35 and 250 at 110.
        kl_weight: At 1, the KL term of short texts outweighs their words, and topics merge.
        damp_counts: Count a word that occurs x times as log2(1 + x), and show the encoder every
            document at the same norm. Otherwise the longest documents take the topics over.
        clustered_start: Let ``from_corpus`` start the topics at clusters of the word vectors.
        temperature: τ.
        sinkhorn_sharpness: The inverse of the transport plan's entropy weight.
        hidden_size: The width of the encoder's two hidden layers.
        dropout: The rate after the second of them.
        seed: Fixes the initial parameters.

    Example:
        >>> from topicmodels import Corpus, train
        >>> corpus = Corpus(3 * [[2, 1, 0, 0], [0, 0, 2, 1]], ["cat", "dog", "bus", "tram"])
        >>> model = ECRTM.from_corpus(corpus, 2, ecr_weight=5)
        >>> list(train(model, corpus, epochs=1).losses)
        ['reconstruction', 'kl', 'ecr']
    """

    def __init__(
        self,
        word_vectors: ArrayLike,
        n_topics: int = 50,
        *,
        ecr_weight: float = 100.0,
        kl_weight: float = 1.0,
        damp_counts: bool = False,
        clustered_start: bool = False,
        temperature: float = 0.2,
        sinkhorn_sharpness: float = 20.0,
        hidden_size: int = 200,
        dropout: float = 0.0,
        seed: int = 0,
    ) -> None:
        vectors = self._as_tensor(word_vectors)
        n_words, dimensions = vectors.shape
        super().__init__(n_words, n_topics, seed=seed)
        check_positive("ecr_weight", ecr_weight, or_zero=True)
        check_positive("kl_weight", kl_weight, or_zero=True)
        check_choice("damp_counts", damp_counts, (True, False))
        check_choice("clustered_start", clustered_start, (True, False))
        check_positive("temperature", temperature)
        check_positive("sinkhorn_sharpness", sinkhorn_sharpness)
        self.ecr_weight, self.kl_weight = ecr_weight, kl_weight
        self.damp_counts, self.clustered_start = damp_counts, clustered_start
        self.temperature, self.sinkhorn_sharpness = temperature, sinkhorn_sharpness
        self.hidden_size, self.dropout = hidden_size, dropout

        with seeded(seed):
            hidden = two_layers(n_words, hidden_size, nn.Softplus(), dropout)
            self._encoder = GaussianEncoder(hidden, hidden_size, n_topics, norm_epsilon=1e-5)
            self.topic_embeddings = nn.Parameter(F.normalize(torch.randn(n_topics, dimensions)))
        self.word_embeddings = nn.Parameter(F.normalize(vectors))
        self._word_norm = ShiftNorm(n_words)
        self._transport = TransportCost(n_topics, sinkhorn_sharpness)

    @classmethod
    def _for_corpus(cls, corpus: Corpus, n_topics: int, options: dict[str, Any]) -> Self:
        options = {"damp_counts": True, "clustered_start": True, "dropout": 0.2} | options
        # Reconstruction is a sum over tokens, so its counterweights must grow with their number.
        length = mean_length(corpus, damp=options["damp_counts"])
        weights = {"ecr_weight": round(0.7 * length, 2), "kl_weight": round(length / 50, 3)}
        model = super()._for_corpus(corpus, n_topics, weights | options)
        if model.clustered_start:
            centres = cluster_centres(model.word_embeddings.detach(), corpus, n_topics, model.seed)
            # A little of the random start stays, or equal centres could never part.
            model.topic_embeddings.data.lerp_(centres, 0.99)
        return model

    def _recipe(self, corpus: Corpus) -> Recipe:
        return Recipe(epochs=40, min_steps=1500, max_steps=7500, lr=0.004, halve_lr_every=25)

    def _finish(self, batches: Iterable[Batch]) -> None:
        settle_statistics(self._encoder, self.encode, batches)

    def forward(self, batch: Batch) -> Losses:
        _, reconstruction, kl, ecr = self._terms(batch)
        return {"reconstruction": reconstruction, "kl": kl, "ecr": ecr}

    def encode(self, batch: Batch) -> Tensor:
        return F.softmax(self._encoder(self._inputs(batch)[0])[0], dim=1)

    def _inputs(self, batch: Batch) -> tuple[Batch, Batch]:
        """Return what the encoder reads, and what the decoder must reconstruct."""
        if not self.damp_counts:
            return batch, batch
        target = damped(batch)
        return of_equal_norm(target), target

    def _terms(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return θ and the three losses."""
        source, target = self._inputs(batch)
        logits, kl = self._encoder(source)
        theta = logits.softmax(dim=1)
        cost = squared_distances(self.topic_embeddings, self.word_embeddings)
        # Before the decoder, whose large buffer is then still in the cache for the backward pass.
        ecr = self.ecr_weight * self._transport(cost)
        beta = soft_assignment(cost, self.temperature)
        reconstruction = reconstruction_loss(theta, beta, self._word_norm, target)
        return theta, reconstruction, self.kl_weight * kl, ecr

    def _topic_words(self) -> Tensor:
        # In single precision, a topic's best words can all round to 1 and lose their order.
        topics, words = self.topic_embeddings.cpu().double(), self.word_embeddings.cpu().double()
        return soft_assignment(squared_distances(topics, words), self.temperature)

    def _log_probabilities(self, theta: Tensor) -> Tensor:
        return F.log_softmax(self._word_norm(theta @ self._topic_words().to(theta)), dim=1)
