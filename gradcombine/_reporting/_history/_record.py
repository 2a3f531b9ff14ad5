"""What a history holds, and its stored form, which every later release must open."""

from __future__ import annotations

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...solvers._base import Array
from ._columns import Columns
from ._timeline import Timeline

# Version 1 had no "superseded".
VERSION = 2
_KIND = "gradcombine history"
# Pairs grow as n², so past about 50 losses a history keeps fewer points to stay within 32 MB.
_MOST_NUMBERS = 2_000_000


@dataclass
class Record:
    """``latest`` is the last step's row; ``conflicts`` counts each pair's negative cosines."""

    columns: Columns
    timeline: Timeline
    latest: Array
    conflicts: Array

    @classmethod
    def empty(cls, names: tuple[str, ...], first_step: int, max_points: int) -> Record:
        columns = Columns(names)
        points = min(max_points, _MOST_NUMBERS // columns.count)
        timeline = Timeline.empty(first_step, points, columns.count)
        return cls(columns, timeline, np.zeros(columns.count), np.zeros(len(columns.pairs[0])))

    def add(self, row: Array) -> None:
        self.timeline.add(int(row[0]), row)
        self.conflicts += self.columns.cosines(row) < 0
        self.latest = row

    def before(self, step: int) -> Record | None:
        """Return the record without the point that holds this step, and those after it."""
        timeline = self.timeline.before(step)
        if not timeline.counts.any():
            return None
        if timeline.span == 1:
            conflicts = (self.columns.cosines(timeline.sums) < 0).sum(axis=0).astype(np.float64)
        else:  # The single steps are gone, so each pair keeps its rate.
            conflicts = self.conflict_rates() * self.columns.cosines(timeline.counts).sum(axis=0)
        return Record(self.columns, timeline, self.latest, conflicts)

    def get_points_from(self, step: int) -> SupersededPoints:
        """Return the points that ``before(step)`` leaves out."""
        kept_count = len(self.timeline.before(step).means())
        return SupersededPoints(self.columns, self.timeline.means()[kept_count:].copy())

    def widened(self, names: tuple[str, ...]) -> Record:
        """Return the record with columns for the losses that have joined."""
        columns, old = Columns(names), self.timeline
        places = columns.places(len(self.columns.names))
        timeline = replace(Timeline.empty(old.first, len(old.sums), columns.count), span=old.span)
        timeline.sums[:, places], timeline.counts[:, places] = old.sums, old.counts
        conflicts = np.zeros(len(columns.pairs[0]))
        conflicts[columns.pairs[1] < len(self.columns.names)] = self.conflicts
        return Record(columns, timeline, np.zeros(columns.count), conflicts)

    def conflict_rates(self) -> Array:
        """Return, for each pair, the share of its measured steps in which it conflicted."""
        measured = self.columns.cosines(self.timeline.counts).sum(axis=0)
        rates: Array = self.conflicts / np.maximum(measured, 1)
        return rates


class SupersededPoints(NamedTuple):
    """The points that a run recorded beyond the step from which a later run went on."""

    columns: Columns
    means: Array


class Content(NamedTuple):
    """Everything that a history stores. ``skipped`` is the number of skipped steps."""

    record: Record | None
    max_points: int
    skipped: int
    superseded: tuple[SupersededPoints, ...]


def pack(content: Content) -> tuple[str, dict[str, Array]]:
    """Return the stored form: a header of JSON, and arrays."""
    record, max_points, skipped, superseded = content
    header = {"kind": _KIND, "version": VERSION, "max_points": max_points, "skipped": skipped}
    header["superseded"] = [points.columns.names for points in superseded]
    arrays = {f"superseded_{index}": points.means for index, points in enumerate(superseded)}
    if record is not None:
        timeline = record.timeline
        header |= {"names": record.columns.names, "first": timeline.first, "span": timeline.span}
        arrays |= {
            "sums": timeline.sums,
            "counts": timeline.counts,
            "latest": record.latest,
            "conflicts": record.conflicts,
        }
    return json.dumps(header), arrays


def unpack(stored: Mapping[str, Any], source: str, writer: str) -> Content:
    with _refusing(source, writer):
        header = json.loads(str(stored["header"]))
        if header["kind"] != _KIND:
            raise KeyError("kind")
        if header["version"] <= VERSION:
            record = _record(header, stored) if "names" in header else None
            superseded = tuple(_unpack_superseded(header, stored))
            return Content(record, int(header["max_points"]), int(header["skipped"]), superseded)
    raise ValueError(
        f"{source} has format version {header['version']}, and this gradcombine reads up to "
        f"{VERSION}. Upgrade gradcombine."
    )


def write(path: Path, content: Content) -> None:
    """Write a NumPy archive, whole or not at all."""
    header, arrays = pack(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez_compressed(file, header=header, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> Content:
    content, writer = io.BytesIO(path.read_bytes()), "a file that History.save wrote"
    with _refusing(str(path), writer):
        # NumPy reaches a checksum only if the array's stated shape is intact.
        if (name := zipfile.ZipFile(content).testzip()) is not None:
            raise zipfile.BadZipFile(f"{name} fails its checksum")
        archive = np.lib.npyio.NpzFile(content)
    with archive:
        return unpack(archive, str(path), writer)


@contextmanager
def _refusing(source: str, writer: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Damage brings errors of every type from zipfile and NumPy.
        raise ValueError(f"{source} is damaged, or is not a history. Give {writer}.") from error


def _unpack_superseded(
    header: dict[str, Any], stored: Mapping[str, Any]
) -> Iterator[SupersededPoints]:
    for index, names in enumerate(header.get("superseded", ())):
        columns = Columns(tuple(names))
        means = np.asarray(stored[f"superseded_{index}"]).reshape(-1, columns.count)
        yield SupersededPoints(columns, means.copy())


def _record(header: dict[str, Any], stored: Mapping[str, Any]) -> Record:
    columns = Columns(tuple(header["names"]))
    sums, counts, latest, conflicts = (
        np.asarray(stored[name]).copy() for name in ("sums", "counts", "latest", "conflicts")
    )
    sums = sums.reshape(-1, columns.count)
    timeline = Timeline(int(header["first"]), int(header["span"]), sums, counts.reshape(sums.shape))
    return Record(
        columns, timeline, latest.reshape(columns.count), conflicts.reshape(columns.pairs[0].shape)
    )
