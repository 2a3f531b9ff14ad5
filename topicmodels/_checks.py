"""Checks of arguments."""

import difflib
import math
from collections.abc import Collection
from numbers import Integral, Real


def check_integer(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        rule = "zero or more" if or_zero else "above zero"
        raise ValueError(f"{name} must be a finite number, {rule}, not {value!r}.")


def check_rate(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def suggestion(word: str, known: Collection[str]) -> str:
    """Return a sentence that names the nearest known word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, known, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
