"""Train one model on several losses: ``MSOO(Adam(params)).step(losses)``."""

# ruff: noqa: I001
from ._grouping import group_losses
from ._interop._warning import GradcombineWarning
from ._optimizer import MSOO
from ._reporting._diagnose import Diagnosis, diagnose
from ._reporting._history import History
from ._reporting._report import Report
from ._search import Search
from ._weights import AdaptiveLambda
from .solvers import (
    COSMOS, CRMOGM, DBMTL, DWA, FAMO, IMTL, IMTLG, IMTLL, MGDA, PBI, PCD, RLW, STCH, AlignedMTL,
    CAGrad, ConFIG, Constant, CvxpySolver, DualProj, ExcessMTL, FairGrad, GeometricMean, GradDrop,
    GradNorm, GradVac, JaxpiNorms, Krum, Mean, MoCo, MoDo, NashMTL, PCGrad, ReLoBRaLo, SDMGrad,
    Sum, TrimmedMean, Uncertainty, UPGrad,
)  # fmt: skip
from .solvers._base import Problem, RowBlock, Solution, Solver, State
from .solvers._registry import register_solver, solver_names

__version__ = "0.3.0.dev0"
__all__ = [  # noqa: RUF022
    "MSOO", "AdaptiveLambda", "Search", "group_losses",
    "Diagnosis", "GradcombineWarning", "History", "Report", "diagnose",
    "Problem", "RowBlock", "Solution", "Solver", "State", "register_solver", "solver_names",
    "solvers",
    "COSMOS", "CRMOGM", "DBMTL", "DWA", "FAMO", "IMTL", "IMTLG", "IMTLL", "MGDA", "PBI", "PCD",
    "RLW", "STCH", "AlignedMTL", "CAGrad", "ConFIG", "Constant", "CvxpySolver", "DualProj",
    "ExcessMTL", "FairGrad", "GeometricMean", "GradDrop", "GradNorm", "GradVac", "JaxpiNorms",
    "Krum", "Mean", "MoCo", "MoDo", "NashMTL", "PCGrad", "ReLoBRaLo", "SDMGrad", "Sum",
    "TrimmedMean", "Uncertainty", "UPGrad",
]  # fmt: skip
