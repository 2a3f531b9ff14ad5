"""``step(closure)``: the inner optimizer may evaluate the losses several times in one step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from ._interop._internals import foreach_copy_
from ._interop._several import parameters_of
from ._step import Staged, Stepper


class _Skipped(Exception):
    """Leaves the inner optimizer's step before it updates anything."""


def step_with_closure(
    closure: Callable[[], Any],
    inner: Optimizer,
    stepper: Stepper,
    backward: Callable[[Any], None],
    prepare_update: Callable[[], None],
) -> Any:
    """Solve at the first evaluation, hold those weights for the rest, and return its result.

    The combined gradient is the gradient of no function, so a line search and LBFGS's curvature
    make sense only for a fixed weighted sum. That sum is the value that LBFGS is given.
    """
    stepper.check_intact()
    options, accumulated = stepper.planner.options, stepper.waiting is not None
    line_search, report = options.line_search, stepper.report
    if line_search and accumulated:
        raise RuntimeError(
            "LBFGS evaluates all of the batch several times a step. Call accumulate() inside "
            "the closure."
        )
    results: list[Any] = []
    first: list[Staged] = []
    returned_losses = False

    def evaluate() -> Any:
        nonlocal returned_losses
        if returned_losses:
            stepper.discard()
            inner.zero_grad()
        earlier = stepper.staged
        result = closure()
        if (stepper.staged is None or stepper.staged is earlier) and _are_losses(result):
            returned_losses = True
            backward(result)
            assert stepper.staged is not None
            result = torch.tensor(stepper.staged.values.sum())
        results.append(result)
        stepper.check_finished()
        staged = stepper.staged
        if staged is None:
            if any(param.grad is not None for param in parameters_of(inner)):
                prepare_update()
            else:
                _refuse_unused(result)
            return result
        if (weights := staged.plan.weights) is None:
            raise _Skipped
        prepare_update()
        if not first and options.solver.gives_weights:
            first.append(staged)
            stepper.planner.pinned = staged.plan._replace(stale=True)
        return torch.tensor(weights @ staged.values) if line_search else result

    restore = _snapshot(inner) if line_search else lambda: None
    try:
        stepper.update_parameters(inner.step, evaluate)
        stepper.staged = first[0] if first else stepper.staged
        stepper.commit()
    except _Skipped:
        restore()
    except BaseException:
        restore()
        # If the closure's own backward() has written .grad, or micro-batches were used up for it.
        stepper.broken |= stepper.report is not report and (accumulated or not returned_losses)
        raise
    finally:
        stepper.planner.pinned = stepper.staged = None
        if returned_losses:
            inner.zero_grad()
    return results[0] if results else None


def _are_losses(result: object) -> bool:
    if isinstance(result, Tensor):
        return result.ndim == 1 and result.requires_grad and len(result) > 1
    return isinstance(result, Mapping | Sequence)


def _refuse_unused(result: object) -> None:
    if result.requires_grad if isinstance(result, Tensor) else isinstance(result, Iterable):
        raise TypeError(
            f"The closure returned a {type(result).__name__} and left no gradient. Return a list "
            "or dict of the losses, not their sum, or call opt.backward(losses) in it."
        )


def _snapshot(inner: Optimizer) -> Callable[[], None]:
    """Return an undo for LBFGS, which has moved the parameters by the time a trial fails."""
    params = parameters_of(inner)
    values = [param.detach().clone() for param in params]
    # The curvature pairs in its lists are never written to, so those copies can be shallow.
    state = {
        param: {
            key: value.clone() if isinstance(value, Tensor) else copy.copy(value)
            for key, value in entries.items()
        }
        for param, entries in inner.state.items()
    }

    def restore() -> None:
        with torch.no_grad():
            foreach_copy_(params, values)
        inner.state.clear()
        inner.state.update(state)

    return restore
