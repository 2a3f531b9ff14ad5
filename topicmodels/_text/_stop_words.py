"""Stop words: a language's, and the user's own."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path

from topicmodels._extras import require

StopWords = str | os.PathLike[str] | Iterable[str] | None

_NAMED_CODES = """
    afrikaans:af arabic:ar armenian:hy basque:eu bengali:bn breton:br bulgarian:bg catalan:ca
    chinese:zh croatian:hr czech:cs danish:da dutch:nl english:en esperanto:eo estonian:et
    finnish:fi french:fr galician:gl german:de greek:el gujarati:gu hausa:ha hebrew:he hindi:hi
    hungarian:hu indonesian:id irish:ga italian:it japanese:ja korean:ko kurdish:ku latin:la
    latvian:lv lithuanian:lt malay:ms marathi:mr norwegian:no persian:fa polish:pl portuguese:pt
    romanian:ro russian:ru slovak:sk slovenian:sl somali:so sotho:st spanish:es swahili:sw
    swedish:sv tagalog:tl thai:th turkish:tr ukrainian:uk urdu:ur vietnamese:vi yoruba:yo zulu:zu
"""
CODES = {entry[:-3]: entry[-2:] for entry in _NAMED_CODES.split()}
LANGUAGE_NAMES = {code: name for name, code in CODES.items()}


def language_codes(language: str | None) -> list[str]:
    """Turn "German", "pt-BR" or "de,english" into ISO 639-1 codes, and "none" into none."""
    if language is None:
        return []
    if not isinstance(language, str):
        raise TypeError(f'language is {language!r}. Give a string, such as "german,english".')
    codes = []
    for given in language.split(","):
        name = re.split("[-_]", given.strip().lower())[0]
        if name in CODES or name in CODES.values():
            codes.append(CODES.get(name, name))
        elif name != "none":
            near = get_close_matches(name, CODES, n=1, cutoff=0.75)
            advice = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(CODES)}."
            raise ValueError(
                f"There are no stop words for the language {given!r}. {advice} "
                'Or give the language "none", with stop words of your own.'
            )
    return codes


def of_language(code: str) -> set[str]:
    if code == "en":
        # The library's English list holds "computer", "research", "world" and many such words.
        own = files(__package__) / "english_stop_words.txt"
        return set(own.read_text(encoding="utf-8").split())
    return set(require("stopwordsiso").stopwords(code))


def of_user(stop_words: StopWords) -> set[str]:
    if stop_words is None:
        return set()
    if not isinstance(stop_words, str | os.PathLike):
        return set(map(str, stop_words))
    path = Path(stop_words).expanduser()
    if not path.exists() and stop_words in CODES:
        # As scikit-learn spells it.
        return of_language(CODES[str(stop_words)])
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save the stop words as UTF-8.") from error
    except OSError as error:
        raise type(error)(
            f"Cannot read stop words from {path} ({error.strerror}). Give a file with one word a "
            "line or, in Python, a list of words."
        ) from error
    # Snowball's lists put comments after a bar. "#ai" is a word, and "# ai" a comment.
    return set(re.findall(r'[^\s,;"]+', re.sub(r"(?:\||#+ ).*", "", text)))
