"""``origin.json``: the input of an output directory, and the digests of its files."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from topicmodels._commands._tables import DOCUMENTS_FILE, GROUPS_FILE, TOPICS_FILE
from topicmodels._damage import refusing
from topicmodels._data._corpus import Corpus
from topicmodels._estimator._archive import MODEL_FILE

ORIGIN_FILE, REPORT_FILE = "origin.json", "report.html"
UNKNOWN_DIGEST = ""
_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Origin:
    """It is separate from the model, which users share on its own.

    Attributes:
        file: The input, as `encode_path` returns it. So is ``embeddings``.
        digest: From `hash_corpus`.
        file_digests: Of each file as it was written. Version 1 has one for ``topics.csv`` only.
        annotated: The tables that ``edit`` wrote with the user's names or columns in them.
    """

    file: str
    embeddings: str | None
    split: str | None
    digest: str
    warnings: list[str]
    file_digests: dict[str, str]
    annotated: list[str]

    @classmethod
    def read(cls, directory: Path) -> Origin | None:
        """Return None if there is no such file, as in a directory of release 0.1.0."""
        if not (path := directory / ORIGIN_FILE).exists():
            return None
        with refusing(f"{path} is damaged. Delete it, and name the fit's documents with --file."):
            stored = json.loads(path.read_text(encoding="utf-8"))
            if (version := stored.pop("version")) <= _VERSION:
                return cls(**(_migrate_version_1(stored) if version == 1 else stored))
        raise ValueError(f"{path} is from a later release. Upgrade gradcombine.")

    def write(self, directory: Path) -> None:
        stored = json.dumps({"version": _VERSION, **asdict(self)}, indent=2)
        (directory / ORIGIN_FILE).write_text(stored, encoding="utf-8")


def hash_corpus(corpus: Corpus, vectors: Any = None) -> str:
    """``vectors`` are the user's own. An encoder's differ in rounding from machine to machine."""
    key = hashlib.sha256()
    for array in (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data):
        key.update(array.astype("<f8"))
    if vectors is not None:
        key.update(np.ascontiguousarray(vectors, "<f4").data)
    return key.hexdigest()


def _migrate_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    names = [MODEL_FILE, DOCUMENTS_FILE, REPORT_FILE, *[GROUPS_FILE] * stored.pop("has_groups")]
    digests = dict.fromkeys(names, UNKNOWN_DIGEST) | {TOPICS_FILE: stored.pop("table_digest")}
    annotated = [TOPICS_FILE] * stored.pop("is_edited")
    # The reader's warnings start with the input's path as it was typed.
    parent = re.compile(rf"^.*?[/\\](?={re.escape(PurePath(stored['file']).name)}: )")
    warnings = [parent.sub("", warning) for warning in stored["warnings"]]
    return stored | {"file_digests": digests, "annotated": annotated, "warnings": warnings}
