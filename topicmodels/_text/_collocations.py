"""Find the runs of two and three words that belong together.

The score is normalised pointwise mutual information (Bouma, 2009): 0 for words that meet by
chance, and 1 for words that never part. Unlike a test of significance, it does not grow with the
corpus, so one threshold serves every size.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import count

import numpy as np
from numpy.typing import NDArray

_LEAST_SCORE = 0.4
# A third word splits the counts of a good pair, so it needs stronger evidence.
_LEAST_SCORE_OF_THREE = 0.6
# Among rare words a high score comes cheap, so a phrase must also be a habit of one of its halves.
_LEAST_SHARE = 0.2
_LEAST_TIMES = 5
_LEAST_DOCUMENTS = 5
# This bounds the memory. A phrase that is common enough for a vocabulary shows in such a sample.
_SAMPLE_WORDS = 2_000_000
_LEAST_WORDS_PER_DOCUMENT = 1000


class Place(IntEnum):
    """Where a word may stand in a phrase that is found."""

    NOWHERE = 0
    INSIDE = 1
    ANYWHERE = 2


Reader = Callable[[str], tuple[list[str], list[Place]]]
Integers = NDArray[np.int64]


def find_phrases(texts: Sequence[str], read: Reader) -> list[list[str]]:
    """Return each phrase's words. Where two overlap in a text, the earlier should win."""
    names, words, places, documents = _sample(texts, read)
    if len(words) < 3:
        return []
    pairs = np.unique(words[:-1] * len(names) + words[1:], return_inverse=True)[1]
    triples = np.unique(pairs[:-1] * len(names) + words[2:], return_inverse=True)[1]
    # From here on, entry i of each array is about the run that starts at word i.
    one, two, three = (np.bincount(runs)[runs] for runs in (words, pairs, triples))
    free, inner = places == Place.ANYWHERE, places == Place.INSIDE
    n_words = np.count_nonzero(places)
    # A few long documents, such as books, need not all share a phrase.
    least_documents = min(_LEAST_DOCUMENTS, documents[-1] // 10 + 1)

    def common(runs: Integers, times: Integers, allowed: NDArray[np.bool_]) -> Integers:
        """Return one start for each run that is common enough."""
        starts = np.flatnonzero(allowed & (times >= _LEAST_TIMES))
        in_document = runs[starts] * len(words) + documents[starts]
        starts = starts[np.unique(in_document, return_index=True)[1]]
        _, first, n_documents = np.unique(runs[starts], return_index=True, return_counts=True)
        return starts[first[n_documents >= least_documents]]

    def score(both: Integers, left: Integers, right: Integers) -> NDArray[np.float64]:
        npmi = np.log(both * n_words / (left * right)) / np.log(n_words / both)
        return np.where(both >= _LEAST_SHARE * np.minimum(left, right), npmi, 0)

    at = common(triples, three, free[:-2] & free[1:-1] & free[2:])
    # Both ways of cutting it must hold, or "bad customer service" would ride on its last two.
    weaker = np.minimum(
        score(three[at], two[at], one[at + 2]), score(three[at], one[at], two[at + 1])
    )
    kinds = [(0, 3, at, np.where(weaker >= _LEAST_SCORE_OF_THREE, weaker, 0))]
    at = common(triples, three, free[:-2] & inner[1:-1] & free[2:])
    kinds.append((1, 3, at, score(three[at], one[at], one[at + 2])))
    at = common(pairs, two, free[:-1] & free[1:])
    kinds.append((1, 2, at, score(two[at], one[at], one[at + 1])))
    ranked = sorted(
        (rank, -value, [names[word] for word in words[start : start + length]])
        for rank, length, starts, values in kinds
        for start, value in zip(starts.tolist(), values.tolist(), strict=True)
        if value >= _LEAST_SCORE
    )
    return [phrase for _, _, phrase in ranked]


def _sample(texts: Sequence[str], read: Reader) -> tuple[list[str], Integers, Integers, Integers]:
    """Return the words' names and then, in a row, each word's number, place and document."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    words, places, lengths = array("q"), array("q"), array("q")
    longest = max(_SAMPLE_WORDS // max(len(texts), 1), _LEAST_WORDS_PER_DOCUMENT)
    seen, n_read = set(), 0
    # Shuffled, because files are often sorted by date or subject.
    for row in np.random.default_rng(0).permutation(len(texts)).tolist():
        keys, allowed = (found[:longest] for found in read(texts[row]))
        # Copies of a text, as in retweets, would make phrases of all its words.
        if (mark := hash(tuple(filter(None, keys)))) not in seen:
            seen.add(mark)
            words.extend(map(numbers.__getitem__, [*keys, ""]))
            places.extend([*allowed, Place.NOWHERE])
            lengths.append(len(keys) + 1)
        if (n_read := n_read + len(keys) + 1) >= _SAMPLE_WORDS:
            break
    documents = np.repeat(np.arange(len(lengths)), np.array(lengths))
    return list(numbers), np.array(words), np.array(places), documents
