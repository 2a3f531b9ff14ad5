r"""Decode the backslash escapes that an export left in texts, such as ``\n`` for a line break.

``unicode_escape`` and ftfy's ``decode_escapes`` decode every sequence, and so remove the "t" from
``a second\team``, ``C:\temp`` and ``\times``. These rules decide which sequences are escapes.
"""

import re
from collections.abc import Sequence

_LOWER_CASE = "[a-zß-ſ]"
_CODE_POINT = r"u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2}"
# Each further export doubles the backslashes.
_ESCAPE = re.compile(rf"""\\(?<!\\\\)\\*+([nrt"'/]|{_CODE_POINT})""")
# No export writes these, so they indicate a path, LaTeX, or a backslash that separates words.
_NON_ESCAPE = re.compile(
    rf"\\(?:(?![nrt]|{_CODE_POINT})[a-zA-Z]|(?<=\b[A-Za-z]:\\)(?!n[^a-z])\\*+\w"
    r"|n(?:abla|e|eg|eq|ewline|oindent|onumber|ot|otin|u)(?![a-zA-Z])|r(?:Vert|ight))"
)
# These cannot be a backslash before a word.
_CERTAIN_ESCAPE = re.compile(
    rf"\\(?:[nrt](?!{_LOWER_CASE})|{_CODE_POINT}|(?<=:\\)/|'(?:[dmst]|ll|re|ve)\b)"
)
_AMBIGUOUS_ESCAPE = re.compile(rf"\\[nrt]{_LOWER_CASE}+")
_ESCAPE_BEFORE_WORD = re.compile(rf"\\n{_LOWER_CASE}+")
_TOKEN = re.compile(r"(?<!\S)[^\s\\]*+\\\S*")

# In an escaped corpus, at most this share of the texts with a backslash has a non-escape.
_MAX_NON_ESCAPE_SHARE = 0.1
# Chance does not put a backslash before this many different words that all start with "n".
_MIN_DISTINCT_WORDS = 10


def is_corpus_escaped(texts: Sequence[str]) -> bool:
    r"""Return whether ``\n`` is a line break throughout a sample of texts with backslashes."""
    non_escape_count = sum(_NON_ESCAPE.search(text) is not None for text in texts)
    if non_escape_count > _MAX_NON_ESCAPE_SHARE * len(texts):
        return False
    if sum(_CERTAIN_ESCAPE.search(text) is not None for text in texts) > non_escape_count:
        return True
    words = {word for text in texts for word in _ESCAPE_BEFORE_WORD.findall(text)}
    return len(words) >= _MIN_DISTINCT_WORDS


def decode_escapes(text: str, *, is_escaped: bool) -> str:
    """Decode the escapes of ``text``. ``is_escaped`` is the result of ``is_corpus_escaped``."""
    # An export that escapes line breaks leaves no real ones.
    if not is_escaped and ("\n" in text.strip() or not _CERTAIN_ESCAPE.search(text)):
        return text
    has_only_escapes = _NON_ESCAPE.search(text) is None

    def decode_escape(escape: re.Match[str]) -> str:
        sequence, token = escape[1], escape.string
        if _AMBIGUOUS_ESCAPE.match(token, escape.start(1) - 1):
            follows_escape = token.endswith((r"\n", r"\r", r"\t"), 0, escape.start())
            if not (follows_escape or (sequence == "n" and has_only_escapes)):
                return escape[0]
        if len(sequence) == 1:
            return {"n": "\n", "r": "\r", "t": "\t"}.get(sequence, sequence)
        character = chr(int(sequence[1:], 16))
        return " " if character < " " else character

    def decode_token(token: re.Match[str]) -> str:
        return token[0] if _NON_ESCAPE.search(token[0]) else _ESCAPE.sub(decode_escape, token[0])

    return _TOKEN.sub(decode_token, text)


def find_ambiguous_escape(text: str) -> str | None:
    r"""Return the first sequence such as ``\team``, which is either a word or an escape."""
    match = _AMBIGUOUS_ESCAPE.search(text)
    return match[0] if match else None
