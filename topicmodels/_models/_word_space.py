"""The base of the models that start from word vectors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from topicmodels._data._corpus import Corpus, as_vectors
from topicmodels._data._word_vectors import ppmi_vectors
from topicmodels._models._base import Model


class WordSpaceModel(Model):
    """Its constructor takes words × dimensions in place of the number of words."""

    word_embeddings: nn.Parameter

    def config(self) -> dict[str, Any]:
        return {**super().config(), "word_dimensions": self.word_embeddings.shape[1]}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        options = dict(config)
        blank: Any = np.zeros((options.pop("n_words"), options.pop("word_dimensions")), np.float32)
        return cls(blank, **options)

    @classmethod
    def _for_corpus(cls, corpus: Corpus, n_topics: int, options: dict[str, Any]) -> Self:
        vectors: Any = ppmi_vectors(corpus) if corpus.word_vectors is None else corpus.word_vectors
        return cls(vectors, n_topics, **options)

    @classmethod
    def _as_tensor(cls, word_vectors: ArrayLike) -> Tensor:
        if isinstance(word_vectors, Corpus):
            name = cls.__name__
            raise TypeError(f"{name} takes word vectors. For a corpus, use {name}.from_corpus.")
        copy = as_vectors(word_vectors, "word").copy()
        return torch.from_numpy(copy).to(torch.get_default_dtype())
