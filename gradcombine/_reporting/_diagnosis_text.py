"""The words of a diagnosis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..solvers._base import Array
from ._report import imbalance_advice, most_opposed, table

_MOST_COSINE_COLUMNS, _MOST_PAIRS = 4, 5
# Below these, one batch's figures are too near to even, or to orthogonal, to mean much.
_DOMINANT, CONFLICT = 1.5, -0.05


def reading(
    names: Sequence[str],
    values: Array,
    norms: Array,
    cosines: Array,
    reaching: Sequence[bool],
    lam: Array,
) -> str:
    lines = [_table(names, values, norms, cosines)]
    for name, value, norm, reaches in zip(names, values, norms, reaching, strict=True):
        if not np.isfinite(value):
            lines.append(f"{name!r} is {value}.")
        elif not reaches:
            lines.append(f"{name!r} reaches no parameter: it is absent, constant or detached.")
        elif not np.isfinite(norm):
            lines.append(f"The gradient of {name!r} is NaN or infinite.")
        elif norm == 0:
            lines.append(f"{name!r} reaches parameters, but its gradient is zero.")
    moving = np.flatnonzero(np.isfinite(norms) & (norms > 0))
    if len(moving) > 1:
        kept = [names[position] for position in moving.tolist()]
        lines.append(_dominance(kept, norms[moving]))
        lines += _conflicts(kept, cosines[np.ix_(moving, moving)])
        lines += _reach(kept, norms[moving], lam[moving])
    return "\n".join(lines)


def _table(names: Sequence[str], values: Array, norms: Array, cosines: Array) -> str:
    cells = {
        "loss": list(names),
        "value": [f"{value:.4g}" for value in values],
        "gradient norm": [f"{norm:.4g}" for norm in norms],
    }
    if len(names) > _MOST_COSINE_COLUMNS:
        cells["most opposed to"] = most_opposed(names, np.nan_to_num(cosines))
    elif len(names) > 1:
        shown = np.outer(norms > 0, norms > 0) & ~np.eye(len(names), dtype=np.bool_)
        for name, column, flags in zip(names, cosines, shown, strict=True):
            cells[f"cosine with {name}"] = [
                f"{cosine:.2f}" if flag else "" for cosine, flag in zip(column, flags, strict=True)
            ]
    return table(cells)


def _dominance(names: Sequence[str], norms: Array) -> str:
    order = np.argsort(-norms, kind="stable")
    top, second, last = order[0], order[1], order[-1]
    lead, spread = norms[top] / norms[second], norms[top] / norms[last]
    if spread < _DOMINANT:
        return f"No loss dominates: the gradients' norms are within {spread:.3g} times."
    verb = "dominates" if lead >= _DOMINANT else "is the largest"
    line = f"{names[top]!r} {verb}: its gradient is {lead:.3g} times that of {names[second]!r}"
    return line + (f", and {spread:.3g} times that of {names[last]!r}." if second != last else ".")


def _conflicts(names: Sequence[str], cosines: Array) -> list[str]:
    pairs = sorted(
        (cosines[i, j], i, j) for i, j in np.argwhere(np.triu(cosines < CONFLICT)).tolist()
    )
    if not pairs:
        return [f"No two losses conflict: no cosine is below {CONFLICT}."]
    lines = [
        f"{names[i]!r} and {names[j]!r} conflict (cosine {cosine:.2f})."
        for cosine, i, j in pairs[:_MOST_PAIRS]
    ]
    lines[0] = f"{lines[0][:-1]}: a step for one works against the other."
    if len(pairs) > _MOST_PAIRS:
        lines.append(f"Milder conflicts: {len(pairs) - _MOST_PAIRS} more.")
    return lines


def _reach(names: Sequence[str], norms: Array, lam: Array) -> list[str]:
    if lam.min() == 0:
        return [
            "With lambda at 0, the solver can shift weights without limit. Put any regulariser in "
            "exempt=[...], or it may take over."
        ]
    covered = f"This lambda can shift weights by {1 + 1 / lam.min():.3g} times, which covers"
    return imbalance_advice(names, norms, lam) or [f"{covered} the imbalance."]
