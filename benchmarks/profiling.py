"""Where the time goes, on the CPU. The profiler slows Python, so its part is an upper bound."""

from __future__ import annotations

import cProfile
import time
from collections.abc import Callable, Mapping
from typing import Any

from gradcombine import MSOO
from gradcombine._gradients import _backward, _rows, parse
from gradcombine._gradients._jacobian import Jacobian
from gradcombine._interop._internals import run_backward
from gradcombine._plan import Planner
from gradcombine._reporting._reporter import Reporter
from gradcombine._weights import Balancer

type Job = Callable[[], object]
type Parts = Mapping[str, Callable[..., object]]

_OF_A_STEP: Parts = {
    "backward passes": _backward.Backward._take,
    "Gramian": _rows.measure,
    "weighted sum": Jacobian._sum,
    "solve": Balancer.solve,
    "Adam": MSOO._apply,
}
_OF_THE_FIXED_COST: dict[str, list[Callable[..., object]]] = {
    "checks": [parse, MSOO._trainable, Jacobian.admit],
    "plan": [Planner.plan, Balancer.advance],
    "around the passes": [Jacobian.add],
    "measuring": [Jacobian.measure],
    "solve": [Balancer.solve],
    "sum and write": [Jacobian.weigh, Jacobian.write],
    "report": [Reporter.describe, Reporter.warn_about],
}


def seconds_within(
    job: Job, least: float = 0.0, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Callable[[Any], float]]:
    """Repeat a job for ``least`` seconds; return the time in all, and that within any function."""
    start = clock()
    with cProfile.Profile(clock, builtins=False) as profile:
        job()
        while (total := clock() - start) < least:
            job()
    spent = {entry.code: entry.totaltime for entry in profile.getstats()}
    return total, lambda function: spent.get(function.__code__, 0.0)


def shares(step: Job, seconds: float = 1.0) -> dict[str, float]:
    """Return each part's share of an exact step."""
    total, within = seconds_within(step, seconds)
    found = {name: within(function) / total for name, function in _OF_A_STEP.items()}
    ours = within(MSOO._whole_step) / total
    return {"forward pass": 1 - ours, **found, "rest": ours - sum(found.values())}


def fixed_shares(step: Job, seconds: float = 1.0) -> dict[str, float]:
    """Return each part's share of what MSOO does besides the backward passes and Adam."""
    _, within = seconds_within(step, seconds)
    found = {name: sum(map(within, parts)) for name, parts in _OF_THE_FIXED_COST.items()}
    found["around the passes"] -= within(run_backward)
    total = within(parse) + within(MSOO._whole_step) - within(run_backward) - within(MSOO._apply)
    found["rest"] = total - sum(found.values())
    return {name: each / total for name, each in found.items()}
