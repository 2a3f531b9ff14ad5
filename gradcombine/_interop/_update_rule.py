"""What an optimizer's hyperparameters show about its update rule."""

from __future__ import annotations

from typing import Any

from torch.optim import LBFGS, Optimizer

from ._several import Several

# Optimizers that divide by a statistic of the gradient, or use its sign, have one of these.
_NORMALIZING_HYPERPARAMETERS = frozenset({"eps", "epsilon", "betas", "etas"})


def is_scale_sensitive(optimizer: Optimizer) -> bool:
    """Return whether any parameter's update is proportional to its gradient, as under SGD.

    An unknown optimizer counts as sensitive: keeping the plain sum's length suits either kind.
    """
    return bool(_find_scale_sensitive_groups(optimizer))


def get_momentum(optimizer: Optimizer) -> float:
    """Return the largest momentum among the scale-sensitive parameter groups."""
    groups = _find_scale_sensitive_groups(optimizer)
    return max((float(group.get("momentum") or 0) for group in groups), default=0.0)


def _find_scale_sensitive_groups(optimizer: Optimizer) -> list[dict[str, Any]]:
    if isinstance(optimizer, Several):
        return [g for part in optimizer.optimizers for g in _find_scale_sensitive_groups(part)]
    if isinstance(optimizer, LBFGS):
        return []
    # Some third-party variants of SGD have an eps for another purpose.
    is_sgd = "SGD" in type(optimizer).__name__
    groups = optimizer.param_groups
    return [group for group in groups if is_sgd or _NORMALIZING_HYPERPARAMETERS.isdisjoint(group)]
