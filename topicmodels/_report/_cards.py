"""What the page shows of each topic."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from topicmodels._encodings import repair_label
from topicmodels._findings import N_TOP_WORDS, Findings, best_columns
from topicmodels._report._documents import Documents, shorten

SHAKY_BELOW = 0.5
_N_MORE_WORDS = 20
_N_TYPICAL = 5
_N_TYPICAL_IF_MANY = 3
_MANY_TOPICS = 200
_N_LABELS = 3
_LABEL_LENGTH = 40
_EXCERPT_LENGTH = 360
# Hues this far apart never repeat, and neighbours in size differ most.
_GOLDEN_ANGLE = 137.5


@dataclass(frozen=True)
class Bar:
    """The share of documents that hold a word: among the topic's, and among all."""

    word: str
    in_topic: float
    overall: float


@dataclass(frozen=True)
class Excerpt:
    """``index`` is the document's index in the corpus; ``row_number`` is what the page displays."""

    index: int
    row_number: int
    text: str
    is_cut: bool
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class Card:
    number: int
    name: str
    parts: list[int]
    hue: int
    size: int
    share: float
    coherence: float
    stability: float | None
    words: list[str]
    bars: list[Bar]
    typical: list[Excerpt]
    labels: list[tuple[str, float]]

    @property
    def title(self) -> str:
        return self.name or ", ".join(self.words[:3])

    @property
    def is_shaky(self) -> bool:
        return self.stability is not None and self.stability < SHAKY_BELOW


def make_cards(findings: Findings, documents: Documents) -> list[Card]:
    """Return a card for each topic that has documents, largest first."""
    vocabulary, presence = findings.corpus.vocabulary, findings.word_presence
    n_filled = max(int(findings.sizes.sum()), 1)
    overall = presence.sum(axis=0) / n_filled
    n_words = N_TOP_WORDS + _N_MORE_WORDS
    columns = best_columns(findings.word_scores, n_words)
    topics = [topic for topic in findings.topics if findings.sizes[topic]]
    typical = findings.typical_rows(
        _N_TYPICAL_IF_MANY if len(topics) > _MANY_TOPICS else _N_TYPICAL, to_read=True
    )
    labels: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for topic, label in findings.labelled:
        labels[topic][repair_label(label)] += 1
    cards = []
    for rank, topic in enumerate(sorted(topics, key=lambda topic: -findings.sizes[topic])):
        size, parts = int(findings.sizes[topic]), findings.parts(topic)
        bars = [
            Bar(vocabulary[word], presence[topic, word] / size, overall[word])
            for word in columns[topic]
        ]
        bars[N_TOP_WORDS:] = (bar for bar in bars[N_TOP_WORDS:] if bar.in_topic > bar.overall)
        stability = findings.stability
        cards.append(
            Card(
                number=topic,
                name=findings.name(topic),
                parts=parts,
                hue=round(250 + rank * _GOLDEN_ANGLE) % 360,
                size=size,
                share=size / n_filled,
                coherence=findings.coherence.per_topic[topic],
                stability=None if stability is None else float(stability[topic]),
                words=[bar.word for bar in bars],
                bars=bars[:N_TOP_WORDS],
                typical=[_excerpt(documents, row) for row in typical[topic]],
                labels=[
                    (shorten(label, _LABEL_LENGTH), times / size)
                    for label, times in labels[topic].most_common(_N_LABELS)
                ],
            )
        )
    return cards


def _excerpt(documents: Documents, index: int) -> Excerpt:
    text = " ".join(documents.text(index).split())
    opening = shorten(text, _EXCERPT_LENGTH)
    row_number = documents.get_row_number(index)
    return Excerpt(index, row_number, opening, opening != text, documents.cells(index))
