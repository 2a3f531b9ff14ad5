"""Several optimizers as one, in the shape that schedulers, scalers and checkpoints expect."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.optim import LBFGS, Optimizer
from torch.utils.hooks import RemovableHandle

_SAME_ORDER = "Wrap the same optimizers, in the same order, as when the state was saved."


class Several(Optimizer):
    """Its groups are the ``optimizers``' own, in order, so a scheduler may hold either."""

    def __init__(self, optimizers: Sequence[Optimizer]) -> None:
        if any(isinstance(optimizer, LBFGS) for optimizer in optimizers):
            raise ValueError("LBFGS searches along a line in all parameters. Wrap it alone.")
        owned = [set(parameters_of(optimizer)) for optimizer in optimizers]
        if len(set().union(*owned)) < sum(map(len, owned)):
            raise ValueError(
                "A parameter is in two of the optimizers, and would be updated twice. Give each "
                "parameter, tied ones too, to one of them."
            )
        self.optimizers = tuple(optimizers)

    def __getstate__(self) -> dict[str, Any]:
        return {"optimizers": self.optimizers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.optimizers = state["optimizers"]

    def __repr__(self) -> str:
        return f"[{', '.join(type(optimizer).__name__ for optimizer in self.optimizers)}]"

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    @param_groups.setter
    def param_groups(self, groups: list[dict[str, Any]]) -> None:
        for optimizer, own in zip(self.optimizers, self._share_out(groups), strict=True):
            optimizer.param_groups = own

    @property
    def state(self) -> _JointState:  # type: ignore[override]
        return _JointState(self.optimizers)

    @property
    def defaults(self) -> dict[str, Any]:  # type: ignore[override]
        """Only the options that all have, since a scheduler will write them to every group."""
        first, *others = (optimizer.defaults for optimizer in self.optimizers)
        return {key: value for key, value in first.items() if all(key in each for each in others)}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            result = closure() if closure else None
        for optimizer in self.optimizers:
            optimizer.step()
        return result

    def zero_grad(self, set_to_none: bool = True) -> None:
        for optimizer in self.optimizers:
            optimizer.zero_grad(*([] if set_to_none else [False]))

    def train(self) -> None:
        for optimizer in self.optimizers:
            getattr(optimizer, "train", lambda: None)()

    def eval(self) -> None:
        for optimizer in self.optimizers:
            getattr(optimizer, "eval", lambda: None)()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        raise TypeError("MSOO wraps several optimizers. Add the group to the one that trains it.")

    def register_step_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return self.optimizers[0].register_step_pre_hook(hook)

    def register_step_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return self.optimizers[-1].register_step_post_hook(hook)

    def state_dict(self) -> dict[str, Any]:
        """Return one state in torch's format, with the parameters numbered straight through."""
        state: dict[int, Any] = {}
        groups: list[dict[str, Any]] = []
        for saved in (optimizer.state_dict() for optimizer in self.optimizers):
            start = sum(len(group["params"]) for group in groups)
            state |= {start + key: value for key, value in saved["state"].items()}
            for group in saved["param_groups"]:
                groups.append({**group, "params": [start + key for key in group["params"]]})
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state, shares = state_dict["state"], self._share_out(state_dict["param_groups"])
        for optimizer, groups in zip(self.optimizers, shares, strict=True):
            # Later releases of torch add options, but not these, which tell the kinds apart.
            kind = {"betas", "momentum", "alpha"} & optimizer.defaults.keys()
            if not kind <= groups[0].keys():
                raise ValueError(f"This state is not that of {self!r}. {_SAME_ORDER}")
        for optimizer, groups in zip(self.optimizers, shares, strict=True):
            keys = [key for group in groups for key in group["params"]]
            own = {key: state[key] for key in keys if key in state}
            optimizer.load_state_dict({"state": own, "param_groups": groups})

    def _share_out(self, groups: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        """Check all first, so that a refusal leaves every optimizer as it was."""
        given, own = ([len(g["params"]) for g in each] for each in (groups, self.param_groups))
        if given != own:
            raise ValueError(
                f"These groups have {given} parameters, and those of {self!r} have {own}. "
                f"{_SAME_ORDER}"
            )
        remaining = iter(groups)
        return [list(islice(remaining, len(each.param_groups))) for each in self.optimizers]


class _JointState(MutableMapping[Tensor, Any]):
    def __init__(self, optimizers: Sequence[Optimizer]) -> None:
        self._states = [optimizer.state for optimizer in optimizers]
        self._owner = {param: each.state for each in optimizers for param in parameters_of(each)}

    def __getitem__(self, param: Tensor) -> Any:
        return self._owner[param][param]

    def __setitem__(self, param: Tensor, value: Any) -> None:
        self._owner[param][param] = value

    def __delitem__(self, param: Tensor) -> None:
        del self._owner[param][param]

    def __contains__(self, param: Any) -> bool:
        return any(param in state for state in self._states)

    def __iter__(self) -> Iterator[Tensor]:
        return (param for state in self._states for param in state)

    def __len__(self) -> int:
        return sum(map(len, self._states))


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [param for group in optimizer.param_groups for param in group["params"]]


def find_nested_optimizers(optimizer: Optimizer) -> list[Optimizer]:
    """Return the optimizer and all that it delegates to, as SAM and Lookahead do to a base."""
    optimizers = [optimizer]
    for parent in optimizers:
        children = parent.optimizers if isinstance(parent, Several) else vars(parent).values()
        optimizers += [c for c in children if isinstance(c, Optimizer) and c not in optimizers]
    return optimizers
