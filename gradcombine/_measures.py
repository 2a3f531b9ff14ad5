"""What the gradients hand to the weights. A new input to the balancer is one more field here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .solvers._base import Array, Flags, RowBlock

# A solver's model-sized state, by parameter. The balancer only passes it on.
type Kept = Mapping[Any, Any]


class Gradients(Protocol):
    def mixed(
        self, mixing: Array, index: list[int], kept: Kept, later: Array | None
    ) -> Iterator[RowBlock]: ...
    def remember(self, matrices: Sequence[Any], index: list[int], kept: Kept) -> Kept: ...
    def length(self, direction: Sequence[Any]) -> float: ...


@dataclass
class Measures:
    """A step's losses and gradients: unscaled, over all ranks, and on the host."""

    values: Array
    present: Flags
    squares: list[float]  # Each row's squared norm over all parameters, solved on or not.
    finite: bool
    gramian: Array | None = None  # None if only the values were measured.
    cross_gramian: Array | None = None  # Between two halves of the batch, for those who ask.
    lopsided: Flags | bool = False  # The losses that have a gradient in just one of those halves.
    eps: float = 0.0  # The Gramian's relative rounding error.
    rows: Gradients | None = None  # For the solvers that need more than the Gramian.
    in_view: Flags | None = None  # The losses that reach where the solve looks; None for all.
    penalties: Flags | bool = False  # Those that have only ever pulled parameters towards zero.
