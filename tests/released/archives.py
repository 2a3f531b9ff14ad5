"""Writes and reads the archives of a release's files, and compares results with recorded ones."""

import json
import math
import tarfile
import warnings
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

EXPECTED_FILE = "expected.json"


def write_archive(path, write_files):
    """Archive the files that ``write_files`` puts in the working directory, and its result."""

    def clear_metadata(member):
        return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with TemporaryDirectory() as directory, chdir(directory), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = write_files() | {"torch_draws": sample_torch_generator()}
        Path(EXPECTED_FILE).write_text(serialize_result(expected), encoding="utf-8")
        # Mode "x" refuses to overwrite a released archive.
        with tarfile.open(path, "x:xz") as archive:
            for member in sorted(Path().iterdir()):
                archive.add(member, filter=clear_metadata)


def read_expected(path):
    with tarfile.open(path) as archive:
        return json.load(archive.extractfile(EXPECTED_FILE))


def extract_archive(path, directory):
    with tarfile.open(path) as archive:
        archive.extractall(directory, filter="data")
    return directory


def sample_torch_generator():
    """Return draws of each kind that training makes. Versions of torch differ in them."""
    seeded = {"generator": torch.Generator().manual_seed(0)}
    draws = [torch.randint(2**31, (), **seeded), torch.randint(2**62, (), **seeded)]
    draws.append(torch.empty(1000).bernoulli_(0.5, **seeded).sum())
    for dtype in (torch.float32, torch.float64):
        draws.append(10 * torch.randn(100, dtype=dtype, **seeded).sum())
    draws.append(10 * torch.empty(100).double().uniform_(**seeded).sum())
    return [int(draw) for draw in draws]


def serialize_result(result):
    def convert_value(value):
        return dict(value) if isinstance(value, Mapping) else value.tolist()

    return json.dumps(result, default=convert_value)


def assert_matches(actual, expected, tolerance):
    """Compare nested results. Dicts may gain keys; ``tolerance`` is both absolute and relative."""
    _compare_values(json.loads(serialize_result(actual)), expected, tolerance, "result")


def _compare_values(actual, expected, tolerance, location):
    message = f"{location} is {actual!r}, expected {expected!r}"
    if isinstance(expected, dict):
        assert isinstance(actual, dict), message
        for key, value in expected.items():
            assert key in actual, f"{location} has no key {key!r}"
            _compare_values(actual[key], value, tolerance, f"{location}[{key!r}]")
    elif isinstance(expected, list):
        assert isinstance(actual, list), message
        assert len(actual) == len(expected), message
        for index, value in enumerate(expected):
            _compare_values(actual[index], value, tolerance, f"{location}[{index}]")
    elif isinstance(expected, float) and isinstance(actual, int | float):
        both_nan = math.isnan(actual) and math.isnan(expected)
        is_close = math.isclose(actual, expected, rel_tol=tolerance, abs_tol=tolerance)
        assert both_nan or is_close, message
    else:
        assert actual == expected, message
