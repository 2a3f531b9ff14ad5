"""Tune fixed weights as people do now: with Optuna, one whole run for each trial."""

from __future__ import annotations

import math
from pathlib import Path

import optuna

from benchmarks.study import task_job
from benchmarks.study.records import Metrics, Settings
from benchmarks.study.training import PLAIN_SUM

_WIDEST = 1e4


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    """Return every trial's errors and weights. The first trial is the plain sum.

    Optuna's first ten trials are drawn at random, so the first few are a random search.
    """
    count = len(task_job.Loop(data, settings | {"training": PLAIN_SUM}, seed).losses())
    names = [f"loss_{position}" for position in range(count)]
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(dict.fromkeys(names, 1.0))
    trials: Metrics = {"validation": [], "test": [], "weights": []}

    def objective(trial: optuna.Trial) -> float:
        weights = [trial.suggest_float(name, 1 / _WIDEST, _WIDEST, log=True) for name in names]
        found = task_job.run(data, settings | {"training": PLAIN_SUM | {"factors": weights}}, seed)
        for key, column in trials.items():
            column.append((found | {"weights": weights}).get(key, math.nan))
        # Optuna learns nothing from a NaN, and much from a bad score.
        return math.inf if math.isnan(error := trials["validation"][-1]) else float(error)

    study.optimize(objective, n_trials=settings["trials"])
    return trials
