"""The one entrance to the gradients: ``add`` losses, ``measure``, ``weigh``, and ``write``.

``solve_on``, the loss scale and the other ranks stop here: callers see unscaled, global numbers.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.amp.grad_scaler import GradScaler

from .._interop._internals import has_grad_hooks
from .._interop._scaler import check_scaler, is_overflow, loss_scale
from .._measures import Measures
from ..solvers._base import Array, Flags, Solver
from ..solvers._geometry import length_of
from ._backward import Backward, Pass, deferred_factor, one_pass_each, weighted_pass
from ._blocks import LARGEST_SINGLE, Block
from ._features import Cut
from ._graph import may_hold_float16
from ._losses import Losses
from ._nonfinite import LARGEST_HALF, explain, overflows
from ._products import without_autocast
from ._repeatable import custom_nodes
from ._rows import Rows, highest_on_heap, measure, rounding_error, too_small
from ._straight import Straight
from ._surrogate_rows import SurrogateRows, add_direction

if TYPE_CHECKING:
    from ._ddp import Ranks

type Group = dist.ProcessGroup | Literal[False] | None

_UNREACHED = (
    "No loss reached any parameter of the optimizer, so nothing would train. Build the optimizer "
    "from the parameters that compute the losses, after the model is moved, copied or wrapped. "
    "DeepSpeed and FSDP1 swap the parameters for flat copies: use DDP or fully_shard."
)
# A compiled model turns to its CUDA graphs at the third.
_STEPS_CHECKED = 3


class Jacobian:
    """A step's gradients: a row for each loss, or one row if the weights are known beforehand."""

    def __init__(
        self,
        solver: Solver,
        solve_on: frozenset[Tensor] | None = None,
        scaler: GradScaler | None = None,
        process_group: Group = None,
    ) -> None:
        self.solve_on, self.scaler = solve_on, check_scaler(scaler)
        self.process_group = group = process_group
        if not (group is None or group is False or isinstance(group, dist.ProcessGroup)):
            raise TypeError(
                "process_group must be a torch.distributed group that has this rank in it, None "
                f"for the default group, or False for no synchronisation, not {group!r}."
            )
        self._solver, self._backward = solver, Backward()
        self._ranks: Ranks | None = None
        self._joined: bool | None = None
        self._probed: set[str] = set()
        self._checked: Counter[tuple[object, ...]] = Counter()
        self._has_reached = self._narrow = False
        self._heap_top: Tensor | None = None
        self.clear()

    def clear(self) -> None:
        self._rows: Rows | None = None
        self._straight: Straight | None = None
        self._cut: Cut | None = None
        self._factor: float | None = None  # What the one row of known weights still lacks.
        self._way: tuple[object, ...] = ()
        self._solved: list[Block] = []
        self._unsolved: list[Block] = []
        self._sums: list[tuple[Block, Sequence[Tensor]]] = []

    def rejoin(self) -> None:
        """Look afresh, at the next step, at how the model is distributed."""
        self._joined = None

    @property
    def scaling(self) -> bool:
        return self.scaler is not None and self.scaler.is_enabled()

    @property
    def distributed(self) -> bool:
        return self.process_group is not False and in_process_group()

    @property
    def has_nested_backward(self) -> bool:
        """Whether a hook of some loss runs its own backward pass, as gradient caching does."""
        return self._backward.nested

    @property
    def reached(self) -> bool:
        return bool(self._straight or self._solved or self._unsolved)

    def admit(
        self, losses: Losses, params: list[Tensor], factor: Tensor | None, last: bool
    ) -> Losses:
        """Check a micro-batch, and return it with its values times a framework's ``factor``."""
        chosen = self.solve_on
        if chosen and chosen.isdisjoint(params) and any(param.requires_grad for param in chosen):
            raise ValueError(
                "None of the trainable solve_on parameters is in the optimizer. If the model "
                "was wrapped, sharded or moved, build the optimizer and MSOO after that."
            )
        if self._joined != in_process_group():  # At the first step: frameworks wrap models late.
            self._join(losses, params)
        if self._ranks:
            self._ranks.prepare(losses, params, last)
        if params and not any(losses.present.tolist()):
            # With no graph to say so, the values would be on the CPU wherever the model is.
            losses = losses._replace(values=losses.values.to(params[0].device))
        self._params, self._new, self._last = params, [], last
        if len(self._probed) < len(losses.names):
            present = compress(losses.names, losses.present)
            self._new = [name for name in present if name not in self._probed]
        self._backward.probing = bool(self._new)
        if self._new:
            self._checked.clear()
            self._narrow |= may_hold_float16(losses.roots)
        self._scale = loss_scale(self.scaler, params) if self.scaler else None
        self._seed = self._scale if factor is None else factor
        self._microbatch_factor: Tensor | None = None
        if factor is None:
            return losses
        unscaled = factor if self._scale is None else factor / self._scale.to(factor.device)
        self._microbatch_factor = unscaled
        return losses._replace(values=losses.values * unscaled.to(losses.values.device))

    def add(self, losses: Losses, weights: Array | None, priorities: Array) -> None:
        """Add a micro-batch's gradients: each loss's to its row, or their weighted sum to one."""
        if self._rows is None:
            self._halves = 2 if weights is None and self._solver.needs_two_batches else 1
            self._added = 0
            self._values, self._present = losses.values, losses.present
            self._microbatches: list[tuple[Tensor | None, Flags]] = []
        else:
            self._values = self._values + losses.values.to(self._values.device)
            self._present = self._present | losses.present
        self._microbatches.append((self._microbatch_factor, losses.present))

        params, seed = self._params, self._seed
        if weights is None:
            count = len(losses.names)
            # With two halves, the micro-batches go to each in turn.
            passes = one_pass_each(losses, seed, params, count * (self._added % self._halves))
            self._backward.run(passes, params, self._rows_for(losses, weighted=False))
        else:
            self._add_weighted(losses, weights, priorities)
        self._added += 1
        self._probed.update(self._new)

    def _rows_for(self, losses: Losses, weighted: bool) -> Rows:
        if self._rows is None:
            if self._cut is None:
                once = weighted and self._last and not self.solve_on
                self._begin_checking(losses, () if once else (weighted,))
            count = 1 if weighted else len(losses.names) * self._halves
            self._rows = self._backward.new_rows(count)
        return self._rows

    def _begin_checking(self, losses: Losses, way: tuple[object, ...]) -> None:
        """Check the first steps of each ``way`` to take several passes; one pass has none."""
        self._way = (*way, len(self._params))
        due = bool(way) and self._checked[self._way] < _STEPS_CHECKED
        self._backward.checking = due and bool(custom_nodes(losses.roots))

    def _add_weighted(self, losses: Losses, weights: Array, priorities: Array) -> None:
        params, seed, cut = self._params, self._seed, self._cut
        self._factor = factor = deferred_factor(weights, self._narrow or seed is not None)
        weights = weights if factor == 1 else weights / factor
        begun = cut.go_on(weights) if cut else None
        heads, one = begun or ({}, weighted_pass(losses, weights, seed, params))
        if self._may_go_straight(one, heads):
            found = [*heads.values(), *self._backward.run_for_grad(one)]
            self._straight = Straight(losses, [*heads, *one.params], found, factor)
            return
        rows, passes = self._rows_for(losses, weighted=True), [one]
        self._cut = None
        if heads:
            rows.add(0, heads)
        if chosen := self.solve_on:
            passes = [
                one._replace(params=[param for param in params if param in chosen]),
                weighted_pass(losses, priorities, seed, [p for p in params if p not in chosen]),
            ]
        self._backward.run(passes, one.params, rows)

    def _may_go_straight(self, one: Pass, heads: dict[Tensor, Tensor]) -> bool:
        """Say whether this pass finishes the step, and has no other gradient to be added to."""
        if self._added or not self._last or self.solve_on or not (one.roots and one.params):
            return False
        if heads and not heads.keys().isdisjoint(one.params):
            return False
        # DDP's hooks, like the user's, would take a backward pass for a plain step's.
        return not (self._joined or self._backward.by_backward or has_grad_hooks(one.params))

    def measure(self, possible_penalties: Flags | None) -> Measures:
        """Measure all that was added, and say which possible weight penalties still look so."""
        if straight := self._straight:
            if found := straight.measure(self._scale):
                self._has_reached = True
                return found
            self._rows, self._straight = straight.as_rows(), None
        rows, ranks, chosen = self._rows, self._ranks, self.solve_on or ()
        assert rows is not None
        penalties: Flags | bool = False
        if possible_penalties is not None:
            outward = rows.push_outward(np.tile(possible_penalties, self._halves))
            outward = np.logical_or.reduce(outward.reshape(self._halves, -1))
            penalties = possible_penalties & ~self._anywhere(outward)
        blocks = ranks.blocks(rows, self._params, chosen) if ranks else rows.take_blocks(chosen)
        self._solved = blocks
        # One row is no more than a plain step frees, and solvers of rows need the room.
        if self._factor is None and self._solver.needs != "rows":
            self._heap_top = highest_on_heap(blocks)
        if chosen:
            self._solved = [block for block in blocks if block.params[0] in chosen]
            self._unsolved = [block for block in blocks if block.params[0] not in chosen]

        parts = [self._solved, self._unsolved] if chosen else [blocks]
        found = self._measure(self._values, self._present, len(rows.gradients), *parts)
        if self._halves == 2:
            _join_halves(found)
        if chosen and found.gramian is not None:
            found.in_view = found.gramian.diagonal() > 0
        found.penalties = penalties
        self._has_reached |= self.reached
        if not self._has_reached and self._params and found.present.any():
            raise RuntimeError(_UNREACHED)
        return found

    def weigh(
        self, found: Measures, weights: Array, priorities: Array, direction: Sequence[Tensor] | None
    ) -> float | None:
        """Form the gradient for ``write``, and return its length, or None if it overflows."""
        if self._straight:
            self._checked[self._way] += 1
            return self._straight.weigh()
        if self._factor is not None:
            weights, priorities = np.array([self._factor]), np.ones(1)
        assert found.gramian is not None
        length = length_of(weights, found.gramian)
        if self._halves == 2:
            weights, priorities = np.tile(weights, 2), np.tile(priorities, 2)
        # No entry exceeds the length, so few steps need look.
        if not length < LARGEST_HALF and overflows(self._solved, weights, length, self._anywhere):
            return None
        self._sum(self._solved, weights.tolist(), direction)
        self._sum(self._unsolved, priorities.tolist())
        self._checked[self._way] += 1
        return length

    def write(self) -> None:
        if self._straight:
            self._straight.write()
        while self._sums:
            block, pieces = self._sums.pop()
            block.add_to_grad(pieces)

    def survey(self, losses: Losses, last: bool) -> tuple[Flags, bool]:
        """Return the losses that any rank has, and whether no rank has more micro-batches."""
        if not self._ranks:
            return losses.present, last
        flags = self._ranks.any(np.append(losses.present, not last))
        return flags[:-1], not flags[-1]

    def compute_coverage(self) -> Array:
        """Return the fraction of a full step, over all ranks, in which each loss was present.

        A framework multiplies each of k micro-batches by 1/k even if an epoch ends before the
        k-th, so factors that add up to less than 1 indicate a short step.
        """
        factors, present = zip(*self._microbatches, strict=True)
        weights = np.array([1.0 if factor is None else factor.item() for factor in factors])
        if any(factor is not None for factor in factors):
            # An all-None backward() that ends a framework's step is not a full step's worth.
            weights *= [factor is not None or flags.any() for factor, flags in self._microbatches]
        coverage: Array = weights @ np.array(present) / max(weights.sum(), 1.0)
        return self._ranks.sum(coverage) / self._ranks.size if self._ranks else coverage

    def shared_seed(self, seed: int) -> int:
        return self._ranks.shared_seed(seed) if self._ranks else seed

    def measure_values(self, losses: Losses) -> Measures:
        return self._measure(losses.values, losses.present, 0)

    def measure_at_features(self, losses: Losses, included: Flags) -> Measures:
        """Take each loss's pass as far as the features. The next ``add`` goes on from there."""
        self._begin_checking(losses, ("features",))
        self._cut = cut = Cut(losses, self._params, self._seed, self._backward)
        self._heap_top = highest_on_heap(cut.blocks)
        for block in cut.at_features:
            # Unlike parameters, each rank has its own, and the loss is the ranks' mean.
            block.share = self._ranks.size**-2 if self._ranks else 1
        found = self._measure(losses.values, losses.present, len(included), cut.at_features)
        if found.finite and found.gramian is not None and not found.gramian.diagonal().all():
            cut.check_wiring(included, found.present & ~self._anywhere(cut.reaching()))
            # An absent loss keeps its surrogate, and so has a weight for a later micro-batch.
            found.in_view = (found.gramian.diagonal() > 0) | ~found.present
        found.rows = None  # They are not the parameters', and would outlive their use.
        return found

    def overflowed_scale(self, found: Measures) -> bool:
        """An overflow is routine: the scaler must see it in ``.grad``, to skip and back off."""
        if overflowed := is_overflow(self._scale, found.values):
            self._sum(self._solved + self._unsolved, [math.nan] * 2 * len(found.values))
        return overflowed

    def explain(self, losses: Losses, found: Measures) -> str:
        return explain(losses, found, self._solved + self._unsolved)

    def _join(self, losses: Losses, params: list[Tensor]) -> None:
        ranks = None
        if in_process_group():
            from ._ddp import join  # Importing DTensor is slow, so only distributed runs pay.

            ranks = join(self.process_group, params, self._solver)
        sharded = bool(ranks and ranks.sharded)
        self._backward = Backward.for_graph(losses.roots, sharded, bool(ranks) and not sharded)
        self._ranks, self._joined, self._probed = ranks, in_process_group(), set()

    def _measure(self, values: Tensor, present: Flags, count: int, *parts: list[Block]) -> Measures:
        """The Gramian is that of the first part."""
        ranks = self._ranks
        # Squares overflow and underflow float32 long before gradients do, so look again in float64.
        for dtype in (torch.float32, torch.float64):
            numbers, gramians = measure(parts, count, values, self._scale, dtype)
            if ranks:
                numbers, present, gramians = ranks.pool(numbers, present, gramians)
            squares: list[float] = list(map(sum, gramians.diagonal(0, 1, 2).T.tolist()))
            finite = all(map(math.isfinite, numbers.tolist() + squares))
            found = Measures(numbers, present, squares, finite)
            if not parts:
                return found
            fits = finite and max(squares) < LARGEST_SINGLE
            if fits and not too_small(parts[0], gramians[0], self._anywhere):
                break
        found.gramian, found.eps = gramians[0], rounding_error(parts[0])
        found.rows = SurrogateRows(
            parts[0], count, self._scale, dtype, ranks.sum if ranks else None
        )
        return found

    def _sum(
        self, blocks: list[Block], weights: list[float], direction: Sequence[Tensor] | None = None
    ) -> None:
        tiles = iter(direction or ())
        for block in blocks:
            if direction:
                block.drop_unweighted(weights)
            pieces = block.weighted_sum(weights)
            if direction:
                pieces = add_direction(block, pieces, tiles, self._scale)
            self._sums.append((block, pieces))
            block.rows.clear()  # So that the sums take the rows' place in memory.

    def _anywhere(self, flags: Flags) -> Flags:
        return self._ranks.any(flags) if self._ranks else flags


def _join_halves(found: Measures) -> None:
    """Add up each loss's two rows, and keep the products of the first with the second."""
    assert found.gramian is not None
    count = len(found.values)
    quarters = found.gramian.reshape(2, count, 2, count)
    with np.errstate(all="ignore"):
        whole = quarters.sum(axis=(0, 2))
        # Halves that cancel can leave a square just below zero.
        np.fill_diagonal(whole, np.maximum(whole.diagonal(), 0.0))
    found.gramian = whole
    found.squares = [a + b for a, b in zip(found.squares, found.squares[count:], strict=False)]
    first, second = (quarters[half, :, half].diagonal() > 0 for half in (0, 1))
    found.cross_gramian, found.lopsided = 4 * quarters[0, :, 1], first != second


def in_process_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def measure_apart(losses: Losses, params: list[Tensor]) -> tuple[Array, Array, list[bool]]:
    """Return the values, the Gramian, and which losses reach a parameter; keep the graph."""
    if Backward.for_graph(losses.roots).reentrant:
        raise RuntimeError(
            "Reentrant checkpointing hides parameters from diagnose(). Pass use_reentrant=False "
            "to checkpoint(), or read opt.report after a step."
        )
    backward = Backward(probing=True, checking=bool(custom_nodes(losses.roots)))
    rows = backward.new_rows(len(losses.names))
    with without_autocast(losses.values.device):
        backward.run(one_pass_each(losses, None, params), params, rows, later=losses.roots)
        reaching = [bool(row) for row in rows.gradients]
        parts = [rows.take_blocks()]
        values, gramians = measure(parts, len(reaching), losses.values, None, torch.float64)
    return values, gramians[0], reaching
