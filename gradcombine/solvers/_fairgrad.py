"""FairGrad: α-fair allocation of the step among the losses."""

import math
from dataclasses import dataclass

import numpy as np

from ._base import Array, Problem, Solution, Solver, State
from ._checks import check_number
from ._geometry import (
    is_all_ridge,
    lapack,
    make_definite,
    nonnegative_minimum,
    norms_and_cosines,
    pair,
    resolution,
)
from ._registry import register_solver

_MAX_STEPS = 200
STATIONARY_FALLBACK = (
    "The gradients cancel (a Pareto-stationary point), where no fair step exists. "
    "A small ridge was added to the Gramian to keep the weights finite."
)


@register_solver("fairgrad")
@dataclass(frozen=True)
class FairGrad(Solver):
    """Share the step α-fairly among the losses, so that every one of them falls.

    Finds the ``w > 0`` with ``Kw = w^(-1/α)``, where K is the Gramian. The weights are used as
    solved: the authors' code also multiplies them by n and clips the step. No solution exists
    at a Pareto-stationary point; there a small ridge is added, which `report.fallback` records.

    Its name is ``"fairgrad"``. This is the default solver. It uses Newton's method. TorchJD 0.18
    uses least squares, and takes α = 0 to be the mean.

    Ban and Ji 2024, [Fair Resource Allocation in Multi-Task
    Learning](https://arxiv.org/abs/2402.15638).

    Args:
        alpha: 0 is the sum, 1 is Nash-MTL (a step of length √n, always), and large values
            approach MGDA's direction. Gradients k times longer give a step
            ``k^((1-α)/(1+α))`` times longer.

    Example:
        A gradient that is 8 times longer gets only twice the step.

        >>> import torch
        >>> from gradcombine import MSOO, FairGrad
        >>> x = torch.ones(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), FairGrad(alpha=0.5), lam=0)
        >>> opt.backward([x[0], 8 * x[1]])
        >>> x.grad
        tensor([1., 2.])
    """

    alpha: float = 0.5

    def __post_init__(self) -> None:
        check_number(self, "alpha", at_least=0)

    def solve(self, problem: Problem, state: State) -> Solution:
        return solve_fair(problem, self.alpha)


def solve_fair(problem: Problem, alpha: float) -> Solution:
    """Solve ``Kw = w^(-1/α)``."""
    if alpha == 0:
        return Solution(np.ones(len(problem.gramian)))
    if len(problem.gramian) == 2:
        return _solve_pair(*pair(problem.gramian), alpha, resolution(problem))
    norms, cosines = norms_and_cosines(problem.gramian)
    cosines, ridge = make_definite(cosines, resolution(problem))
    lengths, converged = _newton(cosines, norms ** ((1 - alpha) / (1 + alpha)), alpha)
    fallback = None
    if ridge and _is_stationary(lengths, cosines, ridge):
        fallback = STATIONARY_FALLBACK
    elif not converged:
        fallback = f"The fair weights did not converge in {_MAX_STEPS} steps; the last were used."
    return Solution(lengths / norms, fallback=fallback)


def _is_stationary(lengths: Array, cosines: Array, ridge: float) -> bool:
    """Say whether some of the gradients cancel, so that their gains come from the ridge alone."""
    if (ridge * lengths < 0.1 * cosines.dot(lengths)).all():
        return False
    # Norms that are far apart can also leave a gain that small, so ask the directions alone.
    return is_all_ridge(nonnegative_minimum(cosines, np.ones(len(lengths))), cosines, ridge)


def _newton(cosines: Array, alone: Array, alpha: float) -> tuple[Array, bool]:
    """Find the lengths y at which ``Cy`` equals the gains ``alone·(y/alone)^(-1/α)``.

    ``alone`` is the answer for orthogonal gradients. The root minimises a convex potential.
    """
    solve = lapack().dposv
    stretch = float(alone.dot(alone) / alone.dot(cosines).dot(alone)) ** (1 / (1 + alpha))
    lengths, gains = alone * stretch**alpha, alone / stretch
    # Multiplied through by α, so that each step only rewrites the Hessian's diagonal.
    hessian = alpha * cosines
    diagonal = hessian.reshape(-1)[:: len(alone) + 1]
    base, last_size = diagonal.copy(), math.inf
    for _ in range(_MAX_STEPS):
        residual = gains - cosines.dot(lengths)
        np.add(base, gains / lengths, out=diagonal)
        change = solve(hessian, residual)[1] * alpha / lengths
        size = max(map(abs, change.tolist())) * (1 + 1 / alpha)
        if size < 1e-7:
            return lengths * (1 + change), True
        if size > last_size / 2:
            noise = 1e-15 * (abs(cosines).dot(lengths) + gains / alpha)
            if (abs(residual) <= noise).all():
                return lengths, True
        last_size = size
        if size < 0.9:  # The Hessian changes so little that the full step is safe.
            change += 1
            lengths, gains = lengths * change, gains * change ** (-1 / alpha)
        else:
            lengths, gains = _long_step(cosines, alone, alpha, lengths, gains, change)
    return lengths, False


def _long_step(
    cosines: Array, alone: Array, alpha: float, lengths: Array, gains: Array, change: Array
) -> tuple[Array, Array]:
    """Follow the curve that ties each length to its gain, halving until the potential falls.

    The step is linear in whichever of the two is larger, so both stay positive and either can
    cross many orders of magnitude at once. A step that is linear in the lengths takes hundreds
    of iterations when the norms are far apart.
    """
    long, gainful = np.maximum(lengths / alone, 1.0), np.maximum(gains / alone, 1.0)
    position = (long - 1) - alpha * (gainful - 1)
    move = change * long * gainful
    before = _potential(cosines, alone, alpha, lengths, np.log(long) - alpha * np.log(gainful))
    noise = 1e-15 * (abs(before) + lengths.sum() ** 2)
    for _ in range(_MAX_STEPS):
        moved = position + move
        logs = np.log1p(np.maximum(moved, 0.0)) - alpha * np.log1p(np.maximum(-moved, 0.0) / alpha)
        # The floor keeps a negligible length from underflowing to zero.
        lengths = alone * np.exp(np.maximum(logs, -200.0))
        if _potential(cosines, alone, alpha, lengths, logs) <= before + noise:
            break
        move = move / 2
    return lengths, alone * np.exp(np.maximum(logs / -alpha, -200.0))


def _potential(cosines: Array, alone: Array, alpha: float, lengths: Array, logs: Array) -> float:
    """Return ``½yᵀCy - ∫gains·dy``, given ``logs = log(y/alone)``."""
    power = 1 - 1 / alpha
    integrals = np.expm1(power * logs) / power if power else logs
    return float(lengths.dot(cosines).dot(lengths) / 2 - (alone * alone).dot(integrals))


def _solve_pair(first: float, second: float, cosine: float, alpha: float, floor: float) -> Solution:
    """Reduce two losses to one equation, in the log-ratio of their lengths or of their gains.

    Either ratio is ``m(x) = (x + a)/(1 + ax)`` of the other, with ``a = |cosine|``: the gains'
    of the lengths' when the gradients agree, and the reverse when they conflict. The equation is
    then concave, so Newton's method climbs to its root with no safeguard.
    """
    fallback = None
    if cosine < floor - 1:
        cosine, fallback = floor - 1, STATIONARY_FALLBACK
    target = (1 - alpha) * math.log(second / first)
    swapped = target < 0
    if swapped:
        first, second, target = second, first, -target
    overlap = abs(cosine)
    direct, mapped = (1.0, alpha) if cosine >= 0 else (alpha, 1.0)
    log_ratio = 0.0
    for _ in range(_MAX_STEPS):
        inverse = math.exp(-log_ratio)
        above, below = 1 + overlap * inverse, inverse + overlap
        slope = direct + mapped * (1 - overlap**2) * inverse / (above * below)
        step = (target - direct * log_ratio - mapped * math.log(above / below)) / slope
        log_ratio += step
        if step <= 1e-9:
            break
    inverse = math.exp(-log_ratio)
    above, below = 1 + overlap * inverse, inverse + overlap
    # The first's length and the second's gain, as shares of the second's length.
    if cosine >= 0:
        share, gain = inverse, above
    else:
        share, gain = below / above, (1 - overlap) * (1 + overlap) / above
    length = second ** ((1 - alpha) / (1 + alpha)) * gain ** (-alpha / (1 + alpha))
    weights = [length * share / first, length / second]
    return Solution(np.array(weights[::-1] if swapped else weights), fallback=fallback)
