"""Select the stop lists that match a corpus.

The evidence is the stop lists themselves. A general language identifier would also name languages
for keyword lists and for texts without stop words, where another list only drops content words.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicmodels._text._counting import count_blocks
from topicmodels._text._markup import without_markup
from topicmodels._text._stop_words import CODES, of_language
from topicmodels._text._tokens import Tokenizer, checked_tokens
from topicmodels._text._words import Speller


class Detection(NamedTuple):
    languages: list[str]  # ISO 639-1 codes, the most frequent language first.
    # Stop words of the other languages that occur mostly in English passages, such as "war".
    homographs: set[str]


class _Threshold(NamedTuple):
    passage_share: float
    passage_count: int
    distinct_word_count: int


DEFAULT_LANGUAGE = "en"
# The default is first, so it wins a tie.
_CANDIDATES = sorted(CODES.values(), key=lambda code: code != DEFAULT_LANGUAGE)
_DEFAULT_INDEX = 0

# Passages, not documents, are classified, because one document may contain several languages.
_PASSAGE_LENGTH = 40
_PASSAGE_COUNT = 2000
# A passage matches a list if it has this many different stop words, which are this share of it.
_MIN_STOP_WORDS_PER_PASSAGE = 2
_MIN_STOP_WORD_SHARE = 0.1
# The long Dutch list matches Afrikaans better than the short Afrikaans list, which is still needed.
# Such a list need not dominate a passage if the words that it adds are this share of the sample.
_MIN_RELATED_WORD_SHARE = 0.05
# A list is selected if it meets one of these thresholds. The second is for a minority language,
# which gets a topic of its stop words from about 1% of the documents.
_THRESHOLDS = (
    _Threshold(passage_share=0.1, passage_count=1, distinct_word_count=5),
    _Threshold(passage_share=0.005, passage_count=5, distinct_word_count=10),
)


def detect_languages(texts: Sequence[str], tokenizer: Tokenizer | None) -> Detection:
    """Return the languages whose stop lists match ``texts``, or English if none does."""
    columns: dict[str, int] = defaultdict(count().__next__)
    passages = list(_generate_passages(texts, tokenizer))
    if not passages:
        return Detection([DEFAULT_LANGUAGE], set())
    # The sample is smaller than one block.
    blocks = count_blocks(passages, lambda words: map(columns.__getitem__, words))
    counts, is_listed = next(blocks), _match_stop_lists(columns)
    is_non_ascii = np.array([[not word.isascii()] for word in columns])
    selected = _select_lists(counts, is_listed, is_non_ascii) or [_DEFAULT_INDEX]
    is_english = (counts @ is_listed[:, selected]).argmax(axis=1) == (
        selected.index(_DEFAULT_INDEX) if _DEFAULT_INDEX in selected else -1
    )
    # A passage without any stop word has no language.
    is_english &= counts @ is_listed[:, _DEFAULT_INDEX] > 0
    is_homograph = (
        (2 * (is_english @ counts) > counts.sum(axis=0))
        & is_listed[:, selected].any(axis=1)
        & (is_listed[:, _DEFAULT_INDEX] == 0)
    )
    languages = [_CANDIDATES[index] for index in selected]
    return Detection(languages, set(compress(columns, is_homograph)))


def _select_lists(
    counts: Any, is_listed: NDArray[np.int32], is_non_ascii: NDArray[np.bool_]
) -> list[int]:
    """Return indices of ``_CANDIDATES`` for a passages × words matrix of ``counts``.

    The selection is greedy. A further list must match passages through words that the selected
    lists lack, so Spanish texts do not also select Galician.
    """
    is_present, lengths = counts.sign(), counts.sum(axis=1)[:, None]
    is_selected = np.zeros((len(is_listed), 1), np.int32)
    selected: list[int] = []
    while True:
        is_new = is_listed * (1 - is_selected)
        new_counts = counts @ is_new
        # A non-ASCII stop word cannot be an English content word, so it has twice the weight.
        weights = is_new * (1 + is_non_ascii * (selected in ([], [_DEFAULT_INDEX])))
        is_related = (selected[:1] != [_DEFAULT_INDEX]) & (
            new_counts.sum(axis=0) >= _MIN_RELATED_WORD_SHARE * lengths.sum()
        )
        matches = (
            (is_present @ weights >= _MIN_STOP_WORDS_PER_PASSAGE)
            & (counts @ weights >= _MIN_STOP_WORD_SHARE * lengths)
            & ((new_counts > counts @ is_selected) | is_related)
        )
        distinct_word_counts = ((is_present.T @ matches > 0) * is_new).sum(axis=0)
        measures = np.column_stack(
            [matches.mean(axis=0), matches.sum(axis=0), distinct_word_counts]
        )
        is_eligible = (measures[:, None] >= np.array(_THRESHOLDS)).all(axis=2).any(axis=1)
        if not is_eligible.any():
            return selected
        selected.append(int(((new_counts * matches).sum(axis=0) * is_eligible).argmax()))
        is_selected |= is_listed[:, selected[-1:]]


def _generate_passages(texts: Sequence[str], tokenizer: Tokenizer | None) -> Iterator[list[str]]:
    """Yield the lower-case words of evenly spaced passages of each text."""
    speller = Speller(())

    @cache
    def split_words(token: str) -> list[str]:
        if tokenizer is None:
            return [bare for _, bare, is_word in speller.parts(token) if is_word]
        word = speller.fold(token)
        # Many lists include digits, punctuation and the whole Latin alphabet.
        is_word = any(map(str.isalpha, word)) and (len(word) > 1 or not word.isascii())
        return [word] if is_word else []

    for text in filter(None, texts):
        tokens = checked_tokens(tokenizer(text)) if tokenizer else without_markup(text).split()
        starts = range(0, len(tokens), _PASSAGE_LENGTH)
        stride = max(-(-len(starts) * len(texts) // _PASSAGE_COUNT), 1)
        for start in starts[min(stride, len(starts)) // 2 :: stride]:
            passage = tokens[start : start + _PASSAGE_LENGTH]
            if words := [word for token in passage for word in split_words(token)]:
                yield words[: 2 * _PASSAGE_LENGTH]


def _match_stop_lists(columns: dict[str, int]) -> NDArray[np.int32]:
    """Return a words × candidates matrix, with 1 where the word is in the language's list."""
    is_listed = np.zeros((len(columns), len(_CANDIDATES)), np.int32)
    for index, stop_words in enumerate(_load_stop_lists()):
        is_listed[[columns[word] for word in stop_words & columns.keys()], index] = 1
    return is_listed


@cache
def _load_stop_lists() -> list[set[str]]:
    fold = Speller(()).fold
    return [set(map(fold, of_language(code))) for code in _CANDIDATES]
