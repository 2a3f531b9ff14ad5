"""Random ways to train one small model: options, entry points, micro-batches and absent losses."""

import random
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn

from gradcombine import MSOO, AdaptiveLambda, solver_names
from gradcombine.solvers._registry import as_solver

NAMES = ("first", "second", "third", "penalty")
STEPS = 7
ENTRIES = ("step", "backward", "combine", "closure", "closure with backward")
# Krum needs more losses than some steps have.
SOLVERS = sorted(
    name
    for name in solver_names()
    if name != "krum" and type(as_solver(name)).__module__.startswith("gradcombine.solvers")
)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(5, 6), nn.Tanh())
        self.heads = nn.ModuleList(nn.Linear(6, 1) for _ in range(3))

    def forward(self, seed, absent=(), factor=1.0):
        x = torch.randn(8, 5, generator=torch.Generator().manual_seed(seed))
        x = x.to(self.heads[0].weight)
        hidden = self.trunk(x)
        tasks = [
            size * (head(hidden)[:, 0] - x[:, column].sin()).square().mean()
            for column, (size, head) in enumerate(zip((1, 3, 0.2), self.heads, strict=True))
        ]
        losses = zip(NAMES, [*tasks, 0.05 * self.trunk[0].weight.square().sum()], strict=True)
        return {name: None if name in absent else factor * loss for name, loss in losses}, hidden


class Sgd(torch.optim.SGD):
    """Tells ``on_update`` when the update begins, which with a closure is after its last call."""

    on_update = None

    def step(self, closure=None):
        if closure is not None:
            closure()
        if self.on_update is not None:
            self.on_update()
        super().step()


@dataclass
class Scenario:
    """``steps`` lists, for each micro-batch of each step, the losses that are absent from it."""

    options: dict
    entry: str
    steps: list
    solve_on: bool = False
    features: bool = False
    scaler: bool = False

    @classmethod
    def drawn(cls, seed):
        rng = random.Random(seed)
        while True:
            scenario = cls._proposed(rng)
            # MSOO refuses some combinations when it is built.
            with suppress(ValueError):
                Run(scenario)
                return scenario

    @classmethod
    def _proposed(cls, rng):
        solver = rng.choice(["fairgrad", "famo", *rng.sample(SOLVERS, 4)])
        options = {
            "solver": solver,
            "lam": rng.choice([0, 0.6, "adaptive", AdaptiveLambda(1.0), [0.1, 0.2, 0.5, 1.0]]),
            "refresh": rng.choice([1, 1, 3]),
            "normalize": rng.choice([False, False, True, "auto"]),
            "exempt": rng.choice([(), "penalty"]),
            "priorities": rng.choice([None, {"first": 3, "penalty": 0.5}]),
            "length": rng.choice([None, None, "solver", "sum"]),
            "on_nonfinite": rng.choice(["raise", "skip"]),
        }
        entry, place = rng.choice(ENTRIES), rng.choice([None, None, "solve_on", "features"])
        most, gaps = rng.choice([1, 3]), rng.choice([0, 0.2])
        steps = [
            [[name for name in NAMES[1:3] if rng.random() < gaps] for _ in range(count)]
            for count in (rng.randint(1, most) for _ in range(STEPS))
        ]
        features = place == "features" and entry != "closure" and as_solver(solver).needs != "rows"
        scaler = "closure" not in entry and rng.random() < 0.3
        options["limits"] = rng.choice([None, None, {"third": 0.02}])
        return cls(options, entry, steps, place == "solve_on", features, scaler)


class Run:
    def __init__(self, scenario, device="cpu", dtype=torch.float64):
        torch.manual_seed(0)
        self.scenario, self.model = scenario, Net().to(device, dtype)
        self.opt = MSOO(
            Sgd(self.model.parameters(), lr=0.01, momentum=0.9),
            solve_on=self.model.trunk.parameters() if scenario.solve_on else None,
            scaler=torch.amp.GradScaler(str(device), 256.0) if scenario.scaler else None,
            **scenario.options,
        )

    def micro_batches(self, step, factor=1.0):
        """Return a forward pass for each micro-batch; ``factor`` multiplies the last's losses."""
        parts = self.scenario.steps[step]
        return [
            partial(self.model, 10 * step + part, absent, factor if part == len(parts) - 1 else 1)
            for part, absent in enumerate(parts)
        ]

    def calls(self, step, factor=1.0):
        """Return the step's calls to the optimizer, each with its own forward pass."""
        *earlier, last = self.micro_batches(step, factor)
        calls = [partial(self._give, forward, last=False) for forward in earlier]
        calls.append(partial(self._give, last, last=True))
        return calls if self.scenario.entry in ("step", "closure") else [*calls, self._finish]

    def step(self, step, factor=1.0):
        for call in self.calls(step, factor):
            call()

    def _give(self, forward, last):
        (losses, hidden), opt, entry = forward(), self.opt, self.scenario.entry
        features = hidden if self.scenario.features else None
        if entry == "combine":
            total = opt.combine(losses, last=last, features=features)
            (opt.scaler.scale(total) if opt.scaler else total).backward()
        elif not last:
            opt.accumulate(losses, features=features)
        elif entry == "step":
            opt.step(losses, features=features)
        elif entry == "backward":
            opt.backward(losses, features=features)
        elif entry == "closure":
            opt.step(lambda: losses)
        else:
            opt.step(lambda: opt.backward(losses, features=features))

    def _finish(self):
        if self.opt.scaler:
            self.opt.scaler.step(self.opt)
            self.opt.scaler.update()
        elif "closure" not in self.scenario.entry:
            self.opt.step()
        self.opt.zero_grad()
