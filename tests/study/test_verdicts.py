"""The study's records support its qualitative conclusions."""

import numpy as np
import pytest

from benchmarks.study import beyond, peer_tables, regularisers, search_tables, searching, shortcuts
from benchmarks.study.beyond import AUTO, GRID, NORMALISED, PLAIN
from benchmarks.study.records import Records
from benchmarks.study.summary import arrow, error_arrow


@pytest.fixture(scope="module")
def records():
    return Records()


def by_labels(records, rows, measure):
    return {row.labels: records.values(row.runs, measure) for row in rows}


def test_auto_normalization_is_worse_than_tuned_weights_on_at_most_one_workload(records):
    workloads = beyond.WORKLOADS | beyond.HELD_OUT
    rows = beyond.compare(records, workloads, beyond.METHODS | beyond.CHOSEN)
    errors = by_labels(records, rows, "test")
    method = f"{AUTO}, penalty `exempt`"
    arrows = [error_arrow(errors[method, title], errors[GRID, title]) for title in workloads]
    assert arrows.count(" ↑") <= 1


@pytest.mark.parametrize("method", searching.SEARCHED)
def test_search_is_never_significantly_worse_than_the_plain_sum(records, method):
    results = search_tables.Results(records)
    assert [title for title in searching.WORKLOADS if results.mark(method, title) == " ↑"] == []


@pytest.mark.parametrize("baseline", [peer_tables.NMF, "LDA"])
def test_the_default_topic_model_has_higher_nmi_than_the_baseline(records, baseline):
    default_nmi = peer_tables.by_corpus(records, peer_tables.OURS, "nmi")
    assert (default_nmi > peer_tables.by_corpus(records, baseline, "nmi")).all()


def test_the_guards_keep_every_workload_level_and_none_survives_without_them(records):
    scores = by_labels(records, regularisers.rows(), "score")
    for title, workload in regularisers.WORKLOADS.items():
        assert arrow(scores[AUTO, title], scores[PLAIN, title]) == ""
        gap = scores[NORMALISED, title].mean() - scores[PLAIN, title].mean()
        lost = -gap if workload["model"] == "ppo" else gap
        assert lost > scores[PLAIN, title].std() / 2


@pytest.mark.parametrize("name", shortcuts.SHORTCUTS)
def test_a_cheaper_step_keeps_most_of_the_gain_on_badly_scaled_heads(records, name):
    cases = [case for case in shortcuts.WITH_HEADS if case.setting == AUTO]
    lost, gained = (np.log(shortcuts.ratios(records, step, cases)) for step in (name, PLAIN))
    assert len(lost) == 4
    assert (lost < gained / 2).all()
