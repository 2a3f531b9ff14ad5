"""Keep absolute paths and the user's name out of the files that users share."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_USER_PLACEHOLDER = "<user>"
_ABSOLUTE_PARENT = re.compile(r"""(?<![^\s'"(=])(?:[A-Za-z]:)?(?:[/\\]+[^\s/\\'"]+)+[/\\]+(?=\w)""")


def encode_path(path: Path, directory: Path) -> str:
    """Return ``path`` relative to ``directory``, or to ``~`` if that would spell out the home."""
    path, directory, home = path.resolve(), directory.resolve(), _get_home()
    parts: tuple[str, ...]
    if home and path.is_relative_to(home) and not directory.is_relative_to(home):
        parts = ("~", *path.relative_to(home).parts)
    elif path.anchor == directory.anchor:
        parts = path.relative_to(directory, walk_up=True).parts
    else:  # Windows has no relative path to another drive.
        parts = (path.name,)
    return "/".join(_USER_PLACEHOLDER if home and p == home.name else p for p in parts) or "."


def decode_path(encoded: str, directory: Path) -> Path:
    """Invert `encode_path`."""
    parts = list(Path(encoded).parts)
    if home := _get_home():
        parts = [home.name if part == _USER_PLACEHOLDER else part for part in parts]
        if parts[:1] == ["~"]:
            parts[0] = str(home)
    return directory.joinpath(*parts).resolve()


def redact_paths(message: str, paths: Iterable[Path]) -> str:
    """Reduce each of ``paths`` in ``message``, and any other absolute path, to its last part."""
    names = {
        str(spelling): path.resolve().name
        for path in paths
        for spelling in (path, path.absolute(), path.resolve())
        if len(spelling.parts) > 1
    }
    if home := _get_home():
        names[str(home)] = "~"
    for spelling in sorted(names, key=len, reverse=True):
        message = message.replace(spelling, names[spelling])
    return _ABSOLUTE_PARENT.sub("", message)


def _get_home() -> Path | None:
    """Return None for an account, as in a container, that has no home directory of its own."""
    home = Path(os.path.expanduser("~"))
    return home.resolve() if home.is_absolute() and home.name else None
