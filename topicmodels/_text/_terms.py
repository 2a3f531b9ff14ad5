"""Each document's terms, where phrases are joined, inflections merged or words kept."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from topicmodels._text._collocations import Place
from topicmodels._text._lemmas import lemmatizer
from topicmodels._text._neighbours import GAP, parts_and_gaps, pieces, with_gaps
from topicmodels._text._tokens import Tokenizer, checked_tokens
from topicmodels._text._wording import Wording
from topicmodels._text._words import Part, Speller

# The key that is counted, and how the text spells it.
Term = tuple[str, str]
Keys = tuple[str, ...]

_REMEMBERED_PIECES = 2**18


class _Word(NamedTuple):
    key: str
    place: Place
    term: Term | None
    part: Part


class _Runs:
    """Finds runs of keys. Each stands for the key of a term."""

    def __init__(self, runs: Iterable[tuple[Keys, str]]) -> None:
        self._runs: dict[Keys, tuple[int, str]] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for rank, (run, key) in enumerate(runs):
            self._runs.setdefault(run, (rank, key))
            self._lengths[run[0]].add(len(run))

    def find(self, keys: list[str]) -> Iterator[tuple[int, int, str]]:
        """Yield each start, end and key, best first, unless the caller has since blanked it."""
        lengths, runs = self._lengths, self._runs
        if lengths.keys().isdisjoint(keys):
            return
        matches = [
            (runs[run], start, run)
            for start, key in enumerate(keys)
            if key in lengths
            for length in lengths[key]
            if (run := tuple(keys[start : start + length])) in runs and len(run) == length
        ]
        for (_, key), start, run in sorted(matches):
            if tuple(keys[start : start + len(run)]) == run:
                yield start, start + len(run), key

    def find_across_gaps(self, keys: list[str]) -> Iterator[tuple[int, int, str]]:
        if not self._lengths.keys().isdisjoint(keys):
            at = [position for position, key in enumerate(keys) if key]
            for start, end, key in self.find([keys[position] for position in at]):
                yield at[start], at[end - 1] + 1, key


class Terms:
    """Splits texts into terms. A phrase takes its words' place, unless a vocabulary is given.

    Attributes:
        wanted: The entry to show for the key of each listed word or phrase, or given entry.
        known: The lemma of each word, if ``remember`` is set.
    """

    def __init__(
        self,
        wording: Wording,
        speller: Speller,
        stop_words: Collection[str],
        tokenizer: Tokenizer | None,
        vocabulary: Sequence[str] = (),
        *,
        remember: bool = False,
    ) -> None:
        self._speller, self._tokenizer, languages = speller, tokenizer, speller.languages
        self._english = languages in ([], ["en"])
        self._lemmatize = lemmatizer(languages, self._speller.fold) if wording.lemmas else None
        self.known, self._remember = dict(wording.known), remember
        self._beside_words = bool(vocabulary)

        entries = {entry: self._entry_parts(entry) for entry in vocabulary or wording.listed}
        self._spellings = {parts[0][0] for parts in entries.values() if len(parts) == 1}
        # A kept word is its own lemma, or keeping "estado" would bring back all of "estar".
        self._final = set() if vocabulary else self._spellings
        if vocabulary:
            shared = Counter(map(self._lemma, self._spellings))
            self._final = {word for word in self._spellings if shared[self._lemma(word)] > 1}
        self.wanted: dict[str, str] = {}
        listed = []
        for entry, parts in entries.items():
            run = tuple(map(self._key, parts))
            close = tuple(filter(None, run))
            if close:
                key = " ".join(close)
                spelled = " ".join(part[0] for part in parts if part != GAP)
                self.wanted.setdefault(key, entry if vocabulary else spelled)
                # "St. Louis" is found with its full stop and without.
                listed += [(run, key), (close, key)] if len(close) > 1 else []
        self._listed = _Runs(sorted(listed, key=lambda pair: -len(pair[0])))
        self._found = _Runs((tuple(run), " ".join(run)) for run in wording.found)

        stopped = [[p for p in self._entry_parts(entry) if p != GAP] for entry in stop_words]
        self._stopped = {parts[0][0] for parts in stopped if len(parts) == 1}
        if tokenizer is not None:
            self._stopped.update(stop_words)  # Its tokens may hold spaces.
        own = map(self._entry_parts, wording.own_stop_words)
        self._stopped_lemmas = {self._key(parts[0]) for parts in own if len(parts) == 1}
        runs = (tuple(map(self._key, parts)) for parts in stopped if len(parts) > 1)
        self._stopped_runs = _Runs((run, "") for run in runs if " ".join(run) not in self.wanted)

        self._of_piece = lru_cache(_REMEMBERED_PIECES)(self._words_of_piece)
        self._of_part = lru_cache(_REMEMBERED_PIECES)(self._word)

    def __call__(self, text: str) -> list[Term]:
        words, keys, terms = self._without_settled(text)
        if self._beside_words:
            placed = [(position, term) for position, term in enumerate(terms) if term]
            placed += [(at, (key, key)) for at, _, key in self._listed.find_across_gaps(keys)]
            return [term for _, term in sorted(placed)]
        for start, end, key in self._found.find(keys):
            if words[start].place == words[end - 1].place == Place.ANYWHERE:
                _replace(keys, terms, start, end, (key, _spelling(words[start:end])))
        return list(filter(None, terms))

    def candidates(self, text: str) -> tuple[list[str], list[Place]]:
        """Return each word's key, and where it may stand in a phrase that is yet to be found."""
        words, keys, _ = self._without_settled(text)
        return keys, [w.place if key else Place.NOWHERE for w, key in zip(words, keys, strict=True)]

    def _without_settled(self, text: str) -> tuple[list[_Word], list[str], list[Term | None]]:
        """Blank the keys of the words that listed phrases and stop phrases take."""
        words = self._words(text)
        keys, terms = [word.key for word in words], [word.term for word in words]
        if not self._beside_words:
            for start, end, key in self._listed.find(keys):
                _replace(keys, terms, start, end, (key, self.wanted[key]))
        for start, end, _ in self._stopped_runs.find_across_gaps(keys):
            # A listed phrase between the words is more than a gap.
            if not any(terms[n] and not keys[n] for n in range(start, end)):
                _replace(keys, terms, start, end, None)
        return words, keys, terms

    def _words(self, text: str) -> list[_Word]:
        if self._tokenizer is None:
            split = pieces(text, english=self._english)
            return list(chain.from_iterable(map(self._of_piece, split)))
        fold = self._speller.fold
        tokens = filter(str.strip, checked_tokens(self._tokenizer(text))) if text else ()
        parts = with_gaps([(fold(token), token, True) for token in tokens], fold(text))
        return list(map(self._of_part, parts))

    def _words_of_piece(self, piece: str) -> tuple[_Word, ...]:
        return tuple(map(self._of_part, parts_and_gaps(piece, self._speller)))

    def _word(self, part: Part) -> _Word:
        written, bare, is_word = part
        key, stopped = self._key(part), self._stopped
        if key in self.wanted:
            term = (key, self.wanted[key])
        elif not key or not is_word:
            # A stop word of one letter may join a phrase, as in "ciencia y tecnología".
            return _Word(key, Place.INSIDE if written in stopped else Place.NOWHERE, None, part)
        elif written in stopped or bare in stopped or key in self._stopped_lemmas:
            return _Word(key, Place.INSIDE, None, part)
        elif key in stopped:
            # Stop lists hold nouns, whose plurals make good phrases: "medios de comunicación".
            return _Word(key, Place.ANYWHERE, None, part)
        else:
            term = (key if self._lemmatize else bare, bare)
        # A tokenizer may leave punctuation on its tokens, or as tokens.
        is_clean = self._tokenizer is None or all(
            unicodedata.category(end)[0] in "LMN" for end in (written[:1] or ".") + written[-1:]
        )
        return _Word(key, Place.ANYWHERE if is_clean else Place.NOWHERE, term, part)

    def _key(self, part: Part) -> str:
        written, bare, _ = part
        if self._tokenizer is not None:
            return " ".join(map(self._lemma, written.split()))
        return self._lemma(written if written in self._spellings else bare)

    def _lemma(self, word: str) -> str:
        if self._lemmatize is None:
            return word
        lemma = self.known.get(word) or self._lemmatize(word, self._final)
        if self._remember:
            self.known[word] = lemma
        return lemma

    def _entry_parts(self, entry: str) -> list[Part]:
        if self._tokenizer is not None:
            return [(word, word, True) for word in self._speller.fold(entry).split()]
        parts = [part for piece in entry.split() for part in parts_and_gaps(piece, self._speller)]
        at = [position for position, part in enumerate(parts) if part != GAP]
        return parts[at[0] : at[-1] + 1] if at else []


def _replace(
    keys: list[str], terms: list[Term | None], start: int, end: int, term: Term | None
) -> None:
    keys[start:end] = [""] * (end - start)
    terms[start:end] = [term, *[None] * (end - start - 1)]


def _spelling(words: list[_Word]) -> str:
    """Keep the clitics inside a phrase, as in "people's party", and drop those around it."""
    (first, head, _), *inner, (last, tail, _) = (word.part for word in words)
    first = first[max(first.find(head), 0) :]
    last = "".join(last.partition(tail)[:2])
    return " ".join([first, *(part[0] for part in inner), last])
