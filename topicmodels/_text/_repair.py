"""Repair the damage that an export did to a text: backslash escapes and mojibake."""

import re

from topicmodels._encodings import fix_encoding, has_mojibake
from topicmodels._text._escapes import decode_escapes

_SURROGATE = re.compile(r"[\ud800-\udfff]")


class RepairedText(str):
    """A text that a repair changed. ``original`` is the input, which earlier word rules count."""

    original: str


def repair_text(text: str, *, is_escaped: bool) -> str:
    """Return a ``RepairedText``, or ``text`` itself if it needs no repair."""
    if isinstance(text, RepairedText):
        return text
    decoded = decode_escapes(text, is_escaped=is_escaped) if "\\" in text else text
    if not decoded.isascii() and (
        has_mojibake(decoded) or (decoded is not text and _SURROGATE.search(decoded))
    ):
        decoded = fix_encoding(decoded)
    if decoded == text:
        return text
    repaired = RepairedText(decoded)
    repaired.original = text
    return repaired


def get_original_text(text: str) -> str:
    return text.original if isinstance(text, RepairedText) else text
