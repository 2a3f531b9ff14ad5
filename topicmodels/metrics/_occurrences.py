"""Read a reference corpus once, and keep only where the topics' words stand in it."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from topicmodels._data._corpus import Corpus

Integers = NDArray[np.int64]

_TOKENS_PER_BLOCK = 1_000_000


@dataclass(frozen=True)
class Occurrences:
    """Tokens are numbered through the corpus; document d has ``bounds[d]:bounds[d + 1]``."""

    positions: dict[str, Integers]
    bounds: Integers

    def owners(self, word: str) -> Integers:
        """Return the document of each of the word's occurrences."""
        return np.searchsorted(self.bounds, self.positions[word], side="right") - 1


def in_counts(corpus: Corpus, words: Sequence[str]) -> Occurrences:
    """Put all of a document's words at one position, which is enough for whole documents."""
    columns = {word: column for column, word in enumerate(corpus.vocabulary)}
    known = [word for word in words if word in columns]
    by_word = corpus.counts[:, [columns[word] for word in known]].tocsc()
    rows = np.split(by_word.indices.astype(np.int64), by_word.indptr[1:-1])
    absent = dict.fromkeys(words, np.empty(0, np.int64))
    return Occurrences(absent | dict(zip(known, rows, strict=False)), np.arange(len(corpus) + 1))


def in_tokens(documents: Iterable[Iterable[str]], words: Sequence[str]) -> Occurrences:
    bounds, offset = array("q", [0]), 0
    parts: list[list[Integers]] = [[] for _ in words]
    for block in _numbered_blocks(documents, words, bounds):
        found = np.flatnonzero(block)
        # NumPy sorts 16-bit keys by radix, in linear time.
        numbers = block[found].astype(np.min_scalar_type(len(words)))
        found = offset + found[np.argsort(numbers, kind="stable")]
        ends = np.bincount(numbers, minlength=len(words) + 1).cumsum()
        for earlier, part in zip(parts, np.split(found, ends[1:-1]), strict=True):
            earlier.append(part)
        offset += len(block)
    return Occurrences(dict(zip(words, map(np.concatenate, parts), strict=True)), np.array(bounds))


def _numbered_blocks(
    documents: Iterable[Iterable[str]], words: Sequence[str], bounds: "array[int]"
) -> Iterator[Integers]:
    """Yield each token's number among ``words``, from 1, or else 0; and fill in ``bounds``."""
    number_of = {word: number for number, word in enumerate(words, 1)}.get
    block: list[int] = []
    offset, zeros = 0, repeat(0)
    for document in documents:
        if isinstance(document, str | bytes) or not hasattr(document, "__iter__"):
            raise TypeError(
                f"The reference holds a {type(document).__name__} where a list of tokens belongs. "
                "Split it first: [text.split() for text in texts]."
            )
        block += map(number_of, document, zeros)
        bounds.append(offset + len(block))
        if len(block) >= _TOKENS_PER_BLOCK:
            yield np.fromiter(block, np.int64, len(block))
            block, offset = [], bounds[-1]
    yield np.fromiter(block, np.int64, len(block))
