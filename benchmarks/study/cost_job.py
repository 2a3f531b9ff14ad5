"""Time a step of each way to train on one workload. Run it alone: it reads the wall clock."""

from __future__ import annotations

import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import interleaved
from benchmarks.study.records import Metrics, Settings
from benchmarks.study.task_job import Loop
from benchmarks.study.training import PLAIN_SUM

_ROUNDS, _STEPS_A_ROUND = 9, 10


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    """Return each training's median time for a step, as a multiple of the plain sum's."""
    loops = {
        name: Loop(data, settings["workload"] | {"training": training, "lr": 0.001}, seed)
        for name, training in ({"": PLAIN_SUM} | settings["trainings"]).items()
    }
    steps = {name: partial(loop.step, 0) for name, loop in loops.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds = interleaved(steps, _ROUNDS, _STEPS_A_ROUND)
    plain = seconds.pop("")
    return {name: np.median(times / plain) for name, times in seconds.items()}
