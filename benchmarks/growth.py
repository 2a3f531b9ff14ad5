"""How a step's cost grows with the losses and the parameters, and what it is with almost none.

python -m benchmarks.growth
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks import recording, stepping
from benchmarks.measuring import interleaved, markdown, peak_bytes, quartiles
from benchmarks.profiling import fixed_shares, shares
from benchmarks.step import ways
from benchmarks.workloads import many_heads, tiny
from gradcombine import MSOO
from topicmodels._extras import require

_CASES: dict[str, tuple[torch.dtype, dict[str, Any]]] = {
    "The default": (torch.float32, {}),
    "bfloat16": (torch.bfloat16, {}),
    '`normalize="auto"`': (torch.float32, {"normalize": "auto"}),
    "`graddrop`": (torch.float32, {"solver": "graddrop"}),
    "`trimmed-mean`": (torch.float32, {"solver": "trimmed-mean"}),
    "`moco`": (torch.float32, {"solver": "moco"}),
    "`excessmtl`": (torch.float32, {"solver": "excessmtl"}),
    "`sum`": (torch.float32, {"solver": "sum"}),
}


def fixed_cost() -> dict[str, Any]:
    """On a model that has next to no arithmetic, what a step adds is all Python."""
    steps = ways(tiny())
    del steps["features"]
    steps["solved"] = steps.pop("exact")
    seconds = interleaved(steps, rounds=101, calls=30)
    bases = {"solved": "floor", "held": "plain", "sum": "plain"}
    return {
        way: {
            "base": np.median(seconds[base]),
            "added": quartiles(seconds[way] - seconds[base]),
            "shares": fixed_shares(steps[way], 3),
        }
        for way, base in bases.items()
    }


def with_heads(count: int) -> dict[str, float]:
    model = many_heads(count)
    steps = {"floor": stepping.floor(model), "exact": stepping.ours(model)}
    seconds = {way: float(np.median(times[2:])) for way, times in interleaved(steps, 9).items()}
    return seconds | {"Gramian": seconds["exact"] * shares(steps["exact"])["Gramian"]}


def copies(dtype: torch.dtype, options: dict[str, Any]) -> float:
    """Return the peak of a step with three losses, in copies of one parameter of 100 MB."""
    weight = torch.full((100_000 // dtype.itemsize, 1000), 0.01, dtype=dtype, requires_grad=True)
    optimizer = MSOO(torch.optim.SGD([weight], lr=1e-9), **options)

    def step() -> None:
        outputs = functional.linear(weight.new_ones(1, 1000), weight).float()
        optimizer.step([(outputs - target).square().mean() for target in range(3)])

    step()
    return peak_bytes(step, weight.device) / weight.nbytes


def fixed_table(figures: Any) -> str:
    rows = [
        [way.capitalize(), f"{1e3 * found['base']:.2f}", f"{1e3 * found['added'][1]:.2f}"]
        for way, found in figures["fixed"].items()
    ]
    return markdown(["Weights", "The passes and Adam, ms", "MSOO adds, ms"], rows)


def fixed_profile(figures: Any) -> str:
    rows = [
        [way.capitalize(), *(f"{share:.0%}" for share in found["shares"].values())]
        for way, found in figures["fixed"].items()
    ]
    return markdown(["Weights", *map(str.capitalize, figures["fixed"]["held"]["shares"])], rows)


def heads_table(figures: Any) -> str:
    times = {
        count: [found["floor"], found["exact"], found["exact"] - found["Gramian"]]
        for count, found in figures["heads"].items()
    }
    rows = [[count, *(f"{each:.2f} s" for each in row)] for count, row in times.items()]
    growth = [f"{more / fewer:.1f}×" for fewer, more in zip(*times.values(), strict=True)]
    header = ["Heads", "Floor", "MSOO", "MSOO without its Gramian"]
    return markdown(header, [*rows, ["Growth", *growth]])


def copies_table(figures: Any) -> str:
    return markdown(list(figures["copies"]), [[f"{n:.1f}" for n in figures["copies"].values()]])


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    # NumPy forms the Gramian of many losses, and would take every core.
    with require("threadpoolctl").threadpool_limits(1):
        figures = {
            "fixed": fixed_cost(),
            "heads": {str(count): with_heads(count) for count in (50, 500)},
            "copies": {name: copies(*case) for name, case in _CASES.items()},
        }
    recording.save("growth", figures)
    for table in (fixed_table, fixed_profile, heads_table, copies_table):
        print(table(figures), end="\n\n")


if __name__ == "__main__":
    main()
