"""The pickled form of an MSOO, and the names under which earlier releases pickled our classes.

Version 1 was the private objects themselves. Since version 2 it is plain data and public classes.
Version 3 added the options ``max_grad_norm`` and ``scale_sensitive``.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from . import _checkpoint
from ._gradients import Jacobian
from ._step import Stepper
from ._weights import Memory, Options

VERSION = 3
_HISTORY = ("_history", *(f"_history._{n}" for n in ("history", "record", "columns", "timeline")))
_MOVED = {
    "_lam": "_weights._surrogates",
    "_memory": "_weights._state",
    **{name: f"_reporting.{name}" for name in ("_report", "_diagnose", *_HISTORY)},
}
_RETIRED = {
    "_stepper": "Stepper",
    "_options": "Options",
    "_balancer": "Balancer",
    "_watch": "Watch",
}

for _old, _new in _MOVED.items():
    sys.modules[f"gradcombine.{_old}"] = import_module(f"gradcombine.{_new}")
for _old, _class in _RETIRED.items():
    sys.modules[f"gradcombine.{_old}"] = _module = ModuleType(f"gradcombine.{_old}")
    setattr(_module, _class, SimpleNamespace)


def pack(stepper: Stepper) -> dict[str, Any]:
    """Return what lasts between steps. Like ``.grad``, a step under way is left out."""
    jacobian, options = stepper.jacobian, stepper.planner.options
    return {
        "version": VERSION,
        "options": vars(options),
        "where": (jacobian.solve_on, jacobian.scaler, jacobian.process_group),
        "report": stepper.report,
        "warned": stepper.reporter.warned,
        "measuring": stepper.planner.measuring,
        **_pack_memory(stepper.memory, options),
    }


def unpack(stored: dict[str, Any] | SimpleNamespace) -> Stepper:
    stored = _from_version_1(stored) if isinstance(stored, SimpleNamespace) else stored
    if stored["version"] > VERSION:
        raise ValueError(
            f"This pickled MSOO has format version {stored['version']}, and this gradcombine "
            f"reads up to {VERSION}. Upgrade gradcombine."
        )
    options = Options(**stored["options"])
    stepper = Stepper(options, Jacobian(options.solver, *stored["where"]))
    settings = _checkpoint.Settings(options, None)
    stepper.resume(_checkpoint.decode(stored["memory"], settings, stored["params"])[0])
    stepper.report, stepper.planner.measuring = stored["report"], stored["measuring"]
    stepper.reporter.warned.update(stored["warned"])
    return stepper


def _pack_memory(memory: Memory, options: Options) -> dict[str, Any]:
    params = list(memory.solver_rows)
    return {"memory": _checkpoint.encode(memory, options.solver, params), "params": params}


def _from_version_1(stepper: SimpleNamespace) -> dict[str, Any]:
    old, kept = stepper.options, ("solver", "lam", "refresh", "normalize", "exempt", "priorities")
    options = Options(
        **{name: getattr(old, name) for name in kept},
        length=old.length if old.length_chosen else None,
        on_nonfinite="skip" if old.skip_nonfinite else "raise",
        line_search=old.length == "count",
    )
    return {
        "version": 1,
        "options": vars(options),
        "where": (stepper.subset, stepper.scaler, stepper.group),
        "report": stepper.report,
        "warned": stepper._watch._given,
        "measuring": False,
        **_pack_memory(stepper.memory, options),
    }
