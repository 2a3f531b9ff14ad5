"""The search's counts in each browser, against Python's `re` on the raw texts."""

import csv
import re
from collections import Counter

import numpy as np
import pytest

from tests.topicmodels.report.inputs import build_findings, generate_zipf_texts
from topicmodels._report import _page, _search

# As \b, except that an underscore is not part of a word.
START, END = r"(?<![^\W_])", r"(?![^\W_])"
# Each query below has matches and near misses among these.
FRAGMENTS = [
    *("$25", "US$25.", "$250", "25", "25$", "$ 25", "€25", "$$$", "$$$$$x", "5%", "(5%)", "15%"),
    *("5", "5 %", "C++", "c++11", "C/C++,", "abc++", "C#", "C+", "#tag", "#tags!", "x#tag", "tag"),
    *("@name", ".@Name:", "@names", "name", "_name", "a=b", "a≠b", "R&D", "r d", "3.5", "3-5"),
    *("check-in", "check in", "check, in", ":)", "C++ code", "C code", "code #tag", "code: tag"),
]
# The query, its heading and its pattern. A sampled page counts these in all documents.
INDEXED_QUERIES = [
    ("$25", "$25…", r"\$25"),
    ('"$25"', "$25", rf"\$25{END}"),
    ("25", "25…", rf"{START}25"),
    ('"25"', "25", rf"{START}25{END}"),
    ("€25", "€25…", "€25"),
    ("$", "$", r"\$"),
    ("$$$", "$$$", r"\$\$\$"),
    ("C++", "C++", rf"{START}c\+\+"),
    ('"c++"', "c++", rf"{START}c\+\+"),
    ("C#", "C#", rf"{START}c#"),
    ("(#tag),", "#tag…", "#tag"),
    ('"#tag"', "#tag", rf"#tag{END}"),
    ("@name", "@name…", "@name"),
    ("name", "name…", rf"{START}name"),
    ("_name", "_name…", "_name"),
    ("5%", "5%", rf"{START}5%"),
    ("５％", "５％", rf"{START}5%"),
    ("=", "=", "="),
    ("≠", "≠", "≠"),
]
# A sampled page counts these in its sample.
UNINDEXED_QUERIES = [
    ("$$$$", "$$$$", r"\$\$\$\$"),
    ("r&d", "r&d…", rf"{START}r&d"),
    ("3.5", "3.5…", rf"{START}3\.5"),
    ("3-5", "3-5…", rf"{START}3-5"),
    ("check-in", "check-in…", rf"{START}check[- ]in"),
    (":)", ":)", r":\)"),
    ('"C++, code"', "C++ code", rf"{START}c\+\+,? code{END}"),
    ('"code #tag"', "code #tag", rf"{START}code #tag{END}"),
]


@pytest.fixture(scope="module")
def findings():
    bodies = generate_zipf_texts(2500, 4)
    fragments = np.random.default_rng(2).choice(FRAGMENTS, (len(bodies), 2))
    # Digits that are unique to a document make it incompressible and findable.
    suffixes = np.random.default_rng(3).integers(10**17, 10**18, len(bodies))
    rows = zip(bodies, fragments, suffixes, strict=True)
    return build_findings([f"{first} {body} {last} id{n}" for body, (first, last), n in rows], 4)


@pytest.fixture
def limit_page_size(monkeypatch):
    monkeypatch.setattr(_page, "_MOST_BYTES", 0)
    monkeypatch.setattr(_page, "_LEAST_ROOM", 60_000)
    monkeypatch.setattr(_search, "_BLOCK_CHARACTERS", 10_000)


def find_indices(texts, pattern):
    return [index for index, text in enumerate(texts) if re.search(pattern, text, re.IGNORECASE)]


def format_heading(count, term):
    return f"{f'{count:,}' if count else 'No'} document{'s' * (count > 1)} with “{term}”"


def get_topic_counts(driver):
    badges, counts = (driver.get_texts(f"#found-topics .{name}") for name in ("badge", "hits"))
    pairs = zip(badges, counts, strict=True)
    return {-1 if badge == "–" else int(badge): int(n.replace(",", "")) for badge, n in pairs}


def get_sample_indices(driver, text_count):
    """Return the documents that a search for two words lists; every text has "id"."""
    assert "in a sample of" in driver.search("id id")
    driver.evaluate(
        """() => {
            const button = document.querySelector("#more");
            while (!button.hidden) button.click();
        }"""
    )
    labels = driver.get_texts("#found-documents .row > :first-child")
    assert 100 < len(labels) < text_count / 2
    return [int(label.removeprefix("Row ")) - 1 for label in labels]


def assert_exact_counts(driver, findings, queries):
    for query, term, pattern in queries:
        indices = find_indices(findings.corpus.texts, pattern)
        assert indices, query
        assert driver.search(query) == format_heading(len(indices), term)
        assert get_topic_counts(driver) == Counter(findings.main_topics[indices].tolist()), query


@pytest.mark.slow
def test_a_full_page_counts_what_its_heading_displays(driver, write_page, findings):
    driver.open(write_page(findings).as_uri())
    assert_exact_counts(driver, findings, INDEXED_QUERIES + UNINDEXED_QUERIES)
    assert driver.search("F++") == "No document with “F++”"
    driver.search("C++")
    assert {text.lower() for text in driver.get_texts("mark")} == {"c++"}


@pytest.mark.usefixtures("limit_page_size")
@pytest.mark.slow
def test_a_sampled_page_counts_what_its_heading_displays(driver, write_page, findings):
    texts = findings.corpus.texts
    driver.open(write_page(findings).as_uri())
    assert_exact_counts(driver, findings, INDEXED_QUERIES)
    sample = [texts[index] for index in get_sample_indices(driver, len(texts))]
    for query, term, pattern in UNINDEXED_QUERIES:
        heading = format_heading(len(find_indices(sample, pattern)), term)
        assert driver.search(query) == f"{heading} in a sample of {len(sample):,}"


@pytest.mark.usefixtures("limit_page_size")
@pytest.mark.slow
def test_a_sampled_page_finds_each_typical_document_once(driver, write_page, findings):
    driver.open(write_page(findings).as_uri())
    texts, labels = driver.get_texts(".typical p"), driver.get_texts(".typical .row")
    assert len(texts) == 20
    for text, label in zip(texts, labels, strict=True):
        for query in (f'"{text}"', text.split()[-1]):
            driver.search(query)
            assert driver.get_texts("#found-documents .row > :first-child") == [label], query


@pytest.mark.usefixtures("limit_page_size")
def test_typical_documents_do_not_bias_the_estimate(driver, write_page, findings):
    typical = {index for indices in findings.typical_rows(5, to_read=True) for index in indices}
    texts = findings.corpus.texts
    texts = [f"{text} only typical" if i in typical else text for i, text in enumerate(texts)]
    driver.open(write_page(build_findings(texts, 4)).as_uri())
    assert driver.search('"only typical"').startswith(f"{len(typical)} documents")
    assert "suggest" not in driver.get_texts("#scope")[0]
    driver.search("id id")
    assert f"suggest about {len(texts):,} in all" in driver.get_texts("#scope")[0]


@pytest.mark.slow
@pytest.mark.parametrize("is_sampled", [False, True])
def test_symbols_in_the_airline_tweets(driver, write_page, data_dir, monkeypatch, is_sampled):
    if is_sampled:
        monkeypatch.setattr(_page, "_MOST_BYTES", 0)
        monkeypatch.setattr(_page, "_LEAST_ROOM", 500_000)
    path = data_dir / "raw" / "airline_tweets.csv"
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        findings = build_findings([record["text"] for record in csv.DictReader(file)], 4)
    driver.open(write_page(findings).as_uri())
    queries = [(query, f"{query}…", re.escape(query)) for query in ("$25", "#fail", "@united")]
    assert_exact_counts(driver, findings, [*queries, ("100%", "100%", f"{START}100%")])
    assert ("sample" in driver.get_texts("#scope")[0]) == is_sampled
    assert driver.search("C++") == "No document with “C++”"
