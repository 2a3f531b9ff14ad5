"""Turn a cell of any type into text, without the markup of rich text."""

from collections.abc import Iterable, Iterator
from typing import Any

# Where a span or block of rich text keeps its words, in order of preference.
_TEXT_KEYS = ("text", "plain_text", "content", "body", "value", "insert")
_BESIDE_THE_TEXT = frozenset(
    ("title", "subtitle", "heading", "headline", "caption", "sections", "subsections")
)
_MARKUP_KEYS = frozenset(("type", "_type", "kind", "role", "style", "id", "url", "href"))


def as_text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list) and not any(isinstance(item, dict) for item in cell):
        return " ".join(map(as_text, cell))
    if isinstance(cell, list | dict):
        is_rich = any(_spans(cell, marked_only=True))
        return _joined(list(_spans(cell))) if is_rich else " ".join(_values(cell))
    # One missing value makes a writer save a column of whole numbers as 1.0, 2.0.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def join_cells(cells: Iterable[Any]) -> str:
    # With a single line break, a trailing hyphen would join its word to the next cell's first.
    return "\n\n".join(filter(None, map(as_text, cells)))


def _spans(node: Any, marked_only: bool = False) -> Iterator[str]:
    """Yield the words of rich text; or only those that a key marks as text, without headings."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _spans(item, marked_only)
    elif isinstance(node, dict):
        own = next((key for key in _TEXT_KEYS if node.get(key)), None)
        for key, item in node.items():
            # Other strings are attributes, and so are lists of them, such as ["bold", "italic"].
            is_marked = key == own or (own is None and _holds_nodes(item))
            is_beside = key in _BESIDE_THE_TEXT or (own is None and _is_prose(key, item))
            if is_marked or (is_beside and not marked_only):
                yield from _spans(item, marked_only)


def _is_prose(key: str, item: Any) -> bool:
    return isinstance(item, str) and key not in _MARKUP_KEYS and len(item.split()) > 2


def _holds_nodes(item: Any) -> bool:
    return any(isinstance(node, dict) for node in (item if isinstance(item, list) else [item]))


def _joined(spans: list[str]) -> str:
    """Put a space between two spans, unless they bring their own or punctuation follows."""
    pieces: list[str] = []
    for span in filter(None, spans):
        if pieces and not (pieces[-1][-1].isspace() or span[0].isspace() or span[0] in ".,;:!?"):
            pieces.append(" ")
        pieces.append(span)
    return "".join(pieces)


def _values(node: Any) -> Iterator[str]:
    """Yield every value but the markup, from a cell in which no key marks the text."""
    if isinstance(node, dict):
        node = [item for key, item in node.items() if key not in _MARKUP_KEYS]
    if isinstance(node, list):
        for item in node:
            yield from _values(item)
    else:
        yield as_text(node)
