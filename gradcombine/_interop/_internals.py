"""Every private name of torch's that we use, and every look at the call stack.

``tests/core/test_internals.py`` tries each, and so fails when torch renames one.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.amp.grad_scaler import GradScaler, OptState
from torch.autograd.graph import _engine_run_backward

foreach_add, foreach_add_ = torch._foreach_add, torch._foreach_add_
foreach_mul, foreach_copy_ = torch._foreach_mul, torch._foreach_copy_
foreach_mul_, foreach_norm = torch._foreach_mul_, torch._foreach_norm
flatten_together: Callable[[list[Tensor]], Tensor] = torch._C._nn.flatten_dense_tensors
# What autograd.grad and backward call after their checks, which take as long as a small pass.
run_backward = _engine_run_backward
STACK_NODE, REENTRANT_NODE = "StackBackward0", "CheckpointFunctionBackward"
HOOK_TABLES = {
    "before_save": "_optimizer_state_dict_pre_hooks",
    "after_save": "_optimizer_state_dict_post_hooks",
    "before_load": "_optimizer_load_state_dict_pre_hooks",
    "after_load": "_optimizer_load_state_dict_post_hooks",
}
# Enough frames for a scaler, a scheduler's patch and torch's decorators below a wrapper's step.
_WRAPPER_STACK_DEPTH = 16
# A scheduler patches these onto the instance, bound to the original and not to a copy.
SCHEDULER_MARKS = ("step", "_opt_called")


def uncompiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Like ``torch.compiler.disable``, which would import the compiler: a second or more."""
    return _disable_dynamo(function)  # type: ignore[return-value]


def has_hooks(tensor: Tensor) -> bool:
    return bool(tensor._backward_hooks)


def has_grad_hooks(params: Iterable[Tensor]) -> bool:
    """Say whether writing some ``.grad`` by a backward pass would call the user's code."""
    return any(map(attrgetter("_post_accumulate_grad_hooks"), params))


def is_custom_node(node: object) -> bool:
    """Say whether a node's backward is not one of torch's own kernels, nor of its plumbing."""
    if (function := getattr(node, "_forward_cls", None)) is None:
        return type(node).__name__ == "CppFunction"
    return not function.__module__.startswith(("torch.distributed.", "torch.nn.", "torch.utils."))


def gradient_dtypes(node: Any) -> list[torch.dtype]:
    """Return the real dtype of each gradient that a node is given."""
    return [each.dtype.to_real() for each in node._input_metadata]


def has_unscaled(scaler: GradScaler, optimizer: object) -> bool:
    record = scaler._per_optimizer_states.get(id(optimizer))
    return record is not None and record["stage"] is not OptState.READY


def forget_unscaling(scaler: GradScaler, optimizer: object) -> None:
    scaler._per_optimizer_states.pop(id(optimizer), None)


def record_no_overflow(scaler: GradScaler, optimizer: object) -> None:
    """Let the scaler step an optimizer that has no gradient, which it otherwise refuses."""
    zero = torch.zeros(1)
    record = scaler._per_optimizer_states[id(optimizer)]
    record.update(stage=OptState.UNSCALED, found_inf_per_device={zero.device: zero})


class NoticesScaler:
    """A GradScaler does not tell an optimizer that it is there, but it asks it one question."""

    @property
    def _step_supports_amp_scaling(self) -> bool:
        asking = sys._getframe(1).f_locals
        if isinstance(scaler := asking.get("self"), GradScaler):
            self._before_scaler_steps(scaler, asking.get("args", ()))
        return False

    def _before_scaler_steps(self, scaler: GradScaler, arguments: tuple[object, ...]) -> None:
        raise NotImplementedError


def sharded_modules(params: Collection[Tensor]) -> list[Any]:
    """Return the FSDP2 modules that own any of these. A parameter does not lead to its module."""
    from torch.distributed._composable_state import _module_state_mapping
    from torch.distributed.fsdp import FSDPModule

    def owned(module: Any) -> list[Tensor]:
        state = module._get_fsdp_state()
        groups = getattr(state, "_fsdp_param_groups", None)  # torch 2.11 has a single group.
        groups = [state._fsdp_param_group] if groups is None else groups
        return [shard.sharded_param for group in groups if group for shard in group.fsdp_params]

    modules = [module for module in _module_state_mapping if isinstance(module, FSDPModule)]
    return [module for module in modules if any(param in params for param in owned(module))]


def is_flattened_by_fsdp1(param: Tensor) -> bool:
    """FSDP1 marks its flat parameters, and those that they replace."""
    return bool(getattr(param, "_fsdp_flattened", False))


def module_of_caller() -> str:
    """Return the name of the module that called the function that calls this."""
    return str(sys._getframe(2).f_globals.get("__name__"))


def supports_step_hooks(optimizer: object) -> bool:
    """Return False for a wrapper, such as Accelerate's, that skips ``Optimizer.__init__``."""
    return "_optimizer_step_pre_hooks" in vars(optimizer)


def find_accelerate_wrapper() -> Any:
    """Return Accelerate's optimizer if it is a recent caller, and otherwise None."""
    if (module := sys.modules.get("accelerate.optimizer")) is None:
        return None
    # This runs at every step, and traceback.walk_stack also computes each line number.
    frame, module_globals = sys._getframe(), vars(module)
    for _ in range(_WRAPPER_STACK_DEPTH):
        if frame.f_back is None:
            break
        frame = frame.f_back
        if frame.f_globals is module_globals:
            caller = frame.f_locals.get("self")
            if hasattr(caller, "gradient_state"):
                return caller
    return None


def find_lightning_scaler(optimizer: object) -> GradScaler | None:
    """Return the GradScaler that Lightning's proxy of an optimizer will step it with."""
    strategy = vars(optimizer).get("_strategy")
    return getattr(getattr(strategy, "precision_plugin", None), "scaler", None)


def depth_of_user() -> int:
    """Return the caller's ``stacklevel`` for the nearest frame outside gradcombine and torch."""
    depth, frame = 1, sys._getframe(1)
    inside = ("gradcombine", "torch", "contextlib")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in inside:
        depth, frame = depth + 1, frame.f_back
    return depth
