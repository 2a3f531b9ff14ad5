"""Find a word's dictionary form, by simplemma.

A stemmer would need no dictionary, but Snowball's join "business" with "busy", "casa" with "caso"
and "Wahl" with "Wähler", and part "gobierno" from "gobiernos".
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from topicmodels._extras import require
from topicmodels._text._stop_words import CODES

_LIBRARY_CODES = {"hr": "hbs", "no": "nb"}
# Shorter words are mostly abbreviations ("CA" is no form of "can"), and longer ones are no words.
_LENGTHS = range(3, 50)
_MOST_STEPS = 4
# The English dictionary leaves "passes" as it is, and takes "cancelled" to "cancell".
_ENGLISH_LEFTOVER = re.compile(r"(?<=ss)es$|(?<=\w{3}el)l$")
_REMEMBERED_WORDS = 2**18


def library_codes(languages: Sequence[str], *, is_strict: bool = True) -> tuple[str, ...]:
    """Return simplemma's codes for the languages, or refuse one that it lacks.

    Without ``is_strict`` only the first language needs a dictionary, since detection adds others.
    """
    known = require("simplemma.strategies.dictionaries.dictionary_factory").SUPPORTED_LANGUAGES
    offered = [name for name, code in CODES.items() if _LIBRARY_CODES.get(code, code) in known]
    required = languages if is_strict else languages[:1]
    lacking = [name for name, code in CODES.items() if code in required and name not in offered]
    if lacking or not languages:
        cause = f"there is no dictionary for {lacking[0].title()}" if lacking else "none is given"
        raise ValueError(
            f"Lemmas need the texts' language, and {cause}. Leave lemmas off, pass a tokenizer "
            f"that finds them, or choose the language from {', '.join(offered)}."
        )
    codes = (_LIBRARY_CODES.get(code, code) for code in languages)
    return tuple(code for code in codes if code in known)


def lemmatizer(
    languages: Sequence[str], fold: Callable[[str], str]
) -> Callable[[str, Collection[str]], str]:
    """Return a function from a folded word, and some words to stop at, to the word's lemma."""
    codes = library_codes(languages, is_strict=False)
    step = lru_cache(_REMEMBERED_WORDS)(require("simplemma").Lemmatizer(0).lemmatize)

    def lemma(word: str, final: Collection[str]) -> str:
        # Nouns matter most to a topic, and in lower case "Land" is a form of "landen".
        chain = [word.capitalize() if "de" in codes and word.capitalize().lower() == word else word]
        # One step would part "meetings", which gives "meeting", from "meeting", which gives "meet".
        while len(chain) <= _MOST_STEPS and len(chain[-1]) in _LENGTHS:
            if fold(chain[-1]) in final:
                break
            following = step(chain[-1], codes)
            if codes == ("en",) and following not in final:
                following = _ENGLISH_LEFTOVER.sub("", following)
            if following in chain:
                return min(map(fold, chain[chain.index(following) :]))
            chain.append(following)
        return fold(chain[-1])

    return lemma
