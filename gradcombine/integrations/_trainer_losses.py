"""Carries several losses through a Trainer's ``compute_loss``, which was written for one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

type Choice = Callable[[Any], Mapping[str, Any]] | Sequence[str] | None


class NamedLosses(dict[str, Any]):
    """Losses that can be scaled as one, which the Trainer does to average over devices."""

    def __mul__(self, factor: Any) -> NamedLosses:
        return NamedLosses({k: None if v is None else v * factor for k, v in self.items()})

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> NamedLosses:
        return self.__mul__(1 / divisor)

    def detach(self) -> Tensor:
        """Return the sum, for a subclass that logs its loss."""
        return torch.as_tensor(sum(loss.detach() for loss in self.values() if loss is not None))

    def item(self) -> float:
        return self.detach().item()

    def __add__(self, term: object) -> NoReturn:
        raise TypeError(
            f"The loss is a dict of {list(self)}, so a term cannot be added to it. Give the term "
            'a name of its own in compute_loss: return {**loss, "extra": term}.'
        )

    __radd__ = __sub__ = __rsub__ = __add__


def call_scalable(loss_function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    loss = loss_function(*arguments, **keywords)
    return NamedLosses(loss) if isinstance(loss, Mapping) else loss


def with_losses(outputs: Any, choice: Choice) -> Any:
    """Return a model's outputs with the chosen losses where the Trainer looks for the loss."""
    if isinstance(outputs, MutableMapping):
        loss = outputs.get("loss") if choice is None else _chosen(outputs, choice)
        if isinstance(loss, Mapping):
            outputs["loss"] = NamedLosses(loss)
    elif isinstance(outputs, tuple | list) and outputs:
        loss = outputs[0] if choice is None else _chosen(outputs, choice)
        if isinstance(loss, Mapping):
            return (NamedLosses(loss), *outputs[1:])
    return outputs


def _chosen(outputs: Any, choice: Choice) -> Mapping[str, Any]:
    assert choice is not None
    if callable(choice):
        if not isinstance(losses := choice(outputs), Mapping):
            raise TypeError(
                f"msoo_losses must return a dict of losses, not a {type(losses).__name__}."
            )
        return losses
    keys = list(outputs) if isinstance(outputs, Mapping) else []
    # A ModelOutput has no key for a field that is None, as an absent loss is.
    if missing := [name for name in choice if name not in keys and not hasattr(outputs, name)]:
        raise ValueError(
            f"msoo_losses names {missing}, and the model's outputs have the keys {keys}. Name "
            "some of those, or pass a function from the outputs to a dict of losses."
        )
    return {name: outputs[name] if name in keys else getattr(outputs, name) for name in choice}


def without_losses(outputs: Any) -> Any:
    """Drop the outputs that are losses, which the Trainer would take for predictions."""
    if not isinstance(outputs, Mapping) or not isinstance(outputs.get("loss"), Mapping):
        return outputs
    losses = outputs["loss"]
    kept = {
        key: value
        for key, value in outputs.items()
        if key == "loss" or not any(value is loss for loss in losses.values())
    }
    return kept if len(kept) < len(outputs) else outputs


def averaged_over(devices: int, losses: Mapping[str, Any]) -> dict[str, Any]:
    """Average what DataParallel gathered: a number from each device that had examples."""
    return {
        name: loss.mean() if isinstance(loss, Tensor) and 1 < loss.numel() <= devices else loss
        for name, loss in losses.items()
    }
