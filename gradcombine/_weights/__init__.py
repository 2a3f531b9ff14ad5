"""NumPy: from a Gramian to weights. Enter by Balancer."""

from ._balancer import Balancer
from ._limits import WINDOW_STEPS
from ._options import Lam, Options, PerLoss, check_lam, check_options, lam_by_loss
from ._runaway import restrained
from ._state import Decision, Held, Memory, Terms
from ._surrogates import AdaptiveLambda, adapt
