"""The spelling in which the search compares a query with a text."""

import unicodedata
from itertools import filterfalse
from typing import Literal

from topicmodels._extras import require

_UNSPACED = "".join(
    rf"\p{{sc={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar")
)
# The page's script applies these same patterns, so they keep to what both engines understand.
# _WORD and _SYMBOL are the contents of character classes. Unicode classifies #, % and @ as
# punctuation, but they change a word's meaning as $ and + do.
_WORD = r"\p{L}\p{M}\p{N}\p{So}"
_SYMBOL = r"\p{Sc}\p{Sm}\p{Sk}\p{Pc}#%&*/@\\§¶†‡‰‱٪"
_RULES = (
    (" \u0301|[‘’ʼ`′]", "'"),  # An acute accent on its own decomposes into the first of these.
    (r"\p{Pd}", "-"),
    ("\u200b", " "),
    ("[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\ufe00-\ufe0f\\p{Cf}]", ""),
    *zip("ßæœøłđıς", ("ss", "ae", "oe", "o", "l", "d", "i", "σ"), strict=True),
    (r"[\p{Z}\p{C}]", " "),
)
# Each of these counts as a word, so that a run of them is found anywhere, as a phrase.
_LONE = rf"[{_UNSPACED}\p{{So}}]"
# Per side of a word. Without a limit, a run of symbols would yield a token for each suffix.
_MAX_SYMBOLS = 3

PAGE_SPELLING = {
    "rules": _RULES,
    "lone": _LONE,
    "word": _WORD,
    "symbol": _SYMBOL,
    "maxSymbols": _MAX_SYMBOLS,
}


class Spelling(dict[int, str]):
    """A table for ``str.translate`` that works out each character when it first meets it.

    Unlike the page's spelling, it replaces punctuation with a space: no token contains any.
    """

    def __init__(self) -> None:
        regex = require("regex")
        rules = (*_RULES, (f"[^{_WORD}{_SYMBOL}]", " "), (_LONE, r" \g<0> "))
        self._rules = [(regex.compile(pattern), new) for pattern, new in rules]
        symbols = f"[{_SYMBOL}]{{1,{_MAX_SYMBOLS}}}"
        self._token_pattern = regex.compile(
            f"((?:{symbols}|(?<![{_WORD}]))[{_WORD}]+)({symbols})?|({symbols})"
        )

    def __missing__(self, code: int) -> str:
        character = chr(code)
        # Decomposition would turn "≠" into "=" and an accent.
        form: Literal["NFKC", "NFKD"] = (
            "NFKC" if unicodedata.category(character) == "Sm" else "NFKD"
        )
        spelled = unicodedata.normalize(form, character).lower()
        for pattern, new in self._rules:
            spelled = pattern.sub(new, spelled)
        self[code] = spelled
        return spelled

    def extract_tokens(self, text: str) -> set[str]:
        """Return each word with and without its adjacent symbols, in lower case and unaccented.

        A query of one word matches ``text`` if and only if it is a prefix of one of these tokens.

        Example:
            >>> sorted(Spelling().extract_tokens("Café: $25, C++"))
            ['$25', '+', '++', '25', 'c', 'c++', 'cafe']
        """
        tokens = set(text.translate(self).split())
        with_symbols = list(filterfalse(str.isalnum, tokens))
        tokens.difference_update(with_symbols)
        matches = self._token_pattern.findall(" ".join(with_symbols), overlapped=True)
        for word, suffix, symbols in matches:
            tokens.update((word, word + suffix) if word else (symbols,))
        return tokens
