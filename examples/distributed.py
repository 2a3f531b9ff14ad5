"""Two regressions on several processes. The MSOO lines are those of a single process.

torchrun --standalone --nproc-per-node 2 examples/distributed.py [--fsdp]
"""

import argparse
import os
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from gradcombine import MSOO


def main() -> None:
    parser = argparse.ArgumentParser(description="Train under DDP or FSDP2.")
    parser.add_argument("--fsdp", action="store_true", help="shard the model")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]) else "cpu"
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    rank, size = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)
    model: nn.Module = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2)).to(device)
    batches = torch.randn(100, 48, 4).to(device)
    if args.fsdp:
        fully_shard(model, mesh=init_device_mesh(device, (size,)))
    else:
        model = DistributedDataParallel(model)

    opt = MSOO(torch.optim.SGD(model.parameters(), lr=0.05))
    for batch in batches:
        x = batch.chunk(size)[rank]
        y = model(x)
        sine, product = y[:, 0] - x[:, 0].sin(), y[:, 1] - x[:, 0] * x[:, 1]
        opt.step({"sine": sine.square().mean(), "product": product.square().mean()})
    if rank == 0:
        print(opt.report)
    # torch can hang or abort if we exit before Gloo's threads free the last collective's tensors.
    time.sleep(0.5)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
