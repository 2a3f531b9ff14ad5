"""The modules that users' pickles name, and where their contents are now."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "_batch": "_models._batch",
    "_corpus": "_data._corpus",
    "_embeddings": "_data._embeddings",
    "_inference": "_models._inference",
    "_topmost": "_data._topmost",
    "_trainer": "_training._epoch",
    "_word_vectors": "_data._word_vectors",
}


def keep_old_names() -> None:
    """Register a stand-in for each old module, which imports the new one on first use."""
    for old, new in _MOVED.items():
        stand_in = sys.modules[f"topicmodels.{old}"] = ModuleType(f"topicmodels.{old}")
        vars(stand_in)["__getattr__"] = partial(_find, f"topicmodels.{new}")


def _find(module: str, name: str) -> Any:
    # Tools such as inspect ask every module for __file__, which must not load torch.
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(import_module(module), name)
