"""What autograd's graph says about who reaches what. Its shape outlives its buffers."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

import torch
from torch import Tensor
from torch.autograd.graph import Node, get_gradient_edge

from .._interop._internals import REENTRANT_NODE, gradient_dtypes, is_custom_node
from ._losses import Root

# One of a node's outputs.
type Edge = tuple[Node, int]


def edge_of(root: Root) -> Edge:
    edge = get_gradient_edge(root) if isinstance(root, Tensor) else root
    return edge.node, edge.output_nr


def walk(starts: Iterable[Edge], stop: Container[Edge] = ()) -> Iterator[Edge]:
    """Yield the edges that lead from ``starts`` to the leaves, going on from none in ``stop``."""
    stack, seen = list(starts), set()
    while stack:
        edge = stack.pop()
        if edge[0] is not None:
            yield edge
            if edge[0] not in seen and edge not in stop:
                seen.add(edge[0])
                stack.extend(edge[0].next_functions)  # type: ignore[arg-type]


def leaves(edges: Iterable[Edge]) -> set[Tensor]:
    return {node.variable for node, _ in edges if hasattr(node, "variable")}


def reached_by(roots: Iterable[Root | None]) -> set[Tensor]:
    return leaves(walk(edge_of(root) for root in roots if root is not None))


def has_reentrant_checkpoint(roots: Iterable[Root | None], above: Iterable[Tensor] = ()) -> bool:
    cut = set(map(edge_of, above))
    edges = set(walk((edge_of(root) for root in roots if root is not None), cut)) - cut
    return any(type(node).__name__ == REENTRANT_NODE for node, _ in edges)


def may_hold_float16(roots: Iterable[Root | None]) -> bool:
    """A custom node or a reentrant checkpoint does not show what is inside it."""
    nodes = {node for node, _ in walk(edge_of(root) for root in roots if root is not None)}
    return any(
        is_custom_node(node)
        or type(node).__name__ == REENTRANT_NODE
        or torch.float16 in gradient_dtypes(node)
        for node in nodes
    )
