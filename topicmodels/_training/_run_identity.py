"""What tells one training run from another: the corpus's content and every setting."""

import hashlib
import json
from typing import Any

import numpy as np

from topicmodels._data._corpus import Corpus
from topicmodels._models._base import Model
from topicmodels._training._epoch import Trainer

_ENTRIES_PER_BLOCK = 2**20


def identify(trainer: Trainer, solver: Any, msoo_options: dict[str, Any]) -> dict[str, str]:
    """Return each setting as JSON text, the same in every process and on every device."""
    model = trainer.model
    parameter_names = {id(parameter): name for name, parameter in model.named_parameters()}

    def plain(value: Any) -> Any:
        if id(value) in parameter_names:
            return parameter_names[id(value)]
        if isinstance(value, set | frozenset):
            return sorted(json.dumps(item, default=plain) for item in value)
        if hasattr(value, "tolist"):
            return value.tolist()
        # The repr of a function, or of an object that has none of its own, holds an address.
        named = value if hasattr(value, "__qualname__") else type(value)
        return named.__qualname__ if " at 0x" in repr(value) else repr(value)

    shapes = {f"{name} shape": list(p.shape) for name, p in model.named_parameters()}
    config = model.config() if isinstance(model, Model) else shapes
    settings = {
        "model": type(model).__name__,
        "corpus": _digest(trainer.corpus),
        **{f"model's {k}": v for k, v in config.items()},
        "solver": solver,
        "epochs": trainer.epochs,
        "batch_size": trainer.batch_size,
        "lr": trainer.lr,
        "halve_lr_every": trainer.halve_lr_every,
        "seed": trainer.seed,
        **msoo_options,
    }
    return {name: json.dumps(value, default=plain) for name, value in settings.items()}


def _digest(corpus: Corpus) -> str:
    digest = hashlib.sha256(json.dumps(corpus.vocabulary).encode())
    counts = corpus.counts
    parts = counts.indptr, counts.indices, counts.data, corpus.word_vectors, corpus.document_vectors
    for array in parts:
        digest.update(repr(None if array is None else array.shape).encode())
        if array is not None:
            # One type, because SciPy chooses the width of indices; in blocks, to spare memory.
            for block in np.array_split(array, array.size // _ENTRIES_PER_BLOCK + 1):
                digest.update(block.astype("<f8").tobytes())
    return digest.hexdigest()[:16]
