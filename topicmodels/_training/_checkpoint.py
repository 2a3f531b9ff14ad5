"""The file from which an interrupted run resumes: tensors and plain values, never code."""

import copy
import json
import os
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from topicmodels._atomic import check_writable, replacing
from topicmodels._damage import check_archive, refusing
from topicmodels._models._base import Model
from topicmodels._training._epoch import Trainer

_FORMAT, _VERSION = "topicmodels checkpoint", 1
_SECONDS_BETWEEN_WRITES = 5.0

# One epoch's means: {"losses": {name: mean}, "weights": {name: mean}}.
type Record = dict[str, dict[str, float]]


class Checkpoint:
    """Keeps a copy of the last whole epoch, and writes it out now and then."""

    def __init__(self, path: str | os.PathLike[str], identity: dict[str, str]) -> None:
        self.path, self.identity = Path(path).expanduser(), identity
        self._unwritten: dict[str, Any] | None = None
        self._last_write = time.monotonic()
        check_writable(self.path.parent, [self.path.name])

    def resume(self, trainer: Trainer) -> list[Record]:
        """Load the file, if there is one, into ``trainer``; return its epochs' records."""
        if not self.path.exists():
            return []
        saved = _read(self.path)
        if saved["version"] > _VERSION:
            raise ValueError(
                f"The checkpoint {self.path} has format version {saved['version']}, and this "
                f"topicmodels reads up to {_VERSION}. Upgrade gradcombine, or delete the file."
            )
        older = _options_before_they_existed(trainer.model, saved["identity"])
        stored = saved["identity"] | {f"model's {k}": json.dumps(v) for k, v in older.items()}
        for name in {**self.identity, **stored}:
            before, now = (run.get(name, "not given") for run in (stored, self.identity))
            if before != now:
                change = "differs" if name == "corpus" else f"was {before} and is now {now}"
                raise ValueError(
                    f"The checkpoint {self.path} is of another run: the {name} {change}. "
                    "Repeat that run's settings to resume it, or delete the file to start afresh."
                )
        # Written again as it was, so that the same call resumes a second time too.
        self.identity = saved["identity"]
        trainer.load_state_dict(saved["trainer"])
        return list(saved["history"])

    def hold(self, trainer: Trainer, history: list[Record]) -> None:
        """Note the end of an epoch. The state is copied, because the next epoch may be cut off."""
        self._unwritten = {"trainer": copy.deepcopy(trainer.state_dict()), "history": history[:]}
        if time.monotonic() - self._last_write >= _SECONDS_BETWEEN_WRITES:
            self.write()

    def close(self, _: object, failure: BaseException | None, __: object) -> None:
        """Write for the last time. A full disk must not cost the model that is now trained."""
        try:
            self.write()
        except OSError as error:
            if not isinstance(failure, OSError):
                warnings.warn(f"The checkpoint is not up to date. {error}", stacklevel=1)

    def write(self) -> None:
        if self._unwritten is None:
            return
        header = {"format": _FORMAT, "version": _VERSION, "identity": self.identity}
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            torch.save(header | self._unwritten, file)
        self._unwritten, self._last_write = None, time.monotonic()


def _has_model_class(path: str | os.PathLike[str], kind: type[Model]) -> bool:
    """Say whether there is a checkpoint at ``path``, and of this kind of model."""
    if not Path(path).expanduser().is_file():
        return False
    identity = _read(Path(path).expanduser())["identity"]
    return bool(identity.get("model") == json.dumps(kind.__name__))


def keep_older_defaults(path: str | os.PathLike[str], model: nn.Module) -> None:
    """Let a run go on as it began, if an option or its default has come since."""
    if not isinstance(model, Model):
        return
    changed = model._options_with_new_defaults
    if (changed or model._added_options) and _has_model_class(path, type(model)):
        identity = _read(Path(path).expanduser())["identity"]
        older = _options_before_they_existed(model, identity)
        older |= {name: json.loads(identity[f"model's {name}"]) for name in changed}
        for name in older.keys() & model._left_open:
            setattr(model, name, older[name])


def _options_before_they_existed(model: nn.Module, identity: dict[str, str]) -> dict[str, Any]:
    added = model._added_options if isinstance(model, Model) else ()
    return {name: getattr(type(model), name) for name in added if f"model's {name}" not in identity}


def _read(path: Path) -> dict[str, Any]:
    refusal = (
        f"{path} is damaged or is not a checkpoint, and was left as it is. "
        "Delete it to start afresh, or choose another path."
    )
    with path.open("rb") as file, refusing(refusal):
        check_archive(file)
        saved = torch.load(file, "cpu", weights_only=True)
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise ValueError(refusal)
    return saved
