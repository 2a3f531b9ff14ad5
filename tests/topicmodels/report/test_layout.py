"""No figure overlaps another or is hidden, at any width or in print."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.topicmodels.report.inputs import build_findings, build_groups

# Steps of 16 px, and both sides of each breakpoint.
WIDTHS = sorted({*range(320, 1300, 16), 737, 897, 1025})
AIRLINES = ["United", "US Airways", "American", "Southwest", "Delta", "Virgin America"]

# Firefox's window has a minimum width of 500 px, so the page is resized in a frame.
SWEEP_WIDTHS = """async ({ html, widths }) => {
    const frame = document.body.appendChild(document.createElement("iframe"));
    await new Promise((onload) => Object.assign(frame, { onload, srcdoc: html, height: 700 }));
    const faults = [];
    for (const width of widths) {
        frame.width = width;
        frame.offsetWidth;
        frame.contentWindow.dispatchEvent(new Event("resize"));
        faults.push(...(FIND_FAULTS)(frame.contentDocument).map((fault) => `${width}: ${fault}`));
    }
    return faults;
}"""
FIND_TABLE_FAULTS = """(document) => {
    const faults = new Set();
    const range = document.createRange();
    for (const frame of document.querySelectorAll("div:has(> table)")) {
        for (const cell of frame.querySelectorAll("td, thead th")) {
            range.selectNodeContents(cell);
            const box = cell.getBoundingClientRect();
            const content = (cell.querySelector("bdi") ?? range).getBoundingClientRect();
            if (content.left < box.left - 0.5 || content.right > box.right + 0.5) {
                faults.add(`${cell.textContent} overflows its cell`);
            }
        }
        const hint = frame.parentElement.querySelector(".scroll-hint");
        if (frame.scrollWidth > frame.offsetWidth + 1 && !hint?.offsetHeight) {
            faults.add("columns are hidden without a hint");
        }
    }
    const root = document.documentElement;
    if (root.scrollWidth > root.clientWidth) faults.add("the page scrolls horizontally");
    return [...faults].slice(0, 3);
}"""
FIND_OVERVIEW_FAULTS = """(document) =>
    [...document.querySelectorAll("#sizes, #sizes .figure, .map .scroller")]
        .filter((e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1)
        .map((e) => `${e.id || e.className} is clipped`)
        .slice(0, 3)"""


def find_faults(driver, path, function, widths):
    driver.open("about:blank")
    options = {"html": path.read_text(encoding="utf-8"), "widths": widths}
    return driver.evaluate(SWEEP_WIDTHS.replace("FIND_FAULTS", function), options)


def build_tables(findings):
    """Return tables of each layout, with short and long headings, and counts of up to 7 digits."""
    long_names = [f"{i} Flight attendant complaints about international" for i in range(25)]
    cases = [(AIRLINES[:3], 10_000), (AIRLINES, 1), (AIRLINES, 50), (long_names[:7], 10_000)]
    tables = []
    for names, factor in [*cases, (["W" * 40, "b"], 1), (long_names, 100)]:
        table = build_groups(findings, names)
        counts = table.counts * factor
        counts[0, 1:] = 0  # A share of 100% is the widest.
        tables.append(replace(table, counts=counts, unplaced=table.unplaced * factor))
    return tables


@pytest.fixture(scope="module")
def sixty_topics():
    return build_findings([""] * 6000, 60)


@pytest.mark.slow
def test_table_cells_never_overlap(driver, write_page):
    findings = build_findings([""] * 300, 3)
    path = write_page(findings, groups=build_tables(findings))
    assert find_faults(driver, path, FIND_TABLE_FAULTS, WIDTHS) == []


def test_printed_tables_fit_the_paper(show):
    findings = build_findings([""] * 300, 3)
    page = show(findings, groups=build_tables(findings))
    page.set_viewport_size({"width": 703, "height": 1000})  # A4 without the margins.
    page.emulate_media(media="print")
    assert page.evaluate(f"({FIND_TABLE_FAULTS})(document)") == []


@pytest.mark.slow
def test_the_overview_of_sixty_topics_is_complete(driver, write_page, sixty_topics):
    path = write_page(sixty_topics)
    assert find_faults(driver, path, FIND_OVERVIEW_FAULTS, [320, 375, 737, 780, 897, 1280]) == []
    driver.open(path.as_uri())
    topics, counts = (map(int, driver.get_texts(f"#sizes .{name}")) for name in ("badge", "count"))
    assert dict(zip(topics, counts, strict=True)) == dict(enumerate(sixty_topics.sizes.tolist()))


@pytest.mark.slow
def test_the_map_can_be_enlarged_on_a_phone(show, sixty_topics):
    page = show(sixty_topics)
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.locator("#map").bounding_box()["width"] < 375
    page.get_by_label("Enlarge").check()
    assert page.evaluate("byId('map').getScreenCTM().a") == pytest.approx(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize("topic_count", [24, 60, 150])
def test_the_first_printed_page_lists_topics(show, topic_count, paper):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    pdf = show(build_findings([""] * 6000, topic_count)).pdf(format=paper, page_ranges="1")
    text = subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode()
    assert text.count("%") >= min(topic_count, 60)
