"""What the report works out before a browser sees it."""

from itertools import combinations

import numpy as np
import pytest

from tests.topicmodels.report.inputs import (
    HISTORY,
    build_findings,
    build_groups,
    generate_zipf_texts,
)
from topicmodels import Training
from topicmodels._report import _word_counts, write_report
from topicmodels._report._cards import make_cards
from topicmodels._report._comparison import compare
from topicmodels._report._curves import weight_charts
from topicmodels._report._documents import Documents
from topicmodels._report._map import draw_map


def cards_of(found):
    return make_cards(found, Documents(found.corpus, {}))


def test_bars_count_the_documents_that_hold_the_word():
    found = build_findings([""] * 300, 4)
    card = cards_of(found)[0]
    for bar in card.bars:
        holds = found.corpus.counts.toarray()[:, found.corpus.vocabulary.index(bar.word)]
        expected = [holds[found.main_topics == card.number], holds[found.main_topics >= 0]]
        assert [bar.in_topic, bar.overall] == pytest.approx([part.mean() for part in expected])


def test_weights_are_relative_and_the_plain_sum_has_none():
    assert [chart.last for chart in weight_charts(HISTORY)] == ["0.5", "1.5"]
    assert weight_charts(Training(losses={}, weights={"fit": np.ones(3)})) == []


@pytest.mark.parametrize("n_topics", [20, 100])
def test_the_map_keeps_related_topics_close_and_bubbles_apart(n_topics):
    found = build_findings([""] * 4000, n_topics)
    bubbles = draw_map(found.word_presence, cards_of(found)).bubbles
    assert len({bubble.label for bubble in bubbles}) == n_topics
    related, unrelated = [], []
    for a, b in combinations(bubbles, 2):
        distance = np.hypot(a.x - b.x, a.y - b.y)
        assert distance > a.radius + b.radius
        (related if a.card.number // 2 == b.card.number // 2 else unrelated).append(distance)
    assert np.mean(related) < np.mean(unrelated) / 2


def test_the_first_key_that_begins_with_a_query_has_its_counts(monkeypatch):
    monkeypatch.setattr(_word_counts, "_BATCH_ENTRIES", 50)
    texts, topics = generate_zipf_texts(90, 6), np.arange(90) % 3 - 1
    keys, table = _word_counts._count(texts, topics)
    spaced = [f" {text.lower().replace(',', '')} " for text in texts]
    queries = {f"{word} "[:n] for word in "".join(spaced).split() for n in range(1, 14)}
    for query in queries:
        first = next(at for at, key in enumerate(keys) if key.startswith(query))
        expected = [sum(f" {query}" in text for text in spaced[start::3]) for start in range(3)]
        assert table.toarray()[first].tolist() == expected


@pytest.mark.parametrize("is_time", [False, True])
def test_pooling_topics_and_groups_loses_no_document(is_time):
    found = build_findings([""] * 3000, 70)
    groups = build_groups(found, [*map(str, range(1001)), ""], is_time=is_time)
    comparison = compare(groups, cards_of(found))
    assert (len(comparison.rows), len(comparison.columns)) == (61, 334 if is_time else 26)
    assert np.sum([row.counts for row in comparison.rows], axis=0).tolist() == comparison.placed
    assert sum(comparison.placed) + sum(comparison.unplaced) + comparison.n_undated == 3000


def test_a_column_of_the_wrong_length_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'id' has 1 cells, but there are 30 documents"):
        write_report(
            tmp_path / "p", build_findings([""] * 30, 2), HISTORY, "", "", columns={"id": ["1"]}
        )


def test_row_numbers_of_the_wrong_length_are_refused(tmp_path):
    with pytest.raises(ValueError, match="row_numbers has length 1, but there are 30 documents"):
        write_report(tmp_path / "p", build_findings([""] * 30, 2), HISTORY, "", "", row_numbers=[2])


@pytest.mark.slow
def test_the_page_stays_small_at_half_a_million_documents(tmp_path):
    noise = np.random.default_rng(0).bytes(6_000_000).hex(" ", 2)
    texts = [noise[start : start + 29] for start in range(0, len(noise), 30)]
    write_report(tmp_path / "page", build_findings(texts, 4), HISTORY, "Many", "Planted")
    assert len(texts) == 500_000
    assert (tmp_path / "page").stat().st_size < 10e6
