"""The stored form of the memory, which every later release must open.

It lives in the first parameter group of the inner optimizer's state dict, since distributed
checkpoints drop extra top-level keys and load only what a fresh optimizer also has. For the same
reason it is one JSON string, whose floats round-trip exactly, and a solver's model-sized tensors
are one tuple, which such checkpoints store whole and torch does not cast to the parameters' dtype.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from ._weights import AdaptiveLambda, Decision, Held, Memory, Options, Terms, check_options
from .solvers._base import Solver, State
from .solvers._registry import label

# Version 1 had no "scaling", "steering" or "terms", and version 2 no "settings".
VERSION = 3
_TEXT, _ROWS = "msoo", "msoo_rows"
_HELD = ("present", "balanced", "lam", "solver_weights", "weights", "gramian")
_OPTIONS = (
    *("lam", "refresh", "normalize", "exempt", "priorities", "length", "on_nonfinite"),
    *("limits", "max_grad_norm", "scale_sensitive"),
)


class Settings(NamedTuple):
    """The options that a checkpoint restores."""

    options: Options
    solve_on: frozenset[Tensor] | None


def placeholders(solver: Solver) -> dict[str, Any]:
    """Return the keys that the live group must have for a flattened checkpoint to find ours."""
    return {_TEXT: "", _ROWS: ()} if solver.needs == "rows" else {_TEXT: ""}


def mark(group: dict[str, Any], solver: Solver) -> None:
    """Put the placeholders in the first group of an optimizer that is being wrapped."""
    if group.get(_TEXT):
        raise ValueError(
            "This optimizer loaded an MSOO checkpoint before it was wrapped, so MSOO's state and "
            "options would be lost. To resume, wrap it first and call load_state_dict on the MSOO. "
            f"To keep only its own state, first run: del optimizer.param_groups[0][{_TEXT!r}]"
        )
    group.update(placeholders(solver))


def without_ours(group: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in group.items() if key not in (_TEXT, _ROWS)}


def encode(
    memory: Memory, solver: Solver, params: Sequence[Tensor], settings: Settings | None = None
) -> dict[str, Any]:
    """Return the entries to add to the first parameter group."""
    positions = [position for position, param in enumerate(params) if param in memory.solver_rows]
    held = memory.held
    kept = {key: getattr(held.decision, key) for key in _HELD} if held else {}
    record = {
        "version": VERSION,
        "solver": label(solver),
        "seed": memory.seed,
        "names": memory.names,
        "steps": memory.steps,
        "history": memory.history,
        "mean_norms": memory.mean_norms,
        "solver_state": dict(memory.solver_state),
        "solver_rows": positions,
        "scaling": dict(memory.scaling),
        "steering": dict(memory.steering),
        "terms": memory.terms,
        "held": held and {**kept, "length": held.length, "age": held.age},
        "settings": settings and _encode_settings(settings, params),
    }
    entries = placeholders(solver)
    entries[_TEXT] = json.dumps(record, default=lambda array: array.tolist())
    if positions:
        entries[_ROWS] = tuple(memory.solver_rows[params[position]] for position in positions)
    return entries


def decode(
    group: Mapping[str, Any], settings: Settings, params: Sequence[Tensor]
) -> tuple[Memory | None, Settings]:
    """Return the memory in a saved group, and the settings that replace the given ones.

    The memory is None if a plain optimizer saved the group.
    """
    if not group.get(_TEXT):
        return None, settings
    solver = settings.options.solver
    try:
        record = json.loads(group[_TEXT])
        if record["version"] > VERSION:
            problem = (
                f"has format version {record['version']}, and this gradcombine reads up to "
                f"{VERSION}. Upgrade gradcombine"
            )
        elif (mismatch := _find_solver_mismatch(record, solver)) and record["steps"]:
            problem = f"was saved with the solver {mismatch}. Build MSOO with that solver"
        else:
            memory = _memory(record, group.get(_ROWS, ()), solver, params)
            return memory, settings if mismatch else _decode_settings(record, settings, params)
    except (ValueError, KeyError, IndexError, TypeError) as error:
        problem = f"is damaged or is another model's ({error}). Use an intact checkpoint"
    raise ValueError(
        f"This MSOO state {problem}, or keep only the inner optimizer's state with "
        "opt.inner.load_state_dict(state)."
    )


def _describe_solver(solver: Solver) -> str | None:
    """Return a built-in solver's class and arguments. Another repr may change between runs."""
    description = repr(solver)
    is_built_in = type(solver).__module__.startswith("gradcombine.")
    return description if is_built_in and " at 0x" not in description else None


def _find_solver_mismatch(record: dict[str, Any], solver: Solver) -> str | None:
    if record["solver"] != label(solver):
        return f"{record['solver']}, not {label(solver)}"
    saved, current = (record.get("settings") or {}).get("solver"), _describe_solver(solver)
    return f"{saved}, not {current}" if saved and current and saved != current else None


def _encode_settings(settings: Settings, params: Sequence[Tensor]) -> dict[str, Any]:
    options, solve_on = settings
    return {
        "solver": _describe_solver(options.solver),
        "solve_on": solve_on and [index for index, param in enumerate(params) if param in solve_on],
        **{name: _encode_option(getattr(options, name)) for name in _OPTIONS},
    }


def _decode_settings(
    record: dict[str, Any], settings: Settings, params: Sequence[Tensor]
) -> Settings:
    if record["version"] < 3:
        return settings._replace(options=replace(settings.options, scale_sensitive=False))
    if not (saved := record.get("settings")):
        return settings
    values = {name: _decode_option(saved[name]) for name in _OPTIONS}
    solve_on = saved["solve_on"] and frozenset(params[index] for index in saved["solve_on"])
    return Settings(check_options(**vars(settings.options) | values), solve_on or None)


def _encode_option(value: Any) -> Any:
    if isinstance(value, AdaptiveLambda):
        return {"adaptive": asdict(value)}
    # A JSON object would turn a loss's index into a name.
    return {"items": list(value.items())} if isinstance(value, dict) else value


def _decode_option(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return AdaptiveLambda(**value["adaptive"]) if "adaptive" in value else dict(value["items"])


def _memory(
    record: dict[str, Any], tensors: Sequence[Tensor], solver: Solver, params: Sequence[Tensor]
) -> Memory:
    count = len(record["names"])
    rows = {}
    for position, tensor in zip(record["solver_rows"], tensors, strict=True):
        param = params[position]
        if tensor.shape != (count, param.numel() * (2 if param.is_complex() else 1)):
            raise ValueError(f"the solver's state does not fit parameter {position}")
        rows[param] = tensor.to(param.device)

    state = {key: np.array(value, np.float64) for key, value in record["solver_state"].items()}
    if count and state.keys() != solver.initial_state(count).keys():
        raise ValueError(f"{label(solver)} with these options has other state than {list(state)}")

    held = record["held"]
    if held is not None:
        decision = Decision(
            present=np.array(held["present"], np.bool_).reshape(count),
            balanced=np.array(held["balanced"], np.bool_).reshape(count),
            lam=np.array(held["lam"], np.float64).reshape(count),
            solver_weights=np.array(held["solver_weights"], np.float64).reshape(count),
            weights=np.array(held["weights"], np.float64).reshape(count),
            gramian=held["gramian"] and np.array(held["gramian"], np.float64).reshape(count, count),
        )
        held = Held(decision, float(held["length"]), int(held["age"]))
    if terms := record.get("terms"):
        included, bounds, normalize, weighing = terms
        terms = Terms(tuple(included), tuple(bounds), normalize, weighing)
    return Memory(
        seed=int(record["seed"]),
        names=tuple(record["names"]),
        steps=int(record["steps"]),
        history=np.array(record["history"], np.float64).reshape(2, count),
        mean_norms=np.array(record["mean_norms"], np.float64).reshape(count),
        solver_state=state,
        solver_rows=rows,
        held=held,
        scaling=_by_loss(record.get("scaling", {}), count),
        steering=_by_loss(record.get("steering", {}), count),
        terms=terms,
    )


def _by_loss(stored: dict[str, Any], count: int) -> State:
    return {key: np.array(value, np.float64).reshape(count) for key, value in stored.items()}
