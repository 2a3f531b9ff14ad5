"""Everything that a branch changes, and how to put it back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from .._interop._randomness import Generator, Randomness
from .._optimizer import MSOO
from .._reporting._report import Report
from .._weights import PerLoss
from ._controls import Controls
from ._copying import afresh, on_host
from ._objects import load, load_surface, state_of, surface_of


class Snapshot(NamedTuple):
    """``state`` is on the host, and is what a checkpoint stores."""

    state: dict[str, Any]
    priorities: PerLoss | None
    report: Report | None


class Run:
    """The optimizer, its scaler, the random generators, and the objects in ``restore``."""

    def __init__(self, optimizer: MSOO, restore: Iterable[Any]) -> None:
        if not isinstance(optimizer, MSOO):
            raise TypeError(
                f"Search takes an MSOO, not a {type(optimizer).__name__}. For fixed weights, "
                'wrap yours as MSOO(optimizer, solver="sum", lam=0). Under Accelerate, pass the '
                "MSOO as it was before prepare()."
            )
        given: list[Any] = [restore] if _is_restorable(restore) else list(restore)
        for item in given:
            if not _is_restorable(item):
                raise TypeError(
                    f"restore has a {type(item).__name__}, which Search cannot rewind. It takes "
                    "tensors, random generators, and objects with state_dict and load_state_dict."
                )
        self.optimizer, self.controls = optimizer, Controls(optimizer)
        self._generators = [item for item in given if isinstance(item, Generator)]
        automatic = (optimizer, optimizer.inner, optimizer.scaler, *self._generators)
        self._objects = [item for item in given if not any(item is each for each in automatic)]
        _check_covered([optimizer, *self._objects], self._objects)

    @property
    def parameters(self) -> list[Tensor]:
        return _trained([self.optimizer, *self._objects])

    @property
    def randomness(self) -> Randomness:
        return Randomness((param.device for param in self.parameters), self._generators)

    @property
    def has_plateau_scheduler(self) -> bool:
        # Accelerate's wrapper holds the scheduler as an attribute.
        unwrapped = (getattr(item, "scheduler", item) for item in self._objects)
        return any(isinstance(item, ReduceLROnPlateau) for item in unwrapped)

    def snapshot(self) -> Snapshot:
        optimizer = self.optimizer
        state = {
            "optimizer": optimizer.state_dict(),
            "scaler": {} if optimizer.scaler is None else optimizer.scaler.state_dict(),
            "objects": [state_of(item) for item in self._objects],
        }
        state = {**on_host(state), "random": self.randomness.get()}
        return Snapshot(state, optimizer.priorities, optimizer.report)

    def rewind(self, snapshot: Snapshot) -> None:
        optimizer, state = self.optimizer, snapshot.state
        load(optimizer, state["optimizer"])
        optimizer.priorities = snapshot.priorities
        self.controls.put_report(snapshot.report)
        if optimizer.scaler is not None and state["scaler"]:
            optimizer.scaler.load_state_dict(state["scaler"])
        for item, saved in zip(self._objects, state["objects"], strict=True):
            load(item, saved)
        self.randomness.set(state["random"])

    def check_fits(self, state: dict[str, Any]) -> None:
        """Refuse a stored state that rewinding could not be undone from."""
        if len(state["objects"]) != len(self._objects):
            raise ValueError(f"it restores {len(state['objects'])} objects")
        stored = [state["optimizer"], *state["objects"]]
        for item, saved in zip([self.optimizer, *self._objects], stored, strict=True):
            if isinstance(item, Optimizer) and len(saved["param_groups"]) != len(item.param_groups):
                raise ValueError(f"it has {len(saved['param_groups'])} parameter groups")

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Undo what scoring does in passing: to modes, batch-norm statistics and random numbers."""
        modules = [item for item in self._objects if isinstance(item, nn.Module)]
        surfaces, random_state = afresh(list(map(surface_of, modules))), self.randomness.get()
        # A schedule-free optimizer keeps its mode in its groups.
        groups = [(group, dict(group)) for group in self.optimizer.param_groups]
        try:
            yield
        finally:
            self.randomness.set(random_state)
            for module, surface in zip(modules, surfaces, strict=True):
                load_surface(module, surface)
            for group, values in groups:
                group.update(values)


def _is_restorable(item: object) -> bool:
    stateful = hasattr(item, "state_dict") and hasattr(item, "load_state_dict")
    return stateful or isinstance(item, Tensor | Generator)


def _trained(items: Sequence[Any]) -> list[Tensor]:
    groups = [group for item in items if isinstance(item, Optimizer) for group in item.param_groups]
    return list({id(param): param for group in groups for param in group["params"]}.values())


def _check_covered(optimizers: Sequence[Any], objects: Sequence[Any]) -> None:
    covered = {id(item) for item in objects}
    for item in objects:
        if hasattr(item, "parameters"):
            covered |= set(map(id, item.parameters()))
    missing = [p for p in _trained(optimizers) if p.requires_grad and id(p) not in covered]
    if missing:
        others = f", and {len(missing) - 1} more," if len(missing) > 1 else ""
        raise ValueError(
            f"A parameter of shape {tuple(missing[0].shape)}{others} would be trained but not "
            "restored, so one branch would leak into the next. Pass restore=[model], with every "
            "other module or tensor that the optimizer trains."
        )
