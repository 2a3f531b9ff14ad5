"""Solvers that users state as convex programmes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from ._base import Array, Problem, Solution, Solver, State
from ._geometry import lapack, make_definite, norms_and_cosines, resolution

_TOLERANCES = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


@dataclass(frozen=True)
class CvxpySolver(Solver):
    """Take the weights from a convex programme, which is compiled once and re-solved each step.

    ``cp.quad_form(x, gramian)`` is the squared norm of the step with weights x, its ``cp.sqrt`` is
    the norm, and ``gramian @ weights`` holds each loss's gain. An infeasible or unbounded
    programme raises a ``ValueError``.

    Args:
        program: A function of the cvxpy expressions ``(weights, gramian, losses)`` that returns a
            ``cp.Problem``. They cover the surrogates that take part in the step; the function
            is called again when their number is new.

    Raises:
        ModuleNotFoundError: cvxpy is not installed. gradcombine installs it on Python 3.14 only.

    Example:
        MGDA would give the longer gradient a weight of 0.01. This keeps each at 0.1 or more.

        >>> import cvxpy as cp
        >>> import torch
        >>> from gradcombine import MSOO, CvxpySolver
        >>> def floored_mgda(weights, gramian, losses):
        ...     objective = cp.Minimize(cp.quad_form(weights, gramian))
        ...     return cp.Problem(objective, [cp.sum(weights) == 1, weights >= 0.1])
        >>> x = torch.ones(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), CvxpySolver(floored_mgda), lam=0)
        >>> opt.step([x[0], 10 * x[1]])
        >>> opt.report.effective_weights.round(2)
        array([0.9, 0.1])
    """

    program: Callable[[Any, Any, Any], Any]
    _compiled: dict[int, _Compiled] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        if find_spec("cvxpy") is None:
            raise ModuleNotFoundError(
                "CvxpySolver requires cvxpy, which is not installed. gradcombine installs it on "
                "Python 3.14 only, because its dependencies osqp and qdldl have no wheels for "
                "Python 3.15. Use Python 3.14, or build it with `pip install cvxpy`. No other "
                "solver requires it.",
                name="cvxpy",
            )
        if not callable(self.program):
            raise TypeError(
                "CvxpySolver takes a function of (weights, gramian, losses) that returns a "
                f"cvxpy Problem, not {self.program!r}."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # A compiled problem holds native objects, which cannot be copied or pickled.
        return type(self), (self.program,)

    def solve(self, problem: Problem, state: State) -> Solution:
        count = len(problem.losses)
        if count not in self._compiled:
            self._compiled[count] = _Compiled(self.program, count)
        return self._compiled[count].solve(problem)


class _Compiled:
    """A user's programme for one number of losses."""

    def __init__(self, program: Callable[[Any, Any, Any], Any], count: int) -> None:
        import cvxpy as cp

        self.weights = cp.Variable(count, name="weights")
        self.gramian = cp.Parameter((count, count), name="gramian", symmetric=True)
        self.factor = cp.Parameter((count, count), name="factor")
        self.losses = cp.Parameter(count, name="losses")
        stated = program(self.weights, self.gramian, self.losses)
        if not isinstance(stated, cp.Problem):
            raise TypeError(
                f"CvxpySolver's program returned {stated!r}. "
                "Return cp.Problem(objective, constraints)."
            )
        self.problem = cp.Problem(
            self._factored(stated.objective), list(map(self._factored, stated.constraints))
        )
        if not any(variable is self.weights for variable in self.problem.variables()):
            raise ValueError("CvxpySolver's program must use the weights that it is given.")
        if not self.problem.is_dcp(dpp=True):
            raise ValueError(
                "CvxpySolver's program is not convex by cvxpy's DCP and DPP rules. Write the "
                "step's squared norm as cp.quad_form(weights, gramian), and do not multiply the "
                "Gramian or the losses by each other."
            )
        self.scale_free = self._is_scale_free()

    def solve(self, problem: Problem) -> Solution:
        import cvxpy as cp

        gramian = problem.gramian
        if self.scale_free:
            gramian = gramian / gramian.diagonal().max()
        norms, cosines = norms_and_cosines(gramian)
        factor = lapack().dpotrf(make_definite(cosines, resolution(problem))[0])[0] * norms
        self._assign(gramian, factor, problem.losses)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            try:
                # A warm start would be state that checkpoints do not hold.
                self.problem.solve(cp.CLARABEL, warm_start=False, **_TOLERANCES)
            except cp.SolverError as error:
                raise ValueError(
                    "cvxpy could not solve CvxpySolver's program. The gradients' norms run from "
                    f"{norms.min():.3g} to {norms.max():.3g}; normalize=True brings them to 1."
                ) from error
        status = self.problem.status
        if status not in cp.settings.SOLUTION_PRESENT:
            cure = "Loosen its constraints" if "infeasible" in status else "Bound the weights"
            raise ValueError(
                f"CvxpySolver's program is {status} for the losses {list(problem.names)}. {cure}."
            )
        fallback = None
        if status != cp.OPTIMAL:
            fallback = f"cvxpy stopped short of its tolerance ({status}); its weights were used."
        return Solution(np.array(self.weights.value), fallback=fallback)

    def _assign(self, gramian: Array, factor: Array, losses: Array) -> None:
        self.gramian.value, self.factor.value, self.losses.value = gramian, factor, losses

    def _factored(self, node: Any) -> Any:
        """Restate quadratic forms in the Gramian through its factor, as cvxpy's parameters need."""
        import cvxpy as cp

        if self._is_squared_norm(node):
            return cp.sum_squares(self.factor @ self._factored(node.args[0]))
        if not node.args:
            return node
        is_root = getattr(getattr(node, "p", None), "value", None) == 0.5
        if is_root and self._is_squared_norm(node.args[0]):
            return cp.norm(self.factor @ self._factored(node.args[0].args[0]))
        return node.copy([self._factored(argument) for argument in node.args])

    def _is_squared_norm(self, node: Any) -> bool:
        from cvxpy.atoms.quad_form import QuadForm

        return isinstance(node, QuadForm) and node.args[1] is self.gramian

    def _is_scale_free(self) -> bool:
        """Say whether scaling the gradients only scales the objective and each constraint.

        The answer is then the same at any scale, so the programme can be solved at the one that
        suits the solver's absolute tolerances.
        """
        if len(self.problem.variables()) > 1:
            return False
        rng, count = np.random.default_rng(0), self.weights.size
        factor, losses = rng.uniform(1, 2, (count, count)), rng.uniform(1, 2, count)
        self.weights.value = rng.uniform(1, 2, count)
        parts = [self.problem.objective, *self.problem.constraints]

        def values(scale: float) -> list[Array]:
            self._assign(scale**2 * factor.T @ factor, scale * factor, losses)
            with np.errstate(all="ignore"):
                return [np.concatenate([np.ravel(side.value) for side in p.args]) for p in parts]

        tiny = 2.0**-60
        return all(
            any(
                np.allclose([low / tiny**degree, high * tiny**degree], middle, rtol=1e-9, atol=0)
                for degree in (0, 1, 2, 4)
            )
            for low, middle, high in zip(values(tiny), values(1), values(1 / tiny), strict=True)
        )
