"""The tables of the step benchmark, from its figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from benchmarks.measuring import markdown

type Figures = Mapping[str, Any]
_WAYS = {
    "floor": "Floor",
    "torchjd": "TorchJD",
    "exact": "MSOO",
    "features": "`features=`",
    "held": "Held",
    "sum": "`sum`",
}


def headline(figures: Figures) -> str:
    return _by_workload(
        figures, {title: _ratio(f"{way}/plain", spread=False) for way, title in _WAYS.items()}
    )


def times(figures: Figures) -> str:
    return _by_workload(
        figures,
        {"Plain step": lambda found: f"{1000 * found['plain seconds']:.1f} ms"}
        | {"Rounds": lambda found: str(found["rounds"])}
        | {title: _ratio(f"{way}/plain") for way, title in _WAYS.items()}
        | {"MSOO ÷ floor": _ratio("exact/floor"), "TorchJD ÷ floor": _ratio("torchjd/floor")}
        | {"TorchJD ÷ MSOO": _ratio("torchjd/exact")},
    )


def trials(figures: Figures) -> str:
    def least(start: str) -> Callable[[Any], str]:
        def cell(found: Any) -> str:
            ratios = [ratio for way, ratio in found["tried"].items() if way.startswith(start)]
            return f"{min(ratios):.2f}" if ratios else "–"

        return cell

    columns = {"Batched passes": least("batched"), "Literal": least("literal")}
    columns |= {mode: least(mode) for mode in ("`backward`", "`mtl_backward`", "`Engine`")}
    return _by_workload(figures, columns | {"TorchJD's best": lambda found: found["best mode"]})


def memory(figures: Figures) -> str:
    def peak(way: str) -> Callable[[Any], str]:
        return lambda found: _megabytes(found["peak bytes"].get(way))

    columns = {title: peak(way) for way, title in ({"plain": "Plain step"} | _WAYS).items()}
    columns["Gradients that exist"] = lambda found: _megabytes(found["gradient bytes"])
    return _by_workload(figures, columns)


def profile(figures: Figures) -> str:
    def share(part: str) -> Callable[[Any], str]:
        return lambda found: f"{found['shares'][part]:.1%}"

    parts = dict.fromkeys(part for found in figures.values() for part in found["shares"])
    return _by_workload(figures, {part[0].upper() + part[1:]: share(part) for part in parts})


def all_of(figures: Figures) -> str:
    sections = {
        "Multiples of the plain step's time, as the median ± half its 95% interval:": times,
        "The same for the ways that were only tried, in as few as two rounds:": trials,
        "Peak tensor memory within a step, in MB:": memory,
    }
    if any(found["shares"] for found in figures.values()):
        sections["Where the time of MSOO's exact step goes, under the profiler:"] = profile
    return "\n\n".join(f"{title}\n\n{table(figures)}" for title, table in sections.items())


def _by_workload(figures: Figures, columns: Mapping[str, Callable[[Any], str]]) -> str:
    rows = [[name, *(cell(found) for cell in columns.values())] for name, found in figures.items()]
    return markdown(["Workload", *columns], rows)


def _ratio(key: str, spread: bool = True) -> Callable[[Any], str]:
    def cell(found: Any) -> str:
        if key not in found["ratios"]:
            return "–"
        low, middle, high = found["ratios"][key]
        half = math.ceil(50 * (high - low)) / 100  # Upwards, or a quiet run would claim no error.
        return f"{middle:.2f}" + f" ± {half:.2f}" * spread

    return cell


def _megabytes(count: int | None) -> str:
    return "–" if count is None else f"{count / 1e6:.1f}"
