"""Every model trains alike where a kernel adds in another order, or is missing."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from tests.topicmodels.small_models import RANDOM, small
from topicmodels import topic_proportions, train
from topicmodels._models._products import bag_sums
from topicmodels._models._registry import MODELS

aten = torch.ops.aten


class AnyOrder(TorchDispatchMode):
    """Shuffles the terms of the sums that CUDA adds in no fixed order, in both passes."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        unordered = aten.index_add, aten.index_add_, aten.scatter_add, aten.scatter_add_
        if function.overloadpacket in unordered:
            target, dim, index, source = args
            along = 0 if index.dim() == 1 else dim
            order = torch.from_numpy(self.random.permutation(index.shape[along]))
            args = target, dim, index.index_select(along, order), source.index_select(dim, order)
        return function(*args, **(kwargs or {}))


def outcome(name):
    model = small(name, RANDOM)
    train(model, RANDOM, solver=None, epochs=2, batch_size=5)
    return model.state_dict(), topic_proportions(model, RANDOM)


def test_the_shuffle_shows_a_sum_that_depends_on_its_order():
    terms, sums = torch.randn(200), set()
    for seed in range(4):
        with AnyOrder(seed):
            sums.add(torch.zeros(1).index_add_(0, torch.zeros(200, dtype=int), terms).item())
    assert len(sums) > 1


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_fixes_every_bit_whatever_the_order_of_atomic_additions(name):
    with AnyOrder(0):
        first = outcome(name)
    with AnyOrder(1):
        assert_close(outcome(name), first, rtol=0, atol=0)


def test_bag_sums_are_a_sparse_product():
    table, weights = torch.randn(4, 3, requires_grad=True), torch.randn(5, requires_grad=True)
    # The first, third and last bags are empty.
    indices, offsets = torch.tensor([3, 0, 1, 3, 2]), torch.tensor([0, 0, 2, 2, 5])
    dense = torch.zeros(5, 4).index_put((torch.tensor([1, 1, 3, 3, 3]), indices), weights)
    found, expected = bag_sums(table, indices, offsets, weights), dense @ table
    assert_close(found, expected)
    gradients = [torch.autograd.grad(x.square().sum(), [table, weights]) for x in (found, expected)]
    assert_close(*gradients)
