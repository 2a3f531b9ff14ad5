"""What solvers use to learn a number for each loss."""

import numpy as np

from ._base import Array, State


def softmax(logits: Array) -> Array:
    """Return the softmax, without overflow."""
    powers: Array = np.exp(logits - logits.max())
    return powers / float(powers.sum())


def adam_state(count: int) -> dict[str, Array]:
    """Return the entries that ``adam_step`` needs in a solver's state."""
    return {key: np.zeros(count) for key in ("adam_mean", "adam_square", "adam_steps")}


def adam_step(gradient: Array, state: State, lr: float) -> tuple[Array, dict[str, Array]]:
    """Return the change that Adam, with torch's defaults, makes, and its new state.

    Each loss counts its own steps, since one can be absent from a solve.
    """
    steps = state["adam_steps"] + 1
    mean = 0.9 * state["adam_mean"] + 0.1 * gradient
    square = 0.999 * state["adam_square"] + 0.001 * gradient**2
    change = -lr * mean / (1 - 0.9**steps) / (np.sqrt(square / (1 - 0.999**steps)) + 1e-8)
    return change, {"adam_mean": mean, "adam_square": square, "adam_steps": steps}
