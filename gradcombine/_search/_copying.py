"""Copies of nested containers that share no tensor or array with the original."""

from __future__ import annotations

import copy
from collections import UserDict
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


def on_host(state: Any) -> Any:
    """Copy a state dict. Scalars stay on their device, since a loader does not move them back."""
    copies: dict[Hashable, Tensor] = {}

    def leaf(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return copy.deepcopy(value)
        # Tied weights are listed under each of their names.
        if (key := _identity(value)) not in copies:
            copies[key] = value.detach().to("cpu" if value.ndim else value.device, copy=True)
        return copies[key]

    return _mapped(leaf, state)


def afresh(batch: Any) -> Any:
    """Copy a batch, so that what is done to it in place stays there. Trained tensors are kept."""

    def leaf(value: Any) -> Any:
        if isinstance(value, Tensor) and not value.requires_grad:
            if value.layout == torch.strided and value.is_pinned():
                return torch.empty_like(value, pin_memory=True).copy_(value)
            return value.clone()
        return value.copy() if isinstance(value, np.ndarray) else value

    return _mapped(leaf, batch)


def _identity(tensor: Tensor) -> Hashable:
    if type(tensor) is Tensor and tensor.layout == torch.strided and tensor.numel():
        return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
    return id(tensor)


def _mapped(leaf: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict | UserDict):
        # A shallow copy keeps the class, and the versions that a module's state dict carries.
        mapping = copy.copy(value)
        for key, item in value.items():
            mapping[key] = _mapped(leaf, item)
        return mapping
    if type(value) in (list, tuple):
        return type(value)(_mapped(leaf, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_mapped(leaf, item) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        record = copy.copy(value)
        for field in fields(value):
            object.__setattr__(record, field.name, _mapped(leaf, getattr(value, field.name)))
        return record
    return leaf(value)
