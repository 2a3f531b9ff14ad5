"""The history on one page. Nothing here touches pyplot, so it needs no display."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...solvers._base import Array
from .._diagnosis_text import CONFLICT
from .._plotting import COLOURS, OTHERS, STYLE, label
from ._record import Record

_PAIR_COLOURS = ("#8c2d04", "#444444", "#8a9a00")
# More points than this would show the batches' noise and hide the trend.
_MOST_POINTS = 200
_MOST_LABELS = 64
_CURVES = {
    "loss": "Loss",
    "norm": "Gradient norm, before weighting",
    "weight": "Effective weight",
    "share": "Share of the update",
}


def draw(record: Record, skipped: int) -> Figure:
    columns, timeline = record.columns, record.timeline.coarsened(_MOST_POINTS)
    means, span = timeline.means(), timeline.span
    steps, names = means[:, 0], [label(name) for name in columns.names]
    colours = dict(zip(_most_telling(record), COLOURS, strict=False))
    tall = 2 if len(names) <= len(COLOURS) else 3

    with rc_context(STYLE):
        figure = Figure((11.5, 8.2), layout="constrained")
        left, right = figure.subfigures(1, 2, squeeze=False)[0]
        panels = left.subplots(len(_CURVES), sharex=True)
        for axes, (series, title) in zip(panels, _CURVES.items(), strict=True):
            values = columns.series(means, series)
            _curves(axes, title, steps, values, colours, log=series != "share")
        matrix, cosines = right.subplots(2, height_ratios=[tall, 4 - tall])
        _matrix(matrix, record, names)
        _cosines(cosines, record, means, colours)
        for axes in (panels[-1], cosines):
            axes.set_xlabel("Step" + (f" (each point is a mean over {span:,})" if span > 1 else ""))
        figure.suptitle(_headline(record, skipped), fontsize=11)
        _legend(figure, names, colours)
    return figure


def _most_telling(record: Record) -> list[int]:
    """Return the losses to colour: all of a few, or else those with the extreme shares."""
    count, room = len(record.columns.names), len(COLOURS)
    if count <= room:
        return list(range(count))
    overall = record.timeline.overall()
    sizes = record.columns.series(overall, "share")
    if np.isnan(sizes).all():
        sizes = record.columns.series(overall, "loss")
    order = np.argsort(-np.nan_to_num(sizes), kind="stable").tolist()
    return [*order[: room - 3], *order[-3:]]


def _curves(
    axes: Axes, title: str, steps: Array, values: Array, colours: Mapping[int, str], log: bool
) -> None:
    axes.set_title(title, loc="left")
    known = values[np.isfinite(values)]
    if not known.size:
        _note(axes, "Not measured with this solver.")
        return
    for position, curve in enumerate(values.T):
        there, colour = np.isfinite(curve), colours.get(position)
        axes.plot(
            steps[there],
            curve[there],
            marker="." if there.sum() < 30 else "",
            color=colour or OTHERS,
            linewidth=1.1 if colour else 0.6,
            zorder=3 if colour else 2,
        )
    sizes = abs(known[known != 0])
    if log and sizes.size and sizes.max() > 20 * sizes.min():
        if known.min() >= 0:
            axes.set_yscale("log", nonpositive="mask")
        else:
            axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.quantile(sizes, 0.2))))
    axes.grid(color="#ececec")


def _cosines(axes: Axes, record: Record, means: Array, colours: Mapping[int, str]) -> None:
    columns = record.columns
    if len(columns.pairs[0]) <= len(_PAIR_COLOURS):
        title, values = "Cosine between gradients", columns.cosines(means)
        _curves(axes, title, means[:, 0], values, dict(enumerate(_PAIR_COLOURS)), log=False)
        if axes.lines:
            labels = [" and ".join(map(label, pair)) for pair in columns.pair_names()]
            axes.legend(axes.lines, labels, fontsize=8)
    else:
        values = columns.series(means, "min_cosine")
        _curves(axes, "Cosine with the most opposed loss", means[:, 0], values, colours, log=False)
    if axes.lines:
        axes.axhline(0, color="black", linewidth=0.6)


def _matrix(axes: Axes, record: Record, names: Sequence[str]) -> None:
    count, (first, second) = len(names), record.columns.pairs
    axes.set_title("Mean cosine between gradients: red is conflict", loc="left")
    cosines = record.columns.cosines(record.timeline.overall())
    if not np.isfinite(cosines).any():
        _note(axes, "No two gradients were measured together.")
        return
    matrix = np.full((count, count), np.nan)
    matrix[first, second] = matrix[second, first] = cosines
    # Cosines in a large model are small, but noise near zero must not look like a fight.
    reach = max(float(np.nanmax(abs(cosines))), 0.25)
    image = axes.imshow(matrix, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto")
    axes.figure.colorbar(image, ax=axes, fraction=0.04, pad=0.02)
    axes.set_facecolor("#dcdcdc")
    few = count <= 6
    ticks = range(0, count, -(-count // _MOST_LABELS))
    labels, size = [names[tick] for tick in ticks], min(9, 280 / len(ticks))
    axes.set_xticks(ticks, labels, fontsize=size, rotation=0 if count <= 3 else 90)
    axes.set_yticks(ticks, labels, fontsize=size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if not few:
        return
    for i, j, cosine, rate in zip(first, second, cosines, record.conflict_rates(), strict=True):
        if np.isfinite(cosine):
            text = f"{cosine:+.2f}\n{'in conflict: ' * (count <= 3)}{rate:.0%}"
            colour = "white" if abs(cosine) > 0.6 * reach else "black"
            for x, y in ((i, j), (j, i)):
                axes.text(float(x), float(y), text, ha="center", va="center", color=colour)
    if count > 3:
        axes.set_xlabel("Under each cosine: how often the pair was in conflict")


def _headline(record: Record, skipped: int) -> str:
    columns, overall = record.columns, record.timeline.overall()
    shares, cosines = columns.series(overall, "share"), columns.cosines(overall)
    sentences = []
    if np.isfinite(shares).any():
        top = int(np.nanargmax(shares))
        name = label(columns.names[top])
        sentences.append(f"“{name}” has the largest share of the update: {shares[top]:.0%}.")
    if np.isfinite(cosines).any():
        worst = int(np.nanargmin(cosines))
        first, second = map(label, columns.pair_names()[worst])
        rate = record.conflict_rates()[worst]
        sentences.append(
            f"“{first}” and “{second}” are the most opposed: in conflict in {rate:.0%} of steps."
            if cosines[worst] < CONFLICT
            else f"On average no two losses fight: the lowest mean cosine is {cosines[worst]:.2f}."
        )
    if skipped:
        sentences.append(f"Steps skipped as not finite: {skipped:,}.")
    return "\n".join(sentences) or "Training history"


def _legend(figure: Figure, names: Sequence[str], colours: Mapping[int, str]) -> None:
    entries = [(names[position], colour) for position, colour in colours.items()]
    if len(names) > len(colours):
        entries.append((f"the other {len(names) - len(colours)}", OTHERS))
    labels, shades = zip(*entries, strict=True)
    handles = [Line2D([], [], color=shade, linewidth=2.5) for shade in shades]
    columns = min(len(labels), 110 // (max(map(len, labels)) + 4))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)


def _note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color="grey", transform=axes.transAxes)
    axes.tick_params(left=False, bottom=False, labelleft=False, labelbottom=False)
