"""Import what only an extra installs."""

from importlib import import_module
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional package is absent; the message holds the install command."""


def require(module: str, extra: str = "topics") -> ModuleType:
    """Import ``module``, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the package {error.name!r}, which is not installed. "
            f'In a clone of gradcombine, run: pip install ".[{extra}]"'
        ) from error
