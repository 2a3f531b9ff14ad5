"""MSOO in DeepXDE, whose own training step adds the losses up before an optimizer sees them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .._gradients import parse
from .._optimizer import MSOO
from .._weights import Options


def use_msoo(model: Any, *, names: Sequence[str] | None = None, **options: Any) -> None:
    """Have a ``deepxde.Model`` train on its separate losses, from now on.

    Call it before or after ``model.compile``, and before ``model.restore``. Each optimizer that
    ``compile`` builds is wrapped as ``MSOO(optimizer, **options)``, which is then ``model.opt``.
    The losses are the columns of DeepXDE's log, with ``loss_weights`` in them. Options refer to
    them by name or by index. Call it again to start a new MSOO with other options.

    - The losses are named ``pde_0``, ``pde_1``, … for the residuals, ``bc_0``, ``bc_1``, … for the
      conditions, and ``l1`` for an L1 regularizer, which belongs in ``exempt``. ``names`` replaces
      these, with one name for each column.
    - Callbacks, ``decay``, external trainable variables and mixed precision work as before.
      ``save`` and ``restore`` include MSOO's state and options, and a plain run's file opens too.
      If the file is of a problem with other losses, MSOO starts afresh with ``options``.
    - Prefer ``priorities`` to ``loss_weights``. ``normalize`` undoes those, and they make each
      loss's backward pass cover the whole graph.
    - Under L-BFGS, the weights are solved once in each ``LBFGS_options["iter_per_step"]``
      iterations, and the report describes the start of that block.
    - NNCG, and backends other than PyTorch, are refused.
    """
    if not isinstance(getattr(model, "net", None), nn.Module):
        raise TypeError(
            "use_msoo takes a deepxde.Model with a PyTorch network. Set DDE_BACKEND=pytorch "
            "before deepxde is imported."
        )
    if model.opt is not None:
        _wrap(model, names, options)
    # A script compiles again for L-BFGS, which would go back to the plain sum with no word.
    model.compile = partial(_compile, model, names, options)


def _compile(
    model: Any,
    names: Sequence[str] | None,
    options: dict[str, Any],
    /,
    *arguments: Any,
    **keywords: Any,
) -> None:
    type(model).compile(model, *arguments, **keywords)
    _wrap(model, names, options)


def _wrap(model: Any, names: Sequence[str] | None, options: dict[str, Any]) -> None:
    if model.opt_name == "NNCG":
        raise ValueError(
            "NNCG differentiates the summed loss twice by itself, so MSOO cannot steer it. Use "
            "L-BFGS, or a plain deepxde.Model(model.data, model.net) for this stage."
        )
    if isinstance(model.opt_name, MSOO):
        raise TypeError("Give compile() a plain optimizer, and use_msoo() the options.")
    model.opt = MSOO(model.opt.inner if isinstance(model.opt, MSOO) else model.opt, **options)
    model.train_step = partial(_train_step, model, names, model.opt._stepper.planner.options)


def _train_step(model: Any, names: Sequence[str] | None, options: Options, *batch: Any) -> None:
    # Importing DeepXDE can change torch's default device, so that is left to the user's script.
    from deepxde import config

    def closure() -> Tensor:
        device = torch.get_default_device().type
        with torch.autocast(device, torch.float16) if config.mixed else nullcontext():
            losses: Tensor = model.outputs_losses_train(*batch)[1]
        model.opt.zero_grad()
        loss_names = _name_losses(model, names, len(losses))
        _match_restored_state(model.opt, loss_names, options)
        # A dict of the vector's elements would make each backward pass cover the whole graph.
        model.opt.backward(parse(losses)._replace(names=loss_names))
        return losses.detach().sum()

    model.opt.step(closure)
    if model.lr_scheduler is not None:
        model.lr_scheduler.step()


def _name_losses(model: Any, names: Sequence[str] | None, loss_count: int) -> tuple[str, ...]:
    if names is not None:
        if isinstance(names, str) or not len(set(names)) == len(names) == loss_count:
            raise ValueError(
                f"use_msoo's names must be a list of {loss_count} different names, one for each "
                f"column of DeepXDE's log, not {names!r}."
            )
        return tuple(map(str, names))
    kind, *factors = getattr(model.net, "regularizer", None) or [""]
    regularizers = ["l1"] if kind.lower().startswith("l1") and factors[0] > 0 else []
    problem = getattr(model.data, "pde", None)  # An operator's data set wraps its PDE.
    conditions = getattr(model.data, "bcs", None) or getattr(problem, "bcs", ())
    residual_count = loss_count - len(conditions) - len(regularizers)
    prefix = "pde" if hasattr(model.data, "pde") else "loss"
    return (
        *(f"{prefix}_{index}" for index in range(residual_count)),
        *(f"bc_{index}" for index in range(len(conditions))),
        *regularizers,
    )


def _match_restored_state(opt: MSOO, names: tuple[str, ...], options: Options) -> None:
    """Adapt a restored state whose losses are not ``names``. The inner optimizer's is kept."""
    stepper = opt._stepper
    restored_names = stepper.memory.names
    if not restored_names or restored_names == names:
        return
    if restored_names == tuple(f"loss_{index}" for index in range(len(names))):
        stepper.memory = stepper.memory._replace(names=names)  # Release 0.2.0 named them so.
    else:
        stepper.planner.options = options
        stepper.resume(None)
