"""The runs whose state release 0.2.0 stored in ``stored-abcd059/core.tar.xz``.

The writer and the tests make the same calls, all public. Tensors are float64 and only GradDrop
draws from torch's generators, so results are independent of the CPU. The pickles refer to
``compute_inverse_norms`` and ``build_program`` in this module by name.
"""

import random
import warnings
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import torch

import gradcombine as gc
from gradcombine import MSOO, AdaptiveLambda, GradcombineWarning, History, Search

OPTION_NAMES = (
    *("refresh", "normalize", "exempt", "priorities"),
    *("limits", "length", "on_nonfinite", "process_group"),
)
REPORT_FIELDS = (
    *("step", "names", "losses", "present", "balanced", "lam", "solver_weights"),
    *("effective_weights", "gramian", "normalized", "stale", "skipped", "limits", "multipliers"),
    *("norms", "cosines", "shares", "relative_length", "violations"),
)
DIAGNOSIS_FIELDS = ("names", "losses", "norms", "cosines")


def compute_inverse_norms(gramian):
    return gramian.diagonal() ** -0.5


def build_program(weights, gramian, losses):
    import cvxpy as cp

    objective = cp.Minimize(cp.quad_form(weights, gramian))
    return cp.Problem(objective, [cp.sum(weights) == 1, weights >= 0.1])


PREFERENCE = (0.5, 0.3, 0.2)
# Every solver class, with a value other than the default for each parameter.
SOLVER_ARGUMENTS = {
    "AlignedMTL": {"preference": PREFERENCE, "scale": "median"},
    "CAGrad": {"c": 0.3},
    "COSMOS": {"penalty": 0.5, "preference": PREFERENCE},
    "CRMOGM": {"solver": gc.CAGrad(0.2), "momentum": 0.7},
    "ConFIG": {"preference": PREFERENCE},
    "Constant": {"weights": (0.5, 0.3, 2.0)},
    "CvxpySolver": {"program": build_program},
    "DBMTL": {"beta": 0.7, "beta_decay": 0.5},
    "DWA": {"temperature": 1.5, "period": 2},
    "DualProj": {"preference": PREFERENCE},
    "ExcessMTL": {"lr": 0.1, "warmup": 2},
    "FAMO": {"lr": 0.05, "weight_decay": 0.01},
    "FairGrad": {"alpha": 2.0},
    "GeometricMean": {},
    "GradDrop": {"leak": 0.2},
    "GradNorm": {"alpha": 1.0, "lr": 0.05},
    "GradVac": {"beta": 0.3},
    "IMTL": {"lr": 0.05},
    "IMTLG": {},
    "IMTLL": {"lr": 0.05},
    "JaxpiNorms": {"momentum": 0.7},
    "Krum": {"outliers": 0, "selected": 2},
    "MGDA": {"normalization": "l2"},
    "Mean": {},
    "MoCo": {"beta": 0.6, "beta_decay": 0.4, "gamma": 0.2, "gamma_decay": 0.3, "rho": 0.1},
    "MoDo": {"gamma": 0.01, "rho": 0.2},
    "NashMTL": {"max_norm": 2.0},
    "PBI": {"theta": 2.0, "preference": PREFERENCE, "reference": (0.01, 0.02, 0.03)},
    "PCD": {"tau": 0.05, "beta": 0.9},
    "PCGrad": {},
    "RLW": {},
    "ReLoBRaLo": {"alpha": 0.8, "beta": 0.5, "temperature": 0.5},
    "SDMGrad": {"pull": 0.2, "preference": PREFERENCE, "lr": 0.1, "momentum": 0.3, "iterations": 5},
    "STCH": {"mu": 2.0, "preference": PREFERENCE, "reference": (0.01, 0.02, 0.03)},
    "Sum": {},
    "TrimmedMean": {"trim": 0},
    "Uncertainty": {"lr": 0.05},
    "UPGrad": {"preference": PREFERENCE},
}


def build_solver(name):
    return getattr(gc, name)(**SOLVER_ARGUMENTS[name])


@dataclass(frozen=True)
class Scenario:
    """A run that is stored after ``stored_step`` steps and ends after ``final_step``.

    Attributes:
        options: The keywords of ``MSOO``.
        traits: Switches that ``build_optimizer``, ``compute_losses`` and ``run_steps`` read.
        assignments: For a step count, the options to assign once it is reached.
        solver_class: A key of ``SOLVER_ARGUMENTS``. It is built late, since cvxpy may be missing.
    """

    options: dict = field(default_factory=dict)
    traits: tuple = ()
    assignments: dict = field(default_factory=dict)
    stored_step: int = 5
    final_step: int = 9
    solver_class: str | None = None


AUTO, SKIP = {"normalize": "auto"}, {"on_nonfinite": "skip"}
ASSIGNED_OPTIONS = {
    **{"exempt": ["c"], "lam": {"a": 0.2, "b": 0.4}, "refresh": 2, "normalize": True},
    **{"priorities": {"a": 3.0}, "length": "solver", **SKIP},
}
SCENARIOS = {
    **{
        name: Scenario(solver_class=name, traits=("accumulate",) * (name in ("MoDo", "SDMGrad")))
        for name in SOLVER_ARGUMENTS
    },
    "default": Scenario(traits=("adam",)),
    "unstarted": Scenario({"solver": "rlw"}, stored_step=0),
    "function-solver": Scenario({"solver": compute_inverse_norms, "lam": 0.5}),
    "adaptive-lambda": Scenario({"lam": AdaptiveLambda(1.0, sum_to_n=True)}),
    "refresh": Scenario({"solver": "mgda", "lam": [0.1, 0.2, 0.3], "refresh": 3}),
    "refresh-loss-solver": Scenario({"solver": "famo", "refresh": 3, "process_group": False}),
    "normalize": Scenario({"normalize": True, "priorities": [1.0, 2.0, 0.5]}),
    "exempt": Scenario({"solver": "gradvac", "exempt": 2, "length": "solver"}),
    "auto-weight-penalty": Scenario(AUTO, ("weight-penalty",)),
    "auto-boost-capped": Scenario(AUTO, ("near-zero",), stored_step=6, final_step=54),
    "auto-tied": Scenario(AUTO, ("vanishing",), stored_step=40, final_step=44),
    "limits": Scenario({"limits": {"b": 1.0}}, stored_step=20, final_step=26),
    "limits-sum": Scenario({"solver": "sum", "lam": 0, "limits": {1: 1.0, "c": 50.0}}),
    "limits-infeasible": Scenario({"limits": {"c": -1.0}}, stored_step=400, final_step=404),
    "limits-assigned": Scenario({"limits": {"b": 1.0}}, assignments={5: {"limits": {"b": 1.1}}}),
    "assigned-earlier": Scenario({"solver": "gradvac"}, assignments={2: ASSIGNED_OPTIONS}),
    "assigned-at-checkpoint": Scenario({"solver": "gradvac"}, assignments={5: ASSIGNED_OPTIONS}),
    "multiple-optimizers": Scenario({"solver": "moco"}, ("multiple-optimizers",)),
    "added-loss": Scenario({"solver": "moco", "normalize": True}, ("added-loss",)),
    "absent-loss": Scenario({"solver": "famo"}, ("absent-loss",)),
    "skipped-step": Scenario(SKIP, ("nonfinite",)),
    "measure-next": Scenario({"solver": "sum"}, ("measure-next",), final_step=6),
    "solve-on": Scenario({"solver": "gradnorm"}, ("solve-on",)),
    "scaler": Scenario(traits=("scaler",)),
    "features": Scenario({"solver": "cagrad"}, ("features",)),
    "lbfgs": Scenario({"solver": "pcgrad"}, ("lbfgs",)),
    "fallback-warned": Scenario({"solver": "modo"}),
    # MSOO looks for parameters that the optimizer lacks at every 100th step.
    "untrained-warned": Scenario(traits=("untrained",), stored_step=99, final_step=102),
    "leave-out": Scenario(traits=("untrained", "leave-out"), stored_step=99, final_step=102),
}
# torch's own LBFGS does not survive pickling.
PICKLED_SCENARIOS = [name for name in SCENARIOS if name != "lbfgs"]


def create_parameters():
    return [torch.nn.Parameter(torch.arange(size).double().cos()) for size in (20, 4, 4)]


def build_optimizer(scenario):
    """Return the MSOO and all the parameters, including any that it does not train."""
    parameters, options, traits = create_parameters(), dict(scenario.options), scenario.traits
    if scenario.solver_class:
        options["solver"] = build_solver(scenario.solver_class)
    if "solve-on" in traits:
        options["solve_on"] = parameters[0]
    if "scaler" in traits:
        options["scaler"] = torch.amp.GradScaler("cpu", init_scale=8.0)
    if "multiple-optimizers" in traits:
        head_groups = [{"params": [parameters[1]]}, {"params": [parameters[2]], "lr": 0.03}]
        inner = [torch.optim.SGD(parameters[:1], 0.02, 0.9), torch.optim.Adam(head_groups, 0.01)]
    elif "lbfgs" in traits:
        inner = torch.optim.LBFGS(parameters, 0.02, max_iter=2)
    elif "adam" in traits:
        inner = torch.optim.Adam(parameters, 0.02)
    else:
        inner = torch.optim.SGD(parameters[: 2 if "untrained" in traits else 3], 0.005, 0.5)
    optimizer = MSOO(inner, **options)
    if "leave-out" in traits:
        optimizer.leave_out(parameters[2])
    return optimizer, parameters


def compute_losses(parameters, step, traits=()):
    trunk, first_head, second_head = parameters
    inputs = (torch.arange(30).double() + step).square().sin().view(6, 5)
    features = (inputs @ trunk.view(5, 4)).tanh()
    losses = {
        "a": (features @ first_head - inputs[:, 0]).square().mean(),
        "b": 3 * (features @ second_head + inputs[:, 1]).square().mean(),
        "c": (features - inputs[:, 1:]).square().mean(),
    }
    if "weight-penalty" in traits:
        losses["c"] = 1e-4 * trunk.square().sum()
    if "near-zero" in traits:
        losses["c"] = 1e-3 * (trunk - create_parameters()[0].detach() - 0.01).square().sum()
    if "vanishing" in traits:
        losses["c"] = 0.6**step * losses["c"]
    if "absent-loss" in traits and step % 2 == 0:
        losses["b"] = None
    if "added-loss" in traits and step < 3:
        del losses["c"]
    if "nonfinite" in traits and step in (4, 6):
        losses["a"] = torch.nan * losses["a"]
    return losses, features


def assign_options(optimizer, options):
    for name, value in options.items():
        setattr(optimizer, name, value)


def run_steps(scenario, optimizer, parameters, start, stop, history=None):
    """Take the steps from ``start`` to ``stop``, and return the number of MSOO's warnings."""
    traits = scenario.traits
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(start, stop):
            losses, features = compute_losses(parameters, step, traits)
            if "accumulate" in traits:
                optimizer.accumulate(compute_losses(parameters, step + 50)[0])
            if "lbfgs" in traits:
                optimizer.step(lambda step=step: compute_losses(parameters, step)[0])
            else:
                optimizer.step(losses, features=features if "features" in traits else None)
            assign_options(optimizer, scenario.assignments.get(step + 1, {}))
            if "measure-next" in traits:
                optimizer.measure_next()
            if history is not None:
                history.record(optimizer.report)
    return sum(issubclass(warning.category, GradcombineWarning) for warning in caught)


def get_attributes(instance, names):
    return {name: getattr(instance, name) for name in names}


def describe_report(report):
    if report is None:
        return None
    return get_attributes(report, REPORT_FIELDS) | {"has_fallback": report.fallback is not None}


def describe_optimizer(optimizer, parameters):
    lam = optimizer.lam
    return {
        **get_attributes(optimizer, OPTION_NAMES),
        "lam": [lam.temperature, lam.sum_to_n] if isinstance(lam, AdaptiveLambda) else lam,
        "solve_on_count": optimizer.solve_on and len(optimizer.solve_on),
        "loss_scale": optimizer.scaler and optimizer.scaler.get_scale(),
        "report": describe_report(optimizer.report),
        "parameters": torch.cat(parameters).tolist(),
    }


# For each History: the scenario that it records, and its max_points.
HISTORIES = {
    "empty": ("unstarted", 1000),
    "complete": ("default", 1000),
    "downsampled": ("limits", 4),
    "skipped-step": ("skipped-step", 1000),
    "added-loss": ("added-loss", 2),
    "refresh": ("refresh", 1000),
    "no-weights": ("TrimmedMean", 1000),
}


def describe_history(history):
    return {"rows": history.rows(), "latest": history.latest(), "repr": repr(history)}


# For each search: the keywords of MSOO, and those of Search.
SEARCHES = {
    "minimize": ({}, {"steps": 80}),
    "maximize": (
        {"solver": "sum", "lam": 0, "limits": {"c": 0.5}, "priorities": {"a": 2.0}},
        {"steps": 40, "budget": 4.0, "maximize": True},
    ),
}


class ShuffledBatches:
    """An epoch of 27 batch indices, so that rounds of 20 steps end inside an epoch."""

    def __iter__(self):
        return iter(np.random.permutation(27).tolist())  # noqa: NPY002


def build_search(name, seed):
    """Return a search that restores one object of each kind, with those objects."""
    optimizer_options, search_options = SEARCHES[name]
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    trunk, first_head, second_head = create_parameters()
    module = torch.nn.ParameterList([trunk, first_head])
    module.register_buffer("step_count", torch.zeros(()), persistent=False)
    parameters = [*module, second_head]
    optimizer = MSOO(torch.optim.Adam(parameters, 0.02), **optimizer_options)
    run = SimpleNamespace(
        module=module,
        parameters=parameters,
        optimizer=optimizer,
        scheduler=torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99),
        history=History(max_points=4),
        generators=[np.random.default_rng(seed), np.random.RandomState(seed), random.Random(seed)],
        torch_generator=torch.Generator().manual_seed(seed),
    )

    def compute_score():
        losses = compute_losses(parameters, 100)[0]
        error = losses["a"] + 0.05 * losses["b"]
        return 1 / (1 + error) if name == "maximize" else error

    restored = [module, second_head, run.scheduler, run.history, run.torch_generator]
    restored += run.generators
    run.search = Search(optimizer, compute_score, restore=restored, **search_options)
    return run


def run_search_step(run, batch_index):
    losses = compute_losses(run.parameters, batch_index)[0]
    noise = sum(generator.random() for generator in (*run.generators, random))
    losses["d"] = (run.parameters[1] - noise / 4).square().mean()
    run.optimizer.step(losses)
    run.scheduler.step()
    run.history.record(run.optimizer.report)
    run.module.step_count += 1


def describe_search(run):
    return {
        **get_attributes(run.search, ("step", "weights")),
        "rows": run.search.rows(),
        "parameters": torch.cat(run.parameters).tolist(),
        "lr": run.optimizer.param_groups[0]["lr"],
        "history": run.history.rows(),
        "step_count": run.module.step_count.item(),
        "torch_seeds": [torch.initial_seed(), run.torch_generator.initial_seed()],
    }
