"""A search under DDP, FSDP2 and Accelerate keeps the run that one plain process keeps."""

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from gradcombine import Search
from tests.loops.frameworks import PRECISIONS, micro_batches
from tests.loops.problem import (
    CLIP,
    assert_same,
    batches,
    build,
    divided,
    msoo,
    sgd,
    under_autocast,
)
from tests.loops.ranks import assert_right, my_batches, on_ranks
from tests.loops.test_accelerate import prepared
from tests.loops.test_fsdp import sharded

STEPS = 40


def search_of(opt, model, validation):
    @torch.no_grad()
    def score():
        return model(*validation)["a"]

    return Search(opt, score, steps=STEPS, restore=[model])


def searched(model, data, **options):
    opt = msoo(sgd(model), **options)
    search = search_of(opt, model, data[0])
    for batch in search(data):
        opt.step(model(*batch))
    return opt, search


def choices(search):
    return [row["kept"] for row in search.rows()]


@on_ranks(2)
@pytest.mark.parametrize("kind", ["ddp", pytest.param("fsdp", marks=pytest.mark.slow)])
def test_ranks_with_their_own_validation_data_choose_as_one_process_does(kind):
    model = DistributedDataParallel(build()) if kind == "ddp" else sharded(nesting="trunk")
    opt, search = searched(model, my_batches())
    alone, expected = searched(build(), batches(), process_group=False)
    assert choices(search) == choices(expected) != [True, False, False] * 2
    assert search.weights == pytest.approx(expected.weights, rel=1e-3)
    assert_right(opt, alone, 1e-4)


@on_ranks(2)
def test_a_branch_that_diverges_on_one_rank_loses_on_all():
    model = DistributedDataParallel(build())
    opt = msoo(sgd(model))
    search = search_of(opt, model, my_batches()[0])
    for count, (x, labels) in enumerate(search(my_batches())):
        opt.step(model(x * (torch.nan if (count, dist.get_rank()) == (25, 1) else 1), labels))
    assert [row["diverged"] for row in search.rows()] == [False, True] + [False] * 4
    assert opt.report.step == STEPS


@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
def test_accelerate_with_micro_batches_and_clipping(dtype):
    accelerator, raw, model, opt = prepared(dtype)
    search, pieces = search_of(raw, model, batches()[0]), micro_batches(2)
    for group in search(list(zip(pieces[::2], pieces[1::2], strict=True))):
        for piece in group:
            accelerator.backward(raw.combine(divided(model(*piece), 2), last=piece is group[-1]))
        accelerator.clip_grad_norm_(model.parameters(), CLIP)
        opt.step()
        opt.zero_grad()

    plain = msoo(sgd(model := build()))
    losses = under_autocast(dtype) if dtype else lambda model, *batch: model(*batch)
    for row in filter(lambda row: row["kept"], search.rows()):
        plain.priorities = row["weights"]
        for step in range(row["start"], row["stop"]):
            plain.backward(losses(model, *batches()[step % 4]))
            torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
            plain.step()
            plain.zero_grad()
    assert search.weights != {"a": 1, "b": 1}
    assert_same(raw, plain, 10 * PRECISIONS[dtype])
