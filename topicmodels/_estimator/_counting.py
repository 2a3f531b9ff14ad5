"""Turn whatever a user has (texts, counts or a Corpus) into a Corpus over one vocabulary."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from tqdm.auto import tqdm

from topicmodels._data._corpus import Corpus
from topicmodels._estimator._matrices import (
    check_enough,
    check_width,
    checked_counts,
    warn_of_weights,
)
from topicmodels._findings import has_words
from topicmodels._text import Vectorizer
from topicmodels._text._counting import Counted
from topicmodels._text._diagnosis import warn_of_repeats
from topicmodels._text._repair import get_original_text
from topicmodels._text._tokens import strings

_MAX_RECONSTRUCTED_TEXTS = 1000
# The versions of the word rules in releases 0.2.0 and 0.1.0.
_RELEASED_RULE_VERSIONS = (2, 1)


@dataclass(frozen=True)
class Counting:
    """How a model's documents are counted.

    Attributes:
        vectorizer: None if the words have no names.
        word_lists: From `read_word_lists`, at the start of a fit.
    """

    vocabulary: tuple[str, ...]
    vectorizer: Vectorizer | None
    word_lists: dict[str, list[str]] | None = None

    @classmethod
    def learn(
        cls, documents: Any, options: dict[str, Any], *, progress: bool = False
    ) -> tuple[Counting, Corpus]:
        """Settle the vocabulary on the training documents. ``options`` are the Vectorizer's."""
        documents = _sort_out(documents)
        if isinstance(documents, list):
            vectorizer = Vectorizer(**options)
            vectorizer._configure(list(strings(documents)))
            corpus = _count_texts(vectorizer, vectorizer._fit, documents, progress)
            counted = list(filter(None, compress(corpus.texts or (), has_words(corpus))))
            warn_of_repeats(counted, own_tokenizer=options["tokenizer"] is not None)
            return cls(corpus.vocabulary, vectorizer), corpus
        if options["phrases"] or options["keep_words"] is not None:
            raise ValueError(
                "phrases and keep_words change how texts are counted, and these documents are "
                "counts already. Give the texts, or leave those out."
            )
        if not isinstance(documents, Corpus):
            check_enough(documents.shape)
        if isinstance(documents, Corpus):
            corpus = documents
        elif options["vocabulary"] is not None:
            corpus = Corpus(documents, Vectorizer(**options).vocabulary)
        else:
            corpus = Corpus(documents, (f"x{column}" for column in range(documents.shape[1])))
            return cls(corpus.vocabulary, None), corpus
        arguments: dict[str, Any] = options | {"vocabulary": corpus.vocabulary}
        vectorizer = Vectorizer(**arguments)
        vectorizer._configure(corpus.texts or _reconstruct_texts(corpus))
        return cls(corpus.vocabulary, vectorizer), corpus

    def recount_by_released_rules(self, corpus: Corpus) -> Iterator[tuple[Counting, Corpus]]:
        """Count what :meth:`learn` returned as each earlier release did, to resume its checkpoint.

        A release whose counts equal those of ``corpus`` is skipped.
        """
        if self.vectorizer is None or corpus.texts is None:
            return
        texts = list(map(get_original_text, corpus.texts))
        for version in _RELEASED_RULE_VERSIONS:
            vectorizer = self.vectorizer._copy_with_rules(version)
            try:
                recounted = _count_texts(vectorizer, vectorizer._fit, texts, progress=False)
            except ValueError:
                continue  # The release could not have begun this fit.
            if recounted.vocabulary != self.vocabulary or (recounted.counts != corpus.counts).nnz:
                recounted.document_vectors = corpus.document_vectors
                yield Counting(recounted.vocabulary, vectorizer, self.word_lists), recounted

    def apply(self, documents: Any, *, progress: bool = False) -> Corpus:
        """Count other documents over the same vocabulary."""
        documents = _sort_out(documents)
        if isinstance(documents, list):
            if self.vectorizer is None:
                raise ValueError(
                    "This model was fitted on counts with no vocabulary, so it cannot read texts. "
                    "Give it counts from the same vectorizer, or fit it with vocabulary=."
                )
            return _count_texts(self.vectorizer, self.vectorizer._apply, documents, progress)
        if isinstance(documents, Corpus):
            if documents.vocabulary == self.vocabulary:
                return documents
            if self.vectorizer is not None:
                return self._match_words(documents)
            documents = documents.counts
        check_width(documents.shape[1], len(self.vocabulary))
        return Corpus(documents, self.vocabulary)

    def _match_words(self, corpus: Corpus) -> Corpus:
        places = {word: column for column, word in enumerate(self.vocabulary)}
        targets = np.array([places.get(word, -1) for word in corpus.vocabulary])
        sources = np.flatnonzero(targets >= 0)
        moves = sparse.csr_array(
            (np.ones(len(sources), np.float32), (sources, targets[sources])),
            shape=(len(targets), len(places)),
        )
        return Corpus(
            corpus.counts @ moves,
            self.vocabulary,
            labels=corpus.labels,
            texts=corpus.texts,
            document_vectors=corpus.document_vectors,
        )


def _reconstruct_texts(corpus: Corpus) -> list[str]:
    """Join the words of evenly spaced documents, for language detection without texts."""
    counts = corpus.counts[:: corpus.counts.shape[0] // _MAX_RECONSTRUCTED_TEXTS + 1]
    rows = np.split(counts.indices, counts.indptr[1:-1])
    return [" ".join(corpus.vocabulary[column] for column in row) for row in rows]


def _sort_out(documents: Any) -> Any:
    """Return a Corpus, a sparse matrix of counts, or a list of texts."""
    found = _by_kind(documents)
    if not isinstance(found, list):
        warn_of_weights(found.counts if isinstance(found, Corpus) else found)
    return found


def _by_kind(documents: Any) -> Any:
    if isinstance(documents, Corpus):
        return documents
    if sparse.issparse(documents) and documents.ndim == 2:
        return checked_counts(documents)
    if hasattr(documents, "__array__") and not isinstance(documents, Iterable):
        documents = np.asarray(documents)[()]
    if isinstance(documents, str | bytes | Mapping | Set) or not isinstance(documents, Iterable):
        raise TypeError(
            f"The documents are one {type(documents).__name__}. Give a list with a text for each "
            "document, a matrix of word counts, or a Corpus."
        )
    if getattr(documents, "ndim", 1) == 2:
        return _from_table(documents)
    if isinstance(documents, np.ndarray) and _is_one_row(documents):
        raise ValueError(
            "The documents are a flat array of numbers. Reshape your data with reshape(1, -1) if "
            "it is one document's counts."
        )
    texts = list(documents)
    if not texts:
        raise ValueError("There are no documents. Give at least one text.")
    if not isinstance(texts[0], list | tuple | np.ndarray):
        return texts
    if any(isinstance(entry, str) for row in texts[:100] for entry in row):
        raise TypeError(
            "The documents are lists of tokens. Give [' '.join(tokens) for tokens in documents], "
            "with tokenizer=str.split to keep the tokens as they are."
        )
    return checked_counts(texts)


def _is_one_row(array: Any) -> bool:
    # A column of nothing but missing texts is numeric too.
    return array.ndim == 1 and array.dtype.kind in "iuf" and not np.isnan(array).all()


def _from_table(table: Any) -> Any:
    columns = getattr(table, "columns", None)
    array = np.asarray(table)
    # One column of objects is texts, even where a spreadsheet made numbers of them.
    if (
        array.dtype == object
        and array.shape[1] > 1
        and all(isinstance(x, Real) for x in array.flat)
    ):
        array = array.astype(np.float32)
    if array.dtype.kind in "biufc":
        counts = checked_counts(array)
        named = columns is not None and all(isinstance(name, str) for name in columns)
        return Corpus(counts, columns) if named and columns is not None else counts
    if array.shape[1] == 1:
        return array[:, 0].tolist()
    names = "" if columns is None else f" ({', '.join(map(str, columns[:12]))})"
    raise ValueError(
        f"The documents are a table of {array.shape[1]} columns{names}. "
        "Give the one column that holds the texts."
    )


def _watched(texts: list[Any], progress: bool) -> Any:
    if not progress:
        return texts
    return tqdm(texts, desc="Counting words", unit="document", delay=3)


def _count_texts(
    vectorizer: Vectorizer,
    count: Callable[[Iterable[str]], Counted],
    documents: list[Any],
    progress: bool,
) -> Corpus:
    """Count with a method of ``vectorizer``. The corpus has the repaired texts, for display."""
    texts = list(vectorizer._repair(documents))
    counted = count(_watched(texts, progress))
    displayed = (
        text if isinstance(document, str) else ""
        for text, document in zip(texts, documents, strict=True)
    )
    corpus = Corpus(counted.counts, vectorizer.vocabulary, texts=displayed)
    corpus._n_unknown = counted.n_unknown
    return corpus
