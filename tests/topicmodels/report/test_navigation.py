"""The reader's position, links and keyboard focus, in each browser."""

from dataclasses import replace

import numpy as np
import pytest

from tests.topicmodels.report.inputs import build_findings


@pytest.fixture(scope="module")
def findings():
    return build_findings(
        [f"{'rare' if index < 20 else 'common'} text" for index in range(600)], 12
    )


def get_top(driver, selector):
    return driver.evaluate("(s) => document.querySelector(s).getBoundingClientRect().top", selector)


def click_element(driver, selector):
    driver.evaluate("(s) => document.querySelector(s).click()", selector)
    driver.wait_for_rendering()


def scroll_past_anchor(driver, selector):
    """Scroll to 40 px past the element's anchor, as a reader does, and return its top."""
    script = "(s) => { document.querySelector(s).scrollIntoView(); scrollBy(0, 40); }"
    driver.evaluate(script, selector)
    return pytest.approx(get_top(driver, selector), abs=2)


def sort_by_number(driver):
    driver.evaluate(
        """() => {
            const select = document.querySelector("#order");
            select.value = "number";
            select.dispatchEvent(new Event("change"));
        }"""
    )


def test_closing_a_search_returns_to_the_topic(driver, write_page, findings):
    driver.open(write_page(findings).as_uri())
    expected_top = scroll_past_anchor(driver, "#topic-7")
    for key in "/ra":
        driver.press_key(key)
        driver.wait_for_results()
    assert 0 < get_top(driver, "#found") < 200
    driver.press_key("Escape")
    driver.wait_for_rendering()
    driver.wait_for_results()
    assert get_top(driver, "#topic-7") == expected_top

    # A topic that is opened from the results replaces the earlier one.
    driver.search("common")
    click_element(driver, "#sizes [href='#topic-3']")
    expected_top = scroll_past_anchor(driver, "#topic-3")
    driver.search("")
    assert get_top(driver, "#topic-3") == expected_top


@pytest.mark.parametrize("fragment", ["", "#topic-2"])
def test_reloading_keeps_the_order_and_the_topic(driver, write_page, findings, fragment):
    driver.open(write_page(findings).as_uri() + fragment)
    expected_order = [str(topic) for topic in range(12)]
    assert driver.get_texts("article .badge") != expected_order
    sort_by_number(driver)
    driver.search("common")
    expected_top = scroll_past_anchor(driver, "#topic-7")
    driver.reload()
    assert driver.get_texts("article .badge") == expected_order
    assert get_top(driver, "#topic-7") == expected_top


@pytest.mark.slow
def test_links_and_the_back_button_work_after_a_reload(driver, write_page, findings):
    url = write_page(findings).as_uri()
    driver.open(f"{url}#topic-2")
    link_top = pytest.approx(get_top(driver, "#topic-2"), abs=2)
    expected_top = scroll_past_anchor(driver, "#topic-7")
    driver.reload()
    click_element(driver, "#sizes [href='#topic-3']")
    driver.go_back()
    assert get_top(driver, "#topic-7") == expected_top
    driver.open(f"{url}#topic-2")
    assert get_top(driver, "#topic-2") == link_top


def test_a_link_to_a_topic_without_a_card_opens_its_replacement(driver, write_page, findings):
    # Topic 9 is merged into 4, and 5 is dropped. No document has topic 10, or 11, its part.
    merged_into = np.array([0, 1, 2, 3, 4, -1, 6, 7, 8, 4, 10, 10])
    proportions = findings.proportions * (np.arange(12) < 10)
    path = write_page(replace(findings, proportions=proportions, merged_into=merged_into))
    for topic, selector in {9: "#topic-4", 5: "#dropped", 10: "#empty", 11: "#empty"}.items():
        driver.open(f"{path.as_uri()}#topic-{topic}")
        outline_style = driver.evaluate(
            """(selector) => {
                const target = document.querySelector(":target");
                const outlined = target.matches(".alias") ? target.parentElement : target;
                return outlined.closest(selector) && getComputedStyle(outlined).outlineStyle;
            }""",
            selector,
        )
        assert outline_style == "solid", topic
        assert 50 < get_top(driver, selector) < (100 if topic == 9 else 700), topic


def test_showing_more_documents_focuses_the_first_new_one(driver, write_page, findings):
    driver.open(write_page(findings).as_uri())
    driver.search("rare")
    for expected_row in (9, 17):  # The second page is the last, and hides the button.
        driver.evaluate("() => document.querySelector('#more').focus()")
        driver.press_key("Enter")
        focused_text = driver.evaluate("() => document.activeElement.textContent")
        assert focused_text.startswith(f"Row {expected_row} ")
