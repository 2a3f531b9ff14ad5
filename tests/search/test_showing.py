"""The summary, the figure and the bar say what the rows hold."""

import io
import re
import sys

import numpy as np
import pytest

from tests.search.runs import Pulls, kept


@pytest.fixture(scope="module")
def search():
    return Pulls().run()


def test_the_weights_are_the_kept_ones_geometric_mean_and_serve_as_priorities(search):
    logs = np.log([list(row["weights"].values()) for row in kept(search)])
    assert list(search.weights.values()) == pytest.approx(np.exp(logs.mean(axis=0)))
    again = Pulls(priorities=search.weights)
    for _ in range(100):
        again.opt.step(again.losses())
    assert again.error() < 0.05


def test_the_summary_has_the_cost_and_each_rounds_scores_and_change(search):
    lines, rows = str(search).splitlines(), search.rows()
    assert re.findall(r"\d+", lines[0]) == ["100", "100", "300", "3"]
    assert "lower is better" in lines[0]
    first, second = kept(search)[0]["weights"].values()
    *cells, name, change = lines[2].split()
    assert cells == ["1-20", "3", f"{rows[0]['score']:.5g}", f"{kept(search)[0]['score']:.5g}"]
    ratio = f"{second / first:.3g}"
    assert (name, change) in [("loss_1", f"x{ratio}"), ("loss_0", f"/{ratio}")]


def test_the_figure_draws_the_kept_weights_and_scores(search, tmp_path):
    weights, scores = search.plot(tmp_path / "new" / "search.png").axes
    assert (tmp_path / "new" / "search.png").stat().st_size > 10_000
    drawn = [stairs.get_data().values.tolist() for stairs in weights.patches]
    assert drawn == [[row["weights"][name] for row in kept(search)] for name in search.weights]
    assert list(scores.lines[2].get_ydata()) == [row["score"] for row in kept(search)]


def test_names_stay_text_in_a_figure_of_many_losses(tmp_path):
    pulls = Pulls(range(12))
    search = pulls.search(steps=20)
    for _ in search(range(1)):
        pulls.opt.step({f"_$\\no{n}$": loss for n, loss in enumerate(pulls.losses())})
    legend = search.plot(tmp_path / "search.png").axes[0].get_legend()
    assert len(legend.get_texts()) == 8


def test_before_a_round_has_ended_there_is_nothing_to_show():
    search = Pulls().search()
    assert (search.weights, search.rows()) == ({}, [])
    assert "no round yet" in str(search)
    with pytest.raises(ValueError, match="No round has ended"):
        search.plot()


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_shows_on_a_terminal_only(terminal, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", stream := Stream())
    pulls = Pulls()
    pulls.run(pulls.search(steps=40))
    assert "120/120" in stream.getvalue() if terminal else stream.getvalue() == ""
