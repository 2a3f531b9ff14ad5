"""Learn a vocabulary, and count its words."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, replace
from itertools import count, repeat
from typing import Any

import numpy as np

from topicmodels._defaults import AUTO
from topicmodels._text._collocations import find_phrases
from topicmodels._text._counting import Counted, count_blocks, stack
from topicmodels._text._diagnosis import check_spacing, warn_of_escapes, warn_of_uncounted
from topicmodels._text._entries import Entries
from topicmodels._text._escapes import is_corpus_escaped
from topicmodels._text._language_detection import DEFAULT_LANGUAGE, detect_languages
from topicmodels._text._limits import Limits
from topicmodels._text._listed import Listed
from topicmodels._text._repair import get_original_text, repair_text
from topicmodels._text._sampling import buffer_texts, sample_texts
from topicmodels._text._stop_words import (
    LANGUAGE_NAMES,
    StopWords,
    language_codes,
    of_language,
    of_user,
)
from topicmodels._text._terms import Term, Terms
from topicmodels._text._tokens import Tokenizer, built_in, first_built_in, strings, users_own
from topicmodels._text._wording import Wording, warn_of_entries, wording_of
from topicmodels._text._words import Speller

# A saved model must go on counting as it did: raise this with any change to the tokenizer's rules,
# and keep the old ones.
# Version 4 adds the repair of exported text, and Turkish casing only for the first language.
_VERSION = 4
# Version 2 with a Wording, which release 0.1.0 must refuse and not overlook.
_VERSION_WITH_WORDING = 3
_VERSION_WITH_REPAIR = 4


class Vectorizer:
    r"""Turn texts into word counts, with one row for each text. `None` and NaN are empty texts.

    Example:
        >>> vectorizer = Vectorizer()
        >>> vectorizer.fit_transform(["The cat's café", None, "Cat, cat!"]).toarray().tolist()
        [[1, 1], [0, 0], [0, 2]]
        >>> vectorizer.vocabulary
        ('café', 'cat')

    Args:
        language: Whose stop words to drop: a name or an ISO 639-1 code, several with commas between
            them, or `None`. `"auto"` detects the languages from the texts of each fit.
        stop_words: More words or phrases to drop, as a list or a UTF-8 file. In a file, lines,
            spaces and commas separate the words, and `|` or `# ` starts a comment.
        tokenizer: A function from a text to its tokens, in place of the rules under `tokens`. The
            text is repaired first. The tokens are kept as they come, less blanks and stop words,
            which match in any case.
        vocabulary: Count exactly these entries, in this order, even if they are stop words. They
            are split as texts are, so `new york` and `1990` are counted, and a phrase counts beside
            its words. A warning names entries that no text can yield. With your own tokenizer, each
            must be one token. Of the options below, only `lemmas` then applies.
        max_words: Keep at most this many words: those that are in the most documents.
        min_df: Drop words that are in fewer documents than this whole number or share. By default
            it is 1, rising to 2 at 100 documents, 3 at 1,000 and 5 at 5,000. It stays 1 if fewer
            than ten words would be left.
        max_df: Drop words that are in more documents than this. By default it is half, from 100
            documents on. There is no limit if over 5% of the words are that common.
        phrases: `True` finds phrases of two and three words that occur five times, and far more
            often than by chance, in a sample of up to two million words. A list or file names the
            phrases instead, which may hold stop words.
        lemmas: Count a word's inflections as one, shown in the commonest form.
        keep_words: Words or phrases to count even if they are stop words, as a list or a file. With
            `phrases=True`, these phrases come before those that are found.

    Attributes:
        vocabulary: The word of each column. A learnt one is in alphabetical order.

    **Language detection** compares a sample of 1,000 texts with the stop lists. It selects each
    list that matches, down to a language of about 1% of the texts. If none does, as with keywords
    or a few short texts, the language is English. In a mixed corpus, a word that occurs mostly in
    English texts is kept even if another list has it, as the German list has *war*. A fit stores
    the result in `language_`, and later calls use that. Before any fit, `tokens` and `transform`
    detect it on each call. An iterator is sampled from its first 20 million characters.

    **Repairs.** [ftfy](https://github.com/rspeer/python-ftfy) repairs mojibake such as `cafÃ©`.
    Escapes such as `\n`, `\u00e9` and `\'` are decoded in a corpus whose backslashes are nearly all
    escapes, and in any single-line text that has an unambiguous one, such as `\nThe`. Paths, LaTeX
    commands and `a second\team` keep their letters, and a fit warns if such sequences are common.

    **Stop words.** The lists of 57 languages come from
    [stopwords-iso](https://github.com/stopwords-iso/stopwords-iso) (MIT). Its English list drops
    *computer*, *research* and *world*, so English has a short list of its own. A saved model holds
    its stop words, so a change to a list does not affect it.

    A stop word is split as a text is, and drops those parts where they stand in a row. So
    `COVID-19` drops *COVID-19* and *covid 19*, but not *covid* alone. Punctuation does not count,
    so `[deleted]` drops every *deleted*. With your own tokenizer, it is split only at its spaces.

    **Phrases and kept words.** In their files, lines or commas separate the entries. Listed entries
    that occur are exempt from `min_df`, `max_df` and `max_words`, and a warning names the others.
    A phrase replaces its words, and never spans punctuation, a link or a paragraph's end. A found
    phrase that misses the vocabulary gives its words back.

    **Lemmas** come from [simplemma](https://github.com/adbar/simplemma), which needs no download
    and covers most European languages. It ignores context, so *customs* counts as *custom*. A stop
    word's inflections are dropped too. To keep a word apart, or to rescue it with its inflections,
    add its singular to `keep_words`. Phrases, lemmas and kept words work with your own tokenizer.
    """

    # What a pickle gets if it is older than these attributes.
    _version, _has_entries = 1, False
    _wording: Wording | None = None
    _detects_language, _is_configured, _is_escaped = False, True, False

    def __init__(
        self,
        language: str | None = AUTO,
        stop_words: StopWords = None,
        tokenizer: Tokenizer | None = None,
        vocabulary: Iterable[str] | None = None,
        max_words: int | None = 5000,
        min_df: float | None = None,
        max_df: float | None = None,
        *,
        phrases: bool | Listed = False,
        lemmas: bool = False,
        keep_words: Listed = None,
    ) -> None:
        if tokenizer is not None and not callable(tokenizer):
            raise TypeError(f"tokenizer is {tokenizer!r}. Give a function, such as str.split.")
        self._version = _VERSION
        self._tokenizer = tokenizer
        self._limits = Limits(max_words, min_df, max_df)
        self._detects_language = isinstance(language, str) and language.strip().lower() == AUTO
        self._is_configured = False
        languages = [DEFAULT_LANGUAGE] if self._detects_language else language_codes(language)
        self._learns = vocabulary is None
        # A learnt word is already as the rules spell it, and must not be split again.
        self._has_entries = vocabulary is not None
        self.vocabulary = () if vocabulary is None else _as_vocabulary(vocabulary)
        self._own_stop_words = of_user(stop_words)
        self._set_languages(languages)
        self._wording = wording_of(
            phrases,
            lemmas,
            keep_words,
            languages=self._languages,
            own_stop_words=self._own_stop_words,
            own_tokenizer=tokenizer is not None,
            own_vocabulary=vocabulary is not None,
        )

    @property
    def language_(self) -> str | None:
        """The stop list in use, such as `"russian"` or `"german,english"`, or `None` for no list.

        It is a valid value of `language`. With `language="auto"`, it exists only after a fit.
        """
        if self._detects_language and not self._is_configured:
            raise AttributeError('With language="auto", language_ is set by fit_transform.')
        return ",".join(LANGUAGE_NAMES[code] for code in self._languages) or None

    def tokens(self, texts: Iterable[Any]) -> Iterator[list[str]]:
        """Yield each text's tokens in order, less the stop words, in the vocabulary or not.

        Without your own tokenizer, these rules find the words:

        - A word is made of letters and marks of any script, in NFKC and lower case. It starts with
          a letter and has two characters, though one is enough in Han and Hangul. So `mp3` counts,
          and `1990`, `3rd` and `x` do not.
        - One digit and then a capital also count, as in `5G` and `2FA`, unless they are a price,
          date or measure such as `$5M` or `5PM`. From `2d` to `6g` the letter may be small.
        - Punctuation splits words, so `covid-19` gives `covid`, and `#topic` gives `topic`. The
          symbols of `C++`, `C#` and `R&D` stay, because they stand beside a single letter.
        - English endings such as that of `dog's` go, but `o'clock` and `U.S.` stay whole. With the
          language French, Italian or Catalan, `l'école` gives `école`. With Turkish, `İzmir'de`
          gives `izmir`.
        - Mentions, addresses, and HTML's tags, comments, scripts and style sheets go. Entities such
          as `&eacute;` are decoded.
        - Words that a PDF broke are joined: at a hyphen that ends a line, at a loose accent and, in
          English or with no language, after a ligature.

        These rules can err. The seat `2B` passes for a name, while `401K`, `4chan` and the dot of
        `.NET` are lost, though a given `vocabulary` can hold the first two. A `well-known` that is
        broken over two lines becomes `wellknown`, unless the same text also has it on one.

        The rules have a version, which a saved or pickled model carries. One from an earlier
        release goes on splitting texts as it did then, and a new fit takes the rules above.
        """
        vectorizer, texts = self._prepare(texts)
        yield from vectorizer._tokenize(texts)

    def _tokenize(self, texts: Iterable[str]) -> Iterator[list[str]]:
        if self._wording is not None:
            terms = self._terms(self._wording)
            names = terms.wanted | self._wording.names
            for text in texts:
                yield [names.get(key, spelling) for key, spelling in terms(text)]
            return
        speller, stop_words = self._create_speller(), self._stop_words
        if self._tokenizer is not None:
            split = users_own(self._tokenizer, speller, stop_words, phrases=self._version > 1)
        elif self._version == 1:
            split = first_built_in(speller, stop_words)
        else:
            entries = Entries(speller, stop_words, self.vocabulary if self._has_entries else ())
            warn_of_uncounted(entries.unreachable)
            split = built_in(speller, entries, english=self._languages in ([], ["en"]))
        yield from map(split, texts)

    def fit_transform(self, texts: Iterable[Any]) -> Any:
        """Choose the vocabulary, unless one was given, and return documents × words CSR counts."""
        buffer, texts = buffer_texts(texts)
        self._configure(buffer)
        return self._fit(self._repair(texts)).counts

    def transform(self, texts: Iterable[Any]) -> Any:
        """Return documents × words CSR counts over the vocabulary."""
        if not self.vocabulary:
            raise ValueError("There is no vocabulary yet. Call fit_transform first.")
        vectorizer, texts = self._prepare(texts)
        return vectorizer._apply(texts).counts

    def _prepare(self, texts: Iterable[Any]) -> tuple["Vectorizer", Iterator[str]]:
        """Return the repaired texts and ``self``, or before a fit a copy configured for them."""
        vectorizer = self
        if not self._is_configured:
            buffer, texts = buffer_texts(texts)
            vectorizer = copy.copy(self)
            vectorizer._configure(buffer)
        return vectorizer, vectorizer._repair(texts)

    def _configure(self, texts: Sequence[str]) -> None:
        """Infer the settings that depend on the corpus. This must precede ``_fit``."""
        if self._version >= _VERSION_WITH_REPAIR:
            with_backslash = [text for text in texts if "\\" in text]
            sample = sample_texts(with_backslash)
            self._is_escaped = is_corpus_escaped(sample)
            if sample:
                warn_of_escapes(list(self._repair(sample)), len(with_backslash) / len(texts))
        if self._detects_language:
            sample = list(self._repair(sample_texts(texts)))
            self._set_languages(*detect_languages(sample, self._tokenizer))
        self._is_configured = True

    def _repair(self, texts: Iterable[Any]) -> Iterator[str]:
        """Return the texts as ``_fit``, ``_apply`` and ``_tokenize`` require them."""
        if self._version < _VERSION_WITH_REPAIR:
            return map(get_original_text, strings(texts))
        return (repair_text(text, is_escaped=self._is_escaped) for text in strings(texts))

    def _create_speller(self) -> Speller:
        # Turkish casing would turn "India" into "ındia" in a corpus that is mostly English.
        is_secondary = self._version >= _VERSION_WITH_REPAIR and self._languages[:1] != ["tr"]
        return Speller(self._languages, turkish_casing=not is_secondary)

    def _set_languages(self, languages: list[str], homographs: Set[str] = frozenset()) -> None:
        self._languages = languages
        fold = self._create_speller().fold
        stop_words = self._own_stop_words.union(
            *(of_language(code).difference(homographs) for code in languages)
        )
        if self._version >= _VERSION_WITH_REPAIR and languages[:1] == ["tr"]:
            # Turkish casing folds the English "It", and "Için" typed without a dot, to "ı…".
            stop_words |= {f"ı{word[1:]}" for word in stop_words if word.startswith("i")}
        entries = self.vocabulary if self._has_entries else ()
        self._stop_words = set(map(fold, stop_words)) - set(map(fold, entries))

    def _fit(self, texts: Iterable[str]) -> Counted:
        if self._learns and self._wording is not None:
            return self._fit_terms(texts, self._wording)
        seen, blocks = self._count(self._tokenize(texts))
        if self._learns:
            self.vocabulary = tuple(self._choose(seen, blocks))
        columns = np.fromiter(map(self._columns().get, seen, repeat(-1)), np.int32)
        if columns.max() < 0:
            raise ValueError(
                f"The texts hold no word of the given vocabulary, such as {self.vocabulary[0]!r}. "
                f"They hold words such as {seen[0]!r}. Leave the vocabulary out, or pass "
                "the tokenizer that made it."
            )
        if self._tokenizer is not None and not any(" " in token for token in seen):
            warn_of_uncounted([word for word in self.vocabulary if " " in word])
        return stack(blocks, columns, len(self.vocabulary))

    def _apply(self, texts: Iterable[str]) -> Counted:
        columns, n_words = self._columns(), len(self.vocabulary)
        documents = self._tokenize(texts)
        blocks = count_blocks(documents, lambda t: map(columns.get, t, repeat(n_words)))
        return stack(list(blocks), np.array([*range(n_words), -1], np.int32), n_words)

    def config(self) -> dict[str, Any]:
        """Return, as JSON's types, all that ``from_config`` needs to count in the same way."""
        config = {
            "version": self._version,
            "languages": list(self._languages),
            "stop_words": sorted(self._stop_words),
            "own_tokenizer": self._tokenizer is not None,
            "vocabulary": list(self.vocabulary),
            "own_vocabulary": self._has_entries,
        }
        if self._version >= _VERSION_WITH_REPAIR:
            config["is_escaped"] = self._is_escaped
        if self._wording is None:
            return config
        version = max(self._version, _VERSION_WITH_WORDING)
        return config | {"version": version, "wording": asdict(self._wording)}

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any], tokenizer: Tokenizer | None = None
    ) -> "Vectorizer":
        """Rebuild a vectorizer from its `config`. Pass its `tokenizer` again, if it had one."""
        if config["version"] not in range(1, _VERSION + 1):
            raise ValueError(
                f"The text settings have version {config['version']}, and this release reads "
                f"up to version {_VERSION}. Upgrade gradcombine."
            )
        if config["own_tokenizer"] and tokenizer is None:
            raise ValueError(
                "This model was fitted with your own tokenizer, and code is never saved. "
                "Pass the same tokenizer again when you load it (--tokenizer, on the command line)."
            )
        if tokenizer is not None and not config["own_tokenizer"]:
            raise ValueError(
                "This model was fitted with the built-in tokenizer, and another would find other "
                "words. Leave the tokenizer out."
            )
        # The saved words stand in for the language's list, which may have changed since.
        vectorizer = cls(None, None, tokenizer, config["vocabulary"] or None)
        vectorizer._languages = list(config["languages"])
        vectorizer._stop_words = set(config["stop_words"])
        vectorizer._version = 2 if config["version"] == _VERSION_WITH_WORDING else config["version"]
        vectorizer._is_configured, vectorizer._is_escaped = True, config.get("is_escaped", False)
        if "wording" in config:
            vectorizer._wording = Wording(**config["wording"])
        vectorizer._has_entries = config.get("own_vocabulary", False)
        return vectorizer

    def _copy_with_rules(self, version: int) -> "Vectorizer":
        """Return a copy with the word rules of an earlier release, whose default was English."""
        vectorizer = copy.copy(self)
        vectorizer._version, vectorizer._detects_language = version, False
        vectorizer._set_languages([DEFAULT_LANGUAGE] if self._detects_language else self._languages)
        return vectorizer

    def _count(self, documents: Iterable[list[str]]) -> tuple[list[str], list[Any]]:
        """Return every token that occurs, and blocks of counts with a column for each."""
        seen: dict[str, int] = defaultdict(count().__next__)
        blocks: list[Any] = []
        for block in count_blocks(documents, lambda tokens: map(seen.__getitem__, tokens)):
            blocks.append(block)
            if len(blocks) == 1 and self._tokenizer is None:
                # Now, because such texts would go on to fill the memory with unique clauses.
                check_spacing(dict(zip(seen, block.sum(axis=0).tolist(), strict=False)))
        n_documents = sum(block.shape[0] for block in blocks)
        if not n_documents:
            raise ValueError("There are no documents. Give one string for each document.")
        if not seen:
            raise ValueError(
                f"The vocabulary is empty: the {n_documents:,} documents hold only stop words, "
                "numbers, single letters or nothing. Check that this is the column with the texts."
            )
        return list(seen), blocks

    def _choose(
        self, seen: list[str], blocks: list[Any], kept: Set[str] = frozenset()
    ) -> list[str]:
        frequencies = np.zeros(len(seen), np.int64)
        for block in filter(lambda block: block.nnz, blocks):
            frequencies[: block.shape[1]] += np.bincount(block.indices)
        return self._limits.choose(seen, frequencies, sum(b.shape[0] for b in blocks), kept)

    def _terms(self, wording: Wording, *, remember: bool = False) -> Terms:
        if self._version == 1:
            raise ValueError("The first rules for words have no phrases, lemmas or keep_words.")
        given = self.vocabulary if self._has_entries else ()
        speller = self._create_speller()
        terms = Terms(wording, speller, self._stop_words, self._tokenizer, given, remember=remember)
        reachable = set(terms.wanted.values())
        warn_of_uncounted([entry for entry in given if entry not in reachable])
        return terms

    def _fit_terms(self, texts: Iterable[str], wording: Wording) -> Counted:
        wording, documents = replace(wording, found=[], names={}, known={}), iter(texts)
        if wording.finds_phrases:
            texts = list(documents)
            wording = replace(wording, found=find_phrases(texts, self._terms(wording).candidates))
            documents = iter(texts)
        terms = self._terms(wording, remember=True)
        spellings: Counter[Term] = Counter()

        def keys_of(text: str) -> list[str]:
            spellings.update(found := terms(text))
            return [key for key, _ in found]

        keys, blocks = self._count(map(keys_of, documents))
        # The commonest spelling comes last, and stays.
        names = dict(sorted(spellings, key=lambda term: (spellings[term], -len(term[1]), term)))
        seen = [names[key] for key in keys]
        vocabulary = self._choose(seen, blocks, set(terms.wanted.values()))
        present = set(keys).union(*wording.found)
        absent = [entry for key, entry in terms.wanted.items() if key not in present]
        warn_of_entries(absent, "of phrases or keep_words are in no text")
        self.vocabulary = tuple(vocabulary)
        self._wording = wording.narrowed(names, terms.known, vocabulary)
        if len(self._wording.found) < len(wording.found):
            # A phrase that missed the vocabulary gives its words back.
            blocks.clear()
            return self._apply(texts)
        columns = np.fromiter(map(self._columns().get, seen, repeat(-1)), np.int32)
        return stack(blocks, columns, len(vocabulary))

    def _columns(self) -> dict[str, int]:
        exact = {word: column for column, word in enumerate(self.vocabulary)}
        if self._tokenizer is not None:
            return exact
        fold = self._create_speller().fold
        return {fold(word): column for word, column in exact.items()} | exact


def _as_vocabulary(words: Iterable[str]) -> tuple[str, ...]:
    if isinstance(words, str):
        raise TypeError(f"vocabulary is the string {words!r}. Give a list of words.")
    if isinstance(words, Mapping):
        words = sorted(words, key=words.__getitem__)
    vocabulary = tuple(map(str, sorted(words) if isinstance(words, Set) else words))
    if not vocabulary:
        raise ValueError("The given vocabulary is empty. Leave it out, to learn it from the texts.")
    word, times = Counter(vocabulary).most_common(1)[0]
    if times > 1:
        raise ValueError(f"vocabulary lists {word!r} {times} times. List each word once.")
    return vocabulary
