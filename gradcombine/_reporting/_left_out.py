"""Notices parameters that a loss reaches and that no MSOO holds, since they get no gradient."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from weakref import WeakSet, WeakValueDictionary

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._gradients import Losses, reached_by
from .._interop._several import parameters_of

# Each may train what another's losses reach, as a generator's and a discriminator's do.
WRAPPED: WeakSet[Optimizer] = WeakSet()
# By id, because tensors compare elementwise.
_LEFT_OUT: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
_CHECKED: WeakSet[Optimizer] = WeakSet()


def describe_left_out(losses: Losses, params: list[Tensor], meant: Iterable[Tensor]) -> str | None:
    # A sharded model's graph has copies of its parameters.
    if any(hasattr(param, "placements") for param in params):
        return None
    held = {param for each in WRAPPED for param in parameters_of(each)}
    held.update(meant)
    # Only Parameters: a physics-informed network's inputs require a gradient too.
    strays = {leaf for leaf in reached_by(losses.roots) if isinstance(leaf, nn.Parameter)} - held
    if not strays:
        return None
    _LEFT_OUT.update({id(param): param for param in strays})
    _CHECKED.clear()
    _register_step_hook()
    name = next(
        n for n, root in zip(losses.names, losses.roots, strict=True) if strays & reached_by([root])
    )
    shapes = sorted(tuple(param.shape) for param in strays)
    listed = ", ".join(map(str, shapes[:3])) + (", …" if len(shapes) > 3 else "")
    return (
        f"The losses, {name!r} among them, reach {len(strays)} trainable parameter(s) that MSOO's "
        f"optimizer does not hold, of shape {listed}. It gives them no gradient. To "
        "train them, add them to it or pass MSOO([first, second]). If that is meant, as for a "
        "GAN's discriminator, call opt.leave_out(module)."
    )


def allow_missing_gradients(params: Iterable[Tensor]) -> None:
    for param in params:
        _LEFT_OUT.pop(id(param), None)


@cache
def _register_step_hook() -> None:
    register_optimizer_step_post_hook(_check_other_optimizer)


def _check_other_optimizer(optimizer: Optimizer, *_: object) -> None:
    """Raise at the next step of a plain optimizer that relies on MSOO for its gradients."""
    if not _LEFT_OUT or optimizer in _CHECKED:
        return
    _CHECKED.add(optimizer)
    params = [param for param in parameters_of(optimizer) if param.requires_grad]
    if any(id(param) in _LEFT_OUT for param in params) and all(p.grad is None for p in params):
        raise RuntimeError(
            f"This {type(optimizer).__name__} has no gradient to apply: MSOO's losses reach its "
            "parameters, but MSOO writes .grad only for those that it holds. Wrap both "
            "optimizers, as in MSOO([first, second]). If those losses must not train these "
            "parameters, call opt.leave_out(module)."
        )
