"""Carries the memory over a change in mid-run: of the options, or by a loss that joins.

The memory says what it was made under, so it makes no difference whether an option is assigned
before a checkpoint is loaded or after.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..solvers._base import Flags, Solver, State
from . import _limits
from ._options import Options
from ._state import Memory, Terms


def carried_over(memory: Memory, options: Options, names: tuple[str, ...], now: Terms) -> Memory:
    """Return the memory for these terms and names, which begin with its own."""
    count = len(memory.names)
    joining = len(names) - count
    if memory.terms is None and not joining:  # From a checkpoint of version 1.
        return memory._replace(terms=now)
    before = memory.terms or now._replace(included=now.included[:count], bounds=now.bounds[:count])
    if joining:
        options.refuse_positions_from_the_end()
        memory = _padded(memory, names)
    was_included = np.array(before.included + (False,) * joining)
    state = _refitted(options.solver, memory.solver_state, was_included, np.array(now.included))
    if now.normalize != before.normalize:
        memory = memory._replace(mean_norms=np.zeros(len(names)), scaling={})
    steering = _limits.moved(memory.steering, before.bounds + (None,) * joining, now.bounds)
    return memory._replace(terms=now, solver_state=state, steering=steering, held=None)


def _padded(memory: Memory, names: tuple[str, ...]) -> Memory:
    new = len(names) - len(memory.names)

    def padded(state: State) -> State:
        return {key: np.pad(array, (0, new)) for key, array in state.items()}

    def with_more_rows(rows: Any) -> Any:
        longer = rows.new_zeros(len(names), rows.shape[1])
        longer[: len(rows)] = rows
        return longer

    return memory._replace(
        names=names,
        history=np.pad(memory.history, ((0, 0), (0, new)), constant_values=np.nan),
        mean_norms=np.pad(memory.mean_norms, (0, new)),
        solver_rows={key: with_more_rows(rows) for key, rows in memory.solver_rows.items()},
        scaling=padded(memory.scaling),
        steering=padded(memory.steering),
    )


def _refitted(solver: Solver, state: State, before: Flags, now: Flags) -> State:
    """Keep the solver's entries for the losses that stay in the solve, and start the others'."""
    staying, refitted = before & now, {}
    for key, initial in solver.initial_state(int(now.sum())).items():
        refitted[key] = array = np.array(initial, np.float64)
        old, new = (np.ix_(*[staying[mask]] * array.ndim) for mask in (before, now))
        array[new] = state[key][old]
    return refitted
