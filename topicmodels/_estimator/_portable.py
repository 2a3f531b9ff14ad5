"""The settings that name files, in a form that reveals no absolute path in a saved model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from topicmodels._private_paths import decode_path, encode_path
from topicmodels._text._listed import read_listed
from topicmodels._text._stop_words import of_user

_WORD_LISTS = ("stop_words", "keep_words", "phrases")


def read_word_lists(parameters: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the entries of each word list that is a file. A model saves these, not the path."""
    return {
        name: sorted(of_user(path)) if name == "stop_words" else read_listed(name, path)
        for name in _WORD_LISTS
        if isinstance(path := parameters[name], str | os.PathLike)
        and os.path.exists(os.path.expanduser(path))
    }


def export_settings(
    parameters: dict[str, Any], encoder: str | None, directory: Path
) -> dict[str, Any]:
    """Return the header's ``parameters``, ``encoder`` and ``encoder_path`` for ``directory``."""
    # A word list is a path only in a model from an earlier release.
    paths = [name for name in (*_WORD_LISTS, "encoder") if _is_external_path(parameters.get(name))]
    parameters = parameters | {name: _strip_directory(parameters[name]) for name in paths}
    encoder_path = None
    if encoder is not None:
        if _is_external_path(encoder) or os.path.isdir(os.path.expanduser(encoder)):
            encoder_path = encode_path(Path(encoder).expanduser(), directory)
        if _is_external_path(encoder):
            encoder = _strip_directory(encoder)
    return {"parameters": parameters, "encoder": encoder, "encoder_path": encoder_path}


def import_settings(header: dict[str, Any], directory: Path) -> tuple[dict[str, Any], str | None]:
    """Return the parameters and the encoder of a model file in ``directory``."""
    encoded = header.get("encoder_path")
    if encoded and os.path.isdir(path := decode_path(encoded, directory)):
        return header["parameters"] | {"encoder": str(path)}, str(path)
    return header["parameters"], header["encoder"]


def _is_external_path(value: object) -> bool:
    """Return whether ``value`` is a path that starts outside the working directory."""
    if not isinstance(value, str | os.PathLike):
        return False
    return bool(Path(value).anchor) or ".." in Path(value).parts


def _strip_directory(path: str | os.PathLike[str]) -> str:
    # Without "./", the name could load another model from the Hugging Face hub.
    return f"./{Path(path).name}"
