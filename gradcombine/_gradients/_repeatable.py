"""Catches, on the first steps, a backward pass that goes wrong in silence when it is run again.

torch's own operations repeat or raise. A fused kernel may write its gradients over what it saved,
and a CUDA graph returns the same buffers at every pass; autograd sees neither. Both come as custom
nodes, so a graph without any is not checked, and takes no extra pass.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import Node

from .._interop._internals import is_custom_node
from .._interop._randomness import Randomness
from ._blocks import Block
from ._graph import edge_of, walk
from ._losses import Root
from ._rows import Rows

_Gradients = Sequence[Tensor | None]

_SAMPLE = 1024
# Far above what atomic additions in bfloat16 leave between two runs.
_TOLERANCE = 0.05
ONE_PASS = 'To keep it, take one pass a step, with a solver of loss values such as "sum" or "dwa".'
NO_CUDA_GRAPHS = (
    'Do without make_graphed_callables, and compile in the default mode or in "max-autotune-'
    'no-cudagraphs".'
)


def custom_nodes(roots: Iterable[Root | None]) -> set[Node]:
    edges = walk(edge_of(root) for root in roots if root is not None)
    return set(filter(is_custom_node, {node for node, _ in edges}))


def run_twice[Result](
    run: Callable[[], Result], nodes: Collection[Node], tried: set[type]
) -> Result:
    """Take a pass, and take it again to see that each new kind among ``nodes`` repeats itself."""
    trials: dict[type, _Trial] = {}

    def begin(node: Node, given: _Gradients) -> None:
        if type(node) not in tried:
            tried.add(type(node))
            trials[type(node)] = _Trial(node, given)

    def end(node: Node, results: _Gradients, _: object) -> None:
        if (trial := trials.get(type(node))) and trial.node is node:
            trial.results.append([_sketch(each) for each in results if each is not None])

    with ExitStack() as hooks:
        for node in nodes:
            hooks.enter_context(node.register_prehook(partial(begin, node)))
            hooks.enter_context(node.register_hook(partial(end, node)))
        found = run()
        if not trials:
            return found
        for trial in trials.values():
            hooks.enter_context(trial.node.register_prehook(trial.replay))
            hooks.callback(trial.randomness.set, trial.randomness.get())
        # A node that only this pass needs may refuse a second one. Any other will say so itself.
        with suppress(Exception):
            run()
    for trial in trials.values():
        if len(trial.results) == 2 and any(map(_differ, *trial.results)):
            raise RuntimeError(
                f"{trial.node.name()} gives another gradient when its backward pass is repeated, "
                "and this step needs several passes. Fused kernels that write over their saved "
                "tensors do that, such as Liger's SwiGLU and GeGLU (use_liger_kernel=True), and so "
                "do CUDA graphs. Turn that kernel off, or put its layers under checkpoint(..., "
                f"use_reentrant=False), which computes those tensors afresh. {ONE_PASS}"
            )
    return found


class _Trial:
    """One node's first run. The second gets the same gradients and the same random numbers."""

    def __init__(self, node: Node, given: _Gradients) -> None:
        self.node, self.given = node, [None if each is None else each.clone() for each in given]
        self.randomness = Randomness((each.device for each in given if each is not None), ())
        self.draws = self.randomness.get()
        self.results: list[list[Tensor]] = []

    def replay(self, _: _Gradients) -> _Gradients:
        self.randomness.set(self.draws)
        return tuple(self.given)


class WatchedRows(Rows):
    """Rows that notice when a later pass writes over the tensors of an earlier one."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._sketches: list[list[Tensor]] = [[] for _ in range(count)]

    def add(self, index: int, gradients: dict[Tensor, Tensor]) -> None:
        self._check(index)
        super().add(index, gradients)
        self._sketches[index] = list(map(_sketch, self.gradients[index].values()))

    def take_blocks(
        self, apart: Collection[Tensor] = (), kind: Callable[[Tensor], Hashable] | None = None
    ) -> list[Block]:
        for index in range(len(self.gradients)):
            self._check(index)
        return super().take_blocks(apart, kind)

    def _check(self, index: int) -> None:
        if any(map(_differ, self._sketches[index], map(_sketch, self.gradients[index].values()))):
            raise RuntimeError(
                "A backward pass wrote over the gradients of an earlier one, as a CUDA graph does. "
                f"{NO_CUDA_GRAPHS} {ONE_PASS} Then do not accumulate."
            )


def _sketch(gradient: Any) -> Tensor:
    """Return a copy of evenly spread entries, and a last one that no entry escapes."""
    gradient = gradient.to_local() if hasattr(gradient, "to_local") else gradient
    flat = (gradient.coalesce().values() if gradient.is_sparse else gradient).detach().reshape(-1)
    flat = torch.view_as_real(flat.resolve_conj()).flatten() if flat.is_complex() else flat
    stride = len(flat) // _SAMPLE | 1  # Odd, so as not to stay in one column.
    return torch.cat([flat[::stride], flat.norm()[None] / stride**0.5]).float()


def _differ(first: Tensor, second: Tensor) -> bool:
    """A first run that is not finite proves nothing: the step will say so, or be skipped."""
    size, gap = first.norm(), (first - second).norm() if first.shape == second.shape else torch.inf
    return bool(size.isfinite() & ~(gap <= _TOLERANCE * size))
