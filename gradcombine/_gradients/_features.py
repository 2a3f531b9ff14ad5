"""Solve on the losses' gradients at a shared representation: MGDA-UB (Sener and Koltun, 2018).

The passes for each loss stop at the features, and the trunk below them gets one weighted pass.
"""

from __future__ import annotations

import numpy as np
from torch import Tensor, nn

from .._interop._internals import has_hooks
from .._interop._warning import warn
from ..solvers._base import Array, Flags
from ._backward import NON_REENTRANT, Backward, Pass, grads_set_aside, one_pass_each, weighted_pass
from ._graph import Edge, edge_of, has_reentrant_checkpoint, leaves, walk
from ._losses import Losses

_THE_VERY_TENSOR = (
    "Pass the very tensor that the heads read. What a DDP or a compiled model returns can be a "
    "copy: under DDP keep the tensor as an attribute of the module, and compile the trunk and "
    "the heads apart."
)


class Cut:
    """A micro-batch whose passes have been taken as far as the features."""

    def __init__(
        self, losses: Losses, params: list[Tensor], seed: Tensor | None, backward: Backward
    ) -> None:
        self._losses, self._params, self._seed, self._backward = losses, params, seed, backward
        features, rows = list(losses.features), backward.new_rows(len(losses.names))
        cut = {edge_of(feature) for feature in features}
        below = set(walk(parent for node, _ in cut for parent in node.next_functions))  # type: ignore[misc]
        heads = {} if backward.by_backward else _heads_if_cut_cleanly(losses, params, cut, below)
        self._heads = heads
        if backward.probing or not heads:
            _check_no_input_derivative(losses, params, cut, below)
        if backward.reentrant and has_reentrant_checkpoint(losses.roots, above=features):
            raise RuntimeError(
                "Reentrant checkpointing in a head hides the features from its loss. "
                f"{NON_REENTRANT}"
            )
        passes = one_pass_each(losses, seed, features)
        if heads:
            passes = [p._replace(params=features + heads[p.row]) for p in passes if p.row in heads]
        rest = [root for row, root in enumerate(losses.roots) if row not in heads]
        # What a hook writes to .grad here, it writes again in the trunk's pass.
        with grads_set_aside(params if backward.probing or backward.nested else ()):
            Backward(checking=backward.checking).run(passes, (), rows, later=rest)
        self.blocks = rows.take_blocks(apart := set(features))
        self.at_features = [block for block in self.blocks if block.params[0] in apart]

    def reaching(self) -> Flags:
        rows = [row for block in self.at_features for row in block.losses]
        return np.isin(range(len(self._losses.names)), rows)

    def check_wiring(self, included: Flags, missing: Flags) -> None:
        """One loss that misses the features is a penalty. Several are more likely a mistake."""
        missing = missing & included
        if missing.any() and np.array_equal(missing, included):
            raise ValueError(f"No loss is computed from the features. {_THE_VERY_TENSOR}")
        if missing.sum() > 1:
            names = [name for name, flag in zip(self._losses.names, missing, strict=True) if flag]
            warn(
                f"The losses {names} are not computed from the features, so they are added as "
                f"given. If that is meant, name them in exempt. {_THE_VERY_TENSOR}"
            )

    def go_on(self, weights: Array) -> tuple[dict[Tensor, Tensor], Pass] | None:
        """Return the heads' weighted gradients and the trunk's one pass, if the cut is clean."""
        losses, heads = self._losses, self._heads
        self.at_features.clear()
        if not heads:
            self.blocks.clear()
            return None
        sums: dict[Tensor, Tensor] = {}
        while self.blocks:  # One by one, so that each block's rows are freed as it goes.
            block = self.blocks.pop()
            sums.update(zip(block.params, block.weighted_sum(weights.tolist()), strict=True))
        seeds = {feature: sums.pop(feature) for feature in losses.features if feature in sums}

        # Losses that miss the features join that pass, and may reach any parameter.
        roots = [None if row in heads else root for row, root in enumerate(losses.roots)]
        rest = weighted_pass(losses._replace(roots=roots), weights, self._seed, self._params)
        params = self._params if rest.roots else [p for p in self._params if p not in sums]
        return sums, Pass(0, "", [*seeds, *rest.roots], [*seeds.values(), *rest.seeds], params)


def _check_no_input_derivative(
    losses: Losses, params: list[Tensor], cut: set[Edge], below: set[Edge]
) -> None:
    """Refuse a loss that differentiates the trunk by its inputs.

    An input requires a gradient, and by the chain rule such a loss reads both the trunk's
    intermediate results and its weights. A tied weight or a penalty enters the trunk's graph only
    at leaves, and a skip connection only at activations, which depend on the inputs.
    """
    inputs = {leaf for leaf in leaves(below) - set(params) if not isinstance(leaf, nn.Parameter)}
    if not inputs:
        return
    trunk, stop = below - cut, below | cut
    for name, root in zip(losses.names, losses.roots, strict=True):
        entries = trunk.intersection(walk([] if root is None else [edge_of(root)], stop))
        has_interior_entry = any(not hasattr(node, "variable") for node, _ in entries)
        if has_interior_entry and any(inputs.isdisjoint(leaves(walk([e]))) for e in entries):
            raise ValueError(
                f"Loss {name!r} appears to differentiate the network by its inputs: they require "
                "a gradient, and part of the loss's gradient bypasses the features, so its weight "
                "would be wrong. Leave features out. If no loss differentiates by the inputs, "
                "detach them."
            )


def _heads_if_cut_cleanly(
    losses: Losses, params: list[Tensor], cut: set[Edge], below: set[Edge]
) -> dict[int, list[Tensor]]:
    """Return each loss's parameters above the features, if a pass can end and another begin there.

    For that they must cut the graph in two, and have no hook, which would act twice.
    """
    features, trainable = losses.features, set(params)
    if any(feature.is_leaf or has_hooks(feature) for feature in features):
        return {}
    if not cut.isdisjoint(below):
        return {}
    heads = {}
    for row, root in enumerate(losses.roots):
        if root is not None and not cut.isdisjoint(above := list(walk([edge_of(root)], cut))):
            heads[row] = list(leaves(above) & trainable)
    trunk = leaves(below)
    return heads if all(map(trunk.isdisjoint, heads.values())) else {}
