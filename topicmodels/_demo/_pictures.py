"""The demo's figures. They bypass pyplot, so that they need no display."""

from __future__ import annotations

from typing import TYPE_CHECKING

from topicmodels._demo._result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#d55e00")
_WORDS_SHOWN = 6


def draw_topics(results: list[Result], title: str) -> Figure:
    """For each training, every topic's words, with bars for its coherence and its size."""
    figure = _new_figure(10, 10.5)
    rows = figure.subplots(len(results), 2, sharex="col", sharey="row", squeeze=False)
    for (coherence, size), result, colour in zip(rows, results, _COLOURS, strict=True):
        scores, topics, shares = zip(*result.ranked(), strict=True)
        places, mean = range(len(topics)), result.findings.coherence.mean
        coherence.barh(places, scores, color=colour)
        coherence.set_yticks(places, [" ".join(words[:_WORDS_SHOWN]) for words in topics])
        coherence.set_ylim(len(places) - 0.4, -0.6)
        coherence.set_title(f"{result.name}: mean NPMI {mean:.3f}", loc="left")
        size.barh(places, [100 * share for share in shares], color=colour, alpha=0.5)
        size.tick_params(left=False)
    rows[-1, 0].set_xlabel("Coherence (NPMI)")
    rows[-1, 1].set_xlabel("Paragraphs mainly on the topic (%)")
    figure.suptitle(title, fontweight="bold")
    return _tidy(figure)


def draw_losses(results: list[Result]) -> Figure:
    """One panel for each loss, with a curve for each training."""
    names = list(results[0].training.losses)
    figure = _new_figure(10, 3.2)
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        for result, colour in zip(results, _COLOURS, strict=True):
            curve = result.training.losses[name]
            axes.plot(range(1, len(curve) + 1), curve, ".-", color=colour, label=result.name, ms=3)
        axes.set(title=name, xlabel="Epoch")
        axes.locator_params(axis="x", integer=True)
    figure.axes[0].set_ylabel("Mean training loss")
    figure.axes[0].legend(frameon=False)
    return _tidy(figure)


def _new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def _tidy(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure
