"""A small run with all that a search must rewind, and one whose best weights are known."""

import random

import numpy as np
import torch
from torch import nn

from gradcombine import MSOO, History, Search

STEPS = 60


class Training:
    """Batch norm, dropout, a scheduler, a history, and noise from four generators."""

    def __init__(self, device="cpu", seed=0, **options):
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        layers = nn.Linear(3, 6), nn.BatchNorm1d(6), nn.Dropout(0.1), nn.Tanh(), nn.Linear(6, 1)
        self.model, self.device = nn.Sequential(*layers).to(device), device
        self.opt = MSOO(torch.optim.Adam(self.model.parameters(), lr=0.03), **options)
        self.scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(self.opt, STEPS)
        self.history, self.rng = History(STEPS), np.random.default_rng(seed)
        self.x = torch.linspace(-9, 9, 168).sin().view(56, 3).to(device)
        self.batches = list(self.x.split(8))

    def losses(self, x):
        noise = random.random() + np.random.rand() + self.rng.random()  # noqa: NPY002
        error = self.model(x + 0.01 * noise)[:, 0] - x[:, 0]
        return {"right": error.square().mean(), "biased": (error - 1).square().mean()}

    def step(self, x):
        self.opt.step(self.losses(x.to(self.device)))
        self.scheduler.step()
        self.history.record(self.opt.report)

    def score(self):
        """A careless one: it moves the statistics, draws numbers, and leaves the mode changed."""
        self.losses(self.x)
        return (self.model.eval()(self.x)[:, 0] - self.x[:, 0]).square().mean()

    def search(self, score=None, **options):
        restore = [self.model, self.scheduler, self.history, self.rng]
        defaults = {"steps": STEPS, "restore": restore}
        return Search(self.opt, score or self.score, **{**defaults, **options})

    def run(self, search=None, batches=None):
        search = search or self.search()
        for batch in search(self.batches if batches is None else batches):
            self.step(batch)
        return search

    def replay(self, search):
        """Take the kept branches' steps in a plain loop."""
        for row in kept(search):
            self.opt.priorities = row["weights"]
            for step in range(row["start"], row["stop"]):
                self.step(self.batches[step % len(self.batches)])
        return self

    def state(self):
        """Call it before another run begins: it reads the global generators."""
        optimizer = self.opt.state_dict()
        tensors = self.model.state_dict(), optimizer["state"], torch.get_rng_state()
        others = optimizer["param_groups"], self.scheduler.state_dict(), self.history.rows()
        draws = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
        return tensors, (others, draws, self.rng.bit_generator.state, self.model.training)


def assert_same_state(state, expected):
    torch.testing.assert_close(state[0], expected[0], rtol=0, atol=0)
    assert state[1] == expected[1]


def kept(search):
    return [row for row in search.rows() if row["kept"]]


class Pulls:
    """Losses (x − cᵢ)², whose weighted sum is least at the weighted mean of the centres."""

    def __init__(self, centres=(0, 1), goal=0.9, lr=0.1, solver="sum", **options):
        self.x = torch.zeros((), dtype=torch.float64, requires_grad=True)
        self.opt = MSOO(torch.optim.SGD([self.x], lr), solver, 0, **options)
        self.centres, self.goal = centres, goal

    def losses(self):
        return [(self.x - centre) ** 2 for centre in self.centres]

    def error(self):
        return abs(self.x.item() - self.goal)

    def search(self, score=None, steps=100, **options):
        return Search(self.opt, score or self.error, steps=steps, restore=[self.x], **options)

    def run(self, search=None):
        search = search or self.search()
        for _ in search(range(7)):
            self.opt.step(self.losses())
        return search
