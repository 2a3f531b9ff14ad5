"""The solvers. Each line here registers one method and makes its class public."""

from ._cagrad import CAGrad as CAGrad
from ._fairgrad import FairGrad as FairGrad
from ._mgda import MGDA as MGDA
from ._pcgrad import PCGrad as PCGrad
from ._sum import Sum as Sum
