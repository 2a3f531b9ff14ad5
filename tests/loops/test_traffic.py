"""What a step sends, against the formulas in the docs."""

from collections import Counter

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel as DDP

from tests.loops.problem import build, msoo, sgd
from tests.loops.ranks import on_ranks
from tests.loops.traffic import Traffic

LOSSES, WIDTH = 3, 120


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Linear(WIDTH, WIDTH)
        self.heads = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LOSSES))

    def forward(self):
        features = self.trunk(torch.ones(2, WIDTH) + dist.get_rank()).tanh()
        return [head(features).square().mean() for head in self.heads]


def second_step(model, **options):
    """Return the second step's traffic, in units of one layer's bytes times (W − 1)/W."""
    opt = msoo(sgd(model), **options)
    opt.step(model())
    losses = model()
    with Traffic() as traffic:
        opt.step(losses)
    size = dist.get_world_size()
    return traffic.bytes / (4 * WIDTH * (WIDTH + 1) * (size - 1) / size), traffic.calls


@on_ranks(2, 3)
@pytest.mark.parametrize(
    ("options", "trunks"),
    [
        ({}, LOSSES + 1),
        ({"solver": "graddrop"}, 2 * LOSSES),
        ({"refresh": 5}, 2),
        ({"solver": "famo"}, 2),
    ],
    ids=["solved", "rows", "held", "loss values"],
)
def test_ddp_sends_each_head_once_and_the_trunk_as_the_step_needs(options, trunks):
    sent, _ = second_step(DDP(build(Heads)), **options)
    assert sent == pytest.approx(trunks + 2 * LOSSES, rel=0.01)


@on_ranks(2)
@pytest.mark.parametrize(("refresh", "passes"), [(1, LOSSES), (5, 1)])
def test_fsdp_reduces_the_trunk_once_for_each_pass(refresh, passes):
    model, mesh = build(Heads), init_device_mesh("cpu", (2,))
    for unit in (model.trunk, *model.heads, model):
        fully_shard(unit, mesh=mesh)
    _, calls = second_step(model, refresh=refresh)
    kinds = Counter()
    for name, count in calls.items():
        kinds[name.strip("_").removesuffix("_base")] += count
    assert kinds["reduce_scatter"] == passes + LOSSES
    # Prefetching can gather a unit that the pass then does not reach.
    assert passes + LOSSES <= kinds["allgather"] <= passes * (1 + LOSSES)
