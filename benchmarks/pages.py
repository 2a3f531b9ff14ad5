"""Write the timings' tables from their records, each between its pair of marks.

python -m benchmarks.pages
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import (
    growth,
    importing,
    recording,
    solvers,
    step_tables,
    topics_tables,
    toy_overhead,
)

_HERE = Path(__file__).parent
PAGES = (_HERE.parent / "docs" / "performance.md", *sorted((_HERE / "tables").glob("*.md")))


def _of(name: str, render: Callable[[Any], str], setting: bool = True) -> Callable[[], str]:
    def table() -> str:
        if not (recording.FOLDER / f"{name}.json").exists():
            return "This has no record."
        record = recording.load(name)
        return f"{recording.setting(record)}\n\n" * setting + render(record["figures"])

    return table


TABLES = {
    "step": _of("step-cpu-1", step_tables.headline),
    "step-cpu-1": _of("step-cpu-1", step_tables.all_of),
    "step-cpu-2": _of("step-cpu-2", step_tables.all_of),
    "step-cuda-1": _of("step-cuda-1", step_tables.all_of),
    "fixed": _of("growth", growth.fixed_table, setting=False),
    "fixed-profile": _of("growth", growth.fixed_profile, setting=False),
    "heads": _of("growth", growth.heads_table, setting=False),
    "copies": _of("growth", growth.copies_table, setting=False),
    "solvers": _of("solvers", solvers.tables),
    "ecrtm-epoch": _of("topics", topics_tables.epoch),
    "ecrtm-profile": _of("topics", topics_tables.profile, setting=False),
    "topic-growth": _of("topics", topics_tables.growth, setting=False),
    "ppmi": _of("topics", topics_tables.ppmi, setting=False),
    "toy-overhead": _of("toy-overhead", toy_overhead.table),
    "importing": _of("importing", importing.sentence, setting=False),
}


def refreshed(page: Path) -> str:
    return recording.filled(page.read_text(encoding="utf-8"), lambda name: TABLES[name]())


def main() -> None:
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")


if __name__ == "__main__":
    main()
