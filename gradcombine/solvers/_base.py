"""The one interface between the optimizer and every solver."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

type Array = NDArray[np.float64]
type Flags = NDArray[np.bool_]
type State = Mapping[str, Array]
"""A solver's state: float64 arrays by name, as ``Solver.initial_state`` describes them."""
type Needs = Literal["losses", "gramian", "rows"]


class RowBlock(Protocol):
    """Some of the model's coordinates, as real matrices with a row for each surrogate.

    Example:
        A solver with no weights, which takes each coordinate's median:

        >>> import torch
        >>> from gradcombine import MSOO, Solution, Solver
        >>> class Median(Solver):
        ...     needs, gives_weights = "rows", False
        ...
        ...     def solve(self, problem, state):
        ...         return Solution(direction=[b.rows.median(0).values for b in problem.blocks()])
        >>> x = torch.ones(1, requires_grad=True)
        >>> MSOO(torch.optim.SGD([x]), Median(), lam=0).backward([x, 2 * x, 9 * x])
        >>> x.grad
        tensor([2.])
    """

    @property
    def rows(self) -> Tensor:
        """The surrogates' gradients, in at least float32. The solver may overwrite them."""

    @property
    def memory(self) -> Tensor:
        """A copy of the last ``Solution.memory`` for these coordinates; zeros at first."""


@dataclass(kw_only=True)
class Problem:
    """What a solver is given: the m surrogates that take part in this solve, all finite.

    Exempt losses are never here. Nor is a surrogate whose gradient is known to be zero, so
    m can change from step to step.

    Attributes:
        losses: The surrogates' values, of shape (m,).
        gramian: Their gradients' inner products, (m, m), with a positive diagonal. It is
            empty for a solver that needs only ``"losses"``.
        names: The name of the loss behind each surrogate.
        taking_part: For each loss that is not exempt, whether it is among the m.
        priorities: For a solver that returns a direction, the factor on each surrogate's
            part in it. A solver that returns weights ignores them: they are applied for it.
        eps: The relative rounding error of the arithmetic that formed the Gramian.
        blocks: For a solver that needs ``"rows"``, gives the gradients block by block, in
            the same order at each call.
        entropy: What ``rng`` is seeded with.
        cross_gramian: For a solver that ``needs_two_batches``, the inner products of the odd
            micro-batches' gradients with the even ones', times 4: an estimate of the Gramian
            that noise does not bias. None unless each loss has a gradient in both halves.

    Example:
        MSOO builds these. To test a solver on its own, build one yourself:

        >>> import numpy as np
        >>> from gradcombine import MGDA, Problem
        >>> problem = Problem(
        ...     losses=np.ones(2),
        ...     gramian=np.diag([1.0, 3.0]),
        ...     names=["short", "long"],
        ...     taking_part=np.array([True, True]),
        ...     priorities=np.ones(2),
        ... )
        >>> MGDA().solve(problem, {}).weights
        array([0.75, 0.25])
    """

    losses: Array
    gramian: Array
    names: Sequence[str]
    taking_part: Flags
    priorities: Array
    eps: float = float(np.finfo(np.float64).eps)
    blocks: Callable[[], Iterator[RowBlock]] = lambda: iter(())
    entropy: Sequence[int] | None = None
    cross_gramian: Array | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        """Random numbers that are new at each solve, equal on all ranks, and resume exactly."""
        return np.random.default_rng(self.entropy)

    def select(self, option: str, values: ArrayLike) -> Array:
        """Return the m entries in use of an option that has one for each loss not exempt."""
        array = np.asarray(values, dtype=np.float64)
        if array.shape != self.taking_part.shape:
            raise ValueError(
                f"The solver's {option} has {array.size} entries, but there are "
                f"{self.taking_part.size} losses. Give one for each loss that is not exempt."
            )
        return array[self.taking_part]


@dataclass
class Solution:
    """What a solver returns: ``weights``, or else a ``direction``.

    Attributes:
        weights: One for each surrogate; the step follows the weighted sum of their gradients.
        state: The entries of the state that changed, in the shapes that ``solve`` was given.
        fallback: Why the method's own answer could not be had, and what stands in for it.
            It goes in the report, and the first one is a warning.
        direction: One vector for each block, from a solver that has no weights.
        memory: One matrix for each block, to come back as ``RowBlock.memory``.

    Example:
        >>> import numpy as np
        >>> Solution(np.full(2, 0.5), fallback="No answer was found, so this is the mean.").weights
        array([0.5, 0.5])
    """

    weights: Array | None = None
    state: State = field(default_factory=dict)
    fallback: str | None = None
    direction: Sequence[Tensor] | None = None
    memory: Sequence[Tensor] | None = None


class Solver:
    """A way to combine gradients. An instance holds options only; the optimizer holds its state.

    The optimizer saves that state in its checkpoints, and drops the changes of a skipped step.

    Attributes:
        needs: ``"losses"`` (values only, so one backward pass), ``"gramian"`` or ``"rows"``.
        gives_weights: False for a solver that returns a direction.
        coordinatewise: True for a solver of rows that treats each coordinate on its own and
            keeps no memory, so that it can run on a shard of the model.
        needs_two_batches: True for a solver of the Gramian that reads ``Problem.cross_gramian``.
            Each loss's gradient is then held in two halves, which takes twice the memory.

    Example:
        Weigh each loss by the share of its first value that is left:

        >>> import numpy as np
        >>> import torch
        >>> from gradcombine import MSOO, Solution, Solver
        >>> class Laggards(Solver):
        ...     needs = "losses"
        ...
        ...     def initial_state(self, count):
        ...         return {"first": np.zeros(count)}
        ...
        ...     def solve(self, problem, state):
        ...         first = np.where(state["first"] == 0, problem.losses, state["first"])
        ...         return Solution(problem.losses / first, state={"first": first})
        >>> x = torch.ones(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), Laggards(), lam=0)
        >>> for _ in range(2):
        ...     opt.step([x[0], 5 * x[1]])
        >>> opt.report.effective_weights.round(2)
        array([0.9, 0.5])
    """

    needs: Needs = "gramian"
    gives_weights: bool = True
    coordinatewise: bool = False
    needs_two_batches: bool = False

    def initial_state(self, count: int) -> State:
        """Return the state before the first solve, for ``count`` losses.

        Every axis of every array runs over the losses: shapes are (), (count,) or
        (count, count). ``solve`` sees the entries of the surrogates that take part.
        """
        return {}

    def solve(self, problem: Problem, state: State) -> Solution:
        """Solve one step, changing neither ``self`` nor the arguments."""
        raise NotImplementedError(f"{type(self).__name__} must define solve(problem, state).")
