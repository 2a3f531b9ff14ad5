"""Repair mojibake and decode HTML character references."""

import html
import re
from html.entities import html5

from topicmodels._extras import require

# ftfy is slower than the tokenizer, so it gets only the texts that pass two filters. This is the
# first: the characters that code pages assign to UTF-8's continuation bytes, without the common
# letters, after another non-ASCII character. C1 controls, "Ã " and "Â " need no such neighbour.
_MOJIBAKE_CANDIDATE = re.compile(
    r"[\x80-\xbfÂÃŒœŠšŸŽžƒ\u02c6-\u02dd\u2013-\u25ca]"
    r"(?:(?<=[^\x00-\x7f].)|(?<=[\x80-\x9fÂÃ‚√≈├])|(?=Ç))"
)
# The second filter is ftfy's own heuristic, on this many characters on each side of a candidate.
_CONTEXT_LENGTH = 4
# With its semicolon only: html.unescape alone would also change "?a=1&copy=2".
_ENTITY = re.compile(r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|(\w{2,32};))")


def repair_label(label: str) -> str:
    """Repair the mojibake and character references in a group's name, a label or a kept cell."""
    is_damaged = not label.isascii() and has_mojibake(label)
    return decode_entities(fix_encoding(label) if is_damaged else label)


def decode_entities(text: str) -> str:
    """Decode HTML character references once. ftfy would repeat this until nothing changes."""
    return _ENTITY.sub(_decode_entity, text)


def _decode_entity(entity: re.Match[str]) -> str:
    return html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0])


def fix_encoding(text: str) -> str:
    # The other fixers would change undamaged text, or hide the ligatures and entities that the
    # word rules interpret.
    fixed: str = require("ftfy").fix_text(
        text,
        unescape_html=False,
        fix_latin_ligatures=False,
        fix_character_width=False,
        uncurl_quotes=False,
        fix_line_breaks=False,
        remove_terminal_escapes=False,
        remove_control_chars=False,
        normalization=None,
    )
    return fixed


def has_mojibake(text: str) -> bool:
    contexts = [
        text[max(match.start() - _CONTEXT_LENGTH, 0) : match.end() + _CONTEXT_LENGTH]
        for match in _MOJIBAKE_CANDIDATE.finditer(text)
    ]
    return bool(contexts) and require("ftfy.badness").is_bad("\n".join(contexts))
