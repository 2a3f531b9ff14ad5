"""MSOO in PyTorch Lightning, under its automatic optimization."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

from torch import Tensor

from .._gradients import parse, without_autocast
from .._interop._internals import uncompiled
from .._interop._unsupported import refuse_deepspeed
from .._optimizer import MSOO
from ._logging import losses_and_weights

__all__ = ["combine_losses"]

_LOGGED: WeakSet[MSOO] = WeakSet()
_STEPPING: set[int] = set()


# A callback could not do this: the learning-rate finder takes all callbacks away.
def combine_losses(training_step: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a ``training_step`` that returns several losses, for an MSOO to train on.

    ``configure_optimizers`` returns the MSOO. The step returns what ``MSOO.step`` takes, or a
    dict with that under ``"loss"``, or None to skip the batch. Each update logs ``loss/NAME``
    and ``weight/NAME``.

    Hooks and logs:
        - To pass other values to your hooks, return ``{"loss": losses, ...}``. The hooks see the
          sum there.
        - For norms and cosines, record ``self.optimizers().report`` in a ``History``.
        - For a schedule, assign ``self.optimizers().priorities`` in ``on_train_batch_start``, from
          ``self.global_step``.
        - Decorate a subclass's step too, and ``super().training_step(...)`` gives it the losses.

    Skipping a batch:
        The step is solved and clipped on the other micro-batches. As with any optimizer, Lightning
        drops a float16 step whose last micro-batch is None, and refuses None in distributed
        training. There, return None for each loss.

    Optimizers:
        Build a scheduler on the MSOO. ``MSOO([a, b])`` is one optimizer to Lightning, so it needs
        no manual optimization. The learning-rate finder works, and reads the plain sum.

        With manual optimization, leave the decorator out. Write ``opt = self.optimizers()``, then
        ``opt.backward(losses)``, ``opt.step()`` and ``opt.zero_grad()``. At ``16-mixed``,
        MSOO uses Lightning's scaler, so pass the losses unscaled. To clip, set ``max_grad_norm``.
    """

    @functools.wraps(training_step)
    def step(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if id(self) in _STEPPING:  # A subclass's step calls this one, and wants the losses.
            return training_step(self, *arguments, **keywords)
        _STEPPING.add(id(self))
        try:
            return _hand_over(self, training_step(self, *arguments, **keywords))
        finally:
            _STEPPING.remove(id(self))

    return step


@uncompiled
def _hand_over(module: Any, output: Any) -> Any:
    if isinstance(output, Mapping) and "loss" in output:
        return {**output, "loss": _combined(module, output["loss"])}
    if output is not None:
        return _combined(module, output)
    if module.trainer.training and _is_last(module.trainer):
        _finish(module)
    return None


def _combined(module: Any, losses: Any) -> Tensor:
    if isinstance(losses, Tensor) and losses.ndim == 0:
        raise TypeError(
            "training_step returned one loss, and MSOO needs its terms. In place of their sum, "
            'return a dict such as {"fit": fit, "kl": kl}, alone or under the key "loss".'
        )
    if not module.trainer.training:  # A validation_step may call the training_step.
        return parse(losses).values.sum()
    return _optimizer(module).combine(losses, last=_is_last(module.trainer))


def _finish(module: Any) -> None:
    """End a step whose last micro-batch was skipped, before Lightning clips the gradient."""
    opt = _optimizer(module)
    if opt.scaler is not None:  # With a scaler, Lightning drops such a step whole.
        opt.zero_grad()
    elif waiting := opt._stepper.waiting:
        with without_autocast(module.device):
            opt.backward(dict.fromkeys(waiting.memory.names))


def _is_last(trainer: Any) -> bool:
    # Private, but it is how Lightning itself decides to step, and nothing public says the same.
    return not trainer.fit_loop._should_accumulate()


def _optimizer(module: Any) -> MSOO:
    """Return the module's MSOO, with Lightning's scaler and set to log."""
    if not module.automatic_optimization:
        raise RuntimeError(
            "combine_losses is for automatic optimization. Under manual optimization remove it, "
            "and call self.optimizers().backward(losses) in place of manual_backward."
        )
    opt = module.trainer.optimizers[0]
    if not isinstance(opt, MSOO):
        # With an optimizer in DeepSpeed's configuration, Lightning ignores the module's.
        refuse_deepspeed(type(getattr(module.trainer.strategy, "model", None)).__module__)
        raise TypeError(
            f"configure_optimizers returned a plain {type(opt).__name__}. Wrap it, as in "
            "MSOO(Adam(self.parameters())), and build any scheduler on the MSOO."
        )
    opt.scaler = getattr(module.trainer.precision_plugin, "scaler", None)
    if opt not in _LOGGED:
        # From one place only: Lightning would let a key's old value from one hook hide a newer one.
        opt.register_step_post_hook(lambda *_: _log(module, opt))
        _LOGGED.add(opt)
    return opt


def _log(module: Any, opt: MSOO) -> None:
    if module.trainer.training:
        module.log_dict(losses_and_weights(opt.report))
