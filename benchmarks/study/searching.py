"""The runs that set ``Search`` beside a tuner, and beside single runs that see no score."""

from __future__ import annotations

from benchmarks.study import beyond
from benchmarks.study.beyond import AUTO, DEFAULT, PENALTY, PLAIN
from benchmarks.study.records import Records, Row, Run, Settings
from benchmarks.study.training import PLAIN_SUM

SEEDS = (1, 2, 3, 4, 5)
# A seed of the tuner costs as much as five of all the single runs.
TUNER_SEEDS = SEEDS[:3]
TRIALS, RANDOM_TRIALS = 20, 3
TUNER, RANDOM = f"Optuna, {TRIALS} runs", f"random, {RANDOM_TRIALS} runs"
OVER_SUM, OVER_DEFAULT, REUSED = "`Search`, sum", "`Search`, default", "its weights, rerun"
SEARCHED: dict[str, Settings] = {
    OVER_SUM: {"solver": "sum", "lam": 0},
    OVER_DEFAULT: beyond.METHODS[DEFAULT],
}

_FEW = {"steps": 1000, "lr": 0.01}
DESIGNED_ON: dict[str, Settings] = {
    **beyond.WORKLOADS,
    **beyond.HELD_OUT,
    "64 labels + penalty": _FEW | {"task": "few-labels", "penalty": PENALTY},
    "64 labels + two side tasks": _FEW | {"task": "side-tasks"},
    "Clean, noisy and biased labels": _FEW | {"task": "bad-labels"},
    "VAE": {"task": "vae", "steps": 1000},
    "ECRTM": {"task": "ecrtm", "steps": 500},
}
# These were first run once the method was fixed.
UNSEEN: dict[str, Settings] = {
    "Census-Income": {"task": "census", "steps": 1000},
    "Poisson with holes": {"task": "poisson", "steps": 1000},
    "Lid-driven cavity": {"task": "cavity", "steps": 1000},
}
WORKLOADS = DESIGNED_ON | UNSEEN
# How many validation examples a search sees, where it is not all of them.
_VALIDATED_ON = {
    **dict.fromkeys(beyond.EQUATIONS, 64),
    "few-labels": 64,
    "side-tasks": 64,
    "bad-labels": 128,
    "multi-mnist": 1000,
    "census": 4000,
}
SWEPT = ("Helmholtz", "SARCOS, one loss × 1000", "64 labels + two side tasks")
COUNTS = (4, 16, 64, 256)
EQUATIONS = ("Helmholtz", "Kovasznay + penalty", "Poisson with holes", "Lid-driven cavity")
KNOWN = {"those points alone": "alone", "those points as one more loss": "added"}
TIMED = ("Helmholtz", "Multi-MNIST", "SARCOS", "VAE", "ECRTM")
SINGLE: dict[str, Settings] = {
    PLAIN: PLAIN_SUM,
    DEFAULT: beyond.METHODS[DEFAULT],
    AUTO: beyond.CHOSEN[AUTO],
}


def scored(records: Records, workload: Settings) -> Settings | None:
    """Return a workload as the searches get it: at the rate of the single run that did best."""
    found = beyond.best(records, beyond.search(workload, list(SINGLE.values())))
    if found is None:
        return None
    count = _VALIDATED_ON.get(workload["task"])
    return workload | {"lr": found[0].settings["lr"]} | ({"validated_on": count} if count else {})


def rivals(records: Records) -> list[Row]:
    rows = []
    for title, workload in WORKLOADS.items():
        for name, training in SINGLE.items():
            rows += beyond.tuned(records, (name, title), beyond.search(workload, [training]), SEEDS)
        if (settings := scored(records, workload)) is not None:
            runs = [Run("tuner", settings | {"trials": TRIALS}, seed) for seed in TUNER_SEEDS]
            rows.append(Row((TUNER, title), runs))
    return rows


def searches(records: Records, budget: float) -> list[Row]:
    return [
        Row((name, title), _search(settings, training, budget))
        for title, workload in WORKLOADS.items()
        if (settings := scored(records, workload)) is not None
        for name, training in SEARCHED.items()
    ]


def reruns(records: Records) -> list[Row]:
    """Plain runs at the weights that a search found. Each takes those of another seed's search."""
    rows = []
    for row in searches(records, 3):
        found = records.metrics(row.runs)
        if row.labels[0] == OVER_SUM and len(found) == len(SEEDS):
            workload = {k: v for k, v in row.runs[0].settings.items() if k != "budget"}
            runs = [
                Run(
                    "tasks", workload | {"training": PLAIN_SUM | {"factors": each["weights"]}}, seed
                )
                for seed, each in zip(SEEDS, found[1:] + found[:1], strict=True)
            ]
            rows.append(Row((REUSED, row.labels[1]), runs))
    return rows


def by_validation_size(records: Records) -> list[Row]:
    return [
        Row((str(count), title), _search(settings | {"validated_on": count}, SEARCHED[OVER_SUM], 3))
        for title in SWEPT
        if (settings := scored(records, WORKLOADS[title])) is not None
        for count in COUNTS
    ]


def on_known_points(records: Records) -> list[Row]:
    """Train on the points that a search validates on. Other points choose the learning rate."""
    rows = []
    for title in EQUATIONS:
        for name, known in KNOWN.items():
            training = PLAIN_SUM | {
                "known": known,
                "points": _VALIDATED_ON[WORKLOADS[title]["task"]],
            }
            runs = beyond.search(WORKLOADS[title], [training])
            rows += beyond.tuned(records, (name, title), runs, SEEDS)
    return rows


def timings(records: Records) -> list[Row]:
    return [
        Row((name, title), _search(settings | {"timed": True}, training, 3)[:1])
        for title in TIMED
        if (settings := scored(records, WORKLOADS[title])) is not None
        for name, training in SEARCHED.items()
    ]


def _search(settings: Settings, training: Settings, budget: float) -> list[Run]:
    return [Run("search", settings | {"training": training, "budget": budget}, s) for s in SEEDS]
