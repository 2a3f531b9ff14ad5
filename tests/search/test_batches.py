"""Every branch gets the batches that a plain loop would, whatever it does to them."""

import random
from collections import UserDict, namedtuple
from dataclasses import make_dataclass

import numpy as np
import pytest
import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from tests.search.runs import Pulls


def test_branches_see_the_same_batches_and_random_numbers():
    pulls, seen = Pulls(), {}
    search = pulls.search(steps=40)
    loader = DataLoader([{"x": torch.tensor(float(n))} for n in range(14)], 2, shuffle=True)
    for batch in search(loader):
        x = batch.pop("x")
        draws = torch.rand(()).item(), random.random(), np.random.rand()  # noqa: NPY002
        seen.setdefault(search.step, []).append((tuple(x.tolist()), draws))
        x += 100
        pulls.opt.step(pulls.losses())

    assert all(visits == visits[:1] * 3 for visits in seen.values())
    assert len({visits[0][1] for visits in seen.values()}) == 40
    epochs = [[n for step in range(7 * e, 7 * e + 7) for n in seen[step][0][0]] for e in range(5)]
    assert all(sorted(epoch) == list(range(14)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == 5


@pytest.mark.parametrize("nested", [False, True])
def test_a_distributed_sampler_is_told_the_epoch(nested):
    pulls, seen = Pulls(), {}
    search, sampler = pulls.search(steps=20), DistributedSampler(range(10), 1, 0)
    given = {"batch_sampler": BatchSampler(sampler, 1, False)} if nested else {"sampler": sampler}
    for batch in search(DataLoader(range(10), **given)):
        seen[search.step] = batch.item()
        pulls.opt.step(pulls.losses())
    expected = []
    for epoch in (0, 1):
        sampler.set_epoch(epoch)
        expected += list(sampler)
    assert list(seen.values()) == expected


def test_an_item_may_be_a_list_of_micro_batches():
    whole, parts = Pulls(), Pulls()
    expected, search = whole.run(whole.search(steps=40)), parts.search(steps=40)
    for first, last in search([[0.25, 0.75]]):
        parts.opt.accumulate([first * loss for loss in parts.losses()])
        parts.opt.step([last * loss for loss in parts.losses()])
    assert search.weights == pytest.approx(expected.weights)
    assert parts.x.item() == pytest.approx(whole.x.item())


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (make_dataclass("Batch", ["x"], frozen=True), lambda batch: batch.x),
        (namedtuple("Batch", ["x"]), lambda batch: batch.x),
        (lambda x: UserDict(x=[x.numpy()]), lambda batch: batch["x"].pop()),
    ],
)
def test_a_buffer_may_be_filled_again_and_changed_in_place(wrap, unwrap):
    pulls, buffer, seen = Pulls(), torch.zeros(1), []
    for batch in pulls.search(steps=20)(wrap(buffer.fill_(n)) for n in range(20)):
        x = unwrap(batch)
        seen.append(x.item())
        x *= 2
        pulls.opt.step(pulls.losses())
    assert seen == list(range(20)) * 3
