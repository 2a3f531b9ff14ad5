"""Both commands, under imitations of what Windows does differently."""

import errno
import io
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import toy
from tests.topicmodels.stories import stories, write_table
from topicmodels import _cli as topicmodels_cli
from toy import _cli as toy_cli
from toy import _parallel

COMMANDS = ["fit", "edit", "ask", "transform", "evaluate", "compare", "demo"]
FIT = ["fit", "in.csv", "--topics", "3", "--quiet"]
SMALL_TOY = ["--steps", "5", "--workers", "1", "--solver", "pcgrad", "--lam", "0.6"]


@pytest.fixture(autouse=True)
def _documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, labels = stories(12)
    write_table(tmp_path / "in.csv", [text.replace("cat", "кот") for text in texts], labels)


@pytest.fixture
def redirected(monkeypatch):
    """Return what a function prints into a file, which takes the code page."""

    def run(function, *arguments):
        stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            try:
                status = function(*arguments)
            except SystemExit as ending:
                status = ending.code
        assert not status
        return stream.buffer.getvalue().decode("cp1252")

    return run


@pytest.mark.parametrize(
    ("main", "words"),
    [(toy_cli.main, []), *((topicmodels_cli.main, c.split()) for c in ["", *COMMANDS])],
)
def test_help_needs_no_escapes(redirected, main, words):
    printed = redirected(main, [*words, "--help"])
    assert printed.startswith("usage:")
    assert printed.isascii()
    assert "\\u" not in printed


@pytest.mark.slow
def test_words_and_folders_outside_the_code_page_are_escaped(redirected):
    printed = redirected(topicmodels_cli.main, [*FIT, "--out", "猫"])
    assert r"\u043a\u043e\u0442" in printed
    assert r"in \u732b" in printed
    assert r"Wrote \u732b" in redirected(toy_cli.main, [*SMALL_TOY, "--out", "猫"])


def test_a_script_can_print_the_toys_table(redirected):
    result = toy.compare(solvers="pcgrad", lams=[0, 0.6], noise=0.1, steps=5)
    caption, _, *table = redirected(print, result).splitlines()
    assert "sigma = 0.1" in caption
    assert table[-1].startswith("PCGrad + MSOO (lambda = 0.6)")
    assert len(set(map(len, table))) == 1


@pytest.mark.parametrize(
    ("main", "flags", "cure"),
    [(topicmodels_cli.main, FIT, "Choose another folder"), (toy_cli.main, [], "another --out")],
)
def test_a_forbidden_folder_is_refused_at_the_first_try(main, flags, cure, monkeypatch, capsys):
    """There, os.access ignores a folder's permissions, and tempfile then tries name after name."""
    folder, tries = Path("forbidden").resolve(), []
    folder.mkdir()

    def forbidding(create):
        def guarded(path, *arguments, **keywords):
            if Path(path).resolve().parent == folder:
                tries.append(path)
                assert len(tries) == 1
                raise PermissionError(errno.EACCES, "Access is denied")
            return create(path, *arguments, **keywords)

        return guarded

    for name in ("open", "mkdir"):
        monkeypatch.setattr(os, name, forbidding(getattr(os, name)))
    monkeypatch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(tempfile, "_O_TMPFILE_WORKS", False, raising=False)
    assert main([*flags, "--out", "forbidden"]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "Access is denied" in line
    assert cure in line


@pytest.mark.parametrize(("platform", "expected"), [("win32", 61), ("linux", 64)])
def test_the_toy_asks_for_no_more_workers_than_windows_allows(platform, expected, monkeypatch):
    asked = []

    def here(landscape, jobs, schedule, workers, advance):
        asked.append(workers)
        return [_parallel.descend(landscape, job, schedule) for job in jobs]

    monkeypatch.setattr(_parallel, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(_parallel, "_in_processes", here)
    starts = [(x1 / 10, 1) for x1 in range(70)]
    result = toy.compare(starts=starts, solvers="pcgrad", lams="adaptive", steps=1, workers=64)
    assert (asked, len(result.trajectories)) == ([expected], 70)
