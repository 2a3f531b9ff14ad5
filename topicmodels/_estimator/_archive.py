"""The model file: a NumPy archive of arrays, with one JSON header. Nothing in it is code."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topicmodels._atomic import replacing
from topicmodels._damage import check_archive, refusing

MODEL_FILE = "model.npz"
_FORMAT = "topicmodels.TopicModel"
# Version 2 added the tokenizer's mark, the reading flags and a choice of rules for splitting words.
# Version 3 added the model's name, its profile, names, stability, and the columns that were kept.
# Version 4 added the encoder's relative path and lists of text columns, and holds no absolute path.
_VERSION = 4

Groups = Mapping[str, dict[str, NDArray[Any]]]


def write_archive(path: str | os.PathLike[str], header: dict[str, Any], groups: Groups) -> None:
    text = json.dumps({"format": _FORMAT, "version": _VERSION, **header}, default=_plain)
    arrays = {f"{group}/{name}": a for group, named in groups.items() for name, a in named.items()}
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    # Through a file object, because NumPy would add ".npz" to a name.
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_archive(path: Path) -> tuple[dict[str, Any], Groups]:
    """Return the header and the groups of arrays. The archive's checksums reveal damage."""
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no model at {path}. Give a saved model, or the folder that fit wrote."
        )
    with path.open("rb") as file, blaming(path):
        check_archive(file)
        with np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != _FORMAT:
            raise ValueError(header["format"])
        is_newer = header["version"] > _VERSION
    if is_newer:
        raise ValueError(
            f"{path} is in format {header['version']}, and this release reads up to format "
            f"{_VERSION}. Upgrade gradcombine to load it."
        )
    groups: Groups = defaultdict(dict)
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups[group][name] = array
    return header, groups


def blaming(path: Path) -> AbstractContextManager[None]:
    """Report any failure to make sense of the file as damage to it."""
    return refusing(
        f"{path} is damaged, or is not a saved TopicModel. Copy it again, or fit a new one."
    )


def _plain(value: object) -> object:
    """Stand in for a setting that JSON cannot hold. No fitted state passes through here."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return repr(value)
