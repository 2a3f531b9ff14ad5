"""Tensors: from the losses to their Gramian, and from weights to ``.grad``. Enter by Jacobian."""

from ._graph import reached_by
from ._jacobian import Group, Jacobian, in_process_group, measure_apart
from ._losses import Features, Losses, LossesLike, parse
from ._products import full_precision, without_autocast
