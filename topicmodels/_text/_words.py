"""The built-in tokenizer.

Once markup is gone, no rule looks across white space. A caller can therefore split a text with
``str.split`` and remember each piece's words, which is several times faster than matching anew.
"""

import html
import re
import unicodedata
from collections.abc import Collection

from topicmodels._extras import require

# A run in lower case: as written, without its clitics, and whether that is a word.
Part = tuple[str, str, bool]

_ENTITY = re.compile(r"&#?\w{1,30};")
_ADDRESS = re.compile(
    r"(?:https?|ftp)://\S*|\bwww\.\S+|(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]+|(?<!\w)@\w+"
)
_ADDRESS_IN_ANY_CASE = re.compile(_ADDRESS.pattern, re.IGNORECASE)
_ENGLISH_ENDING = re.compile(r"'(?:s|d|m|ll|re|ve)$")
_ELISION = re.compile(r"^(?:[cdjlmnst]|\w*qu|\w*ll|un|quest|nessun|senz|anch)'")
_ELIDING_LANGUAGES = frozenset({"ca", "fr", "it"})
_FIRST_INITIALS = r"(?:[\p{Ll}\p{Lu}]\.){2,}(?!\p{L})"
# Without a limit, a long "a.b.c…" takes quadratic time.
_INITIALS = r"(?:[\p{Ll}\p{Lu}]\.){2,12}(?!\p{L})"
_RUN = (
    r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*"
    r"(?:(?:['\u200c\u200d]|(?<=[lL])·|(?<=\p{Hebrew})[\"׳״])\p{L}[\p{L}\p{M}\p{N}]*)*"
)
# C++, C#, R&D and AT&T, but not "law&order".
_WITH_SYMBOLS = (
    r"(?:\p{L}{1,4}')?(?:[a-zA-Z](?:\+\+(?![+\p{L}])|#(?![#\p{L}\p{N}]))"
    r"|(?<!&)(?:[a-zA-Z]&[a-zA-Z]{1,2}|[a-zA-Z]{2}&[a-zA-Z])(?![&\p{L}\p{M}\p{N}]))"
    r"(?:'\p{L}+)?"
)
# A name has one digit and then a capital (5G, 2FA, 3Com), where a quantity has more digits or a
# small letter (600M, 5kg). Dimensions and networks are also written small.
_NAME_WITH_DIGIT = (
    r"(?<![\p{Sc}]|\p{N}[-.,:/'])"
    r"(?!.(?i:st|nd|rd|th|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|[ap]m|hrs?|hours?|mins?"
    r"|days?|[kmgt]b|[kmg]hz|[kcm]m|kg|lbs?|ft|x)\b)"
    r"(?:[1-9][A-Z][a-zA-Z]*|[2-6][dg])(?:'\p{L}+)?(?![\p{L}\p{M}\p{N}]|[-.:/]\p{N}(?!\p{L}))"
)
# Marks inside a piece that make it code or encoded data, where such names arise by chance.
_CODE = re.compile(r"[=<>\\^$%@{}~*:!?\[\]]")
_AROUND_WORDS = ".,:;!?\"'()[]{}<>|*_“”«»"
_RESPELLED = str.maketrans(
    dict.fromkeys("’‘´`", "'")
    # Soft hyphens, marks of direction and the Arabic tatweel shape a word without spelling it.
    | dict.fromkeys("\u00ad\u200e\u200f\u2060\ufeff\u0640\ufe0e\ufe0f", "")
)


class Speller:
    """Finds the words in a piece of text, by the conventions of the given language codes."""

    def __init__(self, languages: Collection[str], *, turkish_casing: bool = True) -> None:
        self.languages = list(languages)
        self._elides = not _ELIDING_LANGUAGES.isdisjoint(languages)
        self._turkish = "tr" in languages
        self._has_turkish_casing = self._turkish and turkish_casing
        # The standard library's \w lacks combining marks, and so cuts Hindi words into letters.
        regex = require("regex")
        self._first_word = regex.compile(f"{_FIRST_INITIALS}|{_RUN}")
        self._word = regex.compile(f"{_INITIALS}|{_RUN}")
        self._part = regex.compile(
            f"{_WITH_SYMBOLS}|{_INITIALS}|(?P<name>{_NAME_WITH_DIGIT})|{_RUN}"
        )
        self._syllable = regex.compile(r"[\p{Han}\p{Hangul}]")

    def fold(self, text: str) -> str:
        """Return the one spelling that stands for every case and Unicode form of ``text``."""
        return self._lower(_normalised(text))

    def parts(self, piece: str) -> list[Part]:
        """Return every run of letters and digits, whether it is a word or not."""
        plain = piece.strip('.,:!?"()')
        if plain.isascii() and plain.isalpha() and not self._turkish:
            plain = plain.lower()
            return [(plain, plain, len(plain) > 1)]
        piece = _normalised(decoded(piece))
        if "@" in piece or "://" in piece or "www." in piece.lower():
            piece = _ADDRESS_IN_ANY_CASE.sub(" ", piece)
        parts = []
        pattern = self._word if _CODE.search(piece.strip(_AROUND_WORDS)) else self._part
        for found in pattern.finditer(piece):
            written = self._lower(found[0])
            bare = self._without_clitics(written)
            parts.append((written, bare, found.lastgroup == "name" or self._is_word(bare)))
        return parts

    def first_words(self, piece: str) -> list[str]:
        """Apply version 1 of the rules, which saved models depend on."""
        plain = piece.strip('.,:!?"()')
        if plain.isascii() and plain.isalpha() and not self._turkish:
            return [plain.lower()] if len(plain) > 1 else []
        piece = self.fold(decoded(piece))
        if "@" in piece or "://" in piece or "www." in piece:
            piece = _ADDRESS.sub(" ", piece)
        found = map(self._without_clitics, self._first_word.findall(piece))
        return list(filter(self._is_word, found))

    def _is_word(self, run: str) -> bool:
        return run[0].isalpha() and (len(run) > 1 or bool(self._syllable.match(run)))

    def _lower(self, text: str) -> str:
        if self._has_turkish_casing:
            text = text.replace("I", "ı")
        # Not casefold(), which respells "größe" and Greek final sigmas.
        return text.replace("İ", "i").lower()

    def _without_clitics(self, word: str) -> str:
        if "'" not in word:
            return word
        if self._turkish:
            return word.partition("'")[0]
        return _ENGLISH_ENDING.sub("", _ELISION.sub("", word) if self._elides else word)


def decoded(piece: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), piece) if "&" in piece else piece


def _normalised(text: str) -> str:
    if text.isascii() and "`" not in text:
        return text
    return unicodedata.normalize("NFKC", text.translate(_RESPELLED))
