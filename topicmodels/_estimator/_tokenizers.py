"""Know a user's tokenizer again without storing it: by its name, and by how it splits a sample."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from topicmodels._damage import is_out_of_memory
from topicmodels._text._tokens import Tokenizer

# Saved models hold digests of the sample, so changing it needs a new format version.
_SAMPLE_WORDS = 200
_JOINTS = (" ", ", ", ". ", "-", "'s ", "s ", "\n", "")


@dataclass(frozen=True)
class NamedTokenizer:
    """The function that ``--tokenizer`` names."""

    name: str
    function: Tokenizer

    def __call__(self, text: str) -> Any:
        try:
            return self.function(text)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise ValueError(
                f"--tokenizer {self.name} failed on {text[:40]!r}: {error!r}. "
                "It must take a text and return its tokens."
            ) from error


@dataclass(frozen=True)
class TokenizerMark:
    """What a model file says of a tokenizer. The name is only ever compared and shown."""

    name: str
    from_flag: bool
    digest: str

    @classmethod
    def of(cls, tokenizer: Tokenizer, vocabulary: Sequence[str]) -> TokenizerMark:
        digest = _digest(tokenizer, vocabulary)
        if isinstance(tokenizer, NamedTokenizer):
            return cls(tokenizer.name, True, digest)
        named = tokenizer if hasattr(tokenizer, "__qualname__") else type(tokenizer)
        module = getattr(getattr(named, "__objclass__", named), "__module__", None)
        return cls(
            f"{module}:{named.__qualname__}" if module else named.__qualname__, False, digest
        )

    def check(self, tokenizer: Tokenizer | None, vocabulary: Sequence[str]) -> None:
        """Refuse any tokenizer but the one that is marked."""
        if tokenizer is None:
            raise ValueError(
                f"This model was fitted with the tokenizer {self.name}, and code is never saved. "
                "Pass it again (tokenizer= in Python, --tokenizer on the command line)."
            )
        given = TokenizerMark.of(tokenizer, vocabulary)
        same_name = given.name.replace(":", ".") == self.name.replace(":", ".")
        same_words = given.digest == self.digest
        # In Python, a function's name changes when it is moved or wrapped, so its words decide.
        if not same_name and (not same_words or (given.from_flag and self.from_flag)):
            raise ValueError(
                f"This model was fitted with the tokenizer {self.name}, not {given.name}, and "
                "other words would give other topics. Pass the same one, or fit a new model."
            )
        if not same_words:  # No refusal, or a library's upgrade could lock a model away.
            warnings.warn(
                f"The tokenizer {given.name} no longer splits texts as it did at the fit, so the "
                "topics may be wrong. Restore it, or fit a new model.",
                stacklevel=4,
            )


def _digest(tokenizer: Tokenizer, vocabulary: Sequence[str]) -> str:
    """Digest the model's words that are found in texts made of them. No document is involved."""
    words, known = vocabulary[:: len(vocabulary) // _SAMPLE_WORDS + 1], set(vocabulary)
    texts = [joint.join(words) for joint in _JOINTS]
    found: list[list[str] | None] = []
    for text in (*texts, texts[0].title(), texts[0].upper()):
        try:
            found.append(sorted(token for token in tokenizer(text) if token in known))
        except Exception:  # It need only accept the user's own texts.
            found.append(None)
    return hashlib.sha256(json.dumps(found).encode()).hexdigest()[:16]
