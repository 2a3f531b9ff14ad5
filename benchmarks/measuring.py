"""Time and peak memory of rival ways to do one job, measured so that they can be compared."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def interleaved[Key](
    jobs: Mapping[Key, Callable[[], object]],
    rounds: int,
    calls: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[Key, Array]:
    """Return each job's seconds a call in each round. Taking turns shares out any drift."""
    seconds: dict[Key, list[float]] = {key: [] for key in jobs}
    keys, rng = list(jobs), np.random.default_rng(0)
    for _ in range(rounds):
        # Shuffled, because a job inherits the caches and the heap of the one before it.
        for position in rng.permutation(len(keys)):
            job = jobs[keys[position]]
            _wait_for_device()
            start = clock()
            for _ in range(calls):
                job()
            _wait_for_device()
            seconds[keys[position]].append((clock() - start) / calls)
    return {key: np.array(times) for key, times in seconds.items()}


def within[Key](
    budget: float, jobs: Mapping[Key, Callable[[], object]], least: int
) -> dict[Key, Array]:
    """Take turns for about ``budget`` seconds. Many short turns share out a busy host's bursts."""
    first = interleaved(jobs, least)
    rounds = int(least * budget / sum(times.sum() for times in first.values())) - least
    more = interleaved(jobs, max(rounds, 0))
    return {key: np.append(first[key], more[key]) for key in jobs}


def median_and_interval(values: Array) -> list[float]:
    """Return the median between the ends of its 95% confidence interval, which come from ranks."""
    reach = min(50.0, 98 / len(values) ** 0.5)
    return [float(each) for each in np.percentile(values, [50 - reach, 50, 50 + reach])]


def quartiles(values: Array) -> list[float]:
    return [float(each) for each in np.percentile(values, [25, 50, 75])]


def peak_bytes(job: Callable[[], object], device: torch.device) -> int:
    """Return the most tensor memory that a call holds beyond what there was before it."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        job()
        return torch.cuda.max_memory_allocated() - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it logs each start and stop.
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        job()
    events = []
    stack = list(profile.kineto_results.experimental_event_tree())
    while stack:
        events.append(stack.pop())
        stack += events[-1].children
    allocations = [event for event in events if event.name == "[memory]"]
    held: dict[int, int] = {}
    total = peak = 0
    for event in sorted(allocations, key=lambda event: event.start_time_ns):
        # By address, or freeing what the call inherited would count in its favour.
        address, size = event.extra_fields.ptr, event.extra_fields.alloc_size
        total += max(size, 0) - held.pop(address, 0)
        held[address], peak = max(size, 0), max(peak, total)
    return peak


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _wait_for_device() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
