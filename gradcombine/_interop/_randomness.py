"""The state of every random generator that a loop may draw on."""

from __future__ import annotations

import json
import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

# A union and not a `type` alias, because isinstance() receives it.
Generator = torch.Generator | np.random.Generator | np.random.RandomState | random.Random
type RandomState = list[Any]


class Randomness:
    """The global generators, those of the model's devices, and the user's own.

    A state holds only what ``torch.load`` reads by default, so NumPy's are JSON.
    """

    def __init__(self, devices: Iterable[torch.device], generators: Sequence[Generator]) -> None:
        accelerators = sorted({device for device in devices if device.type != "cpu"}, key=str)
        self._sources = [torch.default_generator, np.random, random, *generators, *accelerators]

    def get(self) -> RandomState:
        return [_get(source) for source in self._sources]

    def set(self, state: RandomState) -> None:
        if len(state) != len(self._sources):
            raise ValueError("it has other random generators, or was saved on another device")
        for source, part in zip(self._sources, state, strict=True):
            _set(source, part)


def _get(source: Any) -> Any:
    if isinstance(source, torch.device):
        return torch.get_device_module(source).get_rng_state(source)
    if isinstance(source, torch.Generator):
        return source.get_state()
    if hasattr(source, "getstate"):
        return source.getstate()
    modern = isinstance(source, np.random.Generator)
    state = source.bit_generator.state if modern else source.get_state(legacy=False)
    return json.dumps(state, default=np.ndarray.tolist)


def _set(source: Any, state: Any) -> None:
    if isinstance(source, torch.device):
        torch.get_device_module(source).set_rng_state(state.cpu(), source)
    elif isinstance(source, torch.Generator):
        source.set_state(state.cpu())
    elif hasattr(source, "setstate"):
        source.setstate(state)
    elif isinstance(source, np.random.Generator):
        source.bit_generator.state = json.loads(state)
    else:
        source.set_state(json.loads(state))
