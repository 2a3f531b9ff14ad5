"""Import the function that ``--tokenizer`` names."""

import importlib
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder

from topicmodels._damage import is_out_of_memory
from topicmodels._estimator._tokenizers import NamedTokenizer

_CURE = (
    "Name a function in a file of the current folder (my_words:split for my_words.py), or of an "
    "installed module (jieba:lcut, builtins:str.split)."
)


def import_tokenizer(name: str | None) -> NamedTokenizer | None:
    if name is None:
        return None
    try:
        with _looking_here_for(name.replace(":", ".").partition(".")[0]):
            function = pkgutil.resolve_name(name)
    except Exception as error:  # The module is the user's, and may raise anything.
        if is_out_of_memory(error):
            raise
        raise ValueError(f"Cannot import the tokenizer {name!r} ({error}). {_CURE}") from error
    if not callable(function):
        raise ValueError(f"The tokenizer {name!r} is a {type(function).__name__}. {_CURE}")
    return NamedTokenizer(name, function)


@contextmanager
def _looking_here_for(module: str) -> Iterator[None]:
    """Search the current folder first, as ``python -m`` does and an installed command does not."""
    here = os.getcwd()
    importlib.invalidate_caches()
    if here in sys.path or PathFinder.find_spec(module, [here]) is None:
        yield
        return
    sys.path.insert(0, here)
    try:
        yield
    finally:
        # Last from now on: it may yet import a neighbour, but no file here hides a library.
        sys.path.remove(here)
        sys.path.append(here)
