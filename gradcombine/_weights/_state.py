"""What one step hands to the next. It is replaced whole, never changed, so it can be staged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._measures import Kept
from ..solvers._base import Array, Flags, State


class Decision(NamedTuple):
    """The outcome of a solve; each array has an entry for every loss.

    Attributes:
        present: Which losses had a graph.
        balanced: Which losses were mixed. The others are added as given.
        lam: λ, and 0 for a loss that was not mixed.
        solver_weights: The weights on the surrogates, and 0 for one that took no part.
        weights: The weights on the losses themselves.
        gramian: The Gramian of the losses' gradients, if it was formed.
        fallback: The solver's account of a failure.
        direction: From a solver with no weights, a vector for each block, which is added to
            the weighted sum of the losses that were not mixed.
    """

    present: Flags
    balanced: Flags
    lam: Array
    solver_weights: Array
    weights: Array
    gramian: Array | None
    fallback: str | None = None
    direction: Sequence[Any] | None = None


class Held(NamedTuple):
    """A decision kept for ``refresh``, its direction's length when made, and its steps so far."""

    decision: Decision
    length: float
    age: int


class Terms(NamedTuple):
    """The options that a memory was made under, loss by loss; ``weighing`` spells out the rest."""

    included: tuple[bool, ...]
    bounds: tuple[float | None, ...]
    normalize: bool | str
    weighing: str


class Memory(NamedTuple):
    """Everything that a checkpoint must hold beside the inner optimizer's state.

    Attributes:
        seed: With ``steps``, all the state that a random solver has.
        names: The losses' names; empty before the first step.
        steps: The number of committed steps.
        history: The last two values of each loss, older first; NaN where there is none.
        mean_norms: The running mean of each gradient's norm; 0 until one has been seen, and for
            a loss that ``normalize="auto"`` takes for a weight penalty.
        solver_state: The solver's arrays, over the losses that are not exempt.
        solver_rows: The solver's model-sized state: a (losses, size) matrix for each parameter.
        held: The decision that the next step may reuse.
        scaling: What else ``normalize`` keeps: arrays over the losses, 0 for one that is new.
        steering: The same for ``limits``.
        terms: What all this was made under.
    """

    seed: int
    names: tuple[str, ...] = ()
    steps: int = 0
    history: Array = np.empty((2, 0))
    mean_norms: Array = np.empty(0)
    solver_state: State = {}  # noqa: RUF012
    solver_rows: Kept = {}  # noqa: RUF012
    held: Held | None = None
    scaling: State = {}  # noqa: RUF012
    steering: State = {}  # noqa: RUF012
    terms: Terms | None = None
