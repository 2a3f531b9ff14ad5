"""Runs a test's body on every rank of a gloo group: real processes, over loopback.

Starting them is the main cost, so one set of processes serves every test of its size. A failure
may leave collectives unmatched, so the next test gets a new set.
"""

import atexit
import functools
import importlib
import inspect
import multiprocessing
import os
import tempfile
import traceback
from datetime import timedelta
from multiprocessing.connection import wait
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from tests.loops.problem import EXACT, assert_same, batches, parameters, part

# Long enough for a busy machine to import a framework, and still an end to any hang.
TIMEOUT = 120


_pools = {}


def on_ranks(first, *others):
    """Decorate a test to run it once for each number of ranks. Its arguments are pickled.

    Only the first number is in the default suite, of which the others would be a fifth.
    """
    sizes = [first, *(pytest.param(size, marks=pytest.mark.slow) for size in others)]

    def decorate(body):
        @functools.wraps(body)
        def test(ranks, **arguments):
            _run(ranks, (body.__module__, body.__name__, arguments))

        size = inspect.Parameter("ranks", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        test.__signature__ = inspect.Signature([size, *inspect.signature(body).parameters.values()])
        return pytest.mark.parametrize("ranks", sizes)(test)

    return decorate


def my_batches():
    return [part(batch, dist.get_rank(), dist.get_world_size()) for batch in batches()]


def assert_identical_on_all_ranks(opt):
    """The parameters and the step's decision, bit for bit."""
    everyone = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, (parameters(opt), opt.report.effective_weights))
    for theirs in everyone:
        torch.testing.assert_close(theirs, everyone[0], **EXACT)


def assert_right(opt, expected, tolerance=1e-5):
    assert_identical_on_all_ranks(opt)
    assert_same(opt, expected, tolerance)


def _run(size, job):
    if size not in _pools:
        _pools[size] = _Pool(size)
    try:
        _pools[size].run(job)
    except BaseException:
        _pools.pop(size).close()
        raise


class _Pool:
    def __init__(self, size):
        # Forked from a clean process that has imported torch once for all ranks.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "torch._dynamo", "torch.distributed.fsdp"])
        self.folder = tempfile.TemporaryDirectory()
        self.pipes, self.processes = [], []
        for rank in range(size):
            ours, theirs = context.Pipe()
            arguments = (theirs, rank, size, Path(self.folder.name, "store").as_uri())
            self.processes.append(context.Process(target=_serve, args=arguments, daemon=True))
            self.processes[-1].start()
            self.pipes.append(ours)
            theirs.close()
        atexit.register(self.close)

    def run(self, job):
        for pipe in self.pipes:
            pipe.send(job)
        waiting = list(self.pipes)
        while waiting:
            ready = wait(waiting, TIMEOUT)
            assert ready, "A rank hangs."
            for pipe in ready:
                if failure := pipe.recv():
                    pytest.fail(f"On rank {self.pipes.index(pipe)}:\n{failure}", pytrace=False)
                waiting.remove(pipe)

    def close(self):
        for process in self.processes:
            process.kill()
            process.join()
        self.folder.cleanup()


def _serve(pipe, rank, size, store):
    # What torchrun would set, for the frameworks to find, and no GPU for them to prefer.
    os.environ.update(dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank)))
    os.environ.update(dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(size)))
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo", CUDA_VISIBLE_DEVICES="")
    torch.set_num_threads(1)
    dist.init_process_group("gloo", store, timedelta(seconds=TIMEOUT), size, rank)
    while True:
        module, name, arguments = pipe.recv()
        try:
            inspect.unwrap(getattr(importlib.import_module(module), name))(**arguments)
        except BaseException:
            pipe.send(traceback.format_exc())
        else:
            pipe.send(None)
