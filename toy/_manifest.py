"""The digests of the files that the command wrote, so that it replaces no others."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_MANIFEST = ".toy.json"


def check_unmodified(directory: Path, names: Sequence[str]) -> None:
    """Raise if one of ``names`` exists and does not have its recorded digest."""
    digests = _read_digests(directory)
    for path in (directory / name for name in names):
        is_unmodified = path.is_file() and _hash_file(path) == digests.get(path.name)
        if os.path.lexists(path) and not is_unmodified:
            raise FileExistsError(
                f"Refusing to replace {path}: not written by this command, or modified since. "
                "Move it, give another --out, or pass --overwrite."
            )


def record_digests(directory: Path, names: Sequence[str]) -> None:
    digests = _read_digests(directory) | {name: _hash_file(directory / name) for name in names}
    manifest = json.dumps({"version": 1, "sha256": digests}, indent=2)
    (directory / _MANIFEST).write_text(manifest, encoding="utf-8")


def _read_digests(directory: Path) -> dict[str, str]:
    with suppress(FileNotFoundError, LookupError, TypeError, ValueError):
        return dict(json.loads((directory / _MANIFEST).read_bytes())["sha256"])
    return {}


def _hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
