"""The runs that ask what the two cheaper steps, ``features=`` and ``refresh``, cost in quality."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import Array, markdown
from benchmarks.study import beyond
from benchmarks.study.beyond import AUTO, DEFAULT, PLAIN
from benchmarks.study.records import Records, Row, Run, Settings
from benchmarks.study.searching import SEEDS, SINGLE, WORKLOADS
from benchmarks.study.summary import NO_RECORD, geometric_mean, mean_and_deviation, paired_ratio

EXACT, FEATURES = "exact", "`features=`"
SHORTCUTS: dict[str, Settings] = {
    FEATURES: {"features": True},
    "`refresh=4`": {"refresh": 4},
    "`refresh=10`": {"refresh": 10},
}


class Case(NamedTuple):
    """A workload and a setting. ``scale`` multiplies the first loss of a workload that has none."""

    workload: str
    setting: str
    scale: int | None = None

    @property
    def title(self) -> str:
        return self.workload + (f", one loss × {self.scale}" if self.scale else "")

    @property
    def cells(self) -> list[str]:
        return [self.title, "default" if self.setting == DEFAULT else self.setting]


WITH_HEADS = (
    Case("SARCOS", DEFAULT),
    Case("Multi-MNIST", DEFAULT),
    Case("Census-Income", DEFAULT),
    Case("64 labels + two side tasks", DEFAULT),
    Case("VAE", DEFAULT),
    Case("SARCOS, one loss × 1000", DEFAULT),
    Case("Yeast, one loss × 1000, + penalty", DEFAULT),
    Case("SARCOS, one loss × 1000", AUTO),
    Case("Yeast, one loss × 1000, + penalty", AUTO),
    Case("Multi-MNIST", AUTO, 1000),
    Case("Census-Income", AUTO, 1000),
)
EQUATIONS = tuple(
    Case(workload, setting)
    for workload in ("Helmholtz", "Kovasznay + penalty")
    for setting in (DEFAULT, AUTO)
)
CASES = WITH_HEADS + EQUATIONS
# Where ``features=`` did worst.
CONTROLLED = (Case("SARCOS, one loss × 1000", DEFAULT),)
SUM_LENGTH, OWN_RATE = 'exact, `length="sum"`', "`features=`, at its own rate"
SOLVER_LENGTH = '`features=`, `length="solver"`'


def rows(records: Records, case: Case) -> list[Row]:
    """Each shortcut takes the exact step's learning rate and seeds, so that the runs are paired.

    The exact runs are made again, since a change in rounding is enough to move their errors.
    """
    workload = WORKLOADS[case.workload]
    scaled = {"scale": case.scale} if case.scale else {}

    def row(name: str, setting: str, shortcut: Settings) -> list[Row]:
        search = beyond.search(workload, [SINGLE[setting]])
        if (found := beyond.best(records, search)) is None:
            return [Row((setting, case.title, "search"), [run]) for run in search]
        settings = found[0].settings | scaled | {"training": SINGLE[setting] | shortcut}
        runs = [Run("shortcuts", settings, seed) for seed in SEEDS]
        return [Row((name, case.title, setting), runs)]

    steps = {EXACT: {}, **SHORTCUTS}
    if case in EQUATIONS:  # MSOO refuses features= for a loss with input derivatives.
        del steps[FEATURES]
    return row(PLAIN, PLAIN, {}) + [
        each for name, shortcut in steps.items() for each in row(name, case.setting, shortcut)
    ]


def plan(records: Records) -> list[Row]:
    return [row for case in CASES for row in rows(records, case)]


def controls(records: Records, case: Case) -> list[Row]:
    """Try two other causes of a gap: the default ``length`` of ``features=``, and the rate."""
    found = {row.labels[0]: row for row in rows(records, case)}
    if EXACT not in found:
        return rows(records, case)

    def with_length(name: str, step: str, length: str) -> Row:
        settings = found[step].runs[0].settings
        changed = settings | {"training": settings["training"] | {"length": length}}
        return Row((name, case.title), [Run("shortcuts", changed, seed) for seed in SEEDS])

    search = beyond.search(WORKLOADS[case.workload], [SINGLE[case.setting] | SHORTCUTS[FEATURES]])
    search = [run._replace(job="shortcuts") for run in search]
    return [
        found[EXACT],
        found[FEATURES],
        with_length(SUM_LENGTH, EXACT, "sum"),
        with_length(SOLVER_LENGTH, FEATURES, "solver"),
        *beyond.tuned(records, (OWN_RATE, case.title), search, SEEDS),
    ]


def controls_plan(records: Records) -> list[Row]:
    return [row for case in CONTROLLED for row in controls(records, case)]


def errors(records: Records, planned: list[Row]) -> dict[str, Array]:
    """Return each step's test errors, on the seeds that all of them have finished."""
    found = {row.labels[0]: row.runs for row in planned if "search" not in row.labels}
    done = [all(run in records for run in runs) for runs in zip(*found.values(), strict=True)]
    return {name: records.values(compress(runs, done), "test") for name, runs in found.items()}


def ratios(records: Records, name: str, cases: Sequence[Case]) -> Array:
    """Return a step's error as a multiple of the exact step's, for each case that has records."""
    found = (errors(records, rows(records, case)) for case in cases)
    return np.array(
        [geometric_mean(each[name] / each[EXACT]) for each in found if _has(each, [name])]
    )


def table(records: Records) -> str:
    found = {case: errors(records, rows(records, case)) for case in CASES}
    return _table(found, (PLAIN, *SHORTCUTS))


def controls_table(records: Records) -> str:
    found = {case: errors(records, controls(records, case)) for case in CONTROLLED}
    return _table(found, (FEATURES, OWN_RATE, SOLVER_LENGTH, SUM_LENGTH))


def overview(records: Records) -> str:
    """Give each step's median and worst error, as percentages of the exact step's."""
    lines = []
    for name in (*SHORTCUTS, PLAIN):
        heads, equations = (ratios(records, name, cases) for cases in (WITH_HEADS, EQUATIONS))
        if not len(heads):
            return NO_RECORD
        worst_equation = f"{equations.max():,.0%}" if len(equations) else "–"
        lines.append([name, f"{np.median(heads):,.0%}", f"{heads.max():,.0%}", worst_equation])
    return markdown(["Step", "Heads, median", "Heads, worst", "Equations, worst"], lines)


def _has(found: dict[str, Array], names: Sequence[str]) -> bool:
    return all(len(found.get(name, ())) > 1 for name in (EXACT, *names))


def _table(found: dict[Case, dict[str, Array]], names: Sequence[str]) -> str:
    """Give the exact step's error, and the others' as a multiple of it, seed by seed."""
    lines = [
        [*case.cells, str(len(each[EXACT])), mean_and_deviation(each[EXACT], 4)]
        + [_ratio(each[name], each[EXACT]) if name in each else "–" for name in names]
        for case, each in found.items()
        if _has(each, list(each))
    ]
    header = ["Workload", "Setting", "Seeds", "Exact step", *names]
    return markdown(header, lines) if lines else NO_RECORD


def _ratio(errors: Array, exact: Array) -> str:
    mean, low, high = paired_ratio(errors, exact)
    mark = " ↑" if low > 1 else " ↓" if high < 1 else ""
    return f"{mean:.2f} ({low:.2f}–{high:.2f}){mark}"
