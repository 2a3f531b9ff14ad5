"""Training, from the outside in: a whole ``_run``, one ``_epoch``, one ``_update``."""

from topicmodels._training._epoch import Step
from topicmodels._training._run import Training, train

__all__ = ["Step", "Training", "train"]
