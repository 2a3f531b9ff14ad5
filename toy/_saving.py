"""Write a figure as a still picture, or play its paths as a GIF."""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ._figures import Trail

_FRAMES = 50
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 100, 2000


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix == ".gif":
        _animate(figure, path)
    else:
        figure.savefig(path, dpi=110)


def _animate(figure: Figure, path: Path) -> None:
    """Draw the background once, and in each frame only the paths."""
    trails = figure.findobj(Trail)
    clock = figure.text(0.99, 0.99, "", ha="right", va="top", fontsize=9)
    moving = [*trails, *(trail.head for trail in trails), clock]
    for artist in moving:
        artist.set_animated(True)
    figure.set_dpi(80)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    background, frames = canvas.copy_from_bbox(figure.bbox), []
    # Slowly at first, when the runs move fastest.
    for step in np.linspace(0, 1, _FRAMES) ** 2 * max(trail.steps[-1] for trail in trails):
        canvas.restore_region(background)
        clock.set_text(f"step {step:,.0f}")
        for trail in trails:
            trail.show_until(step)
        for artist in moving:
            figure.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # With one palette, a frame stores only what changed.
    palette = frames[-1].quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [_FRAME_MILLISECONDS] * len(rest) + [_LAST_FRAME_MILLISECONDS]
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)
