"""The report in a real browser. Counts are checked against plain regular expressions."""

import csv
import os
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.topicmodels.report.inputs import (
    HISTORY,
    build_findings,
    build_groups,
    generate_zipf_texts,
)
from tests.topicmodels.stories import SUBJECTS, stories
from topicmodels import Corpus, Vectorizer
from topicmodels._findings import Findings
from topicmodels._groups import Grouping
from topicmodels._ranking import correlations
from topicmodels._report import _page
from topicmodels._report._spelling import Spelling

MARKUP = """</script></title>"'><b id=mine>{{7*7}}<!--"""
PHONE = {"width": 320, "height": 640}
ENDING = "Zeppelin’s café, can’t: Straße 東京都 😡 R&amp;D &lt;i&gt; &#233;lan ?a&copy=1"


@pytest.fixture(scope="module")
def findings():
    """Topics 0 to 2 are pets, travel and food; topic 3 has no documents."""
    texts, labels = stories(62)
    topics = [list(SUBJECTS).index(label) for label in labels]
    texts[0::3] = [f"{text} {MARKUP.replace(' ', '/')} {MARKUP}" for text in texts[0::3]]
    texts[1] += f" {'long' * 200} {ENDING}"
    vectorizer = Vectorizer(tokenizer=str.split, min_df=2)
    corpus = Corpus(vectorizer.fit_transform(texts), vectorizer.vocabulary, texts=texts)
    proportions = np.eye(4, dtype=np.float32)[topics]
    found = Findings(corpus, proportions, correlations(corpus, proportions))
    return found.with_labels([label.replace("pets", "<b id=mine>") for label in labels])


def search(page, query):
    """Return the answer's headline."""
    return page.evaluate(
        """async (query) => {
            byId("search").value = query;
            await search();
            return byId("found").textContent;
        }""",
        query,
    )


def type_in(page, query):
    page.fill("#search", query)
    page.wait_for_selector("#results[aria-busy=false]")


def by_topic(page):
    pairs = "all => all.map(b => [b.value, b.querySelector('.hits').textContent])"
    shown = page.eval_on_selector_all("#found-topics button", pairs)
    return {int(topic): int(n.replace(",", "")) for topic, n in shown}


def rows_with(texts, *patterns):
    finders = [re.compile(pattern, re.IGNORECASE).search for pattern in patterns]
    return [row for row, text in enumerate(texts) if all(find(text) for find in finders)]


def is_punctuation(character):
    return unicodedata.category(character).startswith("P")


def cards(page):
    return page.eval_on_selector_all("article", "all => all.map(card => card.id)")


def test_counts_cover_the_whole_of_every_document(show):
    texts = generate_zipf_texts(12_000, 8)
    texts[-1] += " filler" * 1000 + " zeppelin"
    found = build_findings(texts, 4)
    page = show(found)
    for query, *patterns in [
        ("bab", r"\bbab"),
        ('"bab"', r"\bbab\b"),
        ("cab, BCC!", r"\bcab", r"\bbcc"),
        ("“b ba”", r"\bb, ba\b"),
        ("zeppelin", "zeppelin"),
    ]:
        rows = rows_with(texts, *patterns)
        assert search(page, query).startswith(f"{len(rows):,} document")
        assert by_topic(page) == Counter(found.main_topics[rows].tolist())
    assert page.inner_text("#scope") == "Counted in the whole text of all 12,000 documents."


def test_text_stays_text_and_fits_a_narrow_screen(show, findings):
    page = show(
        replace(findings, names=(MARKUP, "", "", MARKUP + "!")),
        title=MARKUP,
        groups=[
            build_groups(findings, [MARKUP, "b", ""], is_time=t, by=MARKUP) for t in (False, True)
        ],
        warnings=[MARKUP],
        source=MARKUP,
        columns={MARKUP: [MARKUP] * 62},
    )
    page.set_viewport_size(PHONE)
    search(page, "<b id=mine")
    assert page.title() == page.inner_text("h1") == MARKUP
    places = """.lead #warnings #sizes #map #empty #named #found-topics thead tbody .comparison>h2
        .passes .series>figure>figcaption>a #topic-0>h3 #topic-0>.typical #found-documents>li>p"""
    for place in places.split():
        assert MARKUP in page.text_content(place), place
    for place in ("#topic-1 .row", "#found-documents .row"):
        assert f" of {MARKUP} {MARKUP}: {MARKUP}" in page.text_content(place)
    assert page.locator("#mine").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.slow
def test_a_query_matches_however_it_is_typed(show, findings):
    page = show(findings)
    for query, marked in {
        "ZEPP": "Zepp",
        '"zeppelin"': "Zeppelin",
        "'zeppelin's'?": "Zeppelin’s",
        "can´t.": "can’t",
        "«cafe can't»": "café, can’t",
        "cafe\u0301 zep": "Zep",
        "strasse": "Straße",
        "京都": "京都",
        "😡": "😡",
        "r&d": "R&D",
        "elan": "élan",
    }.items():
        assert search(page, query).startswith("1 document with"), query
        assert page.text_content("mark") == marked
    assert "R&D <i> élan ?a&copy=1" in page.inner_text("#found-documents")
    for query in ("eppelin", '"zepp"', "amp"):
        assert search(page, query).startswith("No document with")
    assert search(page, "([*\\").startswith("No document with “*\\”")
    assert search(page, '""').startswith("Type a word")


@pytest.mark.slow
def test_the_page_and_python_spell_every_character_alike(show, findings):
    # Later versions of Unicode add characters, and the two sides need not have the same one.
    old = [c for c in map(chr, range(0x10000)) if unicodedata.ucd_3_2_0.category(c)[0] != "C"]
    theirs = show(findings).evaluate("text => [...text].map(spell)", "".join(old))
    spelling = Spelling()
    # Only the page keeps punctuation, and no token contains any.
    punctuation = {ord(c): " " for c in old if is_punctuation(c) and c.translate(spelling) != c}
    assert [text.translate(punctuation).split() for text in theirs] == [
        character.translate(spelling).split() for character in old
    ]


@pytest.mark.slow
def test_results_narrow_to_a_topic_and_open_in_full(show, findings):
    page = show(findings, source="in.csv", columns={"id": [f"n{i}" for i in range(62)]})
    type_in(page, "the")
    page.click("#more")
    assert page.locator("#found-documents li").count() == 16
    page.click("#found-topics [value='1']")
    rows = [row for row in rows_with(findings.corpus.texts, r"\bthe") if row % 3 == 1]
    assert page.inner_text("#listed").startswith(f"{len(rows)} documents in")
    shown = page.locator("#found-documents .row > span").all_inner_texts()
    assert shown == [part for r in rows[:8] for part in (f"Row {r + 1} of in.csv", f"id: n{r}")]
    for place in ("#found-documents li", "#topic-1 [data-row='2']"):
        document = page.locator(place).first
        assert "Zeppelin" not in document.inner_text()
        document.get_by_text("Read in full").click()
        assert document.locator(".whole").inner_text().endswith("élan ?a&copy=1")
        document.get_by_text("Show less").click()
        document.locator(".whole").wait_for(state="detached")


@pytest.mark.slow
def test_a_corpus_too_large_for_the_page_is_counted_exactly_or_says_so(show, monkeypatch):
    monkeypatch.setattr(_page, "_MOST_BYTES", 260_000)
    monkeypatch.setattr(_page, "_LEAST_ROOM", 0)
    texts = generate_zipf_texts(20_000, 12)
    texts[8] += " zeppelin"
    found = build_findings(texts, 8)
    page = show(found)
    least, least_by_topic = page.evaluate("[data.counts.least, data.counts.leastByTopic]")
    words = Counter(re.findall(r"\w+", " ".join(texts[:2000]).lower())).most_common()
    kinds = set()
    for word, _ in [*words[:400:100], *words[400::900], ("zeppelin", 1)]:
        for query, pattern in ((word, rf"\b{word}"), (f'"{word}"', rf"\b{word}\b")):
            rows, headline = rows_with(texts, pattern), search(page, query)
            kinds.add((len(rows) >= least, len(rows) >= least_by_topic))
            if len(rows) < least:
                assert f"fewer than {least} documents" in headline.lower()
                continue
            assert headline.startswith(f"{len(rows):,} documents")
            if len(rows) >= least_by_topic:
                assert by_topic(page) == Counter(found.main_topics[rows].tolist())
            else:
                assert "no counts by topic" in page.inner_text("#scope")
    assert kinds == {(False, False), (True, False), (True, True)}

    sample = page.evaluate("async () => (await heldDocuments()).map(({index}) => index)")
    hits = len(rows_with([texts[row] for row in sample], r"\bbab", r"\bcc"))
    headline = search(page, "bab cc")
    assert headline.startswith(f"{hits:,} documents")
    assert headline.endswith(f"in a sample of {len(sample):,}")
    assert f"The other {20_000 - len(sample):,} of the 20,000" in page.inner_text("#scope")
    alone = len(rows_with(texts, r"\bbab"))
    assert f"“bab…” is in {alone:,} of all" in page.inner_text("#scope")


@pytest.mark.slow
def test_a_typical_document_too_long_for_the_page_says_what_is_missing(show, monkeypatch):
    monkeypatch.setattr(_page, "_MOST_BYTES", 150_000)
    monkeypatch.setattr(_page, "_LEAST_ROOM", 0)
    texts = generate_zipf_texts(8, 20_000)
    page = show(build_findings(texts, 2))
    page.click(".read")
    row = int(page.get_attribute("li:has(.whole)", "data-row"))
    text, note = page.text_content(".whole").split("…")
    assert len(text) > 1000
    assert texts[row - 1].startswith(text)
    assert f"last {len(texts[row - 1]) - len(text):,} characters of row {row}" in note


@pytest.mark.parametrize("is_sampled", [False, True])
def test_row_numbers_of_the_input_file_are_displayed(show, monkeypatch, is_sampled):
    if is_sampled:
        monkeypatch.setattr(_page, "_MOST_BYTES", 400_000)
        monkeypatch.setattr(_page, "_LEAST_ROOM", 0)
    bodies = generate_zipf_texts(3000 if is_sampled else 40, 100)
    texts = [f"Item {index} {body}" for index, body in enumerate(bodies)]
    # Descending and repeated, so that a look-up by row number would return the wrong text.
    row_numbers = 9000 - np.arange(len(texts)) // 2 * 3
    page = show(build_findings(texts, 2), row_numbers=row_numbers)
    assert page.evaluate("Boolean(data.counts)") == is_sampled
    search(page, "item")
    for selector in ("#found-documents li", "#cards .documents li"):
        items = page.locator(selector).all_text_contents()
        pairs = [re.match(r"Row (\d+).*?Item (\d+)", item).groups() for item in items]
        assert len(pairs) >= 8
        assert [int(row) for row, _ in pairs] == [row_numbers[int(index)] for _, index in pairs]
    page.click("#cards .read")
    assert page.text_content(".whole") == texts[int(pairs[0][1])]
    assert "a header is not a row" not in page.inner_text("#topics")


@pytest.mark.slow
def test_the_airline_tweets_are_counted_exactly(show):
    path = Path(os.environ.get("GRADCOMBINE_DATA", "")) / "raw" / "airline_tweets.csv"
    if not path.is_file():
        pytest.skip("GRADCOMBINE_DATA does not hold the airline tweets")
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        texts = [record["text"] for record in csv.DictReader(file)]
    page = show(build_findings(texts, 4))
    for query, pattern in {"delayed": r"\bdelayed", "can't": r"\bcan['’]t"}.items():
        assert search(page, query).startswith(f"{len(rows_with(texts, pattern))} documents")


@pytest.mark.slow
def test_names_merges_drops_and_stability_are_shown(show, findings):
    page = show(
        replace(
            findings,
            names=("Home life", "", "Home life", ""),
            merged_into=np.array([0, -1, 0, 3]),
            fit=np.arange(62, dtype=np.float32) / 62,
            min_fit=0.04,
            stability=np.array([0.2, 0.9, 0.6, 0.9]),
        )
    )
    assert cards(page) == ["topic-0"]
    assert page.locator("#map .name").all_text_contents() == ["Home life"]
    assert re.search(r"39 documents.*stability 0.20 shaky", page.inner_text(".facts"), re.DOTALL)
    assert re.fullmatch(r"Merged with topic 2 \([^;]*\)\.\s*", page.inner_text(".parts"))
    assert re.search("3 documents with a poorer .* 96% .* 20 doc", page.inner_text("#unplaced"))
    assert ": 1 (" in page.inner_text("#dropped")
    assert ": 3 (" in page.inner_text("#empty")
    assert not re.search("loss|weight", page.inner_text("#method"), re.IGNORECASE)
    search(page, '"home life"')
    assert "Home life" in page.inner_text("#named")


@pytest.mark.slow
def test_counts_alone_and_no_topic_at_all_still_give_a_page(show, findings):
    corpus = Corpus(findings.corpus.counts, findings.corpus.vocabulary)
    found = replace(findings, corpus=corpus, fit=np.zeros(62, np.float32), min_fit=0.5)
    page = show(found, groups=[build_groups(found, ["a"])])
    holding = len(rows_with(findings.corpus.texts, "crème"))
    assert search(page, "creme").startswith(f"{holding} documents")
    assert (by_topic(page), cards(page)) == ({-1: holding}, [])
    assert "counted words" in page.inner_text("#scope")


@pytest.mark.slow
def test_groups_show_the_counts_and_shares_of_the_input(show):
    found = build_findings([""] * 900, 4)
    days = [f"2015-02-0{day}" for day in range(1, 5)]
    tables = [
        build_groups(found, ["a", "b", ""]),
        build_groups(found, [*days, ""], is_time=True),
        build_groups(found, ["only"]),
        build_groups(found, days[:1], is_time=True),
        build_groups(found, [""], is_time=True),
    ]
    page = show(found, groups=tables)
    largest = int(found.sizes.argmax())

    def figures(topics):
        return f"{(topics == largest).sum() / (topics >= 0).sum():.0%}", (topics == largest).sum()

    table = page.locator("table").first
    assert table.locator("thead th").all_inner_texts() == ["Topic", "a", "b", "(no value)", "All"]
    columns = [*(found.main_topics[start::3] for start in range(3)), found.main_topics]
    cells = table.locator("tbody tr").first.locator("td").all_text_contents()
    assert cells == ["{}{}".format(*figures(column)) for column in columns]

    page.fill(".timeline input", "2")
    share, count = figures(found.main_topics[2::5])
    assert page.locator("output").nth(1).inner_text() == f"{days[2]}: {count} ({share})"
    page.select_option(".timeline select", "count")
    counts = [figures(found.main_topics[day::5])[1] for day in range(4)]
    bars = page.get_attribute(".series figure:not(.all) path", "d")
    heights = [float(height) for height in re.findall(r"v-([\d.]+)", bars)]
    assert heights == pytest.approx([100 * count / max(counts) for count in counts])
    assert page.locator(".omitted").all_inner_texts() == [
        f"This leaves out {n} documents with no date." for n in (180, 900)
    ]


@pytest.mark.slow
def test_hundreds_of_topics_and_groups_fit_a_phone(show):
    found = build_findings(generate_zipf_texts(9000, 3), 600)
    values = [f"value {i}" for i in range(900)]
    page = show(found, groups=[build_groups(found, values, is_time=t) for t in (False, True)])
    page.set_viewport_size(PHONE)
    assert len(cards(page)) == 600
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert len(set(page.locator("#map .name").all_text_contents())) == 150
    text = page.inner_text("main")
    for told in ("150 largest of the 600", "540 smallest topics", "876 smallest gr", "pools 3 per"):
        assert told in text


@pytest.mark.slow
def test_a_reader_gets_around_by_phone_keyboard_and_paper(show):
    found = build_findings(generate_zipf_texts(2000, 10), 20)
    page = show(found, HISTORY)
    assert page.locator("#losses path").count() == page.locator("#weights path").count() == 2
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 7
    order = cards(page)
    for key in ["Tab"] * 5 + ["ArrowDown", "Enter"]:
        page.keyboard.press(key)
    assert page.get_attribute("article:target", "id") == order[1]
    page.click(f"#{order[5]} h3 a")
    assert page.url.endswith(f"#{order[5]}")
    page.select_option("#order", "number")
    assert cards(page) == [f"topic-{topic}" for topic in range(20)]

    page.set_viewport_size(PHONE)
    page.click("nav [href='#method']")
    type_in(page, "b")
    nav, answer = (page.locator(part).bounding_box() for part in ("nav", "#found"))
    assert nav["y"] + nav["height"] <= answer["y"] < 200


def test_character_references_in_the_input_are_decoded_once(show, findings):
    encoded, decoded = "R&amp;D &lt;b id=mine&gt; &amp;lt;", "R&D <b id=mine> &lt;"
    grouping = Grouping.of(encoded, [encoded, *["AT&amp;T"] * 31, *["AT&T"] * 30])
    page = show(
        findings.with_labels([encoded] * 62),
        groups=[grouping.count(findings.main_topics, findings.n_topics)],
        columns={encoded: [encoded] * 62},
    )
    search(page, "the")
    assert page.locator("thead bdi").all_text_contents() == ["AT&T", decoded]
    for selector in (".comparison h2 bdi", ".label bdi"):
        assert page.text_content(selector) == decoded
    for selector in (".typical .row", "#found-documents .row"):
        assert f"{decoded}: {decoded}" in page.text_content(selector)
    assert page.locator("#mine").count() == 0
