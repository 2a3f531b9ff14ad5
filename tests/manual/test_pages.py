"""Each page's examples run, and its links lead somewhere."""

import re

import pytest

from docs.builder.pages import links
from gradcombine.solvers import _registry
from tests.manual.pages import DOCS, PAGES, README, ROOT, blocks, run, text
from tests.solvers.harness import NAMES

# The tutorial has tests of its own.
WITH_EXAMPLES = [page for page in PAGES if blocks(page) and page != DOCS / "tutorial.md"]


def name(page):
    return "/".join(page.parts[-2:]) if page.parent.parent == DOCS else page.name


@pytest.mark.filterwarnings("error::gradcombine.GradcombineWarning")
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_registry, "_SOLVERS", dict(_registry._SOLVERS))
    run(page)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in links(text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_contents_list_every_page():
    listed = {DOCS / path for path, _ in links(text(DOCS / "index.md"))}
    assert set(DOCS.glob("*.md")) - listed == {DOCS / "index.md"}


def test_the_sidebar_lists_every_page():
    listed = {DOCS / path for path in re.findall(r'"([\w/-]+\.md)"', text(ROOT / "zensical.toml"))}
    assert set(PAGES) - listed == {README}


def test_the_catalogue_lists_every_solver():
    documented_names = re.findall(r"`([\w-]+)`", text(DOCS / "solvers.md"))
    assert set(NAMES) - set(documented_names) == set()
