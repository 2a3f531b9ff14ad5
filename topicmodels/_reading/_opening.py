"""Open a file, compressed or not, as bytes or as text."""

import codecs
import io
from importlib import import_module
from pathlib import Path, PurePath
from typing import IO, Any

# Imported on use, since compression.zstd is optional in a Python build and absent before 3.14.
_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
# Files written with "zstd --long=31", such as dumps of Reddit, exceed the default window of 2**27.
_MAX_WINDOW_LOG = 31


def extension(path: PurePath) -> str:
    """Return ".csv" for "news.CSV" and for "news.csv.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _MODULES else path).suffix.lower()


def open_bytes(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    options: dict[str, Any] = {}
    module = import_module(_MODULES.get(suffix, "io"))
    if suffix == ".zst":
        options["options"] = {module.DecompressionParameter.window_log_max: _MAX_WINDOW_LOG}
    file: IO[bytes] = module.open(path, "rb", **options)
    return file


def open_text(path: Path, encoding: str, newline: str | None = None) -> IO[str]:
    return as_text_file(open_bytes(path), encoding, newline)


def as_text_file(file: IO[bytes], encoding: str, newline: str | None = None) -> IO[str]:
    return io.TextIOWrapper(file, codec(encoding), newline=newline)


def codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(
            f"{encoding!r} is not an encoding. Try --encoding utf-8, cp1252, latin-1 or utf-16."
        ) from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def undecodable(encoding: str) -> str:
    return (
        f"is not {encoding} text. Name its encoding with --encoding, such as cp1252 (Windows, "
        "Western languages) or utf-16, or save it as UTF-8."
    )
