"""What every topic model offers, and how one is built for a corpus or from a saved config."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from topicmodels._checks import check_integer, suggestion
from topicmodels._data._corpus import Corpus, documents_to_train_on
from topicmodels._models._batch import Batch
from topicmodels._models._recipe import Recipe

type Losses = dict[str, Tensor | None]

_NEEDING = ("training", "always")


class Turn(NamedTuple):
    """What the trainer lends a model for one update of its parameters."""

    batch: Batch
    n_documents: int  # that are trained on
    draw: Callable[[], Batch]  # another batch, at random
    descend: Callable[[str, Losses], dict[str, float]]  # steps the named optimizer


class Model(nn.Module):
    """A topic model. Called on a :class:`Batch`, it returns its losses by name.

    Build one with :meth:`from_corpus`, and pass it to :func:`train`. A model's options are the
    keyword-only arguments of its constructor, and each is an attribute of the same name.

    When training ends, an encoder's running batch-norm statistics are replaced by exact ones over
    the corpus. No paper does this, but a running mean trails the parameters, and on short texts the
    lag can put every document in one topic.

    Attributes:
        embeds: When the model needs a corpus's ``document_vectors``: ``"never"``, in
            ``"training"`` only, or ``"always"``. With ``"given"`` it uses them if they are there.

    Example:
        >>> from topicmodels import ProdLDA
        >>> corpus = Corpus(3 * [[2, 1, 0, 0], [0, 0, 2, 1]], ["cat", "dog", "bus", "tram"])
        >>> model = ProdLDA.from_corpus(corpus, n_topics=2, hidden_size=16)
        >>> copy = ProdLDA.from_config(model.config())
        >>> copy.load_state_dict(model.state_dict())
        <All keys matched successfully>
        >>> copy.topic_word_scores().shape
        torch.Size([2, 4])
    """

    embeds: ClassVar[Literal["never", "given", "training", "always"]] = "never"
    # The width of those vectors, in a model that reads them.
    document_dimensions: int
    # Without losses, every solver gives the same run.
    _has_losses: ClassVar[bool] = True
    # Options that the first release lacked. Each is also a class attribute, with the value that
    # the release behaved as, for its pickles and checkpoints.
    _added_options: ClassVar[tuple[str, ...]] = ()
    # Options for which ``from_corpus`` now chooses otherwise. A checkpoint keeps its own value.
    _options_with_new_defaults: ClassVar[tuple[str, ...]] = ()
    # The options that ``from_corpus`` was free to choose.
    _left_open: frozenset[str] = frozenset()

    def __init__(self, n_words: int, n_topics: int, *, seed: int = 0) -> None:
        super().__init__()
        if isinstance(n_words, Corpus):
            raise TypeError(f"For a corpus, use {type(self).__name__}.from_corpus.")
        check_integer("n_words", n_words, 0)
        check_integer("n_topics", n_topics, 2)
        check_integer("seed", seed, 0)
        if n_topics > n_words:
            raise ValueError(
                f"n_topics is {n_topics}, but there are only {n_words} words. Ask for fewer topics."
            )
        self.n_words, self.n_topics, self.seed = int(n_words), int(n_topics), seed

    @classmethod
    def from_corpus(cls, corpus: Corpus, n_topics: int, *, seed: int = 0, **options: Any) -> Self:
        """Return an untrained model. An option that is left out, or None, suits the corpus."""
        documents_to_train_on(corpus)
        cls._check_options(options)
        options = {name: value for name, value in options.items() if value is not None}
        if cls.embeds in _NEEDING or (
            cls.embeds == "given" and corpus.document_vectors is not None
        ):
            vectors = cls._require_vectors(corpus.document_vectors)
            options.setdefault("document_dimensions", vectors.shape[1])
        model = cls._for_corpus(corpus, n_topics, {**options, "seed": seed})
        model._left_open = frozenset(cls._options()) - options.keys()
        return model

    def config(self) -> dict[str, Any]:
        """Return the sizes and options, as JSON can hold them."""
        values = {name: getattr(self, name) for name in ["n_words", "n_topics", *self._options()]}
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Return a blank model with this :meth:`config`, for ``load_state_dict`` to fill."""
        return cls(**config)

    def forward(self, batch: Batch) -> Losses:
        """Return the losses, each with its own weight; None for one that is absent at this step."""
        raise NotImplementedError

    def encode(self, batch: Batch) -> Tensor:
        """Return θ, documents × topics. In training mode it may be a sample."""
        raise NotImplementedError

    @torch.no_grad()
    def topic_word_scores(self) -> Tensor:
        """Return β, topics × words, on the CPU. A row ranks its topic's words.

        Rows are distributions in the mixture, ETM, FASTopic, LDA and the adversarial models.
        """
        with self._evaluating():
            return self._topic_words().detach().to("cpu", copy=True)

    @torch.no_grad()
    def word_log_probabilities(self, theta: ArrayLike | Tensor) -> Tensor:
        """Return log p(word | θ), documents × words, on the model's device.

        Raises:
            ValueError: The model defines no likelihood, as the adversarial ones do not.
        """
        proportions = torch.as_tensor(theta).to(next(self.parameters()))
        if proportions.shape[1:] != (self.n_topics,):
            raise ValueError(
                f"theta has shape {tuple(proportions.shape)}, but must have a row for each "
                f"document and {self.n_topics} columns, as topic_proportions returns it."
            )
        with self._evaluating():
            return self._log_probabilities(proportions)

    @classmethod
    def _for_corpus(cls, corpus: Corpus, n_topics: int, options: dict[str, Any]) -> Self:
        model = cls(len(corpus.vocabulary), n_topics, **options)
        model._measure(corpus)
        return model

    def _measure(self, corpus: Corpus) -> None:
        """Fill the buffers that describe the training corpus."""

    def _recipe(self, corpus: Corpus) -> Recipe:
        return Recipe()

    def _parameters_by_optimizer(self) -> dict[str, list[nn.Parameter]]:
        """Return the parameters of each Adam. The solver balances the one named "model"."""
        return {"model": list(self.parameters())}

    def _take_turn(self, turn: Turn) -> dict[str, float]:
        """Update the parameters, and return the values of the losses."""
        return turn.descend("model", self(turn.batch))

    def _finish(self, batches: Iterable[Batch]) -> None:
        """Read the training documents once more, after the last epoch."""

    def _topic_words(self) -> Tensor:
        raise NotImplementedError

    def _log_probabilities(self, theta: Tensor) -> Tensor:
        raise ValueError(
            f"{type(self).__name__} defines no likelihood of a document, so it has no word "
            "probabilities or perplexity. Compare it by coherence, diversity or NMI."
        )

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        was_training = self.training
        self.eval()
        try:
            yield
        finally:
            self.train(was_training)

    def _check_input(
        self, counts: Any, vectors: NDArray[np.float32] | None, training: bool
    ) -> None:
        if counts.shape[1] != self.n_words:
            raise ValueError(
                f"The counts have {counts.shape[1]:,} words, but the model has "
                f"{self.n_words:,}. Count with the vocabulary that the model was built for."
            )
        if self._reads_vectors(training, given=vectors is not None):
            width = self._require_vectors(vectors).shape[1]
            if width != self.document_dimensions:
                raise ValueError(
                    f"document_vectors has {width} columns, but the model was built for "
                    f"{self.document_dimensions}. Embed the texts with the same encoder."
                )

    def _reads_vectors(self, training: bool, *, given: bool) -> bool:
        if self.embeds == "given":
            return self.document_dimensions > 0 and (training or given)
        return self.embeds == "always" or (self.embeds == "training" and training)

    @classmethod
    def _require_vectors(cls, vectors: NDArray[np.float32] | None) -> NDArray[np.float32]:
        if vectors is None:
            raise ValueError(
                f"{cls.__name__} needs a sentence embedding of each document. Give raw texts, "
                "or a Corpus(counts, vocabulary, document_vectors=...)."
            )
        return vectors

    @classmethod
    def _options(cls) -> list[str]:
        """Return the keyword-only arguments of each constructor, up the chain of ``**options``."""
        names = []
        for base in cls.__mro__:
            if "__init__" in vars(base):
                parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
                names += [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
                if all(p.kind is not p.VAR_KEYWORD for p in parameters):
                    break
        return names

    @classmethod
    def _check_options(cls, options: Iterable[str]) -> None:
        known = cls._options()
        for name in options:
            if name not in known:
                raise ValueError(
                    f"{cls.__name__} has no option {name!r}.{suggestion(name, known)} "
                    f"Its options are {', '.join(known)}."
                )
