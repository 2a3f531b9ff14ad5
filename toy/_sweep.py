"""The λ sweep: MGDA stops anywhere on the surrogates' front, |x1| ≤ 7/(1 + 2λ)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from ._figures import Terrain, Trail, add_legend, by_method, mark
from ._problem import FRONT_END, built_in
from ._runs import Trajectory

_REACH = "#1b7837"


def sweep_figure(trajectories: Sequence[Trajectory]) -> Figure:
    """Draw the paths for each λ, beside their ends against the predicted front."""
    methods = sorted(by_method(trajectories).values(), key=lambda own: float(own[0].run.lam))
    lams = [float(own[0].run.lam) for own in methods]
    points = np.vstack([built_in().front, *(trajectory.points for trajectory in trajectories)])
    bounds = np.column_stack([points.min(axis=0) - 1, points.max(axis=0) + 1])
    terrain = Terrain(replace(built_in(), bounds=bounds))

    figure = Figure((9.5, 1.15 * max(len(lams), 3) + 1.3), layout="constrained")
    figure.suptitle("λ shrinks the part of the front on which MGDA can stop (no noise)")
    add_legend(figure)
    cells = figure.add_gridspec(len(lams), 2, width_ratios=[1.2, 1])
    funnel = figure.add_subplot(cells[:, 1])
    for row, (lam, own) in enumerate(zip(lams, methods, strict=True)):
        axes = figure.add_subplot(cells[row, 0])
        terrain.draw(axes)
        axes.set_ylabel(f"λ = {lam:g}\n$x_2$")
        axes.label_outer()
        for edge in (-FRONT_END, FRONT_END):
            axes.axvline(edge / (1 + 2 * lam), color=_REACH, linestyle="--", linewidth=1)
        for trajectory in own:
            Trail(axes, trajectory.steps, trajectory.points)
            mark(funnel, np.array([trajectory.points[-1, 0], lam]), "end")

    between = np.linspace(0, 1.05 * max(lams) or 1, 200)
    reach = FRONT_END / (1 + 2 * between)
    label = r"predicted: $|x_1| \leq 7/(1 + 2\lambda)$"
    funnel.fill_betweenx(
        between, -reach, reach, fc=(_REACH, 0.15), ec=_REACH, linestyle="--", label=label
    )
    funnel.set(
        xlabel="$x_1$ at the end", ylabel="λ", ylim=(1.15 * between[-1], -0.05 * between[-1])
    )
    funnel.legend(loc="lower center", frameon=False)
    return figure
