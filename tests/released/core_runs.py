"""Short runs that a release stopped half-way and stored. Run this on a release to store them:

PYTHONPATH=RELEASE python tests/released/core_runs.py tests/released/core-COMMIT
"""

import pickle
import sys
from pathlib import Path

import torch

from gradcombine import MSOO, AdaptiveLambda, FairGrad, History, diagnose

# Under refresh=3 the stop falls among held steps.
FIRST_HALF, SECOND_HALF = range(4), range(4, 8)
RUNS = {
    "default": {},
    "objects": {"solver": FairGrad(alpha=2), "lam": AdaptiveLambda(1.0, sum_to_n=True)},
    "held": {"solver": "mgda", "lam": [0.1, 0.2, 0.3], "refresh": 3, "normalize": True},
    "auto": {"normalize": "auto", "priorities": {"b": 2}, "on_nonfinite": "skip"},
    "exempt": {"solver": "gradvac", "lam": {"a": 0.1, "b": 0.5}, "exempt": "penalty"},
    "chosen length": {"solver": "cr-mogm", "exempt": 2, "length": "solver"},
    "values": {"solver": "famo", "process_group": False},
    "random": {"solver": "rlw", "lam": 0},
    "rows": {"solver": "moco"},
    "solve_on": {"solver": "gradnorm", "solve_on": True},
    "scaler": {"solver": "nash-mtl", "scaler": True},
    "features": {"solver": "cagrad"},
    "features, chosen length": {"length": "solver"},
    "lbfgs": {"solver": "pcgrad"},
}


def build(name):
    torch.manual_seed(0)
    # No random numbers, which another torch may draw differently.
    params = [torch.arange(size).double().cos().requires_grad_() for size in (20, 4, 4)]
    options = dict(RUNS[name])
    if "solve_on" in options:
        options["solve_on"] = params[0]
    if "scaler" in options:
        options["scaler"] = torch.amp.GradScaler("cpu")
    kind = torch.optim.LBFGS if name == "lbfgs" else torch.optim.SGD
    inner = kind(params, lr=0.02, **({"max_iter": 2} if name == "lbfgs" else {"momentum": 0.9}))
    return MSOO(inner, **options)


def parameters(opt):
    return opt.param_groups[0]["params"]


def forward(opt, step):
    trunk, first, second = parameters(opt)
    x = (torch.arange(30).double() + step).square().sin().view(6, 5)
    hidden = (x @ trunk.view(5, 4)).tanh()
    losses = {
        "a": (hidden @ first - x[:, 0]).square().mean(),
        "b": 3 * (hidden @ second + x[:, 1]).square().mean(),
        "penalty": 0.01 * trunk.square().sum(),
    }
    return losses, hidden


def train(name, opt, steps, history=None):
    for step in steps:
        if name == "lbfgs":
            opt.step(lambda step=step: forward(opt, step)[0])
        else:
            losses, hidden = forward(opt, step)
            opt.step(losses, features=hidden if name.startswith("features") else None)
        if history is not None:
            history.record(opt.report)
    return torch.cat(parameters(opt)).detach()


def store(folder):
    states, pickles = {}, {}
    for name in RUNS:
        opt = build(name)
        stopped = train(name, opt, FIRST_HALF)
        state, pickles[name] = pickle.dumps(opt.state_dict()), pickle.dumps(opt)
        shown = repr(opt), repr(opt.report)
        ended = train(name, opt, SECOND_HALF)
        states[name] = {"stopped": stopped, "state": pickle.loads(state), "ended": ended}
        states[name]["shown"] = shown

    del pickles["lbfgs"]  # torch's own LBFGS does not survive pickling.
    opt, history = build("default"), History(max_points=10)
    train("default", opt, FIRST_HALF, history)
    diagnosis = diagnose(forward(opt, 0)[0], parameters(opt))
    pickles["others"] = pickle.dumps((history, opt.report, diagnosis, AdaptiveLambda(3.0)))
    folder.mkdir(exist_ok=True)
    history.save(folder / "history.npz")
    torch.save(states, folder / "states.pt")
    (folder / "pickles.pkl").write_bytes(pickle.dumps(pickles))


if __name__ == "__main__":
    store(Path(sys.argv[1]))
