"""Counts what collectives send."""

from collections import Counter

import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# For each collective: which argument is the whole buffer, and how often a ring sends it round.
_RING = {
    "allreduce_": (0, 2),
    "allgather_": (0, 1),
    "_allgather_base_": (0, 1),
    "reduce_scatter_": (1, 1),
    "_reduce_scatter_base_": (1, 1),
    "broadcast_": (0, 1),
}


class Traffic(TorchDispatchMode):
    """The bytes that each rank sends under ring algorithms, and the number of collectives."""

    def __init__(self):
        super().__init__()
        self.bytes, self.calls = 0.0, Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "c10d":
            name, size = function.overloadpacket.__name__, dist.get_world_size()
            position, rounds = _RING[name]
            whole = sum(tensor.nbytes for tensor in tree_leaves(args[position]))
            self.bytes += rounds * whole * (size - 1) / size
            self.calls[name] += 1
        return function(*args, **(kwargs or {}))
