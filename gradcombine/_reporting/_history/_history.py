"""History, the record that users hold."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .._plotting import require_matplotlib, saved
from .._report import Report
from ._record import Content, Record, SupersededPoints, pack, read, unpack, write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Beyond this, a curve for each pair would swamp a logger: 40 losses have 780.
_MOST_LOGGED_PAIRS = 45


class History:
    """The reports of a run, in bounded memory however long it is.

    Each step has a point of its own until there are ``max_points``. Then neighbours merge, so a
    point is the mean of 2, 4, 8, … steps, and no step is left out. Skipped steps are only counted.

    If the run goes back, as after a resume, or a new run starts, the earlier points stay in
    ``rows`` and in the saved file. ``plot`` and ``latest`` follow the latest run.

    Args:
        max_points: The most points to keep. Above about 55 losses it keeps fewer than 1000, to stay
            near 32 MB.

    Example:
        >>> import torch
        >>> from gradcombine import MSOO
        >>> x = torch.zeros(1, requires_grad=True)
        >>> opt, history = MSOO(torch.optim.SGD([x], lr=0.1), "pcgrad"), History()
        >>> opt.step({"up": (x - 2) ** 2, "down": (x + 1) ** 2})
        >>> history.record(opt.report)
        >>> history.latest()["cosine/up/down"]
        -1.0
    """

    # A class attribute, for the pickles of releases that lacked it.
    _superseded: tuple[SupersededPoints, ...] = ()

    def __init__(self, max_points: int = 1000) -> None:
        if not isinstance(max_points, Integral) or max_points < 2:
            raise ValueError(f"max_points must be a whole number, 2 or more, not {max_points!r}.")
        self._max_points: int = int(max_points)
        self._skipped: int = 0
        self._record: Record | None = None
        self._last_report: Report | None = None

    def record(self, report: Report | None) -> None:
        """Add ``opt.report``. None and a repeat are ignored; an earlier step begins a new run."""
        if report is None or report is self._last_report:
            return
        if not isinstance(report, Report):
            raise TypeError(f"record takes opt.report, not a {type(report).__name__}.")
        record = self._record
        names, reached = (record.columns.names, int(record.latest[0])) if record else ((), 0)
        if record and not report.skipped and _is_repeat(report, record):
            return
        back = report.step <= reached and not report.skipped
        # A loss may have joined, or the run may have gone back to before it did.
        earlier = (back or self._superseded) and report.step > 1
        if report.names[: len(names)] != (names[: len(report.names)] if earlier else names):
            raise ValueError(
                f"This history is of the losses {list(names)}, and the report is of "
                f"{list(report.names)}. Make a new History for each run."
            )
        self._last_report = report
        if report.skipped:
            self._skipped += report.step > reached
        else:
            if record and back:
                self._superseded += (record.get_points_from(report.step),)
                record = record.before(report.step)
            record = record or Record.empty(report.names, report.step, self._max_points)
            if len(report.names) > len(record.columns.names):
                record = record.widened(report.names)
            self._record = record
            record.add(record.columns.row(report))

    def latest(self) -> dict[str, float]:
        """Return the last step as a flat dict for a logger.

        What the step did not measure is left out. Steps that reuse weights under ``refresh``, and
        solvers that read only the losses, measure no norms, shares or cosines.

        | Key | What it is |
        |---|---|
        | ``loss/NAME`` | The loss's value |
        | ``lambda/NAME`` | Its λ |
        | ``weight/NAME`` | Its effective weight, if the solver has weights |
        | ``norm/NAME`` | Its gradient's norm, before weighting |
        | ``share/NAME`` | Its part of the step, as in ``Report.shares`` |
        | ``min_cosine/NAME`` | Its cosine with the most opposed other loss |
        | ``cosine/NAME/OTHER`` | A pair's cosine, if there are up to ten losses |
        """
        if (record := self._record) is None:
            return {}
        return record.columns.flat(record.latest, len(record.conflicts) <= _MOST_LOGGED_PAIRS)

    def rows(self) -> list[dict[str, float]]:
        """Return a flat dict for each point, with its mean ``step`` and every pair's cosine.

        If there are several runs, each dict also has ``run``, which counts them from 0. The steps
        that a resumed run shares with an earlier one are listed once, under the resumed run.
        """
        if (record := self._record) is None:
            return []
        runs = [*self._superseded, (record.columns, record.timeline.means())]
        return [
            ({"run": index} if self._superseded else {})
            | {"step": float(row[0]), **columns.flat(row, pairs=True)}
            for index, (columns, means) in enumerate(runs)
            for row in means
        ]

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Draw the run on one page, and save it if given a path (PNG, PDF, SVG, …).

        This needs the ``plot`` extra. With more than eight losses, the five with the largest shares
        and the three with the smallest are coloured, and the rest are grey.
        """
        if self._record is None:
            raise ValueError("The history is empty. Call history.record(opt.report) after a step.")
        require_matplotlib()
        from ._figure import draw

        return saved(draw(self._record, self._skipped), path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a NumPy archive with a JSON header. A file is replaced whole or not at all."""
        write(Path(path), self._get_content())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> History:
        """Read a saved history, which can go on recording. No code is unpickled."""
        history = cls()
        history._set_content(read(Path(path)))
        return history

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of what ``save`` writes, as text and tensors, for a checkpoint."""
        header, arrays = pack(self._get_content())
        return {"header": header, **{name: torch.tensor(array) for name, array in arrays.items()}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take over the content of what ``state_dict`` returned."""
        self._set_content(unpack(state, "This state", "what History.state_dict returned"))

    def _get_content(self) -> Content:
        return Content(self._record, self._max_points, self._skipped, self._superseded)

    def _set_content(self, content: Content) -> None:
        self._record, self._max_points, self._skipped, self._superseded = content
        self._last_report = None

    def __repr__(self) -> str:
        if (record := self._record) is None:
            return "History(empty)"
        steps = f"steps {record.timeline.first} to {record.latest[0]:.0f}"
        return f"History({len(record.columns.names)} losses, {steps}, {self._skipped} skipped)"


def _is_repeat(report: Report, record: Record) -> bool:
    """Return whether the report equals the latest step, which a loaded history cannot identify."""
    if report.step != record.latest[0] or report.names != record.columns.names:
        return False
    return np.array_equal(record.columns.row(report), record.latest, equal_nan=True)
