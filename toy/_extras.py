"""What only the ``plot`` extra installs."""

from importlib.util import find_spec


def require(package: str) -> None:
    if find_spec(package) is None:
        raise ImportError(
            f"This needs the package {package!r}, which is not installed. "
            'In a clone of gradcombine, run: pip install ".[plot]"'
        )
