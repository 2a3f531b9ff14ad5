"""MoCo: MGDA on running means of the gradients."""

from dataclasses import dataclass

import numpy as np

from ._base import Problem, Solution, Solver, State
from ._blocks import OnDevices, total_on_host
from ._checks import check_number
from ._registry import register_solver
from ._simplex import project_on_simplex, share_out


@register_solver("moco")
@dataclass(frozen=True)
class MoCo(Solver):
    """Track each gradient with a running mean, and move weights towards the means' MGDA solution.

    With Y the means, ``w ← Π(w - γ_t(YYᵀ + ρI)w)``, where Π projects on the simplex, and the step
    is ``Yᵀw``. This removes the bias that small batches give MGDA. γ is not scale-free: lower it
    if gradient norms are far above 1. Y takes one copy of the model for each loss.

    Its name is ``"moco"``. It has no weights to report. LibMTL uses a softmax in place of the
    projection.

    Fernando et al. 2023, [Mitigating Gradient Bias in Multi-objective Learning: A Provably
    Convergent Approach](https://openreview.net/forum?id=dLAYGdKTi2).

    Args:
        beta: The new gradient's share in the mean at step t is ``beta / t**beta_decay``.
        beta_decay: See ``beta``.
        gamma: The weights' step size at step t is ``gamma / t**gamma_decay``.
        gamma_decay: See ``gamma``.
        rho: How strongly the weights are pulled towards equal.

    Example:
        The weights move from (0.5, 0.5) to (0.7, 0.3), in favour of the shorter gradient.

        >>> import torch
        >>> from gradcombine import MSOO, MoCo
        >>> x = torch.ones(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), MoCo(beta=1), lam=0)
        >>> opt.backward([x[0], 3 * x[1]])
        >>> x.grad
        tensor([0.7000, 0.9000])
    """

    beta: float = 0.5
    beta_decay: float = 0.5
    gamma: float = 0.1
    gamma_decay: float = 0.5
    rho: float = 0.0

    needs = "rows"
    gives_weights = False
    _reads_rows_once = True

    def __post_init__(self) -> None:
        check_number(self, "beta", above=0, at_most=1)
        for option in ("beta_decay", "gamma", "gamma_decay", "rho"):
            check_number(self, option, at_least=0)

    def initial_state(self, count: int) -> State:
        return {"weights": np.ones(count) / count, "steps": np.zeros(count)}

    def solve(self, problem: Problem, state: State) -> Solution:
        steps = state["steps"] + 1
        shares = OnDevices((self.beta / steps**self.beta_decay)[:, None])
        means = []
        for block in problem.blocks():
            rows = block.rows
            means.append(block.memory.lerp_(rows, shares.like(rows)))
        gramian = total_on_host(mean @ mean.T for mean in means)

        weights, held = share_out(state["weights"], problem)
        rate = self.gamma / steps.max() ** self.gamma_decay
        weights = project_on_simplex(weights - rate * (gramian.dot(weights) + self.rho * weights))
        factors = OnDevices(weights * problem.priorities)
        return Solution(
            state={"weights": held * weights, "steps": steps},
            direction=[factors.like(mean) @ mean for mean in means],
            memory=means,
        )
