"""The runs beyond topic models. Every method gets the same search for its learning rate."""

from __future__ import annotations

import math
from collections.abc import Sequence

from benchmarks.study.records import Records, Row, Run, Settings
from benchmarks.study.training import PLAIN_SUM

RATES = (0.003, 0.01, 0.03)
EQUATIONS = ("helmholtz", "kovasznay", "poisson", "cavity")
# Most methods do best on these at the highest of the usual rates, so their search goes further.
PINN_RATES = (*RATES, 0.1)
# The search has seed 0 to itself, so that no reported run was chosen for being lucky.
SEEDS = (1, 2, 3)
FIRST_WEIGHTS = (1e-4, 1e-3, 1e-2, 0.1, 1, 10)
PENALTY = 1e-6
PLAIN, GRID = "plain sum", "best fixed weights"

_HELMHOLTZ = {"task": "helmholtz", "steps": 1000}
_SARCOS = {"task": "sarcos", "steps": 1000}
AS_THEY_COME: dict[str, Settings] = {
    "Helmholtz": _HELMHOLTZ,
    # With no warm-up, the best rate of one seed kills another seed's units in the first steps.
    "Multi-MNIST": {"task": "multi-mnist", "steps": 500, "warm_up": 100},
    "SARCOS": _SARCOS,
}
AWKWARD: dict[str, Settings] = {
    "SARCOS, one loss × 1000": _SARCOS | {"scale": 1000},
    "SARCOS + penalty": _SARCOS | {"penalty": PENALTY},
    "SARCOS as one loss + penalty": _SARCOS | {"merged": True, "penalty": PENALTY},
    "Helmholtz + penalty": _HELMHOLTZ | {"penalty": PENALTY},
}
WORKLOADS = AS_THEY_COME | AWKWARD
# These play no part in any choice.
HELD_OUT: dict[str, Settings] = {
    "Kovasznay + penalty": {"task": "kovasznay", "steps": 1000, "penalty": PENALTY},
    "Yeast, one loss × 1000, + penalty": {
        "task": "yeast",
        "steps": 200,
        "scale": 1000,
        "penalty": PENALTY,
    },
    "SARCOS + a pull to the first weights": _SARCOS | {"penalty": PENALTY, "anchored": True},
}

_SOLVERS = {"FairGrad": "fairgrad", "MGDA": "mgda", "PCGrad": "pcgrad", "CAGrad": "cagrad"}
_DEFAULT = {"solver": "fairgrad", "lam": "adaptive"}
DEFAULT, NORMALISED = "MSOO + FairGrad (the default)", "`normalize=True`"
AUTO, _AUTO = '`normalize="auto"`', _DEFAULT | {"normalize": "auto"}
METHODS: dict[str, Settings] = {
    **{name: {"solver": solver, "lam": 0} for name, solver in _SOLVERS.items()},
    DEFAULT: _DEFAULT,
    **{
        f"MSOO + {name}": {"solver": solver, "lam": "adaptive"}
        for name, solver in _SOLVERS.items()
        if solver != "fairgrad"
    },
    NORMALISED: _DEFAULT | {"normalize": True},
    "normalised, no solver": {"solver": "equal", "lam": 0, "normalize": True},
}
CANDIDATES: dict[str, Settings] = {
    "wider trust region, λ = 0.01": {"solver": "fairgrad", "lam": 0.01},
    "wider trust region, λ = 0.001": {"solver": "fairgrad", "lam": 0.001},
    "norms to the power 0.5": {"rescale": ["norm", 0.5]},
    "norms to the power 0.75": {"rescale": ["norm", 0.75]},
    "normalised, weights smoothed": _DEFAULT | {"normalize": True, "smoothed": True},
    "divided by loss values": {"rescale": ["value", 1]},
    "capped at the median norm": {"rescale": ["median", 1]},
    "normalised, but for steady losses": {"steady_kept": 1},
    "the same, only beyond 10 times the median": {"steady_kept": 10},
    AUTO: _AUTO,
}
_RULE = _AUTO | {"exempt": -1}
CHOSEN: dict[str, Settings] = {
    "`normalize=True`, penalty `exempt`": METHODS[NORMALISED] | {"exempt": -1},
    AUTO: _AUTO,
    '`normalize="auto"`, penalty `exempt`': _RULE,
    "the same, `refresh=10`": _RULE | {"refresh": 10},
}


def suited(training: Settings, workload: Settings) -> Settings:
    """The penalty is the last loss. A workload without one has nothing to exempt."""
    return {k: v for k, v in training.items() if k != "exempt" or "penalty" in workload}


def search(workload: Settings, trainings: list[Settings]) -> list[Run]:
    rates = PINN_RATES if workload["task"] in EQUATIONS else RATES
    return [
        Run("tasks", workload | {"training": suited(training, workload), "lr": rate}, 0)
        for training in trainings
        for rate in ([workload["lr"]] if "lr" in workload else rates)
    ]


def best(records: Records, runs: list[Run]) -> tuple[Run, float] | None:
    """Return the run with the lowest validation error, and that error, once all are done."""
    errors = records.values(runs, "validation").tolist()
    if len(errors) < len(runs):
        return None
    errors = [math.inf if math.isnan(error) else error for error in errors]
    return runs[errors.index(min(errors))], min(errors)


def tuned(
    records: Records, labels: tuple[str, str], runs: list[Run], seeds: Sequence[int] = SEEDS
) -> list[Row]:
    """Return the search, and once that is done, the row that repeats its winner."""
    rows = [Row((*labels, "search"), [run]) for run in runs]
    if (found := best(records, runs)) is not None:
        rows.append(Row(labels, [found[0]._replace(seed=seed) for seed in seeds]))
    return rows


def grid() -> list[Settings]:
    return [PLAIN_SUM if w == 1 else PLAIN_SUM | {"first_weight": w} for w in FIRST_WEIGHTS]


def compare(
    records: Records, workloads: dict[str, Settings], methods: dict[str, Settings]
) -> list[Row]:
    trainings = {PLAIN: [PLAIN_SUM], GRID: grid()} | {name: [m] for name, m in methods.items()}
    return [
        row
        for title, workload in workloads.items()
        for name, choices in trainings.items()
        for row in tuned(records, (name, title), search(workload, choices))
    ]


def candidate_searches() -> list[Row]:
    trainings = {GRID: grid()} | {name: [training] for name, training in CANDIDATES.items()}
    return [
        Row((name, title, "search"), [run])
        for title, workload in WORKLOADS.items()
        for name, choices in trainings.items()
        for run in search(workload, choices)
    ]


def cost(workload: Settings) -> Run:
    trainings = {name: suited(each, workload) for name, each in (METHODS | CHOSEN).items()}
    return Run("costs", {"workload": workload, "trainings": trainings}, 0)


def costs() -> list[Row]:
    return [Row((title,), [cost(workload)]) for title, workload in (WORKLOADS | HELD_OUT).items()]


def burgers(stratified: bool) -> list[Row]:
    """At the settings of ConFIG's authors, so with no search. Their points are stratified."""
    task = "burgers-stratified" if stratified else "burgers"
    workload = {"task": task, "steps": 5000, "lr": 1e-4, "constant_lr": True}
    trainings = {
        PLAIN: PLAIN_SUM,
        "ConFIG": {"solver": "config", "lam": 0},
        **{name: METHODS[name] for name in (DEFAULT, NORMALISED)},
        AUTO: _AUTO,
    }
    return [
        Row.of((name,), "tasks", workload | {"training": training}, len(SEEDS))
        for name, training in trainings.items()
    ]
