"""DB-MTL: dual balancing, of the losses' scales and of their gradients' norms."""

from dataclasses import dataclass

import numpy as np

from ._base import Problem, Solution, Solver, State
from ._blocks import OnDevices, total_on_host
from ._checks import check_number, positive_losses
from ._registry import register_solver


@register_solver("db-mtl")
@dataclass(frozen=True)
class DBMTL(Solver):
    """Add up running means of the log-losses' gradients, each stretched to the longest one's norm.

    Rescaling a loss changes nothing. Needs positive losses, and one copy of the model for each.
    The means start at zero, with no bias correction.

    Its name is ``"db-mtl"``. It has no weights to report.

    Lin et al. 2023, [Dual-Balancing for Multi-Task Learning](https://arxiv.org/abs/2308.12029).

    Args:
        beta: The old mean's share at step t is ``beta / t**beta_decay``.
        beta_decay: See ``beta``.

    Example:
        A factor of 1000 on a loss makes no difference.

        >>> import torch
        >>> from gradcombine import MSOO, DBMTL
        >>> x = torch.ones(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), DBMTL(beta=0), lam=0)
        >>> opt.backward([x[0], 1000 * x[1]])
        >>> x.grad
        tensor([1., 1.])
    """

    beta: float = 0.9
    beta_decay: float = 0.0

    needs = "rows"
    gives_weights = False
    _reads_rows_once = True

    def __post_init__(self) -> None:
        check_number(self, "beta", at_least=0, below=1)
        check_number(self, "beta_decay", at_least=0)

    def initial_state(self, count: int) -> State:
        return {"steps": np.zeros(count)}

    def solve(self, problem: Problem, state: State) -> Solution:
        losses, steps = positive_losses("DB-MTL", problem), state["steps"] + 1
        kept = self.beta / steps**self.beta_decay
        shares = OnDevices(np.stack([kept, (1 - kept) / losses])[:, :, None])
        means = []
        for block in problem.blocks():
            rows = block.rows
            old, new = shares.like(rows)
            means.append(block.memory.mul_(old).addcmul_(rows, new))
        norms = np.sqrt(total_on_host(mean.square().sum(dim=1) for mean in means))
        stretches = np.divide(norms.max(), norms, out=np.zeros(len(norms)), where=norms > 0)
        factors = OnDevices(stretches * problem.priorities)
        direction = [factors.like(mean) @ mean for mean in means]
        return Solution(state={"steps": steps}, direction=direction, memory=means)
