"""The timings' pages say what their records hold, and the timed ways do the same work."""

from functools import partial

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from gradcombine import MSOO

pytest.importorskip("torchjd")

from benchmarks import pages, profiling, stepping
from benchmarks.workloads import tiny, twin


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_a_page_shows_its_records(page):
    assert page.read_text(encoding="utf-8") == pages.refreshed(page), "python -m benchmarks.pages"


@pytest.mark.parametrize("rival", [stepping.literal, lambda m: stepping.torchjd(m, 1, True)])
def test_the_rivals_take_the_step_that_we_take(monkeypatch, rival):
    monkeypatch.setattr(stepping, "Adam", lambda params, _: torch.optim.SGD(params, 1.0))
    monkeypatch.setattr(stepping, "MSOO", partial(MSOO, length="solver"))  # As under Adam.
    torch.manual_seed(0)
    start = tiny().double()
    moves = []
    for way in (stepping.ours, rival):
        way(model := twin(start))()
        before, after = (parameters_to_vector(each.parameters()) for each in (start, model))
        moves.append(after - before)
    assert moves[0].norm() > 0.1
    torch.testing.assert_close(*moves, rtol=1e-3, atol=1e-5)


def test_the_profile_finds_every_part_of_a_step():
    shares = profiling.shares(stepping.ours(tiny()), seconds=0.05)
    assert min(shares.values()) > 0


def test_the_profile_finds_every_part_of_the_fixed_cost():
    (step := stepping.ours(tiny()))()
    assert min(profiling.fixed_shares(step, seconds=0.05).values()) > 0
