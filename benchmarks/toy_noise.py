"""Run the paper's toy protocol over noise levels and seeds, and count who reaches what.

    python -m benchmarks.toy_noise

Each run adds a line to the records, and runs that are there already are not repeated. Runs take
all their steps, and note where early stopping would have ended them, which tests that rule.
"""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from tqdm import tqdm

from benchmarks.measuring import markdown
from toy._problem import STARTS, built_in
from toy._runs import Run, Schedule, Trajectory, descend

Record = dict[str, Any]

RECORDS = Path(__file__).with_name("toy_noise.jsonl")
VERSION = 1
SOLVERS = {"mgda": "MGDA", "pcgrad": "PCGrad", "cagrad": "CAGrad"}
LAMS = (0.0, 0.6)
NOISES = (0.0, 0.01, 0.1, 1.0)
# Wide enough for the wander that noise keeps up, and a small part of the front's length of 14.
REACHED = 0.5


def planned(lam: float, noises: Iterable[float], seeds: int) -> list[Run]:
    return [
        Run(solver, lam, start, noise, seed)
        for noise, solver, start in product(noises, SOLVERS, STARTS)
        for seed in range(seeds if noise else 1)
    ]


def to_record(trajectory: Trajectory, schedule: Schedule) -> Record:
    settled = trajectory.settled
    return {
        "version": VERSION,
        **vars(trajectory.run),
        "lr": schedule.lr,
        "steps": schedule.steps,
        "end": trajectory.points[-1].round(3).tolist(),
        "stop_step": None if settled is None else int(trajectory.steps[settled]),
        "stop_point": None if settled is None else trajectory.points[settled].round(3).tolist(),
    }


def to_run(record: Record) -> Run:
    x1, x2 = record["start"]
    return Run(record["solver"], record["lam"], (x1, x2), record["noise"], record["seed"])


def read(path: Path, schedule: Schedule) -> list[Record]:
    """Return the records that were made with this schedule."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    records = [json.loads(line) for line in lines if line.strip()]
    return [r for r in records if (r["lr"], r["steps"]) == (schedule.lr, schedule.steps)]


def run_missing(path: Path, runs: Sequence[Run], schedule: Schedule, batch: int) -> None:
    done = set(map(to_run, read(path, schedule)))
    missing = [run for run in runs if run not in done]
    for first in range(0, len(missing), batch):
        some = missing[first : first + batch]
        with tqdm(total=schedule.steps, desc=f"{len(some)} runs", mininterval=5) as bar:
            trajectories = descend(built_in(), some, schedule, bar.update)
        lines = [
            json.dumps(to_record(one, schedule), separators=(",", ":")) for one in trajectories
        ]
        with path.open("a", encoding="utf-8") as file:
            file.write("\n".join(lines) + "\n")


def outcome_table(records: Sequence[Record]) -> str:
    """Count the runs that ended at the optimum and, in brackets, anywhere on the front."""
    landscape, noises = built_in(), sorted({record["noise"] for record in records})
    rows = [["runs of each method"] + [str(len(_ends(records, "mgda", 0, n))) for n in noises]]
    for solver, lam in product(SOLVERS, LAMS):
        rows.append([_label(solver, lam)])
        for noise in noises:
            ends = _ends(records, solver, lam, noise)
            optimum = sum(math.dist(end, landscape.optimum) < REACHED for end in ends)
            front = sum(landscape.distance_to_front(end) < REACHED for end in ends)
            rows[-1].append(f"{optimum} ({front})")
    return markdown(["", *(f"σ = {noise:g}" for noise in noises)], rows)


def noiseless_table(records: Sequence[Record]) -> str:
    rows = [
        [_label(solver, lam), *(_point(end) for end in _ends(records, solver, lam, 0))]
        for solver, lam in product(SOLVERS, LAMS)
    ]
    return markdown(["σ = 0", *(f"from ({x1:g}, {x2:g})" for x1, x2 in STARTS)], rows)


def stopping_table(records: Sequence[Record]) -> str:
    """Compare where early stopping would have ended each run with where the run did end."""
    rows = []
    for title, noisy in [("without noise", False), ("with noise", True)]:
        some = [record for record in records if (record["noise"] > 0) == noisy]
        stopped = [record for record in some if record["stop_step"] is not None]
        gaps = [math.dist(record["stop_point"], record["end"]) for record in stopped]
        changed = sum(_outcome(r["stop_point"]) != _outcome(r["end"]) for r in stopped)
        counts = map(str, [len(some), len(stopped), changed])
        rows.append([title, *counts, f"{max(gaps, default=0):.2f}"])
    return markdown(["", "runs", "would stop", "outcome changes", "largest gap to the end"], rows)


def tables(records: Sequence[Record]) -> list[str]:
    return [outcome_table(records), noiseless_table(records), stopping_table(records)]


def _ends(records: Sequence[Record], solver: str, lam: float, noise: float) -> list[Any]:
    some = [r for r in records if (r["solver"], r["lam"], r["noise"]) == (solver, lam, noise)]
    return [record["end"] for record in sorted(some, key=lambda r: STARTS.index(to_run(r).start))]


def _outcome(point: Any) -> tuple[bool, bool]:
    on_front = built_in().distance_to_front(point) < REACHED
    return on_front, math.dist(point, built_in().optimum) < REACHED


def _label(solver: str, lam: float) -> str:
    return SOLVERS[solver] + (" + MSOO" if lam else "")


def _point(point: Sequence[float]) -> str:
    return "({:.2f}, {:.2f})".format(*(round(number, 2) + 0.0 for number in point))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--noise", type=float, nargs="+", default=NOISES)
    parser.add_argument("--seeds", type=int, default=5, help="how many, counted from 0")
    parser.add_argument("--lr", type=float, default=0.002)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--batch", type=int, default=250, help="runs that advance together")
    parser.add_argument("--records", type=Path, default=RECORDS)
    args = parser.parse_args(argv)
    schedule = Schedule(lr=args.lr, steps=args.steps, stop_early=False)
    for lam in LAMS:
        run_missing(args.records, planned(lam, args.noise, args.seeds), schedule, args.batch)
    print(*tables(read(args.records, schedule)), sep="\n\n")


if __name__ == "__main__":
    main()
