"""What the study needs of a workload with several losses."""

from __future__ import annotations

from typing import Literal

from torch import Tensor, nn

type Split = Literal["validation", "test"]


class Task:
    """A new network and its data. Both draw on torch's generator, so seed that first."""

    # The error is 1 less a score that is better when higher.
    is_shortfall = False

    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def trunk(self) -> nn.Module:
        """Return the module whose output the heads read: by default, the last hidden layer."""
        assert isinstance(self.network, nn.Sequential)
        return self.network[-2]

    def losses(self) -> list[Tensor]:
        """Return the losses on a fresh batch."""
        raise NotImplementedError

    def error(self, split: Split, count: int | None = None) -> float:
        """Return one score, the lower the better, on the split's first ``count`` examples."""
        raise NotImplementedError
