"""What the frameworks' tests share."""

import torch
import torch.distributed as dist

from tests.loops.problem import BATCH, CLIP, bare, batches, part, under_autocast

# How near each precision comes to the bare loop in that precision, on other batch boundaries.
PRECISIONS = {None: 1e-5, torch.bfloat16: 1e-2, torch.float16: 2e-3}


def micro_batches(count, steps=slice(None)):
    """Return this rank's part of each batch, cut into ``count`` pieces."""
    rank, size = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    mine = [part(batch, rank, size) for batch in batches()[steps]]
    return [part(batch, index, count) for batch in mine for index in range(count)]


def examples():
    return [{"x": x[row], "labels": labels[row]} for x, labels in batches() for row in range(BATCH)]


def expected(dtype=None, **options):
    return bare(clip=CLIP, losses=dtype and under_autocast(dtype), **options)


def cpu_scaler():
    """The frameworks make a scaler only on a GPU."""
    return torch.amp.GradScaler("cpu", init_scale=1024.0)
