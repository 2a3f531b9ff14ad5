"""Everything that a command prints passes through here, since it may hold users' text."""

import re
import sys

# C0 except the line feed, DEL, C1, the Unicode line separators, and bidi overrides and isolates.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """Replace each control character with its Python escape sequence."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_result(text: str) -> None:
    print(escape_controls(text))


def print_message(text: str) -> None:
    """Print one line to standard error."""
    print(escape_controls(" ".join(text.split())), file=sys.stderr)
