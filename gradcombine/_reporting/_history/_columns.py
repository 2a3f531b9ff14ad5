"""A report as one row of numbers: its step, each series for each loss, then each pair's cosine."""

from __future__ import annotations

import math

import numpy as np

from ...solvers._base import Array, Flags
from .._report import Report

# Saved histories rely on this order.
SERIES = ("loss", "lambda", "weight", "norm", "share", "min_cosine")


class Columns:
    def __init__(self, names: tuple[str, ...]) -> None:
        self.names, self.pairs = names, np.triu_indices(len(names), k=1)
        self._first_pair = 1 + len(SERIES) * len(names)
        self.count = self._first_pair + len(self.pairs[0])

    def row(self, report: Report) -> Array:
        """Return what this step measured, with NaN for the rest."""
        if (count := len(report.names)) < len(self.names):
            wide = np.full(self.count, np.nan)
            wide[self.places(count)] = Columns(report.names).row(report)
            return wide
        row = np.full(self.count, np.nan)
        row[0] = report.step
        absent = ~report.present & (report.losses == 0)
        found = {
            "loss": np.where(absent, np.nan, report.losses),
            "lambda": report.lam,
            "weight": report.effective_weights,
        }
        norms, cosines = report.norms, report.cosines
        if not report.stale and norms is not None and cosines is not None:
            # A zero gradient has no direction, and a cosine of 0 would dilute the mean.
            cosines[norms == 0] = cosines[:, norms == 0] = np.nan
            np.fill_diagonal(cosines, np.nan)
            self.cosines(row)[:] = cosines[self.pairs]
            found["norm"] = np.where(absent, np.nan, norms)
            found["share"] = report.shares
            found["min_cosine"] = np.fmin.reduce(cosines, axis=1)
        for series, numbers in found.items():
            if numbers is not None:
                self.series(row, series)[:] = numbers
        return row

    def places(self, count: int) -> Flags:
        """Mark the columns that there would be with only the first ``count`` losses."""
        early = np.arange(len(self.names)) < count
        return np.concatenate([[True], np.tile(early, len(SERIES)), self.pairs[1] < count])

    def series(self, rows: Array, series: str) -> Array:
        start = 1 + SERIES.index(series) * len(self.names)
        return rows[..., start : start + len(self.names)]

    def cosines(self, rows: Array) -> Array:
        return rows[..., self._first_pair :]

    def pair_names(self) -> list[tuple[str, str]]:
        return [(self.names[i], self.names[j]) for i, j in zip(*self.pairs, strict=True)]

    def flat(self, row: Array, pairs: bool) -> dict[str, float]:
        """Return the measured numbers under keys such as ``loss/depth``."""
        keys = [f"{series}/{name}" for series in SERIES for name in self.names]
        if pairs:
            keys += [f"cosine/{first}/{second}" for first, second in self.pair_names()]
        entries = zip(keys, row[1 : len(keys) + 1].tolist(), strict=True)
        return {key: number for key, number in entries if not math.isnan(number)}
