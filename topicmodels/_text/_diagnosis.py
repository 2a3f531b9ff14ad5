"""Notice, from the words that were counted, that the topics would be nonsense."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low

from topicmodels._extras import require
from topicmodels._text._escapes import find_ambiguous_escape

# Scripts written without spaces, by how much of a word one letter spells.
_DENSE = r"\p{Han}\p{Hiragana}"
_ALPHABETIC = r"\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS_PER_DENSE_CHARACTER = 3
# Words that have been split apart average about two characters, and clauses seven or more.
_LONGEST_MEAN_WORD = 3.5
_UNSPACED_SHARE = 0.3

_MIN_AMBIGUOUS_ESCAPE_SHARE = 0.01

# A placeholder is this share of the documents, and so many times as frequent as the usual text.
_PLACEHOLDER_SHARE = 0.01
_PLACEHOLDER_REPEATS = 5
_LONGEST_PLACEHOLDER = 80
_MOST_NAMED = 5


def check_spacing(totals: Mapping[str, int]) -> None:
    """Refuse a corpus in which many of the supposed words are whole clauses."""
    regex = require("regex")
    dense, alphabetic = regex.compile(f"[{_DENSE}]"), regex.compile(f"[{_ALPHABETIC}]")
    letters = unspaced_letters = unspaced_words = 0
    for word, times in totals.items():
        size = 0
        if not word.isascii():
            size = _LETTERS_PER_DENSE_CHARACTER * len(dense.findall(word))
            size += len(alphabetic.findall(word))
        letters += times * (size or len(word))
        unspaced_letters += times * size
        unspaced_words += times * (size > 0)
    longest = _LONGEST_MEAN_WORD * _LETTERS_PER_DENSE_CHARACTER
    if unspaced_letters > max(_UNSPACED_SHARE * letters, longest * unspaced_words):
        raise ValueError(
            "These texts have no spaces between words, as in Chinese, Japanese or Thai, so whole "
            "clauses would count as words. Pass a tokenizer, such as jieba.lcut for Chinese "
            "(--tokenizer jieba:lcut), or put spaces between the words first."
        )


def warn_of_escapes(sample: Sequence[str], corpus_share: float) -> None:
    """Warn of undecoded escapes. The repaired ``sample`` represents ``corpus_share`` of texts."""
    examples = list(filter(None, map(find_ambiguous_escape, sample)))
    share = corpus_share * len(examples) / len(sample)
    if share >= _MIN_AMBIGUOUS_ESCAPE_SHARE:
        example = Counter(examples).most_common(1)[0][0][:40]
        warnings.warn(
            f"About {share:.0%} of the texts have an ambiguous backslash escape, such as "
            f"{example}, which is counted as {example[1:]!r}. That is correct for a path, LaTeX or "
            f"a backslash between words. If {example[:2]} encodes white space, replace it with a "
            "space in the input.",
            stacklevel=4,
        )


def warn_of_uncounted(entries: Sequence[str]) -> None:
    if entries:
        warnings.warn(
            f"{len(entries):,} of the vocabulary's entries will never be counted, such as "
            f"{', '.join(map(repr, entries[:_MOST_NAMED]))}: the tokenizer drops them, splits "
            "them, or takes them for another entry. Pass a tokenizer that keeps them.",
            stacklevel=3,
        )


def warn_of_repeats(texts: Sequence[str], *, own_tokenizer: bool) -> None:
    """Warn of texts that recur often enough to get a topic. Only the user knows if they should."""
    repeats = Counter(
        text.strip().lower() if len(text) <= _LONGEST_PLACEHOLDER else text for text in texts
    )
    if not repeats:
        return
    usual = median_low(repeats.values())
    least = max(_PLACEHOLDER_SHARE * len(texts), _PLACEHOLDER_REPEATS * usual)
    found = [(text, times) for text, times in repeats.most_common(_MOST_NAMED) if times >= least]
    if not found:
        return
    named = ", ".join(f"{text[:_LONGEST_PLACEHOLDER]!r} {times:,} times" for text, times in found)
    cure = "Empty those rows if it is a placeholder"
    if len(found[0][0]) <= _LONGEST_PLACEHOLDER and not own_tokenizer:
        phrase = "-".join(re.findall(r"[^\s,;|\"\[\]()<>]+", found[0][0]))
        cure += f", or add the phrase {phrase} to a --stop-words file (in Python, stop_words)"
    warnings.warn(
        f"The same text recurs, and may get a topic of its own: {named}. {cure}.", stacklevel=3
    )
