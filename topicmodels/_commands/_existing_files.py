"""Decide what ``fit`` and ``edit`` do with the files that are already in the output directory."""

import os
from argparse import Namespace
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from topicmodels._commands._input import check_spares_input
from topicmodels._commands._origin import ORIGIN_FILE, REPORT_FILE, UNKNOWN_DIGEST, Origin
from topicmodels._commands._tables import DOCUMENTS_FILE, GROUPS_FILE, TOPICS_FILE
from topicmodels._estimator._archive import MODEL_FILE, read_archive
from topicmodels._overwrite import find_modified, refuse_overwrite
from topicmodels._staging import clear_abandoned

# The model comes first, as the file that is in place at every moment of saving.
_FILES = {
    "model": MODEL_FILE,
    "topics": TOPICS_FILE,
    "documents": DOCUMENTS_FILE,
    "groups": GROUPS_FILE,
    "report": REPORT_FILE,
    "origin": ORIGIN_FILE,
}
_FIRST_RELEASE_FILES = (MODEL_FILE, TOPICS_FILE, DOCUMENTS_FILE, REPORT_FILE)


def list_output_files(*, has_groups: bool) -> dict[str, str]:
    """Return each file's name by its role."""
    return {role: name for role, name in _FILES.items() if has_groups or role != "groups"}


@dataclass(frozen=True)
class ExistingFiles:
    """The names of the files that a write would replace or delete.

    Attributes:
        owned: Those that ``fit`` or ``edit`` wrote.
        foreign: The others.
        modified: The owned files that hold the user's changes.
        unverifiable: The owned files for which an earlier release recorded no digest.
    """

    directory: Path
    owned: list[str]
    foreign: list[str]
    modified: list[str]
    unverifiable: list[str]

    def check(self, *, preserved: Collection[str], overwrite: bool) -> None:
        """Refuse to lose the user's data. The caller keeps the changes to ``preserved`` files."""
        if not overwrite:
            lost = [name for name in self.modified if name not in preserved]
            refuse_overwrite(self.directory, [*self.foreign, *lost])


def inspect_directory(directory: Path, options: Namespace, *, has_groups: bool) -> ExistingFiles:
    clear_abandoned(directory)  # A killed write may have left origin.json in its staging directory.
    names = list(list_output_files(has_groups=has_groups).values())
    check_spares_input(options, [directory / name for name in names])
    digests: dict[str, str] = {}
    annotated: list[str] = []
    with suppress(ValueError):
        if origin := Origin.read(directory):
            digests, annotated = origin.file_digests, origin.annotated
            names.remove(ORIGIN_FILE)
        elif _has_first_release_layout(directory):
            digests = dict.fromkeys([*_FIRST_RELEASE_FILES, *names], UNKNOWN_DIGEST)
    # A groups.csv of an earlier run is deleted if this run has no groups.
    present = [n for n in dict.fromkeys([*names, *digests]) if n in _FILES.values()]
    present = [name for name in present if os.path.lexists(directory / name)]
    owned = [name for name in present if name in digests and (directory / name).is_file()]
    unverifiable = [name for name in owned if digests[name] == UNKNOWN_DIGEST]
    verifiable = [name for name in owned if name not in unverifiable]
    mismatched = find_modified(directory, verifiable, digests)
    return ExistingFiles(
        directory,
        owned,
        foreign=[name for name in present if name not in owned],
        modified=[name for name in verifiable if name in mismatched or name in annotated],
        unverifiable=unverifiable,
    )


def choose_backup_name(path: Path) -> str:
    """Return the first unused name of ``topics-earlier.csv``, ``topics-earlier-2.csv``, …"""
    names = (f"{path.stem}-earlier{f'-{n}' if n > 1 else ''}{path.suffix}" for n in count(1))
    return next(name for name in names if not os.path.lexists(path.with_name(name)))


def _has_first_release_layout(directory: Path) -> bool:
    if not all((directory / name).is_file() for name in _FIRST_RELEASE_FILES):
        return False
    read_archive(directory / MODEL_FILE)
    return True
