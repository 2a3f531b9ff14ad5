"""MSOO's options as attributes: an assignment applies from the next step, or raises."""

from __future__ import annotations

from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from ._step import Stepper


def option(name: str) -> Any:
    """Return a property for an option that may change between steps."""

    def read(self: Any) -> Any:
        value = getattr(self._stepper.planner.options, name)
        # An item assigned to a plain dict would go unnoticed.
        return MappingProxyType(value) if isinstance(value, dict) else value

    def assign(self: Any, value: Any) -> None:
        self._stepper.change_options(**{name: value})

    return property(read, assign, doc=f"The ``{name}`` option. Assign a new one between steps.")


def fixed(name: str, read: Callable[[Stepper], Any], checked: Callable[[Any, Any], Any]) -> Any:
    """Return a property for an option that is set for good; ``checked`` normalises a value."""

    def assign(self: Any, value: Any) -> None:
        if checked(self, value) != read(self._stepper):
            raise AttributeError(
                f"{name} cannot change once MSOO is built. Wrap the same optimizer anew, with "
                f"all the options that you want: opt = MSOO(opt.inner, {name}=..., ...)."
            )

    return property(lambda self: read(self._stepper), assign, doc=f"The ``{name}`` option.")
