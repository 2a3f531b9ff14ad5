"""The state of each kind of object, with what its own state dict leaves out or spoils."""

from __future__ import annotations

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ._copying import on_host


def state_of(item: Any) -> Any:
    """Return the live state, not a copy."""
    if isinstance(item, nn.Module):
        return {"state": item.state_dict(), **surface_of(item)}
    return item if isinstance(item, Tensor) else item.state_dict()


def load(item: Any, saved: Any) -> None:
    if isinstance(item, Tensor):
        item.detach().copy_(saved)
    elif isinstance(item, nn.Module):
        item.load_state_dict(saved["state"])
        load_surface(item, saved)
    elif isinstance(item, Optimizer):
        _load_optimizer(item, saved)
    else:
        # A scheduler keeps the very lists that it is given, and then writes to them.
        item.load_state_dict(on_host(saved))


def surface_of(module: nn.Module) -> dict[str, Any]:
    """Return all the buffers, persistent or not, and what is in training."""
    return {
        "buffers": dict(module.named_buffers()),
        "training": [part.training for part in module.modules()],
        "trainable": [param.requires_grad for param in module.parameters()],
    }


def load_surface(module: nn.Module, saved: dict[str, Any]) -> None:
    for name, buffer in module.named_buffers():
        old = saved["buffers"].get(name)
        # One that is new, resized or cannot be written to is a cache, which the module looks after.
        expanded = buffer.layout == torch.strided and 0 in buffer.stride()
        if (
            old is not None
            and old.shape == buffer.shape
            and not (expanded or buffer.is_inference())
        ):
            buffer.detach().copy_(old)
    for part, training in zip(module.modules(), saved["training"], strict=True):
        part.training = training
    for param, trainable in zip(module.parameters(), saved["trainable"], strict=True):
        param.requires_grad_(trainable)


def _load_optimizer(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    groups = optimizer.param_groups
    optimizer.zero_grad()
    del groups[len(saved["param_groups"]) :]  # A branch that added one will add it again.
    optimizer.state.clear()  # Or the old state and the new would be held together.
    with warnings.catch_warnings():
        # torch 2.16 warns of the cast that _restore_dtypes undoes below.
        warnings.filterwarnings(
            "ignore", "Optimizer.load_state_dict currently casts", FutureWarning
        )
        optimizer.load_state_dict(on_host(saved))

    # Loading makes new groups, but a loop may hold the old ones, or a rate that is a tensor.
    for group, loaded in zip(groups, optimizer.param_groups, strict=True):
        values = dict(loaded)
        if isinstance(rate := group.get("lr"), Tensor):
            rate.detach().copy_(values["lr"])
            values["lr"] = rate
        group.clear()
        group.update(values)
    optimizer.param_groups = groups
    _restore_dtypes(optimizer, saved)


def _restore_dtypes(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    """Loading rounds the state to each parameter's dtype, which spoils master weights."""
    for group, stored in zip(optimizer.param_groups, saved["param_groups"], strict=True):
        for param, index in zip(group["params"], stored["params"], strict=True):
            for key, value in saved["state"].get(index, {}).items():
                found = optimizer.state[param].get(key)
                if (
                    isinstance(found, Tensor)
                    and isinstance(value, Tensor)
                    and found.dtype != value.dtype
                ):
                    optimizer.state[param][key] = value.to(found.device, copy=True)
