"""Inner products of long rows, with an error that no length and no setting of torch's enlarges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..solvers._base import Array

# A float32 sum's error grows with its length, so no matrix product runs over more terms than this.
RUN = 256
# What that leaves, relative to the two rows' norms. Rows of equal entries are the worst that we
# know, since all their roundings go one way; random ones are twenty times better.
SINGLE_ERROR, DOUBLE_ERROR = 2.0**-18, 2.0**-52

# Up to here the calls cost more than the arithmetic, even in float64.
_FEW_ENTRIES = 4096
# Up to this many long rows are multiplied two by two, so many runs at a time.
_FEW_ROWS, _RUNS_IN_CACHE = 4, 1024
# For AVX-512, NumPy's OpenBLAS has kernels for products of a few rows. They take under half of
# torch's time, and start no threads that would compete with torch's. Its others are slower.
_HAS_THIN_KERNELS = torch.backends.cpu.get_cpu_capability() == "AVX512"
_PANEL = 8
# torch has no symmetric product. NumPy's beats torch's one thread beyond the first of these, and
# every other way beyond the second.
_SOME_ROWS, _MANY_ROWS = 11, 128

_BACKENDS: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
_FULL = ("none", "ieee")


def row_products(tile: Tensor) -> Tensor | Array:
    """Return ``tile @ tile.T``, as a sum of short products, by the quickest means."""
    if tile.is_cpu:
        count, width = tile.shape
        if count * width <= _FEW_ENTRIES:
            return _in_double(tile.numpy(force=True))
        if _HAS_THIN_KERNELS and count <= _MANY_ROWS:
            return _by_numpy(tile.numpy(force=True), symmetric=False)
        if count > (_SOME_ROWS if torch.get_num_threads() == 1 else _MANY_ROWS):
            return _by_numpy(tile.numpy(force=True), symmetric=True)
    with full_precision():
        total = _by_torch(tile)
    # A CPU's tiles are many, and their sum would lose what the short products kept.
    return total.numpy().astype(np.float64) if tile.is_cpu else total


def suits_pairs(rows: Sequence[Tensor]) -> bool:
    return len(rows) <= _FEW_ROWS and all(
        row.is_cpu
        and row.dtype == torch.float32
        and row.layout == torch.strided
        and row.numel() > _FEW_ENTRIES
        and row.is_contiguous()
        for row in rows
    )


def pair_products(rows: Sequence[Tensor]) -> Array:
    """Multiply a few long rows two by two, where they lie: copying them would take as long."""
    flat = [row.numpy(force=True).reshape(-1) for row in rows]
    whole = len(flat[0]) - len(flat[0]) % RUN
    total = _in_double(np.array([row[whole:] for row in flat]))
    runs = [row[:whole].reshape(-1, 1, RUN) for row in flat]
    for start in range(0, whole // RUN, _RUNS_IN_CACHE):
        parts = [row[start : start + _RUNS_IN_CACHE] for row in runs]
        for i, j in combinations_with_replacement(range(len(rows)), 2):
            total[i, j] += np.add.reduce(parts[i] @ parts[j].swapaxes(1, 2), None, np.float64)
            total[j, i] = total[i, j]
    return total


def _in_double(tile: Array) -> Array:
    wide = tile.astype(np.float64)
    products: Array = wide.dot(wide.T)
    return products


def _by_numpy(tile: Array, symmetric: bool) -> Array:
    count, width = tile.shape
    whole = width - width % RUN
    total = _in_double(tile[:, whole:])
    runs = tile[:, :whole].reshape(count, -1, RUN).swapaxes(0, 1)
    columns = runs.swapaxes(1, 2)
    # The first row goes alone, or NumPy would see a symmetric product, which has no thin kernel.
    ends = () if symmetric else range(1, count, _PANEL)
    for start, end in pairwise([0, *ends, count]):
        panel = np.add.reduce(runs[:, start:end] @ columns[:, :, :end], 0, np.float64)
        total[start:end, :end] += panel
        total[:start, start:end] = total[start:end, :start].T
    return total


def _by_torch(tile: Tensor) -> Tensor:
    count, width = tile.shape
    if count == 1:
        return tile.square().sum(1, keepdim=True)
    whole = width - width % RUN
    if not whole:
        return tile.mm(tile.t())
    runs = tile[:, :whole].view(count, -1, RUN).transpose(0, 1)
    total = runs.bmm(runs.mT).sum(0)  # torch adds these up pairwise.
    if whole < width:
        rest = tile[:, whole:]
        total += rest.mm(rest.t())
    return total


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    """Keep the Gramian out of half precision, where it would overflow."""
    if (kind := _autocast_kind(device)) and torch.is_autocast_enabled(kind):
        return torch.autocast(kind, enabled=False)
    return nullcontext()


@cache
def _autocast_kind(device: torch.device) -> str | None:
    return device.type if torch.amp.is_autocast_available(device.type) else None


def full_precision() -> AbstractContextManager[None]:
    """Keep float32 products out of TF32 and bfloat16, which read 10 and 7 bits of each number."""
    reduced = any(backend.fp32_precision not in _FULL for backend in _BACKENDS)
    return _highest_precision() if reduced else nullcontext()


@contextmanager
def _highest_precision() -> Iterator[None]:
    # torch refuses to multiply while its two kinds of setting disagree, so both are set.
    each, overall = [backend.fp32_precision for backend in _BACKENDS], "highest"
    with suppress(RuntimeError):  # It is not to be read once the user has set a backend's own.
        overall = torch.get_float32_matmul_precision()
    try:
        torch.set_float32_matmul_precision("highest")
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(_BACKENDS, each, strict=True):
            backend.fp32_precision = "none"  # It may have been inherited, and should stay so.
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision
