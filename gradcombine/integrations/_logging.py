"""What the integrations log."""

from __future__ import annotations

from .._reporting._report import Report


def losses_and_weights(report: Report | None) -> dict[str, float]:
    """Return ``loss/NAME`` and ``weight/NAME``, as ``History`` calls them, less absent losses."""
    if report is None or report.skipped:
        return {}
    given = report.present | (report.losses != 0)
    columns = {"loss": report.losses, "weight": report.effective_weights}
    return {
        f"{kind}/{name}": float(number)
        for kind, column in columns.items()
        if column is not None
        for name, number, shown in zip(report.names, column, given, strict=True)
        if shown
    }
