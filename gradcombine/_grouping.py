"""From a model's dict of many entries to the few losses that are worth a backward pass each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor


def group_losses(
    entries: Mapping[str, Any],
    groups: Mapping[str, str | Iterable[str]],
    *,
    weights: Mapping[str, float] | None = None,
    drop: str | Iterable[str] = (),
) -> dict[str, Tensor | None]:
    """Weigh a dict's entries and add them up by pattern, for ``MSOO.step``.

    Patterns are a shell's: ``*`` is any text, ``?`` one character, and case counts.

    Args:
        entries: What the model returned. A list or tuple of tensors, such as a detector's losses
            for each feature level, counts as their sum.
        groups: A name and one or more patterns for each loss. An entry joins the first that it
            matches. A group with no entry is None, so it can come and go during a run.
        weights: Coefficients, by an entry's name or else by the first pattern that it matches.
            An entry with none has the coefficient 1.
        drop: Patterns of entries to leave out. One that has no gradient, such as a metric, and
            matches no group is left out anyway.

    Example:
        >>> import torch
        >>> x = torch.ones((), requires_grad=True)
        >>> entries = {"box": x, "box_0": 2 * x, "class": 3 * x, "accuracy": 0.9}
        >>> losses = group_losses(entries, {"box": "box*", "class": "class*"}, weights={"box*": 5})
        >>> {name: loss.item() for name, loss in losses.items()}
        {'box': 15.0, 'class': 3.0}
    """
    if not isinstance(entries, Mapping) or not isinstance(groups, Mapping):
        raise TypeError(
            "group_losses takes a dict of entries and a dict of patterns, as in "
            'group_losses(output.loss_dict, {"box": "loss_bbox*", "class": "loss_ce*"}).'
        )
    weights = weights or {}
    patterns = {name: _listed(given) for name, given in groups.items()}
    _check_weights(weights, entries, [each for given in patterns.values() for each in given])
    losses: dict[str, Tensor | None] = dict.fromkeys(groups)
    dropped = _listed(drop)
    for key, entry in entries.items():
        if entry is None or _matches(key, dropped):
            continue
        name = next((name for name, given in patterns.items() if _matches(key, given)), None)
        if name is None:
            if _requires_grad(entry):
                raise ValueError(
                    f"The entry {key!r} has a gradient and matches no group, so it would not be "
                    "trained on. Add a pattern for it, or name it in drop."
                )
            continue
        if isinstance(entry, list | tuple):
            terms = [term for term in entry if term is not None]
            if not terms:
                continue
            if all(isinstance(term, Tensor) for term in terms):
                entry = _sum_terms(key, terms)
        if not isinstance(entry, Tensor):
            raise TypeError(
                f"The entry {key!r} of the group {name!r} is a {type(entry).__name__}, not a "
                "tensor. If it is a metric, name it in drop."
            )
        chosen = key if key in weights else next((p for p in weights if _matches(key, [p])), None)
        term = entry if chosen is None else weights[chosen] * entry
        losses[name] = term if (total := losses[name]) is None else total + term
    return losses


def _requires_grad(entry: object) -> bool:
    if isinstance(entry, Mapping | list | tuple):
        return any(map(_requires_grad, entry.values() if isinstance(entry, Mapping) else entry))
    return bool(getattr(entry, "requires_grad", False))


def _sum_terms(key: str, terms: list[Tensor]) -> Tensor:
    if shapes := [tuple(term.shape) for term in terms if term.numel() != 1]:
        raise ValueError(
            f"The entry {key!r} has a tensor of shape {shapes[0]}, but each term must be one "
            "number. Reduce it with .mean()."
        )
    return sum(terms[1:], terms[0])


def _listed(patterns: str | Iterable[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def _matches(key: str, patterns: Iterable[str]) -> bool:
    # A name with brackets in it is no pattern for itself.
    return any(key == pattern or fnmatchcase(str(key), pattern) for pattern in patterns)


def _check_weights(weights: Iterable[str], keys: Iterable[str], patterns: list[str]) -> None:
    """A coefficient may be for an entry that comes later, but only for one that a group takes."""
    for given in weights:
        if not _matches(given, patterns) and not any(_matches(key, [given]) for key in keys):
            raise ValueError(
                f"weights has {given!r}, which matches no entry and no group's pattern. The "
                f"entries are {list(keys)}."
            )
