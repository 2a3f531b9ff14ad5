"""What happened in one step, as numbers and as a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..solvers._base import Array, Flags
from ..solvers._geometry import length_of

# A step within this factor of the plain sum's length is not worth a note.
_USUAL_LENGTH = 10.0
_MOST_NAMED = 3


@dataclass(eq=False, repr=False, kw_only=True)
class Report:
    """The last step. Each array has an entry for each name; what was not measured is None.

    Attributes:
        step: The step's number, from 1.
        names: The losses' names: a dict's keys, or ``loss_0``, ``loss_1``, …
        losses: Their values, with 0 for a loss given as None.
        present: Whether each had a graph; False for None and for a constant.
        balanced: Whether each was mixed into surrogates; False for an exempt loss.
        lam: λ.
        solver_weights: The weights on the surrogates. None if the solver has no weights.
        effective_weights: The weights on the losses: the gradient is Σ weight · ∇loss.
        gramian: The inner products of the losses' gradients. None if the solver needs none.
        normalized: Whether ``normalize`` was in force.
        stale: The step reused an earlier solve, so only ``losses`` and ``present`` are new.
        skipped: A loss or gradient was not finite, and nothing was updated.
        fallback: Why the solver could not give its own answer, and what it gave instead.
        limits: Each loss's bound, and NaN for a loss with none. None without ``limits``.
        multipliers: The weight that each limited loss had for it, and NaN for the others.

    Example:
        Printing a report shows it as a table.

        >>> import torch
        >>> from gradcombine import MSOO
        >>> x = torch.zeros(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1))
        >>> opt.step({"first": 3 * x[0] + 4 * x[1], "second": -2 * x[0]})
        >>> opt.report.norms
        array([5., 2.])
        >>> opt.report.cosines[0]
        array([ 1. , -0.6])
    """

    step: int
    names: tuple[str, ...]
    losses: Array
    present: Flags
    balanced: Flags
    lam: Array | None = None
    solver_weights: Array | None = None
    effective_weights: Array | None = None
    gramian: Array | None = None
    normalized: bool = False
    stale: bool = False
    skipped: bool = False
    fallback: str | None = None
    limits: Array | None = None
    multipliers: Array | None = None

    @property
    def violations(self) -> Array | None:
        """How far each limited loss is above its bound, in this batch; NaN for the others."""
        if self.limits is None:
            return None
        absent = ~self.present & (self.losses == 0)
        return np.where(absent, np.nan, np.maximum(self.losses - self.limits, 0.0))

    @property
    def relative_length(self) -> float | None:
        """The length of the combined gradient, over that of the losses' plain sum's."""
        if self.gramian is None or self.effective_weights is None:
            return None
        plain = length_of(np.ones(len(self.names)), self.gramian)
        return length_of(self.effective_weights, self.gramian) / plain if plain else None

    @property
    def norms(self) -> Array | None:
        """The norm of each loss's gradient, before any weighting."""
        return None if self.gramian is None else np.sqrt(self.gramian.diagonal())

    @property
    def cosines(self) -> Array | None:
        """The cosine between each two gradients: negative in a conflict, 0 if either is zero."""
        return None if self.gramian is None else cosines_of(self.gramian)

    @property
    def shares(self) -> Array | None:
        """Each loss's part of the update, c_i·g_i·d / ‖d‖². They sum to 1, and can be negative."""
        if self.gramian is None or self.effective_weights is None:
            return None
        parts: Array = self.effective_weights * (self.gramian @ self.effective_weights)
        return parts / parts.sum() if parts.sum() > 0 else np.zeros_like(parts)

    def __repr__(self) -> str:
        columns = {
            "value": self.losses,
            "lambda": self.lam,
            "solver weight": self.solver_weights,
            "effective weight": self.effective_weights,
            "gradient norm": self.norms,
            "share": self.shares,
            "limit": self.limits,
            "multiplier": self.multipliers,
            "violation": self.violations,
        }
        cells = {"loss": list(self.names)}
        for title, column in columns.items():
            if column is not None:
                blank = "nan" if column is self.losses else "-"
                cells[title] = [blank if np.isnan(number) else f"{number:.4g}" for number in column]
        if len(self.names) > 1 and (cosines := self.cosines) is not None:
            cells["most opposed to"] = most_opposed(self.names, cosines)
        remarks = [self._remark(position) for position in range(len(self.names))]
        if any(remarks):
            cells["note"] = remarks
        return "\n".join([f"Step {self.step}", table(cells), *self._notes()])

    def _remark(self, position: int) -> str:
        if not self.present[position]:
            return "absent" if self.losses[position] == 0 else "constant"
        limited = self.limits is not None and not np.isnan(self.limits[position])
        return "" if self.balanced[position] or limited else "added as given"

    def _notes(self) -> list[str]:
        notes = []
        if self.skipped:
            notes.append("Skipped: a loss or a gradient was not finite.")
        if self.stale:
            notes.append("Weights and norms are stale: they come from the last solve.")
        if self.fallback:
            notes.append(f"The solver fell back: {self.fallback}")
        ratio = self.relative_length
        if ratio is not None and not 1 / _USUAL_LENGTH <= ratio <= _USUAL_LENGTH:
            notes.append(
                f"This step's length is {ratio:.2g} times the plain sum's. Adam ignores a steady "
                'factor, but SGD and clipping do not: length="sum" keeps the plain length.'
            )
        if not self.normalized and self.lam is not None and (norms := self.norms) is not None:
            notes += imbalance_advice(self.names, norms * self.balanced, self.lam)
        return notes


def cosines_of(gramian: Array) -> Array:
    norms = np.sqrt(gramian.diagonal())
    norms = np.where(norms > 0, norms, 1.0)
    return np.clip(gramian / norms / norms[:, None], -1.0, 1.0)


def imbalance_advice(names: Sequence[str], norms: Array, lam: Array) -> list[str]:
    """Say what to pass if the non-zero norms are further apart than λ can correct."""
    moving = np.flatnonzero(norms > 0)
    if len(moving) < 2 or lam[moving].min() == 0:
        return []
    large, small = int(moving[norms[moving].argmax()]), int(moving[norms[moving].argmin()])
    ratio, reach = norms[large] / norms[small], 1 + 1 / lam[moving].min()
    if ratio <= reach:
        return []
    # The smallest is often a regulariser, which must not hide a task that is drowned too.
    beyond = moving[(moving != small) & (norms[large] > reach * norms[moving])]
    drowned = [repr(names[position]) for position in beyond.tolist()]
    if len(drowned) > _MOST_NAMED:
        drowned[_MOST_NAMED:] = [f"{len(drowned) - _MOST_NAMED} more"]
    also = [f"The same goes for {', '.join(drowned)}."] if drowned else []
    return [
        f"The gradient of {names[large]!r} is {ratio:.3g} times that of {names[small]!r}, and this "
        f"lambda can shift weights by {reach:.3g} times at most.",
        f"That is normal if {names[small]!r} is a regulariser. If it is a task, pass "
        'normalize="auto", which acts from 10 times on, with any regularisers in exempt=[...].',
        *also,
    ]


def table(columns: dict[str, list[str]]) -> str:
    """Lay out columns under their titles, the first to the left and the rest to the right."""
    laid_out: list[list[str]] = []
    for title, cells in columns.items():
        width = max(map(len, [title, *cells]))
        align = str.rjust if laid_out else str.ljust
        laid_out.append([align(cell, width) for cell in [title, *cells]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*laid_out, strict=True))


def most_opposed(names: Sequence[str], cosines: Array) -> list[str]:
    return [
        f"{names[row.argmin()]} ({row.min():.2f})" if row.min() < -0.005 else "-" for row in cosines
    ]
