"""Select the texts from which a fit infers the corpus's language and escapes."""

import heapq
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import chain
from typing import Any
from zlib import crc32

from topicmodels._text._tokens import strings

_SAMPLE_SIZE = 1000
_MAX_BUFFERED_CHARACTERS = 20_000_000


def buffer_texts(texts: Iterable[Any]) -> tuple[list[str], Iterator[str]]:
    """Return the texts that can be inspected, and an iterator over all of ``texts``.

    ``texts`` is iterated once. If it has no length, it may not fit in memory, so only a prefix is
    buffered.
    """
    buffer, character_count, remaining = [], 0, strings(texts)
    if isinstance(texts, Sized):
        buffer = list(remaining)
    for text in remaining:
        buffer.append(text)
        character_count += len(text) + 1
        if character_count >= _MAX_BUFFERED_CHARACTERS:
            break
    return buffer, chain(buffer, remaining)


def sample_texts(texts: Sequence[str]) -> list[str]:
    """Return distinct texts, selected by checksum so that the order of ``texts`` has no effect."""
    return heapq.nsmallest(
        _SAMPLE_SIZE, set(texts), key=lambda text: (crc32(text.encode(errors="replace")), text)
    )
