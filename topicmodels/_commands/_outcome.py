"""What a command has to say, to a program and to a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """``--json`` prints the ``facts`` in place of the ``text``."""

    facts: dict[str, Any]
    text: str


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: Sequence[str] = ()) -> str:
    """Align columns to the right, except those whose titles are in ``left``."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    aligners = [str.ljust if title in left else str.rjust for title in header]
    return "\n".join(
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, line, widths, strict=True)
        ).rstrip()
        for line in (header, *rows)
    )


def in_a_line(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
