"""A way to train, as JSON can hold it: MSOO's keywords, and a few that stand for objects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.study.candidates import Rescaled, SteadyKept
from benchmarks.study.records import Settings
from gradcombine import CRMOGM, AdaptiveLambda, Constant

PLAIN_SUM: Settings = {"solver": None}


@dataclass(frozen=True)
class SumRescaled:
    """A solver that keeps the plain sum's direction, and changes only its length.

    A sum that is longer than ``limit`` is clipped. With no limit, a sum of length s becomes s^⅓,
    as FairGrad makes a single gradient.
    """

    limit: float | None

    def __call__(self, gramian: Any) -> Any:
        length = np.sqrt(gramian.sum())
        factor = length ** (-2 / 3) if self.limit is None else min(1.0, self.limit / length)
        return np.full(len(gramian), factor)


def msoo_options(training: Settings) -> dict[str, Any]:
    """Return the keywords for ``MSOO``; a ``solver`` of None means the plain sum.

    ``weights`` are fixed ones, ``rescale`` and ``steady_kept`` hold the candidates' options,
    ``smoothed`` wraps the solver in CR-MOGM, and ``sum_to_n`` is adaptive λ's. The solver
    ``"equal"`` weighs all alike but, unlike ``"sum"``, allows ``normalize``. ``sum_rescaled``
    is the limit of a :class:`SumRescaled`.
    """
    options = dict(training)
    if "weights" in options:
        options |= {"solver": Constant(options.pop("weights")), "lam": 0}
    if "sum_rescaled" in options:
        options |= {"solver": SumRescaled(options.pop("sum_rescaled")), "lam": 0}
    if "rescale" in options:
        options |= {"solver": Rescaled(*options.pop("rescale")), "lam": 0}
    if "steady_kept" in options:
        options |= {"solver": SteadyKept(options.pop("steady_kept")), "lam": 0}
    if options.pop("smoothed", False):
        options["solver"] = CRMOGM(options["solver"])
    if options.pop("sum_to_n", False):
        options["lam"] = AdaptiveLambda(sum_to_n=True)
    if options["solver"] == "equal":
        options["solver"] = lambda gramian: np.ones(len(gramian))
    return options
