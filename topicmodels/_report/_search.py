"""What the page holds for its search: every document, or exact counts of words and a sample."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicmodels._report._documents import Documents
from topicmodels._report._packing import pack_json
from topicmodels._report._word_counts import word_counts

_BLOCK_CHARACTERS = 200_000
# Repetitive texts compress to nearly nothing, but a browser must still unpack and scan them.
_MOST_CHARACTERS = 40_000_000
# Roughly what a document costs a browser beside its text, in characters.
_OVERHEAD = 50


class _Record(NamedTuple):
    """A document, in the field order that ``parseRecord`` in ``scripts/store.js`` reads."""

    document_index: int
    # The row number minus the index is nearly constant, so it compresses better than the number.
    row_offset: int
    topic: int
    text: str
    cells: list[str]


def search_data(
    documents: Documents, topics: NDArray[np.intp], typical: list[int], room: int
) -> dict[str, Any]:
    """Pack as much as fits in ``room`` characters.

    If all the documents do not fit, the ``typical`` ones come first, then the counts of words,
    and a random sample takes the rest.
    """
    blocks, sizes = [], []
    n_held = used = 0
    for block in _shuffled_blocks(documents, topics):
        blocks.append(pack_json(block))
        used += len(blocks[-1])
        sizes.append(used)
        if used > room:
            break
        n_held += len(block)
    if n_held == len(topics):
        return {"blocks": blocks, "typical": None, "counts": None}
    whole = _pack_typical(documents, topics, typical, 2 * room // 5)
    room -= len(whole)
    counts = word_counts(map(documents.text, range(len(topics))), topics, 2 * room // 3)
    room -= sum(map(len, counts["totals"] + counts["byTopic"]))
    sample = [block for block, size in zip(blocks, sizes, strict=True) if size <= room]
    return {"blocks": sample, "typical": whole, "counts": counts}


def _shuffled_blocks(documents: Documents, topics: NDArray[np.intp]) -> Iterator[list[_Record]]:
    """Yield the documents in a random order, so that the first blocks are a fair sample."""
    block, characters, yielded = [], 0, 0
    for index in np.random.default_rng(0).permutation(len(topics)).tolist():
        record = _build_record(documents, topics, index)
        characters += len(record.text) + sum(map(len, record.cells)) + _OVERHEAD
        if characters > _MOST_CHARACTERS:
            break
        block.append(record)
        if characters - yielded > _BLOCK_CHARACTERS:
            yield block
            block, yielded = [], characters
    yield block


def _pack_typical(
    documents: Documents, topics: NDArray[np.intp], indices: list[int], room: int
) -> str:
    """Pack each record with its count of omitted characters. Only the longest are truncated."""
    records = [_build_record(documents, topics, index) for index in indices]
    length = max((len(record.text) for record in records), default=0)
    while True:
        if sum(min(len(record.text), length) for record in records) <= _MOST_CHARACTERS:
            packed = pack_json(
                [
                    (*record._replace(text=record.text[:length]), max(len(record.text) - length, 0))
                    for record in records
                ]
            )
            if len(packed) <= room or not length:
                return packed
            length = int(length * min(1, 1.2 * room / len(packed)))
        length = 3 * length // 4


def _build_record(documents: Documents, topics: NDArray[np.intp], index: int) -> _Record:
    row_offset = documents.get_row_number(index) - index
    text, cells = documents.text(index), documents.cells(index)
    return _Record(index, row_offset, int(topics[index]), text, cells)
