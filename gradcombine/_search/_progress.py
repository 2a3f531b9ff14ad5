"""What a search has found so far, and its stored form, which every later release must open."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from ._feed import Position
from ._moves import Move, Moves
from ._rounds import Branch, Round

VERSION = 1
_KIND = "gradcombine search"


class Settings(NamedTuple):
    steps: int
    budget: float
    maximize: bool


class Progress(NamedTuple):
    """It is replaced whole at the end of a round, so a round that is left changes nothing."""

    names: tuple[str, ...]
    rounds: tuple[Round, ...]
    moves: Moves

    @property
    def step(self) -> int:
        return self.rounds[-1].stop if self.rounds else 0


def encode(
    settings: Settings, progress: Progress, position: Position, run: dict[str, Any]
) -> dict[str, Any]:
    record = {
        "kind": _KIND,
        "version": VERSION,
        "settings": settings._asdict(),
        "names": progress.names,
        "rounds": progress.rounds,
        "moves": asdict(progress.moves),
        "epoch": position.epoch,
    }
    return {"search": json.dumps(record), "draws": position.draws, "run": run}


def decode(
    state: Mapping[str, Any], settings: Settings
) -> tuple[Progress, Position, dict[str, Any]]:
    try:
        record = json.loads(state["search"])
        if record["kind"] != _KIND:
            raise KeyError("kind")
        if record["version"] > VERSION:
            problem = (
                f"has format version {record['version']}, and this gradcombine reads up to "
                f"{VERSION}. Upgrade gradcombine"
            )
        elif record["settings"] != settings._asdict():
            saved = ", ".join(f"{name}={value}" for name, value in record["settings"].items())
            problem = f"was saved with other settings. Build the Search with {saved}"
        else:
            position = Position(record["epoch"], tuple(state["draws"]))
            return _progress(record), position, state["run"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            "This state is damaged, or is not a search's. Pass what Search.state_dict returned."
        ) from error
    raise ValueError(f"This search's state {problem}.")


def _progress(record: dict[str, Any]) -> Progress:
    rounds = tuple(
        Round(start, stop, tuple(Branch(tuple(weights), *rest) for weights, *rest in tried), kept)
        for start, stop, tried, kept in record["rounds"]
    )
    queue = [Move(**move) for move in record["moves"]["queue"]]
    return Progress(tuple(record["names"]), rounds, Moves(**{**record["moves"], "queue": queue}))
