"""A search on one page. Nothing here touches pyplot, so it needs no display."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._reporting._plotting import COLOURS, OTHERS, STYLE, label
from ._progress import Progress, Settings

_LEGEND: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}


def draw(progress: Progress, settings: Settings) -> Figure:
    with rc_context(STYLE):
        figure = Figure((8.5, 6), layout="constrained")
        weights, scores = figure.subplots(2, sharex=True)
        _weights(weights, progress)
        _scores(scores, progress, settings.maximize)
        for axes in (weights, scores):
            axes.grid(color="#ececec")
            axes.set_axisbelow(True)
        scores.set_xlabel("Step")
    return figure


def _weights(axes: Axes, progress: Progress) -> None:
    rounds = progress.rounds
    kept = np.array([each.winner.weights for each in rounds])
    edges = [0, *(each.stop for each in rounds)]
    shown = np.flatnonzero(kept[0] > 0)
    # With more losses than colours, those furthest from the rest get them.
    logs = np.log(kept[:, shown])
    spread = abs(logs - np.median(logs, axis=1, keepdims=True)).max(axis=0)
    coloured = np.sort(shown[np.argsort(-spread, kind="stable")[: len(COLOURS)]])
    for loss in np.setdiff1d(shown, coloured):
        axes.stairs(kept[:, loss], edges, baseline=None, color=OTHERS, linewidth=0.8)
    lines = []
    for loss, colour in zip(coloured, COLOURS, strict=False):
        lines.append(axes.stairs(kept[:, loss], edges, baseline=None, color=colour, linewidth=1.8))
        tried = [
            ((each.start + each.stop) / 2, branch.weights[loss])
            for each in rounds
            for branch in each.branches
            if branch is not each.winner
        ]
        axes.plot(*zip(*tried, strict=True), ".", color=colour, alpha=0.4)
    axes.set_yscale("log")
    axes.set_title("Weights that were kept; dots are branches that lost", loc="left")
    axes.legend(lines, [label(progress.names[loss]) for loss in coloured], **_LEGEND)


def _scores(axes: Axes, progress: Progress, maximize: bool) -> None:
    rounds = progress.rounds
    stops = [each.stop for each in rounds]
    tried = np.array([(each.stop, b.score) for each in rounds for b in each.branches])
    axes.plot(*tried.T, ".", color="grey", label="other weights")
    unchanged = [each.branches[0].score for each in rounds]
    axes.plot(stops, unchanged, "o", color=COLOURS[1], fillstyle="none", label="unchanged")
    axes.plot(stops, [each.winner.score for each in rounds], ".-", color="black", label="kept")
    failed = np.isnan(tried[:, 1])
    if failed.any():
        places, edge = tried[failed, 0], axes.get_xaxis_transform()
        heights = np.full(len(places), 0.03 if maximize else 0.97)
        axes.plot(places, heights, "x", color="firebrick", transform=edge, label="not finite")
    known = tried[~failed, 1]
    if known.size and known.min() > 0 and known.max() > 10 * known.min():
        axes.set_yscale("log")
    better = "higher" if maximize else "lower"
    axes.set_title(f"Score at the end of each round: {better} is better", loc="left")
    axes.legend(**_LEGEND)
