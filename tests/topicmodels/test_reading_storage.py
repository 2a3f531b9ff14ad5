"""Compression, corrupt archives, permissions, paths in warnings, and the cost of wide files."""

import errno
import gzip
import io
import json
import os
import random
import sys
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

from topicmodels._reading import is_topmost, read_documents

TEXT = "the flight was delayed for hours"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def zstd():
    return pytest.importorskip("compression.zstd")


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def build_tar(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, text in members:
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return file.getvalue()


TAR = build_tar([("a.txt", "cat"), ("b.txt", "dog")])
JSON_LINES = b'{"text": "cat"}\n{"text": "dog"}\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.ZST", b"id,text\n1,cat\n2,dog\n"),
        ("a.jsonl.zst", JSON_LINES),
        ("a.tar.zst", TAR),
        ("a.tzst", TAR),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_zstandard_is_read_and_its_corruption_is_refused(zstd, name, content):
    compressed = zstd.compress(content)
    assert read_documents(write_file(name, compressed)).texts == ["cat", "dog"]
    for corrupt in (compressed[:-4], compressed.replace(ZSTD_MAGIC, b"XXXX")):
        with pytest.raises(ValueError, match=f"{name}.*damaged"):
            read_documents(write_file(name, corrupt))


@pytest.mark.usefixtures("zstd")
def test_a_zstandard_frame_with_a_2_gib_window_is_read():
    # RFC 8878: no content size, a window of 2**(10 + 21) bytes, and one final raw block.
    header = ZSTD_MAGIC + bytes([0, 21 << 3]) + (len(JSON_LINES) << 3 | 1).to_bytes(3, "little")
    assert read_documents(write_file("RC_2019.zst", header + JSON_LINES)).texts == ["cat", "dog"]


@pytest.mark.usefixtures("zstd")
def test_a_corrupt_zstandard_zip_member_is_refused():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("a.txt", TEXT)
    assert read_documents("a.zip").texts == [TEXT]
    write_file("a.zip", Path("a.zip").read_bytes().replace(ZSTD_MAGIC, b"XXXX"))
    with pytest.raises(ValueError, match="damaged"):
        read_documents("a.zip")


def test_an_unsupported_zip_compression_is_refused():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.txt", TEXT)
        archive.getinfo("a.txt").compress_type = 9  # Deflate64, which Windows writes.
    with pytest.raises(ValueError, match="compression"):
        read_documents("a.zip")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("header.tar", TAR.replace(b"b.txt", b"X.txt")),
        ("checksum.tar.gz", gzip.compress(TAR, compresslevel=0).replace(b"dog", b"dig")),
        ("checksum.tgz", gzip.compress(TAR, compresslevel=0).replace(b"dog", b"dig")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corrupt_tar_is_refused(name, content):
    with pytest.raises(ValueError, match="damaged"):
        read_documents(write_file(name, content))


@pytest.mark.parametrize("path", ["corpus", "corpus/locked"])
def test_an_unsearchable_directory_raises(monkeypatch, path):
    for name in ("open/a.txt", "locked/vocab.txt", "locked/train_texts.txt"):
        write_file(f"corpus/{name}", TEXT)

    # Mode bits do not apply to root, so the system calls are replaced.
    def deny_search(function):
        def call(file, *args, **kwargs):
            if isinstance(file, str | Path) and Path(file).parent.name == "locked":
                raise PermissionError(errno.EACCES, "Permission denied", str(file))
            return function(file, *args, **kwargs)

        return call

    monkeypatch.setattr(os, "stat", deny_search(os.stat))
    monkeypatch.setattr(os, "lstat", deny_search(os.lstat))
    # On Windows these two do not call os.stat.
    monkeypatch.setattr(os.path, "isfile", sys.modules["genericpath"].isfile)
    monkeypatch.setattr(os.path, "isdir", sys.modules["genericpath"].isdir)
    with pytest.raises(PermissionError, match="locked"):
        is_topmost(path) or read_documents(path)


@pytest.mark.parametrize("name", ["corpus/a.csv", "corpus", "."])
def test_warnings_omit_the_parent_directories(tmp_path, monkeypatch, name):
    write_file("private/corpus/a.csv", f"text,kind\n{TEXT},A\n{TEXT},a\n")
    write_file("private/corpus/b.txt", TEXT)
    monkeypatch.chdir("private/corpus")
    path = name if name == "." else tmp_path / "private" / name
    with pytest.warns(UserWarning, match=r"^(a\.csv|corpus): ") as caught:
        read_documents(path, label_column="kind" if name.endswith(".csv") else None)
    assert not any("private" in str(warning.message) for warning in caught)


def count_calls(path):
    """Return the number of function calls that reading or refusing ``path`` takes."""
    call_count = 0

    def count_call(frame, event, argument):
        nonlocal call_count
        call_count += event in ("call", "c_call")

    previous = sys.getprofile()
    sys.setprofile(count_call)
    try:
        with suppress(ValueError):
            read_documents(path)
    finally:
        sys.setprofile(previous)
    return call_count


def build_record_lists(key_count):
    return {f"user{index}": [{"text": TEXT}] for index in range(key_count)}


def build_sparse_columns(key_count):
    # Each column has its own rows, and the first ten fill the reader's sample.
    rows = [
        range(100 * index, 100 * index + (100 if index < 10 else 1)) for index in range(key_count)
    ]
    return {f"user{index}": dict.fromkeys(numbers, TEXT) for index, numbers in enumerate(rows)}


@pytest.mark.parametrize(
    "build_value",
    [
        lambda count: dict.fromkeys(("train", "test"), build_record_lists(count)),
        build_sparse_columns,
    ],
    ids=["lists in records", "sparse columns"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_json_takes_linear_time_in_its_keys(build_value):
    small, large = (
        count_calls(write_file("a.json", json.dumps(build_value(n)))) for n in (200, 900)
    )
    assert large < 4.6 * small


def test_an_updated_tar_is_read_without_a_backward_seek_per_member(monkeypatch):
    generator = random.Random(0)
    members = [(f"{index:02}.txt", generator.randbytes(100_000).hex()) for index in range(12)]
    updates = [(name, "new") for name, _ in members[::2]]
    write_file("a.tar.gz", gzip.compress(build_tar(members + updates), compresslevel=0))
    rewinds = []
    rewind = gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: rewinds.append(rewind(self)))
    assert read_documents("a.tar.gz").texts == list(dict(members + updates).values())
    assert len(rewinds) < len(updates)


def test_a_workbook_is_not_loaded_again_for_each_sheet_with_formulas(monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["A2"] = "text", TEXT
    for _ in range(5):
        workbook.create_sheet().append(["=SUM(1, 2)"])
    workbook.save("a.xlsx")
    calls, load = [], openpyxl.load_workbook
    monkeypatch.setattr(openpyxl, "load_workbook", lambda *a, **k: calls.append(k) or load(*a, **k))
    assert read_documents("a.xlsx").texts == [TEXT]
    assert len(calls) == 2


def test_a_flat_data_list_is_not_split_into_characters():
    content = json.dumps({"columns": ["remark"], "data": [TEXT, TEXT]})
    assert read_documents(write_file("a.json", content)).texts == [TEXT, TEXT]
