"""What the figures share. Importing this does not import matplotlib."""

from __future__ import annotations

from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#000000")
OTHERS = "#c4c4c4"
STYLE: dict[Any, Any] = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_LONGEST_LABEL = 24


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ImportError(
            'Plotting needs matplotlib. In a clone of gradcombine, run: pip install ".[plot]"'
        )


def saved(figure: Figure, path: str | PathLike[str] | None) -> Figure:
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110)
    return figure


def label(name: str) -> str:
    """Shorten a name from its middle, and keep matplotlib from reading it as mathematics."""
    if len(name) > _LONGEST_LABEL:
        half = _LONGEST_LABEL // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    return name.replace("$", r"\$")
