"""A small model with a trunk and heads, and ways to compare runs of it."""

import copy

import torch
from torch import nn
from torch.nn.utils import parameters_to_vector


class Net(nn.Module):
    """Two tasks with a head each, and a penalty that reaches one weight."""

    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(5, 8), nn.Tanh())
        self.first = nn.Linear(8, 1)
        self.second = nn.Linear(8, 2)
        self.double()

    def forward(self, step=0):
        generator = torch.Generator().manual_seed(step)
        x = torch.randn(16, 5, generator=generator, dtype=torch.float64).to(self.first.weight)
        hidden = self.trunk(x)
        return {
            "first": (self.first(hidden) - x[:, :1].sin()).square().mean(),
            "second": 3 * (self.second(hidden) - x[:, 1:3] * x[:, :1]).square().mean(),
            "penalty": 0.1 * self.trunk[0].weight.square().sum(),
        }


def twins(count=2):
    model = Net()
    return [copy.deepcopy(model) for _ in range(count)]


def sgd(model, lr=0.02, **options):
    return torch.optim.SGD(model.parameters(), lr=lr, **options)


def flat(model):
    return parameters_to_vector(model.parameters()).detach().clone()


def flat_grad(params):
    return torch.cat(
        [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in params]
    )


def jacobian(losses, params):
    """A dense row for each loss, by one full backward pass each."""
    params = list(params)
    rows = [
        torch.autograd.grad(loss, params, retain_graph=True, materialize_grads=True)
        for loss in losses
    ]
    return torch.stack([torch.cat([part.flatten() for part in row]) for row in rows])


def linear_losses(rows, dtype=torch.float64):
    """Return a parameter and a function that gives losses with exactly these gradients."""
    rows = torch.as_tensor(rows, dtype=dtype)
    x = torch.zeros(rows.shape[1], dtype=dtype, requires_grad=True)
    return x, lambda: [row @ x + 1 for row in rows]


def snapshot(model, opt):
    return flat(model), copy.deepcopy(opt.state_dict())


def assert_unchanged(before, model, opt):
    params, state = snapshot(model, opt)
    assert torch.equal(params, before[0])
    for group, old in zip(state["param_groups"], before[1]["param_groups"], strict=True):
        rows = group.pop("msoo_rows", ())
        torch.testing.assert_close(rows, old.get("msoo_rows", ()), rtol=0, atol=0)
        assert group == {key: value for key, value in old.items() if key != "msoo_rows"}
    torch.testing.assert_close(state["state"], before[1]["state"], rtol=0, atol=0)


def count_passes(param):
    """Return a list that gains an entry for each backward pass that reaches the parameter."""
    passes = []
    param.register_hook(lambda gradient: passes.append(1))
    return passes
