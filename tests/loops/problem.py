"""One small problem, and the bare loop that every other loop must match.

SGD with momentum and FairGrad at α = 2 both show a wrong scale, which Adam or α = 1 would hide.
"""

import copy

import torch
from torch import nn
from torch.distributed.tensor import DTensor
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import checkpoint

from gradcombine import MSOO, FairGrad, solver_names
from gradcombine.solvers._registry import as_solver

STEPS = 4
CLIP = 0.3
# Divisible among 2, 3 and 4 ranks, and then into two micro-batches.
BATCH = 24
EXACT = {"rtol": 0, "atol": 0}


class Net(nn.Module):
    """A trunk and two heads. The odd sizes leave shards uneven, and some of them empty."""

    def __init__(self):
        super().__init__()
        self.first = nn.Linear(5, 7)
        self.second = nn.Sequential(nn.Tanh(), nn.Linear(7, 7), nn.Tanh())
        self.heads = nn.ModuleDict({"a": nn.Linear(7, 1), "b": nn.Linear(7, 2)})

    def features(self, x):
        return self.second(self.first(x))

    def forward(self, x, labels, tasks=("a", "b")):
        features, targets = self.features(x), {"a": labels[:, :1], "b": labels[:, 1:]}
        return {
            name: (head(features) - targets[name]).square().mean() if name in tasks else None
            for name, head in self.heads.items()
        }


class Checkpointed(Net):
    def __init__(self, from_the_input=False, **options):
        super().__init__()
        self.from_the_input, self.options = from_the_input, options

    def features(self, x):
        if not self.options:
            return super().features(x)
        if self.from_the_input:
            return checkpoint(super().features, x.clone().requires_grad_(), **self.options)
        return checkpoint(self.second, self.first(x), **self.options)


class Lopsided(Net):
    """One task 1000 times the other, and a small weight penalty."""

    def forward(self, x, labels):
        losses = super().forward(x, labels)
        penalty = 1e-4 * sum(head.weight.square().sum() for head in self.heads.values())
        return {"a": 1000 * losses["a"], "b": losses["b"], "penalty": penalty}


class Exposed(Net):
    """Keeps its features at hand, as a trunk's caller has them."""

    def features(self, x):
        self.shared = super().features(x)
        return self.shared


def build(kind=Net, device="cpu"):
    torch.manual_seed(0)
    return kind().to(device)


def batches(device="cpu", steps=STEPS):
    generator = torch.Generator().manual_seed(1)
    inputs = torch.randn(steps, BATCH, 5, generator=generator).to(device)
    return [(x, torch.stack([x[:, 0], 2 * x[:, 1] - x[:, 0], x[:, 2].sin()], 1)) for x in inputs]


def part(batch, index, count):
    return tuple(tensor.chunk(count)[index] for tensor in batch)


def divided(losses, count):
    return {name: None if loss is None else loss / count for name, loss in losses.items()}


def sgd(model, **options):
    return torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, **options)


def msoo(inner, solver=None, **options):
    return MSOO(inner, solver or FairGrad(alpha=2), **options)


def train(model, data=None, inner=None, losses=None, clip=None, **options):
    """Run the plain loop, and return the optimizer."""
    opt = msoo(inner or sgd(model), **options)
    for batch in data or batches(next(model.parameters()).device):
        given = losses(model, *batch) if losses else model(*batch)
        opt.backward(given, features=getattr(getattr(model, "module", model), "shared", None))
        if clip:
            assert nn.utils.clip_grad_norm_(model.parameters(), clip) > clip
        opt.step()
        opt.zero_grad()
    return opt


def bare(kind=Net, device="cpu", **options):
    """Return the optimizer after the plain loop, in one process and on whole batches."""
    return train(build(kind, device), process_group=False, **options)


def under_autocast(dtype):
    def losses(model, x, labels):
        with torch.autocast(x.device.type, dtype):
            return model(x, labels)

    return losses


def parameters(opt):
    params = [param.detach() for group in opt.param_groups for param in group["params"]]
    return [param.full_tensor() if isinstance(param, DTensor) else param for param in params]


def assert_same(opt, expected, tolerance=1e-5):
    """Compare two runs' parameters, and what their last steps saw and decided."""
    close = {"rtol": tolerance, "atol": tolerance, "check_device": False}
    torch.testing.assert_close(parameters(opt), parameters(expected), **close)
    for field in ("step", "losses", "lam", "effective_weights", "gramian"):
        ours, theirs = getattr(opt.report, field), getattr(expected.report, field)
        if theirs is not None:
            torch.testing.assert_close(ours, theirs, rtol=10 * tolerance, atol=10 * tolerance)


def snapshot(opt):
    state = tree_map_only(DTensor, DTensor.to_local, opt.state_dict())
    return copy.deepcopy((parameters(opt), state))


def assert_unchanged(opt, before):
    params, state = snapshot(opt)
    torch.testing.assert_close((params, state["state"]), (before[0], before[1]["state"]), **EXACT)
    for group, old in zip(state["param_groups"], before[1]["param_groups"], strict=True):
        torch.testing.assert_close(group.pop("msoo_rows", ()), old.get("msoo_rows", ()), **EXACT)
        assert group == {key: old[key] for key in group}


def solvers(fits=lambda solver: True):
    """Return the names of the built-in solvers, less Krum, which needs more than two losses."""
    found = {name: as_solver(name) for name in solver_names() if name != "krum"}
    return [
        name
        for name, solver in found.items()
        if type(solver).__module__.startswith("gradcombine.solvers") and fits(solver)
    ]
