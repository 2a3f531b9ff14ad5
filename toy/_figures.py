"""Paths on the plane and in loss space. Nothing here touches pyplot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ._landscape import Array, Landscape, grid
from ._runs import Trajectory

_TERRAIN = LinearSegmentedColormap.from_list("terrain", ["#f4f8fc", "#7fa6cf"])
_PATH = LinearSegmentedColormap.from_list("path", ["#d7191c", "#f57c00", "#ffd400"])
_FRONT = "#8c8c8c"
_MARKS = {
    "start": {"marker": "o", "markersize": 5, "color": "black"},
    "end": {"marker": "o", "markersize": 6, "color": "#ffd400", "markeredgecolor": "black"},
    "optimum of the mean": {"marker": "*", "markersize": 15, "color": "black"},
}
_PANEL_INCHES = 3.0
_MOST_COLUMNS = 6


class Trail(LineCollection):
    """A run's path, from red to yellow, with a mark at its head. An animation can rewind it."""

    def __init__(self, axes: Axes, steps: NDArray[np.int64], points: Array) -> None:
        super().__init__([], linewidths=2, capstyle="round", zorder=4)
        self.steps, self.points = steps, points
        axes.add_collection(self, autolim=False)
        axes.update_datalim(points[np.isfinite(points).all(axis=1)])
        mark(axes, points[0], "start")
        self.head = mark(axes, points[-1], "end")
        self.show_until(int(steps[-1]))

    def show_until(self, step: float) -> None:
        shown = self.points[self.steps <= step]
        self.set_segments(list(np.stack([shown[:-1], shown[1:]], axis=1)))
        self.set_color(_PATH(self.steps[1 : len(shown)] / max(self.steps[-1], 1)).tolist())
        self.head.set_data(shown[-1:, 0], shown[-1:, 1])


class Terrain:
    """The objectives on a grid, evaluated once for all panels."""

    def __init__(self, landscape: Landscape) -> None:
        self.landscape, self.points = landscape, grid(landscape.bounds, landscape.resolution)
        self.values = np.ma.masked_invalid(landscape.values(self.points))

    def draw(self, axes: Axes, objective: int | None = None) -> None:
        """Draw the contours of one objective, or of the mean."""
        heights = self.values.mean(axis=-1) if objective is None else self.values[..., objective]
        # Each band covers the same area, so that a steep wall cannot take every colour.
        levels = np.unique(np.quantile(heights.compressed(), np.linspace(0, 1, 17)))
        if len(levels) > 1:
            colours = _TERRAIN(np.linspace(0, 1, len(levels) - 1))
            axes.contourf(*np.moveaxis(self.points, -1, 0), heights, levels, colors=colours)
        (left, right), (bottom, top) = self.landscape.bounds
        axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="$x_1$", ylabel="$x_2$")
        if objective is None:
            draw_goals(axes, self.landscape.front, self.landscape.optimum)


def plane_figure(landscape: Landscape, trajectories: Sequence[Trajectory], caption: str) -> Figure:
    methods, terrain = by_method(trajectories), Terrain(landscape)
    figure, heads, panels = _page(trajectories, caption, headers=3)
    titles = {"Mean objective": None, "Objective $f_1$": 0, "Objective $f_2$": 1}
    for axes, (title, objective) in zip(heads, titles.items(), strict=True):
        terrain.draw(axes, objective)
        axes.set_title(title)
    for axes, own in zip(panels, methods.values(), strict=True):
        terrain.draw(axes)
        for trajectory in own:
            Trail(axes, trajectory.steps, trajectory.points)
    _trim_labels(figure)
    return figure


def loss_figure(landscape: Landscape, trajectories: Sequence[Trajectory], caption: str) -> Figure:
    figure, _, panels = _page(trajectories, caption, headers=0)
    for axes, own in zip(panels, by_method(trajectories).values(), strict=True):
        axes.set(xlabel="$f_1$", ylabel="$f_2$")
        axes.grid(color="#ececec")
        draw_goals(axes, landscape.values(landscape.front), landscape.values(landscape.optimum))
        for trajectory in own:
            Trail(axes, trajectory.steps, landscape.values(trajectory.points))
    _trim_labels(figure)
    return figure


def by_method(trajectories: Sequence[Trajectory]) -> dict[str, list[Trajectory]]:
    methods: dict[str, list[Trajectory]] = {}
    for trajectory in trajectories:
        methods.setdefault(trajectory.run.label, []).append(trajectory)
    return methods


def draw_goals(axes: Axes, front: Array, optimum: Array) -> None:
    # Dots and not a line, because a front can come in pieces.
    dots = front[:: len(front) // 700 + 1]
    axes.plot(*dots.T, "o", markersize=5, markeredgewidth=0, color=_FRONT, zorder=3)
    mark(axes, optimum, "optimum of the mean").set_zorder(4.5)


def mark(axes: Axes, point: Array, kind: str) -> Line2D:
    (line,) = axes.plot(*point, zorder=5)
    line.update(_MARKS[kind])
    return line


def add_legend(figure: Figure) -> None:
    handles = [Line2D([], [], linestyle="", label=kind) for kind in _MARKS]
    for handle, style in zip(handles, _MARKS.values(), strict=True):
        handle.update(style)
    handles.insert(1, Line2D([], [], color=_PATH(0.3), lw=2, label="path, from red to yellow"))
    handles.append(Line2D([], [], color=_FRONT, lw=5, label="Pareto front"))
    figure.legend(handles=handles, loc="outside lower center", ncols=5, frameon=False, fontsize=9)


def _page(
    trajectories: Sequence[Trajectory], caption: str, headers: int
) -> tuple[Figure, list[Axes], list[Axes]]:
    """Return a figure, its first row if it has ``headers``, and a titled panel for each method."""
    labels = list(by_method(trajectories))
    solvers = len(labels) // len({trajectory.run.lam for trajectory in trajectories})
    # A row for each λ where that fits.
    columns = min(max(solvers, 3), _MOST_COLUMNS)
    first = columns if headers else 0
    rows = -(-(first + len(labels)) // columns)
    figure = Figure((columns * _PANEL_INCHES, rows * _PANEL_INCHES + 0.8), layout="constrained")
    figure.suptitle(caption, fontsize=10)
    add_legend(figure)
    panels: list[Axes] = []
    for place in [*range(headers), *range(first, first + len(labels))]:
        like = panels[0] if panels else None
        panels.append(figure.add_subplot(rows, columns, place + 1, sharex=like, sharey=like))
    for axes, label in zip(panels[headers:], labels, strict=True):
        axes.set_title(label if len(label) < 32 else label.replace(" + ", "\n+ "), parse_math=False)
    return figure, panels[:headers], panels[headers:]


def _trim_labels(figure: Figure) -> None:
    for axes in figure.axes:
        axes.title.set_fontsize(11)
        axes.label_outer()
