import re

import numpy as np
import pytest
from scipy.stats import ttest_rel

from benchmarks.recording import MARKED
from benchmarks.study import beyond, msoo_paper, pages, search_tables, searching, shortcuts
from benchmarks.study.catalogue import TABLES
from benchmarks.study.records import Records
from benchmarks.study.summary import NO_RECORD, arrow, paired_ratio
from benchmarks.study.topic_tables import PUBLISHED


@pytest.fixture(scope="module")
def records():
    return Records()


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_the_pages_show_what_the_records_hold(page, records):
    text = page.read_text(encoding="utf-8")
    assert MARKED.search(text)
    assert pages.refreshed(text, records) == text, "run: python -m benchmarks.study docs"
    assert NO_RECORD not in text


def test_the_links_lead_somewhere_and_every_image_is_shown():
    reached = set()
    for page in (*pages.PAGES, pages.FOLDER.with_name("README.md")):
        links = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
        reached |= {(page.parent / link).resolve(strict=True) for link in links}
    assert {path.resolve() for path in pages.FOLDER.rglob("*.*")} <= reached


@pytest.mark.parametrize("name", TABLES)
def test_a_table_with_no_records_says_so(name, tmp_path):
    assert NO_RECORD in TABLES[name].render(Records(tmp_path))


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_published_figure_has_a_row(name, records):
    rows = {" / ".join(row.labels) for row in TABLES[name].plan(records)}
    assert set(PUBLISHED[name]) <= rows


def test_a_cell_has_the_mean_the_deviation_the_verdict_and_the_published_figure(tmp_path):
    records = Records(tmp_path)
    plain, _, _, adaptive = msoo_paper.main_table("ecrtm", "fairgrad")[:4]
    for row, scores in ((plain, [0.30, 0.31, 0.32]), (adaptive, [0.40, 0.42, 0.44])):
        for run, score in zip(row.runs, scores, strict=True):
            records.add(run, {"nmi": score}, 1.0)
    table = TABLES["ecrtm-fairgrad"].render(records)
    assert "| 0.310 ± 0.010 (0.367) |" in table
    assert "| 0.420 ± 0.020 ↑ (0.399) |" in table
    assert len(table.splitlines()) == 4, "the rows with no record are left out"


def test_the_search_goes_by_validation_and_reports_other_seeds(tmp_path):
    records = Records(tmp_path)
    runs = beyond.search(beyond.WORKLOADS["SARCOS"], [{"solver": None}])
    found = [{"diverged": "NaN"}, {"validation": 1, "test": 9}, {"validation": 2, "test": 0}]
    for run, metrics in zip(runs, found, strict=True):
        assert len(beyond.tuned(records, ("a", "b"), runs)) == len(runs)
        records.add(run, metrics, 1.0)
    reported = beyond.tuned(records, ("a", "b"), runs)[-1].runs
    assert reported == [runs[1]._replace(seed=seed) for seed in (1, 2, 3)]


def test_the_tuners_are_judged_at_the_trial_that_validated_best(tmp_path):
    records = Records(tmp_path)
    for run in beyond.search(searching.WORKLOADS["SARCOS"], list(searching.SINGLE.values())):
        records.add(run, {"validation": abs(run.settings["lr"] - 0.03)}, 1.0)
    (row,) = [row for row in searching.rivals(records) if row.labels[0] == searching.TUNER]
    assert row.runs[0].settings["lr"] == 0.03
    trials = {"validation": [3, None, 2, 1, 4], "test": [0.1, None, 0.2, 0.3, 0]}
    records.add(row.runs[0], trials, 1.0)
    results = search_tables.Results(records)
    assert results.mean(searching.RANDOM, "SARCOS") == 0.2
    assert results.mean(searching.TUNER, "SARCOS") == 0.3
    assert results.best_rival("SARCOS") == searching.RANDOM


def test_an_arrow_needs_more_than_the_seeds_noise():
    # With three seeds a side and unit deviations, the 5% level is a gap of 2.776·√(2/3) = 2.27.
    baseline = np.array([-1.0, 0.0, 1.0])
    assert [arrow(baseline + gap, baseline) for gap in (2.2, 2.3, -2.3)] == ["", " ↑", " ↓"]
    assert arrow(np.ones(3), np.ones(3)) == arrow(np.array([9.0]), baseline) == ""


def test_a_paired_ratio_has_the_interval_of_a_paired_t_test():
    baseline = np.array([1.0, 10.0, 100.0, 3.0])
    errors = baseline * [1.1, 1.3, 1.2, 0.9]
    interval = ttest_rel(np.log(errors), np.log(baseline)).confidence_interval()
    expected = (1.1 * 1.3 * 1.2 * 0.9) ** (1 / 4), *np.exp(interval)
    assert paired_ratio(errors, baseline) == pytest.approx(expected)


def test_shortcuts_are_compared_only_on_seeds_that_all_have_finished(tmp_path):
    records, case = Records(tmp_path), shortcuts.CASES[0]
    for _ in ("the search for the rates", "the runs"):
        for row in shortcuts.rows(records, case):
            for run in row.runs:
                if (row.labels[0], run.seed) != (shortcuts.FEATURES, 2) and run not in records:
                    records.add(run, {"validation": 1, "test": run.seed}, 1.0)
    found = shortcuts.errors(records, shortcuts.rows(records, case))
    assert found[shortcuts.EXACT].tolist() == found[shortcuts.FEATURES].tolist() == [1, 3, 4, 5]


def test_the_overview_of_shortcuts_keeps_heads_and_equations_apart(tmp_path):
    records = Records(tmp_path)
    by_task = {"vae": 1.5, "helmholtz": 20, "kovasznay": 3}
    for _ in ("the search for the rates", "the runs"):
        for run in (run for row in shortcuts.plan(records) for run in row.runs):
            is_shortcut = {"features", "refresh"} & run.settings["training"].keys()
            factor = by_task.get(run.settings["task"], 1.1) if is_shortcut else 1
            records.add(run, {"validation": 1, "test": factor * run.seed}, 1.0)
    assert "| `refresh=4` | 110% | 150% | 2,000% |" in shortcuts.overview(records)
    assert "| `features=` | 110% | 150% | – |" in shortcuts.overview(records)
