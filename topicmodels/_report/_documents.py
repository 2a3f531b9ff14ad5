"""A document as the page shows it: its text, and the cells that say which one it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from topicmodels._data._corpus import Corpus
from topicmodels._encodings import decode_entities, repair_label

_CELL_LENGTH = 200
_LONGEST_WORD = 25


@dataclass(frozen=True)
class Documents:
    corpus: Corpus
    columns: Mapping[str, Sequence[str]]
    row_numbers: Sequence[int] | None = None

    def __post_init__(self) -> None:
        for title, cells in self.columns.items():
            if len(cells) != len(self.corpus):
                raise ValueError(
                    f"The column {title!r} has {len(cells):,} cells, but there are "
                    f"{len(self.corpus):,} documents. Give one cell for each, in the same order."
                )
        if self.row_numbers is not None and len(self.row_numbers) != len(self.corpus):
            raise ValueError(
                f"row_numbers has length {len(self.row_numbers):,}, but there are "
                f"{len(self.corpus):,} documents. Give one number for each, in the same order."
            )

    def get_row_number(self, index: int) -> int:
        """Return the number to display. It need not be unique, so look-ups use ``index``."""
        return index + 1 if self.row_numbers is None else int(self.row_numbers[index])

    def text(self, row: int) -> str:
        """Return the whole text; with no texts, the document's words, commonest first."""
        if self.corpus.texts is not None:
            return decode_entities(self.corpus.texts[row]).strip()
        counts, vocabulary = self.corpus.counts, self.corpus.vocabulary
        entries = slice(*counts.indptr[row : row + 2])
        words = counts.indices[entries][np.argsort(-counts.data[entries], kind="stable")]
        return ", ".join([vocabulary[word] for word in words.tolist()])

    def cells(self, row: int) -> list[str]:
        values = (repair_label(str(cells[row])) for cells in self.columns.values())
        return [shorten(value, _CELL_LENGTH) for value in values]


def shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    # End at a word, unless that loses much: some scripts have no spaces.
    space = text.rfind(" ", max(length - _LONGEST_WORD, 2 * length // 3), length)
    return text[: space if space > 0 else length - 1].rstrip(", ") + "…"
