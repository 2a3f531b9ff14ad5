"""A command replaces a file only if its digest is the one that the command recorded for it."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from topicmodels._atomic import check_writable, replacing_together


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_modified(directory: Path, names: Sequence[str], digests: Mapping[str, str]) -> list[str]:
    """Return the ``names`` that exist in ``directory`` and do not match their ``digests``."""

    def is_unmodified(path: Path) -> bool:
        return path.name in digests and path.is_file() and hash_file(path) == digests[path.name]

    paths = (directory / name for name in names)
    return [path.name for path in paths if os.path.lexists(path) and not is_unmodified(path)]


def refuse_overwrite(directory: Path, names: Sequence[str]) -> None:
    """Raise ``FileExistsError`` unless ``names`` is empty."""
    if names:
        raise FileExistsError(
            f"Refusing to replace {', '.join(str(directory / name) for name in names)}: not "
            "written by this command, or modified since. Move each file, write elsewhere, or pass "
            "--overwrite."
        )


@dataclass(frozen=True)
class OutputFiles:
    """The files of one command, whose digests are in a hidden manifest beside them.

    Each command and first file has its own manifest, so concurrent commands never share one.
    """

    command: str
    directory: Path
    names: Sequence[str]
    overwrite: bool

    @property
    def _manifest_name(self) -> str:
        return f".{self.names[0]}.{self.command}.json"

    def check(self) -> None:
        """Raise if a file cannot be written, or may not be replaced."""
        check_writable(self.directory, self.names)
        if not self.overwrite:
            modified = find_modified(self.directory, self.names, self._read_digests())
            refuse_overwrite(self.directory, modified)

    @contextmanager
    def stage(self) -> Iterator[Path]:
        """Yield a directory to write ``names`` into; then move them and record their digests."""
        self.check()  # A file may have changed during training.
        with replacing_together(self.directory, [*self.names, self._manifest_name]) as staging:
            yield staging
            digests = self._read_digests() | {n: hash_file(staging / n) for n in self.names}
            manifest = json.dumps({"version": 1, "sha256": digests}, indent=2)
            (staging / self._manifest_name).write_text(manifest, encoding="utf-8")

    def _read_digests(self) -> dict[str, str]:
        with suppress(FileNotFoundError, LookupError, TypeError, ValueError):
            return dict(json.loads((self.directory / self._manifest_name).read_bytes())["sha256"])
        return {}
