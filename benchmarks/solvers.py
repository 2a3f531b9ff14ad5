"""Time each solve, and measure its exactness, beside TorchJD's.

    python -m benchmarks.solvers [SOLVER ...]

Both get the same float64 problems, on one thread: Gaussian Jacobians whose rows' norms span two
powers of ten. Each side is handed its input (Gramian, rows or loss values) ready made.
Our solvers of rows overwrite them, so there both sides' times include making a copy.
TorchJD's CAGrad requires cvxpy, and its Nash-MTL also `pip install ecos`, which needs a compiler.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchjd import aggregation, scalarization

import gradcombine as gc
from benchmarks import recording
from benchmarks.measuring import interleaved, markdown
from benchmarks.residuals import RESIDUALS, Array

COUNTS = (2, 3, 10, 40, 200)
PROBLEMS = 5
# Solvers of rows do work in each coordinate, so they get more of them.
ROW_WIDTH = 10_000

# For n losses: ours, theirs, and which of a case's tensors theirs takes.
PAIRS: dict[str, Callable[[int], tuple[gc.Solver, Any, str]]] = {
    "mgda": lambda n: (gc.MGDA(), aggregation.MGDAWeighting(), "gramian"),
    "fairgrad": lambda n: (gc.FairGrad(0.5), aggregation.FairGradWeighting(0.5), "gramian"),
    "cagrad": lambda n: (gc.CAGrad(0.5), aggregation.CAGradWeighting(0.5), "gramian"),
    "nash-mtl": lambda n: (gc.NashMTL(None), aggregation.NashMTL(n, max_norm=0), "rows"),
    "upgrad": lambda n: (gc.UPGrad(), aggregation.UPGradWeighting(), "gramian"),
    "dualproj": lambda n: (gc.DualProj(), aggregation.DualProjWeighting(), "gramian"),
    "imtl-g": lambda n: (gc.IMTLG(), aggregation.IMTLGWeighting(), "gramian"),
    "config": lambda n: (gc.ConFIG(), aggregation.ConFIG(), "rows"),
    "aligned-mtl": lambda n: (gc.AlignedMTL(), aggregation.AlignedMTLWeighting(), "gramian"),
    "pcgrad": lambda n: (gc.PCGrad(), aggregation.PCGradWeighting(), "gramian"),
    "gradvac": lambda n: (gc.GradVac(), aggregation.GradVacWeighting(), "gramian"),
    "pcd": lambda n: (gc.PCD(), aggregation.PCDWeighting(), "gramian"),
    "krum": lambda n: (gc.Krum(0), aggregation.KrumWeighting(0), "gramian"),
    "cr-mogm": lambda n: (
        gc.CRMOGM("mgda"),
        aggregation.CRMOGMWeighting(aggregation.MGDAWeighting()),
        "gramian",
    ),
    "excessmtl": lambda n: (gc.ExcessMTL(), aggregation.ExcessMTLWeighting(), "rows"),
    "graddrop": lambda n: (gc.GradDrop(), aggregation.GradDrop(), "rows"),
    "trimmed-mean": lambda n: (gc.TrimmedMean(1), aggregation.TrimmedMean(1), "rows"),
    "rlw": lambda n: (gc.RLW(), scalarization.Random(), "losses"),
    "dwa": lambda n: (gc.DWA(), scalarization.DWA(), "losses"),
    "famo": lambda n: (gc.FAMO(), scalarization.FAMO(n).double(), "losses"),
    "uncertainty": lambda n: (gc.Uncertainty(), scalarization.UW(n).double(), "losses"),
    "imtl-l": lambda n: (gc.IMTLL(), scalarization.IMTLL(n).double(), "losses"),
    "geometric-mean": lambda n: (gc.GeometricMean(), scalarization.GeometricMean(), "losses"),
    "stch": lambda n: (gc.STCH(1), scalarization.STCH(1), "losses"),
    "cosmos": lambda n: (gc.COSMOS(1), scalarization.COSMOS(1, _even(n)), "losses"),
    "pbi": lambda n: (gc.PBI(5), scalarization.PBI(5, _even(n)), "losses"),
}
NEED_THREE = ("krum", "trimmed-mean")


@dataclass
class Case:
    rows: Tensor
    gramian: Tensor
    losses: Tensor

    def __post_init__(self) -> None:
        self.arrays = self.losses.detach().numpy(), self.gramian.numpy()

    def direction(self, answer: Tensor | Array) -> Array:
        """Return an answer as a direction; the rows are wider than they are many."""
        vector = np.asarray(answer, dtype=np.float64)
        return vector @ self.rows.numpy() if len(vector) == len(self.rows) else vector


def make_case(count: int, width: int, seed: int) -> Case:
    rng = np.random.default_rng([count, seed])
    rows = rng.normal(size=(count, width)) / width**0.5 * 10 ** rng.uniform(-1, 1, (count, 1))
    losses = torch.tensor(rng.uniform(0.5, 2, count), requires_grad=True)
    return Case(torch.tensor(rows), torch.tensor(rows @ rows.T), losses)


def our_solve(solver: gc.Solver, count: int) -> Callable[[Case], Any]:
    state, memory = dict(solver.initial_state(count)), torch.zeros(count, ROW_WIDTH).double()
    names, everyone, ones = [f"{i}" for i in range(count)], np.ones(count, bool), np.ones(count)

    def solve(case: Case) -> Any:
        losses, gramian = case.arrays
        problem = gc.Problem(
            losses=losses,
            gramian=gramian,
            names=names,
            taking_part=everyone,
            priorities=ones,
            entropy=(0,),
        )
        if solver.needs == "rows":
            problem.blocks = lambda: iter([SimpleNamespace(rows=case.rows.clone(), memory=memory)])
        solution = solver.solve(problem, state)
        state.update(solution.state)
        return solution.weights

    return solve


def their_solve(method: Any, takes: str, copy: bool) -> Callable[[Case], Any]:
    if takes == "losses":  # Their weights are the scalar's gradient.
        return lambda case: torch.autograd.grad(method(case.losses), case.losses)[0]
    if copy:
        return lambda case: method(case.rows.clone())
    return lambda case: method(getattr(case, takes))


def compare(name: str, count: int) -> dict[str, Any]:
    """Return our time, TorchJD's as a multiple of it, and each side's worst residual."""
    solver, method, takes = PAIRS[name](count)
    width = ROW_WIDTH if solver.needs == "rows" else 2 * count + 1
    cases = [make_case(count, width, seed) for seed in range(PROBLEMS if count <= 40 else 2)]
    solves = [our_solve(solver, count), their_solve(method, takes, solver.needs == "rows")]
    answers = [[solve(case) for case in cases] for solve in solves]
    jobs = {side: _over(cases, solve) for side, solve in enumerate(solves)}
    seconds = interleaved(jobs, rounds=1)
    if (slowest := max(float(times[0]) for times in seconds.values())) < 1:
        seconds = interleaved(jobs, rounds=7 if slowest < 0.1 else 3, calls=1 + int(0.01 / slowest))
    ratio, ours = np.median(seconds[1] / seconds[0]), np.median(seconds[0]) / len(cases)
    residuals = [
        max(
            RESIDUALS[name](case.rows.numpy(), case.direction(answer))
            for case, answer in zip(cases, side, strict=True)
        )
        for side in answers
        if name in RESIDUALS
    ]
    return {"seconds": ours, "ratio": ratio, "residuals": [float(each) for each in residuals]}


def tables(figures: Any) -> str:
    counts = sorted({count for row in figures.values() for count in row}, key=int)

    def table(names: list[str], cell: Callable[[Any], str]) -> str:
        rows = [
            [f"`{name}`", *(cell(figures[name][n]) if n in figures[name] else "–" for n in counts)]
            for name in names
        ]
        return markdown(["Solver", *(f"{count} losses" for count in counts)], rows)

    times = table(list(figures), lambda x: f"{1e6 * x['seconds']:,.0f} µs, {x['ratio']:,.1f}×")
    residuals = table(
        [name for name in figures if name in RESIDUALS],
        lambda x: " / ".join(f"{residual:.0e}" for residual in x["residuals"]),
    )
    return (
        f"Our time, and how many times faster than TorchJD that is:\n\n{times}\n\n"
        f"The worst residual of the optimality conditions, ours / TorchJD's:\n\n{residuals}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time each solve beside TorchJD's.")
    parser.add_argument("solvers", nargs="*", help=f"any of {', '.join(PAIRS)}")
    parser.add_argument("--counts", type=int, nargs="+", default=COUNTS, metavar="N")
    arguments = parser.parse_args()
    if unknown := set(arguments.solvers) - set(PAIRS):
        parser.error(f"unknown solvers {sorted(unknown)}; choose from {', '.join(PAIRS)}")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")

    figures = {}
    for name in arguments.solvers or PAIRS:
        print(f"Timing {name}", file=sys.stderr)
        counts = [count for count in arguments.counts if count > 2 or name not in NEED_THREE]
        figures[name] = {str(count): compare(name, count) for count in counts}
    if not arguments.solvers and arguments.counts == COUNTS:
        recording.save("solvers", figures, "torchjd")
    print(tables(figures))


def _over(cases: list[Case], solve: Callable[[Case], Any]) -> Callable[[], object]:
    return lambda: [solve(case) for case in cases]


def _even(count: int) -> Tensor:
    return torch.full((count,), 1 / count, dtype=torch.float64)


if __name__ == "__main__":
    main()
