"""A model's default training settings, and how they fit a corpus of any size."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Published settings suit corpora of about 10,000 documents; the step limits carry them over.

    Attributes:
        epochs: Passes over the corpus, unless that gives too few or too many steps.
        min_steps: A small corpus gets more epochs, to reach this many updates.
        max_steps: A large corpus gets fewer: the first whole number that reaches this many.
        halve_lr_every: Epochs between halvings of the rate, in a run of ``epochs`` epochs.
        betas: Adam's.
    """

    epochs: int = 200
    min_steps: int = 2000
    max_steps: int = 12_000
    batch_size: int = 200
    lr: float = 0.002
    halve_lr_every: int | None = None
    betas: tuple[float, float] = (0.9, 0.999)

    def epochs_for(self, steps_per_epoch: int) -> int:
        steps = min(max(self.epochs * steps_per_epoch, self.min_steps), self.max_steps)
        return math.ceil(steps / steps_per_epoch)

    def halving_for(self, epochs: int) -> int | None:
        """Return the interval that halves the rate at the same points of a run of ``epochs``."""
        if self.halve_lr_every is None:
            return None
        return math.ceil(self.halve_lr_every * epochs / self.epochs)
