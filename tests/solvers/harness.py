"""Runs a solver on explicit Jacobians, with no optimizer, and makes awkward ones."""

from types import SimpleNamespace

import numpy as np
import torch

from gradcombine import Problem, solver_names
from gradcombine.solvers._registry import as_solver

# Other tests register solvers of their own.
NAMES = [n for n in solver_names() if type(as_solver(n)).__module__.startswith("gradcombine.")]

A = np.array([[-4.0, 1, 1], [6, 1, 1]])
B = np.array([[2.0, 0, 1, 0], [-1, 1, 0, 1], [-1, -2, 3, 1]])

FULL_RANK = ("independent", "square", "aligned")
DEGENERATE = ("duplicate", "parallel", "opposite", "low-rank", "low-rank-downhill", "sum-to-zero")


def jacobian(kind, count, seed=0, decades=0.0):
    """Return gradients of a kind, with norms spread over ``decades`` powers of ten each way."""
    rng = np.random.default_rng([seed, count])
    widths = {"square": count, "low-rank": count // 3 + 1, "low-rank-downhill": count // 2 + 1}
    rows = rng.normal(size=(count, widths.get(kind, 2 * count + 1)))
    if kind == "aligned":
        rows = 0.05 * rows + rows[0]
    elif kind == "duplicate":
        rows[-1] = rows[0]
    elif kind == "parallel":
        rows = np.outer(rng.uniform(1, 3, count), rows[0])
    elif kind == "opposite":
        rows[-1] = -rows[0]
    elif kind == "low-rank-downhill":
        rows[:, 0] = 0.5 + abs(rows[:, 0])
    elif kind == "sum-to-zero" and count > 1:
        rows -= rows.mean(axis=0)
    return rows * 10.0 ** rng.permutation(np.linspace(-decades, decades, count))[:, None]


def jacobians(kinds, counts=(2, 3, 6), decades=(0, 12), seeds=(0, 1)):
    return [jacobian(k, n, s, d) for k in kinds for n in counts for d in decades for s in seeds]


class Run:
    """One solver over several steps. ``step`` returns the direction, and keeps the solution."""

    def __init__(self, solver, dtype=np.float64, seed=0):
        self.solver, self.dtype, self.seed = as_solver(solver), dtype, seed
        self.state, self.memory, self.steps = None, None, 0

    def step(self, rows, losses=None, priorities=None, cross=None):
        rows = np.asarray(rows, dtype=self.dtype)
        count = len(rows)
        parts = torch.tensor(rows).split(rows.shape[1] // 2 + 1, dim=1)
        if self.state is None:
            self.state = dict(self.solver.initial_state(count))
            self.memory = [torch.zeros_like(part) for part in parts]
        gramian = (rows @ rows.T).astype(np.float64)
        problem = Problem(
            losses=np.arange(1.0, count + 1) if losses is None else np.array(losses, dtype=float),
            gramian=np.empty((0, 0)) if self.solver.needs == "losses" else gramian,
            names=[f"loss_{index}" for index in range(count)],
            taking_part=np.ones(count, dtype=bool),
            priorities=np.ones(count) if priorities is None else np.array(priorities, dtype=float),
            eps=float(np.finfo(self.dtype).eps),
            blocks=lambda: (
                SimpleNamespace(rows=part.clone(), memory=memory.clone())
                for part, memory in zip(parts, self.memory, strict=True)
            ),
            entropy=(self.seed, self.steps),
            cross_gramian=cross,
        )
        # Any solver that writes to its arguments fails here.
        self.state = {key: np.array(value) for key, value in self.state.items()}
        for array in (problem.losses, problem.gramian, problem.priorities, *self.state.values()):
            array.flags.writeable = False

        solution = self.solver.solve(problem, self.state)
        self.state.update(solution.state)
        self.memory, self.steps = solution.memory or self.memory, self.steps + 1
        self.weights, self.fallback = solution.weights, solution.fallback
        if solution.weights is None:
            return torch.cat(solution.direction).double().numpy()
        return solution.weights @ rows.astype(np.float64)


def solved(solver, rows, losses=None, steps=1, **options):
    """Return the run after some steps on the same problem, with its last ``direction``."""
    run = Run(solver, **options)
    for _ in range(steps):
        run.direction = run.step(rows, losses)
    return run


def norms_of(rows):
    return np.linalg.norm(rows, axis=1)


def projections(rows, direction):
    """Return the direction's component along each gradient."""
    return rows @ direction / norms_of(rows)


def mass(rows, weights):
    """Return the size of the terms in a step, which is what its rounding error is relative to."""
    return abs(weights) @ norms_of(rows)


def assert_close(actual, expected, tolerance=1e-9):
    """Compare two vectors relative to the expected one's length."""
    assert np.linalg.norm(actual - np.asarray(expected)) <= tolerance * np.linalg.norm(expected)
