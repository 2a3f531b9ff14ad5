"""What to tell the user of a loss that ``normalize="auto"`` no longer boosts in full."""

from __future__ import annotations

from collections.abc import Iterator

from .._weights import Memory, restrained
from ._report import Report


def about_restrained(report: Report, memory: Memory) -> Iterator[tuple[str, str]]:
    """Yield a warning's kind and its message for each such loss."""
    for loss, rival, tied in restrained(memory.scaling, report.step):
        if not report.balanced[loss]:
            continue
        name, other = report.names[loss], report.names[rival]
        if tied:
            seen = f"sits at its minimum, where a boost would only hold back {other!r}"
            done = "now weighs the two as you wrote them"
        else:
            seen = f"began near zero and has grown to resist {other!r}, as a regulariser does"
            done = "holds back its boost, which could crush it"
        yield (
            f"restrained {name}",
            f'Loss {name!r} {seen}. So normalize="auto" {done} (step {report.step}). If it is a '
            f"regulariser, pass exempt=[{name!r}]. If it is a task that needs more weight, "
            "multiply it by a constant.",
        )
