"""One line of JSON for each finished run: its settings, seed, metrics and time."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measuring import Array

FOLDER = Path(__file__).parent / "records"
VERSION = 1

type Settings = dict[str, Any]
type Metrics = dict[str, Any]


class Run(NamedTuple):
    """All that decides a result. ``job`` names the function that runs it, and its file."""

    job: str
    settings: Settings
    seed: int

    @property
    def key(self) -> str:
        return json.dumps(self, sort_keys=True)


class Row(NamedTuple):
    """A table's row: what it is called, and its run under each seed."""

    labels: tuple[str, ...]
    runs: list[Run]

    @classmethod
    def of(cls, labels: tuple[str, ...], job: str, settings: Settings, seeds: int) -> Row:
        return cls(labels, [Run(job, settings, seed) for seed in range(seeds)])


class Records:
    """The runs that a folder holds. Changing a setting makes a new run, so none goes stale."""

    def __init__(self, folder: Path = FOLDER) -> None:
        self.folder = folder
        self._metrics: dict[str, Metrics] = {}
        for path in sorted(folder.glob("*.jsonl")):
            for number, line in enumerate(path.read_bytes().splitlines(), start=1):
                if line.strip():
                    run, metrics = _parse(line, path.stem, f"Line {number} of {path}")
                    self._metrics[run.key] = metrics

    def __contains__(self, run: Run) -> bool:
        return run.key in self._metrics

    def __len__(self) -> int:
        return len(self._metrics)

    def metrics(self, runs: Iterable[Run]) -> list[Metrics]:
        """Return the metrics of those runs that are done."""
        return [self._metrics[run.key] for run in runs if run in self]

    def values(self, runs: Iterable[Run], name: str) -> Array:
        """Return one metric over those runs that are done; NaN for one that diverged."""
        return np.array([found.get(name) for found in self.metrics(runs)], dtype=np.float64)

    def add(self, run: Run, metrics: Metrics, seconds: float) -> None:
        record = {
            "version": VERSION,
            "settings": run.settings,
            "seed": run.seed,
            "metrics": _rounded(metrics),
            "seconds": round(seconds, 1),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        # One write in append mode, so that commands running side by side do not mix their lines.
        with (self.folder / f"{run.job}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
        self._metrics[run.key] = _rounded(metrics)


def _parse(line: bytes, job: str, where: str) -> tuple[Run, Metrics]:
    try:
        record = json.loads(line)
        if (version := record["version"]) == VERSION:
            return Run(job, record["settings"], record["seed"]), record["metrics"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{where} is not a record. Delete it, and its run is redone.") from error
    raise ValueError(f"{where} has version {version!r}, but this code reads {VERSION}. Upgrade.")


def _rounded(value: Any) -> Any:
    """Return JSON's types, with four significant digits, and null for what is not finite."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_rounded(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.4g}") if np.isfinite(value) else None
    return value
