"""List the files of a folder or an archive, with those that its links lead to."""

import errno
import os
import posixpath
import stat
import tarfile
import zipfile
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from topicmodels._reading._opening import open_bytes

# As many links in a row as Linux follows.
_LONGEST_CHAIN = 40
_BROKEN_LINK_ERRORS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
# The last is ZIP_ZSTANDARD, which zipfile lacks before Python 3.14.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, 93)


class Member(NamedTuple):
    """A file. Those with the same ``content`` are links to one another."""

    name: str
    content: Hashable
    open: Callable[[], Any]


@dataclass
class Unfollowed:
    """The names of links that lead nowhere, and of those that lead to a folder a second time."""

    broken: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)


def is_hidden(name: str) -> bool:
    parts = set(name.split("/")) - {".", ".."}
    return "__MACOSX" in parts or any(part.startswith(".") for part in parts)


def in_folder(root: Path, unfollowed: Unfollowed) -> Iterator[Member]:
    """Enter each folder once, and the links last, so that a folder keeps its own name."""
    # A link to a folder above leads back here, by way of files that were not asked for.
    seen = set(root.resolve().parents)
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        if (real := folder.resolve()) in seen:
            unfollowed.repeated.append(folder.relative_to(root).as_posix())
            continue
        seen.add(real)
        for path in sorted(path for path in folder.iterdir() if not is_hidden(path.name)):
            name = path.relative_to(root).as_posix()
            try:
                # Path.is_dir and is_file would return False for a PermissionError.
                mode = path.stat().st_mode
            except OSError as error:
                if error.errno not in _BROKEN_LINK_ERRORS:
                    raise
                unfollowed.broken.append(name)
                continue
            if stat.S_ISDIR(mode):
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif stat.S_ISREG(mode):
                yield Member(name, name, partial(open_bytes, path))


def in_zip(path: Path, unfollowed: Unfollowed) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        files, links = {}, {}
        for member in archive.infolist():
            name = posixpath.normpath(member.filename)
            if member.flag_bits & 1:
                raise ValueError("it needs a password. Unpack it, and give the folder.")
            if member.compress_type not in _ZIP_METHODS:
                raise ValueError("its compression method is not supported. Unpack it first.")
            if stat.S_ISLNK(member.external_attr >> 16):
                links[name] = _beside(name, os.fsdecode(archive.read(member)))
            elif not member.is_dir():
                files[name] = partial(archive.open, member)
        yield from _with_links(files, links, unfollowed)


def in_tar(path: Path, unfollowed: Unfollowed) -> Iterator[Member]:
    with open_bytes(path) as file, tarfile.open(fileobj=file) as archive:
        files: dict[str, Any] = {}
        links = {}
        for member in archive:
            name = posixpath.normpath(member.name)
            if member.isfile():
                # An updated member moves to the end, or each would need a backward seek.
                files.pop(name, None)
                files[name] = partial(archive.extractfile, member)
            elif member.issym():
                links[name] = _beside(name, member.linkname)
            elif member.islnk():
                links[name] = posixpath.normpath(member.linkname)
        # tarfile takes a corrupt header for the end, and stops before the compression's checksum.
        if archive.fileobj.read(-1).strip(b"\0"):
            raise tarfile.ReadError("data follows the last readable member")
        yield from _with_links(files, links, unfollowed)


def _with_links(
    files: dict[str, Any], links: dict[str, str], unfollowed: Unfollowed
) -> Iterator[Member]:
    """Keep the archive's order, since a compressed stream is slow to go back in."""
    names = {name: [name] for name in files}
    folders = {str(p) for name in files if not is_hidden(name) for p in Path(name).parents}
    for name, target in links.items():
        for _ in range(_LONGEST_CHAIN):
            target = links.get(target, target)
        if target in files:
            names[target].append(name)
        elif not is_hidden(name):
            is_directory = str(Path(target)) in folders
            (unfollowed.repeated if is_directory else unfollowed.broken).append(name)
    for target, open_member in files.items():
        yield from (Member(name, target, open_member) for name in names[target])


def _beside(link: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
