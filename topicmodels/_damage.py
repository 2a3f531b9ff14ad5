"""Tell a damaged file from a whole one, and both from a lack of memory."""

import errno
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_END_RECORD, _LONGEST_END = b"PK\x05\x06", 22 + 0xFFFF
_MANY_MEMBERS = 0xFFFF
_FOLDER_ATTRIBUTE = 0x10
# On the CPU, torch has no type for this, and its words depend on the system.
_NO_MEMORY = re.compile(
    r"out of memory|not enough memory|(can't|cannot|could not) allocate|bad_alloc|ALLOC_FAILED",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, RuntimeError):
        return bool(_NO_MEMORY.search(str(error)))
    return isinstance(error, MemoryError)


def get_decompression_errors() -> tuple[type[Exception], ...]:
    """Return the exception types, other than OSError, of a corrupt archive or compressed file."""
    # The module is absent before Python 3.14, and is imported before it can raise.
    zstd_error = getattr(sys.modules.get("compression.zstd"), "ZstdError", EOFError)
    return EOFError, zlib.error, lzma.LZMAError, zstd_error, zipfile.BadZipFile, tarfile.TarError


@contextmanager
def refusing(message: str) -> Iterator[None]:
    """Report any failure to make sense of a file, whose readers raise errors of every type."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):  # Or the user would delete a good file.
            raise
        raise ValueError(message) from error


def check_archive(file: IO[bytes]) -> None:
    """Raise unless a zip archive is whole, and rewind it.

    Torch ignores the checksums. NumPy reaches one only if the array's stated shape is intact.
    """
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if (name := archive.testzip()) is not None:
            raise zipfile.BadZipFile(f"{name} fails its checksum")
    # No checksum covers the list of members. A wrong length there hides those that follow,
    if _stated_count(file) not in (len(members), _MANY_MEMBERS):
        raise zipfile.BadZipFile("members are missing")
    # and for one that is marked as a folder, torch returns whatever was in memory.
    if any(member.external_attr & _FOLDER_ATTRIBUTE and member.file_size for member in members):
        raise zipfile.BadZipFile("a member is marked as a folder")
    file.seek(0)


def _stated_count(file: IO[bytes]) -> int:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_END))
    tail = file.read()
    end = tail.rindex(_END_RECORD, 0, len(tail) - 18)
    return int.from_bytes(tail[end + 10 : end + 12], "little")
