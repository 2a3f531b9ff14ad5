"""The parsed input of a step: names, values, and where to differentiate from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge

from .._interop._internals import STACK_NODE
from ..solvers._base import Flags

type LossesLike = Sequence[Tensor | None] | Mapping[Any, Tensor | None] | Tensor
type Features = Tensor | Sequence[Tensor] | None
type Root = Tensor | GradientEdge

# The Gramian has n² entries, and an exact solve takes n³ to n⁴ operations.
MAX_LOSSES = 500


class Losses(NamedTuple):
    """One batch's losses. One with no graph is not ``present``, and its root is None."""

    names: tuple[str, ...]
    roots: list[Root | None]
    values: Tensor
    present: Flags
    features: tuple[Tensor, ...] = ()
    named: bool = False

    def in_order(self, names: tuple[str, ...], may_join: bool) -> Losses:
        """Return these losses in the order of the names from earlier steps, then any that join."""
        if not names:
            return self
        new = tuple(name for name in self.names if name not in names)
        if len(names) + len(new) > len(self.names) or (new and not (may_join and self.named)):
            raise ValueError(_describe_change(names, self.names))
        names += new
        order = [self.names.index(name) for name in names]
        values = torch.stack([self.values[position] for position in order])
        roots = [self.roots[position] for position in order]
        return self._replace(names=names, roots=roots, values=values, present=self.present[order])


def parse(losses: LossesLike | Losses, features: Features = None) -> Losses:
    """Check a user's losses, and name those that have no name ``loss_0``, ``loss_1``, …"""
    if isinstance(losses, Losses):
        return losses
    parsed = _parse_vector(losses) if isinstance(losses, Tensor) else _parse_collection(losses)
    return parsed if features is None else parsed._replace(features=_parse_features(features))


def _parse_features(features: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    given = features if isinstance(features, Sequence) else [features]
    suspects: Sequence[object] = given or [given]
    for feature in suspects:
        if not isinstance(feature, Tensor) or feature.layout != torch.strided:
            found = feature.layout if isinstance(feature, Tensor) else type(feature).__name__
            raise TypeError(
                "features must be the dense tensor that the trunk returned, or a list of one or "
                f"more such tensors. Found {found}."
            )
    if not all(feature.requires_grad for feature in given):
        raise ValueError(
            "The features have no graph. Do not detach them, and pass features=None while the "
            "trunk is frozen."
        )
    return tuple(dict.fromkeys(given))


def _parse_collection(losses: object) -> Losses:
    if named := isinstance(losses, Mapping):
        _check_count(len(losses))
        names, items = tuple(map(str, losses)), list(losses.values())
        if len(set(names)) < len(names):
            raise ValueError(f"Two losses have the same name among {names}. Rename one.")
    elif isinstance(losses, Sequence) and not isinstance(losses, str):
        names, items = _default_names(len(losses)), list(losses)
    else:
        raise TypeError(
            "losses must be a list, tuple, dict or 1-D tensor of losses, "
            f"not {type(losses).__name__}."
        )
    scalars = [_scalar(name, item) for name, item in zip(names, items, strict=True)]
    roots: list[Root | None] = [
        loss if loss is not None and loss.requires_grad else None for loss in scalars
    ]
    return Losses(names, roots, _stack_values(scalars), _present(roots), named=named)


def _parse_vector(losses: Tensor) -> Losses:
    if losses.ndim != 1 or losses.is_complex():
        raise ValueError(
            f"A tensor of losses must be real and 1-D, but this one is {losses.dtype} with shape "
            f"{tuple(losses.shape)}. Pass the losses one by one, not their sum: [first, second]."
        )
    names, node = _default_names(len(losses)), losses.grad_fn
    roots: list[Root | None]
    if node is not None and node.name() == STACK_NODE:
        # Through the stack every loss would reach every head, with zeros in place of None.
        roots = [
            None if parent is None else GradientEdge(parent, output, ownership_token=node)
            for parent, output in node.next_functions
        ]
    elif losses.requires_grad:
        with torch.enable_grad():
            roots = list(losses.unbind())
    else:
        roots = [None] * len(names)
    return Losses(names, roots, _widen(losses.detach().clone()), _present(roots))


def _present(roots: list[Root | None]) -> Flags:
    return np.array([root is not None for root in roots])


def _scalar(name: str, loss: object) -> Tensor | None:
    if loss is None:
        return None
    if not isinstance(loss, Tensor):
        raise TypeError(
            f"Loss {name!r} is a {type(loss).__name__}, not a tensor. Pass the tensor itself, "
            "without .item() or float(), or None for a loss that is absent from this batch."
        )
    if loss.numel() != 1:
        raise ValueError(
            f"Loss {name!r} has shape {tuple(loss.shape)}, but each loss must be one number. "
            "Reduce it with .mean(), or pass its elements as separate losses."
        )
    if loss.is_complex():
        raise TypeError(f"Loss {name!r} is complex, but must be real. Take .abs() or .real.")
    if loss.ndim == 0:
        return loss
    with torch.enable_grad():
        return loss.reshape(())


def _stack_values(scalars: list[Tensor | None]) -> Tensor:
    given = [loss.detach() for loss in scalars if loss is not None]
    devices = {value.device for value in given} or {torch.device("cpu")}
    if len(given) < len(scalars) or len(devices) > 1:
        # A constant left on the CPU must not draw the other values off their accelerator.
        device = min(devices, key=lambda device: (device.type == "cpu", str(device)))
        zero = torch.zeros((), device=device)
        given = [zero if loss is None else loss.detach().to(device) for loss in scalars]
    return _widen(torch.stack(given))


def _widen(values: Tensor) -> Tensor:
    return values if values.dtype in (torch.float32, torch.float64) else values.float()


@cache
def _default_names(count: int) -> tuple[str, ...]:
    _check_count(count)
    return tuple(f"loss_{position}" for position in range(count))


def _check_count(count: int) -> None:
    if count == 0:
        raise ValueError("There are no losses. Pass at least one.")
    if count > MAX_LOSSES:
        raise ValueError(
            f"There are {count} losses, and the limit is {MAX_LOSSES}. "
            "Average over the batch, or add up related losses."
        )


def _describe_change(before: tuple[str, ...], now: tuple[str, ...]) -> str:
    missing = [name for name in before if name not in now]
    new = [name for name in now if name not in before]
    changes = [f"{word} {names}" for word, names in [("missing", missing), ("new", new)] if names]
    return (
        f"The losses changed: there were {len(before)} and there are {len(now)}, with "
        f"{' and '.join(changes)}. Pass the same losses at every step, from the first, "
        "with None for one that is absent; only a dict's new key may join, between steps and in "
        "a single process. To resume with other losses, load the checkpoint "
        "with opt.inner.load_state_dict."
    )
