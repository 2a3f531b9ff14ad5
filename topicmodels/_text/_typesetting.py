"""Put together the words that typesetting broke, as in text copied from a PDF."""

import re

_LINE_END = r"[ \t]*(?:\r\n?|[\n\f\u2028])[ \t]*"
# Some viewers copy a hyphen that they made themselves as U+FFFE.
_SOFT_HYPHEN = re.compile(r"[\u00ad\ufffe]\s*")
_UNKNOWN_GLYPH = re.compile(r"\(cid:\d+\)")
# TeX sets an accent before its letter. The acute and the grave also serve as apostrophes.
_COMBINING = {"¨": "\u0308", "ˆ": "\u0302", "˜": "\u0303", "ˇ": "\u030c"}
_LOOSE_ACCENT = re.compile(rf"([{''.join(_COMBINING)}])([a-zA-Z])")
_ODD_CHARACTERS = (*_COMBINING, "\u00ad", "\ufffe")

_LETTERS = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_LONGEST_HALF = 40
_AFTER_GAP = rf"(?=([^\W\d_]{{2,{_LONGEST_HALF}}})(-?))"
_HYPHEN_GAP = re.compile(rf"-(?<=[^\W\d_]{{2}}-)(?:{_LINE_END}| ){_AFTER_GAP}")
_LIGATURES = "ﬁﬂﬃﬄ"
# After a hyphen it is a word's end, as in "sci-fi".
_LIGATURE_GAP = re.compile(rf"(?<=[{_LIGATURES}])(?<!-.) {_AFTER_GAP}")
# As in "pre- and post-war".
_AFTER_HANGING_HYPHEN = frozenset({"and", "or", "und", "oder"})


def with_whole_words(text: str, *, english: bool) -> str:
    if any(character in text for character in _ODD_CHARACTERS):
        text = _SOFT_HYPHEN.sub("", text)
        text = _LOOSE_ACCENT.sub(lambda found: found[2] + _COMBINING[found[1]], text)
    if "(cid:" in text:
        text = _UNKNOWN_GLYPH.sub(" ", text)
    # Next to no English word ends in "fi" or "fl", but Italian and Romanian ones do.
    if english and any(ligature in text for ligature in _LIGATURES):
        text = _LIGATURE_GAP.sub(lambda gap: "" if gap[1].islower() else " ", text)
    text = text.replace("\u2010", "-")
    return _without_hyphen_gaps(text) if _HYPHEN_GAP.search(text) else text


def _without_hyphen_gaps(text: str) -> str:
    """Tell "inter-/national" from "well-/known" by the text alone, and never by its company."""
    spellings = set(_COMPOUND.findall(text.lower()))

    def replacement(gap: re.Match[str]) -> str:
        before = text[max(gap.start() - _LONGEST_HALF, 0) : gap.start()]
        left, right = _LETTERS.findall(before)[-1], gap[1]
        if (left + right).lower() in spellings:
            return ""
        is_compound = (
            gap[0] == "- "
            or gap[2]
            or before.removesuffix(left).endswith("-")
            or not (right.islower() and left[1:].islower())
            or right in _AFTER_HANGING_HYPHEN
            or f"{left}-{right}".lower() in spellings
        )
        return gap[0] if is_compound else ""

    return _HYPHEN_GAP.sub(replacement, text)
