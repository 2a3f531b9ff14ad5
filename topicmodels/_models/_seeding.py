"""Repeatable randomness that leaves the caller's generators alone."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the generators of the CPU and of ``device``, and restore them afterwards."""
    if device is None or device.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seed))
            yield
    else:
        every_device = range(torch.get_device_module(device).device_count())
        with torch.random.fork_rng(devices=every_device, device_type=device.type):
            torch.manual_seed(seed)
            yield
