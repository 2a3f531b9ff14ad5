"""What a search found: its weights, and an account in words."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .._reporting._report import table
from ._progress import Progress, Settings
from ._rounds import Branch, Round

# A longer search shows its first and last rounds only.
_MOST_ROWS = 24
_MOST_NAMED = 2


def typical_weights(progress: Progress) -> dict[str, float]:
    """Return the kept weights' geometric mean. The last round's alone suit only a run's end."""
    if not progress.rounds:
        return {}
    kept = np.array([each.winner.weights for each in progress.rounds])
    means = np.prod(kept ** (1 / len(kept)), axis=0)
    return dict(zip(progress.names, means.tolist(), strict=True))


def is_flat(rounds: Sequence[Round]) -> bool:
    scores = [branch.score for each in rounds for branch in each.branches]
    return len(np.unique(scores, equal_nan=True)) == 1


def summary(progress: Progress, settings: Settings) -> str:
    rounds = progress.rounds
    if not rounds:
        return (
            f"Search of {settings.steps:,} steps, at a budget of {settings.budget:g}: no round yet"
        )
    branches = [branch for each in rounds for branch in each.branches]
    spent = sum(branch.steps for branch in branches)
    rows = [_row(each, progress.names) for each in rounds]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = [dict.fromkeys(rows[0], "...")]
    weights = ", ".join(f"{name} {value:.3g}" for name, value in typical_weights(progress).items())
    better = "higher" if settings.maximize else "lower"
    lines = [
        f"Search: {progress.step:,} of {settings.steps:,} steps kept, for {spent:,} taken "
        f"({spent / settings.steps:.2g} runs); {better} is better",
        table({title: [row[title] for row in rows] for title in rows[0]}),
        f"Weights, as a mean over the run: {weights}",
    ]
    if failed := sum(math.isnan(branch.score) for branch in branches):
        lines.append(f"Branches that diverged or had no finite score: {failed} of {len(branches)}.")
    if is_flat(rounds):
        lines.append(
            "The score never changed, so nothing was chosen. Check that it reads the model."
        )
    elif not any(each.kept for each in rounds):
        lines.append("No other weights beat the first ones.")
    return "\n".join(lines)


def _row(each: Round, names: Sequence[str]) -> dict[str, str]:
    return {
        "steps": f"{each.start + 1}-{each.stop}",
        "branches": str(len(each.branches)),
        "score unchanged": _score(each.branches[0]),
        "score kept": _score(each.winner),
        "change kept": _change(each.branches[0], each.winner, names) if each.kept else "-",
    }


def _score(branch: Branch) -> str:
    return "diverged" if branch.diverged else f"{branch.score:.5g}"


def _change(before: Branch, after: Branch, names: Sequence[str]) -> str:
    """Name the weights that moved most, against the one that moved least from the median."""
    logs = {
        name: math.log(new / old)
        for name, old, new in zip(names, before.weights, after.weights, strict=True)
        if old and new
    }
    median = np.median([*logs.values(), 0])
    common = min(logs.values(), key=lambda log: abs(log - median))
    moved = [name for name in logs if abs(logs[name] - common) > 0.01]
    moved.sort(key=lambda name: -abs(logs[name] - common))
    parts = [
        f"{name} {'x' if logs[name] > common else '/'}{math.exp(abs(logs[name] - common)):.3g}"
        for name in moved[:_MOST_NAMED]
    ]
    if len(moved) > _MOST_NAMED:
        parts.append(f"{len(moved) - _MOST_NAMED} more")
    return ", ".join(parts) or "all alike"
