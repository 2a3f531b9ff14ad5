"""Count, over a corpus too large for the page, the documents that each one-word query finds.

A query finds the words that begin with it, and their counts cannot be added, since a document may
hold several. So every *key* is counted: each word with a space after it, and each beginning at
which two words part. A query finds the same documents as the first key that begins with it.
A word with its adjacent symbols, such as "$25", counts as a further word.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicmodels._report._packing import pack_integers, pack_json
from topicmodels._report._spelling import Spelling

_KEY_LENGTH = 32
_BATCH_ENTRIES = 500_000


def word_counts(texts: Iterable[str], topics: NDArray[np.intp], room: int) -> dict[str, Any]:
    """Pack the counts into ``room`` characters, leaving out the rarest keys if need be.

    Keys in fewer than ``least`` documents are left out, and those in fewer than ``leastByTopic``
    have only their total.
    """
    keys, by_topic = _count(texts, topics)
    totals = by_topic @ np.ones(by_topic.shape[1], np.int32)

    def pack_totals(kept: NDArray[np.intp]) -> list[str]:
        return [pack_json([keys[key] for key in kept.tolist()]), pack_integers(totals[kept])]

    def pack_topics(kept: NDArray[np.intp]) -> list[str]:
        table = by_topic[kept]
        lengths = np.diff(table.indptr)
        # Steps from one topic to the next compress better than the topics' numbers.
        steps = np.diff(table.indices, prepend=0)
        starts = table.indptr[:-1][lengths > 0]
        steps[starts] = table.indices[starts]
        return [pack_integers(part) for part in (lengths, steps, table.data)]

    least, listed = _commonest(pack_totals, totals, 1, room // 2)
    least_by_topic, split = _commonest(pack_topics, totals, least, room - sum(map(len, listed)))
    return {
        "keyLength": _KEY_LENGTH,
        "least": least,
        "leastByTopic": least_by_topic,
        "totals": listed,
        "byTopic": split,
    }


def _commonest(
    pack: Callable[[NDArray[np.intp]], list[str]], totals: NDArray[np.intp], least: int, room: int
) -> tuple[int, list[str]]:
    """Raise ``least`` until the keys that are in that many documents fit the room."""
    while True:
        kept = np.flatnonzero(totals >= least)
        packed = pack(kept)
        excess = sum(map(len, packed)) / max(room, 1)
        if excess <= 1 or not len(kept):
            return least, packed
        least = int(np.quantile(totals[kept], 1 - 0.9 / excess)) + 1


def _count(texts: Iterable[str], topics: NDArray[np.intp]) -> tuple[list[str], Any]:
    """Return the sorted keys, and keys × (1 + topics) counts; the first column is "no topic"."""
    words, held = _words_held(texts)
    keys, beginnings = _keys(words)
    columns = []
    for topic in range(-1, int(topics.max()) + 1):
        rows = np.flatnonzero(topics == topic)
        entries = int((held.indptr[rows + 1] - held.indptr[rows]).sum())
        counts = np.zeros(len(keys), np.int32)
        for batch in np.array_split(rows, 1 + entries // _BATCH_ENTRIES):
            counts += np.bincount((held[batch] @ beginnings).indices, minlength=len(keys))
        columns.append(sparse.csr_array(counts[None]))
    del held, beginnings  # Before the table is copied twice.
    return keys, sparse.vstack(columns, format="csr").T.tocsr()


def _words_held(texts: Iterable[str]) -> tuple[list[str], Any]:
    """Return the distinct words as keys, and documents × words: whether the one holds the other."""
    spelling = Spelling()
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    indices, ends = array("i"), array("i", [0])
    for text in texts:
        indices.extend(map(numbers.__getitem__, spelling.extract_tokens(text)))
        ends.append(len(indices))
    return [f"{word} "[:_KEY_LENGTH] for word in numbers], _marks(indices, ends, len(numbers))


def _find_common_prefix(first: str, second: str) -> str:
    for index, (left, right) in enumerate(zip(first, second, strict=False)):
        if left != right:
            return first[:index]
    return min(first, second, key=len)


def _keys(words: list[str]) -> tuple[list[str], Any]:
    """Return the sorted keys, and words × keys: whether the word begins with the key."""
    ordered = sorted(words)
    # Nearly sorted input sorts much faster than a set.
    prefixes = filter(None, map(_find_common_prefix, ordered, ordered[1:]))
    numbers = dict(zip(dict.fromkeys(sorted([*ordered, *prefixes])), count()))
    keys = list(numbers)
    indices, ends = array("i"), array("i", [0])
    path = array("i")
    for number, key in enumerate(keys):
        while path and not key.startswith(keys[path[-1]]):
            path.pop()
        path.append(number)
        indices.extend(path)
        ends.append(len(indices))
    rows = np.fromiter(map(numbers.__getitem__, words), np.int32)
    return keys, _marks(indices, ends, len(keys))[rows]


def _marks(indices: "array[int]", ends: "array[int]", width: int) -> Any:
    parts = np.ones(len(indices), bool), np.asarray(indices), np.asarray(ends)
    return sparse.csr_array(parts, shape=(len(ends) - 1, width))
