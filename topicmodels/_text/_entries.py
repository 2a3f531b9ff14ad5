"""Find stop words and a given vocabulary's entries, each split as a text would be."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from topicmodels._text._words import Part, Speller


class Phrases:
    """Finds runs of parts. A part matches with or without its clitics, as in "New York's"."""

    def __init__(self, entries: Mapping[tuple[str, ...], str]) -> None:
        self._entries = entries
        self._openings = {key[:n] for key in entries for n in range(1, len(key) + 1)}
        self._first = {key[0] for key in entries if key}

    def __bool__(self) -> bool:
        return bool(self._first)

    def find(self, parts: Sequence[Part]) -> Iterator[tuple[int, int, str]]:
        """Yield the start, end and entry of every match, overlapping ones too."""
        first = self._first
        for start in [n for n, part in enumerate(parts) if part[0] in first or part[1] in first]:
            keys: list[tuple[str, ...]] = [()]
            for last in range(start, len(parts)):
                longer = [(*key, form) for key in keys for form in dict.fromkeys(parts[last][:2])]
                if not (keys := [key for key in longer if key in self._openings]):
                    break
                yield from ((start, last + 1, self._entries[k]) for k in keys if k in self._entries)


class Entries:
    """Decides which parts of a text are counted, and as what.

    Attributes:
        unreachable: The vocabulary's entries that no text can yield.
    """

    def __init__(
        self, speller: Speller, stop_words: Iterable[str], vocabulary: Sequence[str]
    ) -> None:
        def parts(entry: str) -> list[Part]:
            return [part for piece in entry.split() for part in speller.parts(piece)]

        @cache
        def key(entry: str) -> tuple[str, ...]:
            return tuple(written for written, _, _ in parts(entry))

        wanted: dict[tuple[str, ...], str] = {}
        # Of "#ai", "AI" and "ai", the one that is spelled as it is counted takes the counts.
        for entry in sorted(vocabulary, key=lambda e: (e not in key(e), e.lower() not in key(e))):
            wanted.setdefault(key(entry), entry)
        wanted.pop((), None)
        reachable = set(wanted.values())
        self.unreachable = [entry for entry in vocabulary if entry not in reachable]
        self._wanted = {key[0]: entry for key, entry in wanted.items() if len(key) == 1}
        self._wanted_phrases = Phrases({k: entry for k, entry in wanted.items() if len(k) > 1})

        stopped = {key(entry): entry for entry in sorted(stop_words) if key(entry) not in wanted}
        self._stopped = {key[0] for key in stopped if len(key) == 1}
        phrases = {key: entry for key, entry in stopped.items() if len(key) > 1}
        self._stopped_phrases = Phrases(phrases)
        # Few texts hold one of these, and the others need no search. Stop words are in lower case,
        # which hides from the rules that "2fa" is a name.
        self._signs = {
            self.word((written, bare, True))
            for entry in phrases.values()
            for written, bare, _ in parts(entry)
        }

    def word(self, part: Part) -> str:
        """Return what the part is counted as, or an empty string."""
        written, bare, is_word = part
        if written in self._wanted:
            return self._wanted[written]
        if written in self._stopped:
            return ""
        return self._wanted.get(bare, bare if is_word and bare not in self._stopped else "")

    def may_hold_phrase(self, words: list[str]) -> bool:
        return bool(self._wanted_phrases) or (
            bool(self._signs) and not self._signs.isdisjoint(words)
        )

    def words_and_phrases(self, parts: list[Part]) -> list[str]:
        """A stop phrase takes its words along. A vocabulary's phrase counts beside its words."""
        words, parts = list(map(self.word, parts)), parts.copy()
        for start, end, _ in list(self._stopped_phrases.find(parts)):
            words[start:end] = [""] * (end - start)
            parts[start:end] = [("", "", False)] * (end - start)
        found = [(place, word) for place, word in enumerate(words) if word]
        found += [(start, entry) for start, _, entry in self._wanted_phrases.find(parts)]
        return [word for _, word in sorted(found, key=lambda pair: pair[0])]
