"""The study's figures, from the records."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.study import msoo_paper, pages, search_tables, searching
from benchmarks.study.beyond import AUTO, DEFAULT, PLAIN
from benchmarks.study.records import Records
from benchmarks.study.summary import geometric_mean
from benchmarks.study.topic_tables import PUBLISHED

_LOSSES = {"reconstruction": "Reconstruction", "kl": "KL", "ecr": "ECR"}
_SWEPT = {"td": "TD", "nmi": "NMI", "purity": "Purity"}
_OURS, _THEIRS = "#0072b2", "#808080"
# Each one's label, the runs whose steps it takes, and its colour.
_WAYS = {
    PLAIN: ("Plain sum of the losses", 1, _THEIRS),
    DEFAULT: ("MSOO(optimizer)", 1, _OURS),
    AUTO: ('MSOO(…, normalize="auto")', 1, _OURS),
    searching.OVER_SUM: ("Search", 3, _OURS),
    searching.TUNER: ("Weights tuned by Optuna", searching.TRIALS, _THEIRS),
}
_SEARCH_MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    PLAIN: ("Plain sum", {"marker": "x", "color": "grey"}),
    searching.OVER_SUM: ("Search over the sum, 3 runs", {"marker": "o", "color": "#0072b2"}),
    searching.OVER_DEFAULT: (
        "Search over the default, 3 runs",
        {"marker": "D", "color": "#d55e00", "fillstyle": "none"},
    ),
}


def write(records: Records) -> None:
    """Save each figure beside the page that shows it, unless its runs have no records."""
    docs, tables = pages.VERDICTS.with_name("images"), pages.FOLDER / "images"
    figures = {
        docs / "gain.png": gain,
        tables / "search-results.png": searches,
        tables / "loss-magnitudes.png": magnitudes,
        tables / "lambda-sweep.png": lam_sweep,
    }
    for path, draw in figures.items():
        if (figure := draw(records)) is not None:
            figure.savefig(path, dpi=100)


def gain(records: Records) -> Figure | None:
    """Draw what each way to weigh the losses gains over the plain sum, beside what it costs."""
    results = search_tables.Results(records)
    percentages = [100 * results.ratios(name, PLAIN) for name in _WAYS]
    if np.isnan(np.array(percentages)).any():
        return None
    labels, runs, colours = zip(*_WAYS.values(), strict=True)
    means, places = list(map(geometric_mean, percentages)), np.arange(len(_WAYS))
    figure = Figure(figsize=(9, 4))
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
    error, cost = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    bars = error.barh(places, means, 0.52, color=colours)
    error.bar_label(bars, fmt="{:.0f}%", padding=-46, color="white", size=13, weight="bold")
    for place, each in zip(places[1:], percentages[1:], strict=True):
        error.plot(each, np.full(len(each), place + 0.4), "o", color="#333333", ms=3.5, alpha=0.4)
    error.axvline(100, color="#bbbbbb", linewidth=1, zorder=0)
    error.set_yticks(places, labels, size=12)
    error.invert_yaxis()
    bars = cost.barh(places, runs, 0.52, color=colours)
    cost.bar_label(bars, padding=4, size=13, weight="bold")
    cost.margins(x=0.2)
    for axes, title in ((error, "Test error (lower is better)"), (cost, "Training runs")):
        axes.set_title(title, loc="left", size=13, weight="bold")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, labelbottom=False)
    figure.supxlabel(
        f"Each dot is one of {len(searching.WORKLOADS)} small workloads, and a bar is their "
        "geometric mean. Blue is gradcombine.\nRuns count steps, not seconds: "
        "a step of MSOO takes a backward pass for each loss.",
        size=10,
        color="#555555",
    )
    return figure


def searches(records: Records) -> Figure | None:
    """Draw each workload's mean test errors, as multiples of the tuner's."""
    results, titles = search_tables.Results(records), list(searching.WORKLOADS)
    figure = Figure(figsize=(8.5, 5.6), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(titles))
    for name, (label, style) in _SEARCH_MARKS.items():
        ratios = results.ratios(name, searching.TUNER)
        if np.isnan(ratios).all():
            return None
        axes.plot(ratios, places, linestyle="", label=label, **style)
    axes.axvline(1, color="black", linewidth=1, zorder=1, label=searching.TUNER)
    axes.set_xscale("log")
    ticks = [0.25, 0.5, 1, 2, 4, 8, 16]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(places, [title + " *" * (title in searching.UNSEEN) for title in titles])
    axes.invert_yaxis()
    axes.grid(axis="y", color="#ececec")
    axes.set_xlabel("Test error against the tuner's; left is better.  * Kept out of the design.")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1)
    return figure


def magnitudes(records: Records) -> Figure | None:
    """Draw each of ECRTM's losses, and its gradient's norm, through MSOO-A's runs."""
    found = {row.labels[0]: records.metrics(row.runs) for row in msoo_paper.adaptive()}
    if not all(found.values()):
        return None
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplots(2, len(found), sharex=True, sharey="row")
    for (above, below), (corpus, runs) in zip(panels.T, found.items(), strict=True):
        for position, (name, title) in enumerate(_LOSSES.items()):
            values = np.mean([run["losses"][name] for run in runs], axis=0)
            norms = np.mean([run["norms"][position] for run in runs], axis=0)
            epochs = np.linspace(1, msoo_paper.EPOCHS, len(values))
            above.semilogy(epochs, values, label=title)
            # Each norm is a mean over the span between two of the values.
            below.semilogy((epochs[1:] + epochs[:-1]) / 2, norms)
        above.set_title(corpus)
        below.set_xlabel("Epoch")
    panels[0, 0].set_ylabel("Loss")
    panels[1, 0].set_ylabel("Gradient norm")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def lam_sweep(records: Records) -> Figure | None:
    done = {
        float(row.labels[0]): row for row in msoo_paper.lam_sweep() if records.metrics(row.runs)
    }
    if len(done) < 2:
        return None
    paper = {float(lam): scores for lam, scores in PUBLISHED["lambda"].items()}
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(_SWEPT)), _SWEPT.items(), strict=True):
        ours = [records.values(done[lam].runs, name).mean() for lam in sorted(done)]
        axes.semilogx(sorted(done), ours, "o-", label="Ours")
        axes.semilogx(sorted(paper), [paper[x][name] for x in sorted(paper)], "s--", label="Paper")
        axes.set(title=title, xlabel="λ")
    axes.legend()
    return figure
