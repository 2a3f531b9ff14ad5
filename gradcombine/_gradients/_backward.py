"""Chooses the backward passes and runs them, without touching ``.grad``."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import Node
from torch.overrides import has_torch_function

from .._interop._internals import foreach_mul, has_hooks, run_backward
from ..solvers._base import Array
from ._blocks import LARGEST_SINGLE
from ._graph import has_reentrant_checkpoint, reached_by
from ._losses import Losses, Root
from ._repeatable import NO_CUDA_GRAPHS, WatchedRows, custom_nodes, run_twice
from ._rows import Rows

NON_REENTRANT = "Pass use_reentrant=False to checkpoint()."
_DDP_REENTRANT = (
    "Reentrant checkpointing hides parameters from autograd.grad, and DDP allows only one "
    f".backward() a step. {NON_REENTRANT}"
)
_FROM_THE_ROOT = "Every loss must be computed from what the sharded root's forward returns."
_GRAPHED = f"A CUDA graph allows one backward pass, and each loss needs its own. {NO_CUDA_GRAPHS}"
# Autograd works for each parameter that is asked for, reached or not. With this many passes and
# parameters, it pays to walk the graph first.
_MANY = 64
# Outside float16, weights within this factor of 1 go into a pass as they are.
_MODERATE = 16.0

# What torch says, and what it means for one backward pass a loss.
_CURES = {
    "donated buffer": (
        "The compiled model's backward pass can run only once, and each loss needs its own. Set "
        "torch._functorch.config.donated_buffer = False before the first compiled call, and "
        "restart the process: setting it after compiling gives wrong gradients."
    ),
    "selective activation checkpoint": (
        "Selective checkpointing allows one backward pass, and each loss needs its own. "
        "Use plain non-reentrant checkpointing."
    ),
    "output of CUDAGraphs": _GRAPHED,
    "graph recording observed": _GRAPHED,
    "not allocated in pool": _GRAPHED,
    "use_reentrant=True": f"Reentrant checkpointing began after the first step. {NON_REENTRANT}",
    "mark a variable ready only once": _DDP_REENTRANT,
    "for storage of size 0": f"A loss reached a parameter that FSDP had freed. {_FROM_THE_ROOT}",
    "backward through the graph a second time": (
        "The losses' graph has been freed. Compute the losses afresh for each step; an extra "
        ".backward() of your own on the same graph must come first, with retain_graph=True."
    ),
}


class Pass(NamedTuple):
    """One backward pass: the gradient of Σ seed·root on ``params`` is added to ``row``.

    ``name`` is the loss's, or empty for a pass over several.
    """

    row: int
    name: str
    roots: list[Root]
    seeds: list[Tensor]
    params: list[Tensor]


def one_pass_each(
    losses: Losses, seed: Tensor | None, params: list[Tensor], first_row: int = 0
) -> list[Pass]:
    """Return a pass for each loss that has a graph, into that loss's row."""
    seed = losses.values.new_ones(()) if seed is None else seed
    return [
        Pass(first_row + row, losses.names[row], [root], [seed], params)
        for row, root in enumerate(losses.roots)
        if root is not None
    ]


def deferred_factor(weights: Array, narrow: bool) -> float:
    """Return the part of the weights to apply after the pass, which could not hold it.

    It is a power of two, so that the result rounds alike with it and without.
    """
    peak: float = max(map(abs, weights.tolist()))
    if peak == 0 or (not narrow and 1 / _MODERATE <= peak <= _MODERATE):
        return 1.0
    return 2.0 ** math.ceil(math.log2(peak)) if peak < LARGEST_SINGLE else peak


def weighted_pass(
    losses: Losses, weights: Array, seed: Tensor | None, params: list[Tensor]
) -> Pass:
    roots, factors = [root for root in losses.roots if root is not None], weights.tolist()
    if len(roots) < len(factors):
        factors = [w for w, root in zip(factors, losses.roots, strict=True) if root is not None]
    if seed is None:
        seeds = [losses.values.new_full((), factor) for factor in factors]
    else:
        seeds = [seed.to(losses.values.dtype)] * len(roots)
        if any(factor != 1 for factor in factors):
            seeds = list(foreach_mul(seeds, factors))
    return Pass(0, "", roots, seeds, params)


@dataclass
class Backward:
    """Runs passes by ``autograd.grad`` or, where that cannot see the parameters, ``backward``.

    It cannot see those of a sharded model, nor those inside a reentrant checkpoint. Nor does it
    return what a hook's own backward pass writes to ``.grad``, as GradCache's does. That is
    collected while ``probing``, and for good once there has been some (``nested``).
    While ``checking``, a custom node that more than one pass needs is tried twice.
    """

    sharded: bool = False
    reentrant: bool = False
    probing: bool = False
    nested: bool = False
    checking: bool = False

    @classmethod
    def for_graph(
        cls, roots: Iterable[Root | None], sharded: bool = False, ddp: bool = False
    ) -> Backward:
        reentrant = has_reentrant_checkpoint(roots)
        if reentrant and ddp:
            raise RuntimeError(_DDP_REENTRANT)
        return cls(sharded, reentrant)

    @property
    def by_backward(self) -> bool:
        return self.sharded or self.reentrant

    @property
    def is_plain(self) -> bool:
        return not (self.sharded or self.reentrant or self.probing or self.nested)

    def new_rows(self, count: int) -> Rows:
        return WatchedRows(count) if self.checking else Rows(count)

    def run(
        self,
        passes: Sequence[Pass],
        params: Sequence[Tensor],
        rows: Rows,
        later: Sequence[Root | None] | None = None,
    ) -> None:
        """Add each pass to its row. ``params`` is all that train.

        With ``later`` the graph is kept, and those roots will be differentiated again.
        """
        passes = [one for one in passes if one.roots and one.params]
        if self.is_plain and len(passes) >= _MANY and len(params) >= _MANY:
            passes = _narrowed(passes)
        shared = _shared_custom_nodes(passes, later or ()) if self.checking else set()
        reached: set[Tensor] = set()
        tried: set[type] = set()
        for one in passes:
            take = partial(self._take, one, later is not None or one is not passes[-1], params)
            found = run_twice(take, shared, tried) if shared else take()
            gradients = {p: g for p, g in zip(one.params, found, strict=True) if g is not None}
            if self.sharded and one.name and not gradients:
                raise RuntimeError(
                    f"Loss {one.name!r} gave the sharded model no gradient. {_FROM_THE_ROOT}"
                )
            reached.update(gradients)
            rows.add(one.row, gradients)

        if len(reached) < len(params):
            self._check_unseen(root for one in passes for root in one.roots)

    def run_for_grad(self, one: Pass) -> Sequence[Tensor | None]:
        """Take a step's only pass, and return tensors that are fit to be ``.grad``."""
        if self.probing or self.nested:
            # A resumed run probes again, and must round as the steps that do not.
            found = list(map(_own, one.params, self._with_hooks(one, False, one.params)))
        else:
            found = _by_backward(one, retain=False, params=one.params, inputs=one.params)
        if any(gradient is None for gradient in found):
            self._check_unseen(one.roots)
        return found

    def _check_unseen(self, roots: Iterable[Root]) -> None:
        """Walking the graph at every step would be slow, so this waits for a missing gradient."""
        if not self.by_backward and has_reentrant_checkpoint(roots):
            raise RuntimeError(_CURES["use_reentrant=True"])

    def _take(self, one: Pass, retain: bool, params: Sequence[Tensor]) -> Sequence[Tensor | None]:
        if self.by_backward:
            return _by_backward(one, retain, params)
        if self.probing or self.nested:
            return self._with_hooks(one, retain, params)
        return _run(one, retain, one.params)

    def _with_hooks(
        self, one: Pass, retain: bool, params: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        # Autograd runs only the hooks on its way to what is asked for, so ask for detached leaves,
        # but not for a model's inputs, which may have no derivative.
        reached = reached_by(one.roots)
        detached = [leaf for leaf in reached - set(params) if not isinstance(leaf, nn.Parameter)]
        if not reached.isdisjoint(params):
            detached = [t for t in detached if has_hooks(t) or t.grad is not None or t.ndim == 0]
        with grads_set_aside(params):
            found = list(_run(one, retain, one.params + detached))
            for position, param in enumerate(one.params):
                if (written := param.grad) is not None:
                    direct, self.nested = found[position], True
                    # A copy, since DDP may make .grad a view of its bucket.
                    found[position] = written.clone() if direct is None else direct + written
        return found[: len(one.params)]


def _run(
    one: Pass, retain: bool, inputs: Sequence[Tensor], into_grad: bool = False
) -> Sequence[Tensor | None]:
    try:
        # A tensor subclass or a default device has its say in autograd.grad, and none in backward.
        if not into_grad and has_torch_function((*one.roots, *inputs)):
            roots: Any = one.roots
            return torch.autograd.grad(roots, inputs, one.seeds, retain, allow_unused=True)
        return run_backward(
            tuple(one.roots),
            tuple(one.seeds),
            keep_graph=retain,
            create_graph=False,
            inputs=tuple(inputs),
            allow_unreachable=True,
            accumulate_grad=into_grad,
        )
    except RuntimeError as error:
        cure = next((cure for sign, cure in _CURES.items() if sign in str(error)), None)
        if cure is None:
            raise
        raise RuntimeError(cure) from error


def _by_backward(
    one: Pass, retain: bool, params: Sequence[Tensor], inputs: Sequence[Tensor] = ()
) -> list[Tensor | None]:
    """With no ``inputs``, the pass goes to every leaf."""
    with grads_set_aside(params):
        _run(one, retain, inputs, into_grad=True)
        return [param.grad for param in one.params]


def _own(param: Tensor, gradient: Tensor | None) -> Tensor | None:
    """Copy a gradient as autograd does when it makes one the parameter's ``.grad``."""
    if gradient is None:
        return None
    if gradient.is_sparse:
        return gradient.clone()
    return torch.empty_like(param, dtype=gradient.dtype).copy_(gradient)


def _narrowed(passes: list[Pass]) -> list[Pass]:
    """Ask each pass for only what it reaches, or n heads would cost n² lookups."""
    asked = passes[0].params
    places = {param: place for place, param in enumerate(asked)}
    if not all(param.is_leaf for param in asked):
        return passes
    own = [sorted(places[p] for p in reached_by(one.roots) if p in places) for one in passes]
    return [
        one._replace(params=[asked[place] for place in found]) if found else one
        for one, found in zip(passes, own, strict=True)
    ]


def _shared_custom_nodes(passes: list[Pass], later: Sequence[Root | None]) -> set[Node]:
    uses = Counter(node for one in passes for node in custom_nodes(one.roots))
    uses.update(custom_nodes(later))
    return {node for node, count in uses.items() if count > 1}


@contextmanager
def grads_set_aside(params: Sequence[Tensor]) -> Iterator[None]:
    before = [param.grad for param in params]
    try:
        for param, gradient in zip(params, before, strict=True):
            if gradient is not None:
                param.grad = None
        yield
    finally:
        for param, gradient in zip(params, before, strict=True):
            param.grad = gradient
