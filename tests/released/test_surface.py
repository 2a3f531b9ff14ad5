"""A program written against a release keeps working: nothing in its snapshot is gone or changed."""

import json
from pathlib import Path

import pytest

from tests.released.surface import describe_surface

SNAPSHOTS = sorted(Path(__file__).parent.glob("surface-*.json"))

# Deliberate changes since each snapshot. Each must be documented in the changelog.
# - For a signature: {parameter: its new "KIND default", or None if it is removed}.
# - For a flag: {field of its description: the new value}.
# - For a name that is removed: None.
AUTO_LANGUAGE = {
    "topicmodels.TopicModel": {"language": "KEYWORD_ONLY 'auto'"},
    "topicmodels.Vectorizer": {"language": "POSITIONAL_OR_KEYWORD 'auto'"},
    "topicmodels fit --language": {"default": "auto"},
    "topicmodels compare --language": {"default": "auto"},
}
DELIBERATE_CHANGES = {
    "surface-0138568": {
        **AUTO_LANGUAGE,
        # These default to "auto" since 0.2.0, and language since the next release.
        # Every explicit value keeps its meaning.
        "topicmodels.TopicModel": dict.fromkeys(
            ("model", "solver", "lam", "word_ranking", "language"), "KEYWORD_ONLY 'auto'"
        ),
        "topicmodels fit --model": {"default": "auto"},
        "topicmodels fit --solver": {"default": "auto"},
        "topicmodels fit --word-ranking": {"default": "auto"},
        "topicmodels compare --word-ranking": {"default": "auto"},
    },
    "surface-abcd059": AUTO_LANGUAGE,
}


def apply_changes(snapshot, changes):
    """Return ``snapshot`` with ``changes``, an entry of ``DELIBERATE_CHANGES``, applied."""
    updated = dict(snapshot)
    for name, change in changes.items():
        if change is None:
            del updated[name]
            continue
        is_flag = isinstance(snapshot[name], dict)
        fields = dict(snapshot[name] if is_flag else (p.split(" ", 1) for p in snapshot[name]))
        assert change.keys() <= fields.keys(), f"{name} lacks {change.keys() - fields.keys()}"
        fields = fields | change
        parameters = [f"{key} {value}" for key, value in fields.items() if value is not None]
        updated[name] = fields if is_flag else parameters
    return updated


def is_signature_compatible(released, current):
    def select_positional(parameters):
        return [entry for entry in parameters if "POSITIONAL" in entry.split()[1]]

    required = [entry for entry in current if len(entry.split()) == 2 and "VAR_" not in entry]
    positional = select_positional(released)
    same_order = select_positional(current)[: len(positional)] == positional
    return same_order and set(required) <= set(released) <= set(current)


def is_compatible(released, current):
    if isinstance(released, list):
        return isinstance(current, list) and is_signature_compatible(released, current)
    if isinstance(released, dict):
        choices, other_keys = current["choices"], released.keys() - {"choices"}
        has_choices = choices is None or set(released["choices"] or [None]) <= set(choices)
        return has_choices and all(current[key] == released[key] for key in other_keys)
    return True


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.stem)
def test_every_released_name_signature_and_flag_still_stands(snapshot):
    changes = DELIBERATE_CHANGES[snapshot.stem]
    released, current = apply_changes(json.loads(snapshot.read_text()), changes), describe_surface()
    assert "gradcombine.MSOO.step" in released
    assert [name for name in released if name not in current] == []
    assert {
        name: current[name] for name in released if not is_compatible(released[name], current[name])
    } == {}


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        (["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY 1", "c KEYWORD_ONLY 2"], True),
        (["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY 1", "c KEYWORD_ONLY"], False),
        (["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY 2"], False),
        (["a POSITIONAL_OR_KEYWORD"], False),
        (["c POSITIONAL_OR_KEYWORD 0", "a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY 1"], False),
    ],
)
def test_only_an_optional_addition_passes_for_the_same_signature(current, expected):
    assert is_compatible(["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY 1"], current) == expected


def test_deliberate_changes_alter_only_the_listed_entries():
    snapshot = {
        "function": ["a KEYWORD_ONLY 1", "b KEYWORD_ONLY 2", "c KEYWORD_ONLY 3"],
        "command --flag": {"default": "1", "required": False},
        "removed": None,
    }
    changes = {
        "function": {"a": "KEYWORD_ONLY 5", "b": None},
        "command --flag": {"default": "2"},
        "removed": None,
    }
    assert apply_changes(snapshot, changes) == {
        "function": ["a KEYWORD_ONLY 5", "c KEYWORD_ONLY 3"],
        "command --flag": {"default": "2", "required": False},
    }
