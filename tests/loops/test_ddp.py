"""DistributedDataParallel: each rank has part of the batch, and must take the bare loop's step."""

import copy
import math
from contextlib import nullcontext
from functools import partial

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel as DDP

from gradcombine import MSOO
from tests.loops.problem import (
    CLIP,
    EXACT,
    Checkpointed,
    Exposed,
    Lopsided,
    Net,
    assert_same,
    assert_unchanged,
    bare,
    batches,
    build,
    divided,
    msoo,
    part,
    sgd,
    snapshot,
    solvers,
    train,
)
from tests.loops.ranks import assert_identical_on_all_ranks, assert_right, my_batches, on_ranks

MODES = {
    "default": {},
    "find_unused": {"find_unused_parameters": True},
    "static_graph": {"static_graph": True},
    "bucket_view": {"gradient_as_bucket_view": True},
}


def mean_over_ranks(losses_on):
    """Return the bare loop's losses: the mean of each rank's, with an absent one counted as 0."""
    size = dist.get_world_size()

    def losses(model, *batch):
        each = [losses_on(rank, model, *part(batch, rank, size)) for rank in range(size)]
        terms = {name: [one[name] for one in each if one[name] is not None] for name in each[0]}
        return {name: sum(given) / size if given else None for name, given in terms.items()}

    return losses


@on_ranks(2, 3)
@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("mode", MODES)
def test_matches_one_process_on_the_whole_batch(mode, refresh):
    opt = train(DDP(build(), **MODES[mode]), my_batches(), refresh=refresh)
    assert_right(opt, bare(refresh=refresh))


@on_ranks(2, 3)
@pytest.mark.parametrize("solver", solvers())
@pytest.mark.slow
def test_every_solver_agrees_whatever_each_ranks_seed(solver):
    model = DDP(build())
    torch.manual_seed(dist.get_rank())
    assert_right(train(model, my_batches(), solver=solver), bare(solver=solver))


@on_ranks(2)
@pytest.mark.parametrize(
    "options",
    [{"normalize": True}, {"exempt": "b"}, {"solver": "db-mtl", "length": "sum"}, {"clip": CLIP}],
    ids=str,
)
def test_options_and_clipping(options):
    assert_right(train(DDP(build()), my_batches(), **options), bare(**options))


@on_ranks(2)
def test_max_grad_norm_clips_the_gradient_of_the_whole_batch():
    assert_right(train(DDP(build()), my_batches(), max_grad_norm=CLIP), bare(clip=CLIP))


@on_ranks(2)
def test_a_limited_loss_that_one_rank_lacks_is_held_at_its_bound():
    x = torch.zeros(1, requires_grad=True)
    opt = MSOO(torch.optim.SGD([x], 0.05), "sum", 0, limits={"size": 1})
    for _ in range(300):
        opt.step({"far": (x - 3) ** 2, "size": None if dist.get_rank() else x**2})
    assert x.item() == pytest.approx(1, abs=0.02)


@on_ranks(2, 3)
@pytest.mark.parametrize("mode", MODES)
def test_solving_at_the_features(mode):
    opt = train(DDP(build(Exposed), **MODES[mode]), my_batches(), length="solver")
    assert_right(opt, bare(Exposed, length="solver"))


@on_ranks(2, 3)
def test_auto_normalize_tells_the_penalty_on_every_rank():
    opt = train(DDP(build(Lopsided)), my_batches(), normalize="auto", length="solver")
    assert_right(opt, bare(Lopsided, normalize="auto", length="solver"))


@on_ranks(2)
def test_solve_on():
    model, alone = build(), build()
    opt = train(DDP(model), my_batches(), solve_on=model.second.parameters(), refresh=2)
    expected = train(alone, solve_on=alone.second.parameters(), refresh=2, process_group=False)
    assert_right(opt, expected)


@on_ranks(2, 3)
@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("no_sync", [False, True])
def test_micro_batches_with_or_without_no_sync(no_sync, refresh):
    model = DDP(build())
    opt = msoo(sgd(model), refresh=refresh)
    for batch in my_batches():
        with model.no_sync() if no_sync else nullcontext():
            opt.accumulate(divided(model(*part(batch, 0, 2)), 2))
        opt.step(divided(model(*part(batch, 1, 2)), 2))
    assert_right(opt, bare(refresh=refresh))


@on_ranks(2, 3)
@pytest.mark.parametrize("solver", solvers(lambda solver: solver.needs_two_batches))
def test_paired_solvers_pool_each_half_over_the_ranks(solver):
    model, alone = DDP(build()), build()
    opt, expected = msoo(sgd(model), solver), msoo(sgd(alone), solver, process_group=False)
    for batch in batches():
        for index, call in enumerate(["accumulate", "step"]):
            half = part(batch, index, 2)
            mine = part(half, dist.get_rank(), dist.get_world_size())
            getattr(opt, call)(divided(model(*mine), 2))
            getattr(expected, call)(divided(alone(*half), 2))
        assert opt.report.fallback is None
    assert_right(opt, expected)


@on_ranks(2)
@pytest.mark.parametrize("mode", MODES)
def test_combine_inside_the_wrapped_forward(mode):
    """Lightning wraps the whole training step, so DDP sees only the stand-in scalar."""

    class Step(Net):
        def forward(self, *batch):
            return opt.combine(super().forward(*batch), last=True)

    model = DDP(build(Step), **MODES[mode])
    opt = msoo(sgd(model))
    for batch in my_batches():
        model(*batch).backward()
        opt.step()
        opt.zero_grad()
    assert_right(opt, bare())


@on_ranks(2)
def test_buffers_agree_at_the_start_of_each_forward():
    model, seen = build(), []
    model.second.insert(0, norm := nn.BatchNorm1d(7))
    norm.register_forward_pre_hook(lambda *_: seen.append(norm.running_mean.clone()))
    assert_identical_on_all_ranks(train(DDP(model), my_batches()))
    rank_zeros = torch.stack(seen)
    dist.broadcast(rank_zeros, 0)
    assert rank_zeros.any()
    torch.testing.assert_close(torch.stack(seen), rank_zeros, **EXACT)


@on_ranks(2, 3)
@pytest.mark.parametrize("options", [{}, {"refresh": 3}, {"solver": "famo"}], ids=str)
@pytest.mark.parametrize("tasks_on_rank_one", ["a", ""])
def test_tasks_and_parameters_unused_on_one_rank(tasks_on_rank_one, options):
    def losses_on(rank, model, *batch):
        return model(*batch, tasks=tasks_on_rank_one if rank == 1 else "ab")

    losses = partial(losses_on, dist.get_rank())
    opt = train(DDP(build()), my_batches(), losses=losses, **options)
    assert_right(opt, bare(losses=mean_over_ranks(losses_on), **options))


@on_ranks(2)
def test_a_parameter_unused_everywhere_keeps_no_gradient():
    model = build()
    wrapped = DDP(model)
    msoo(sgd(model)).backward(wrapped(*my_batches()[0], tasks="a"))
    assert model.heads["b"].weight.grad is None


@on_ranks(2, 3)
@pytest.mark.parametrize("options", [{}, {"refresh": 3}, {"solver": "famo"}], ids=str)
@pytest.mark.parametrize("spoilt", ["value", "gradient"])
@pytest.mark.parametrize("policy", ["raise", "skip", "scaler"])
def test_a_nan_on_one_rank_stops_the_step_on_all(policy, spoilt, options):
    model, scaler = DDP(build()), torch.amp.GradScaler("cpu", 1024.0, enabled=policy == "scaler")
    overflow = policy == "scaler" and spoilt == "gradient"
    on_nonfinite = "raise" if policy == "raise" or overflow else "skip"
    opt = msoo(sgd(model), scaler=scaler, on_nonfinite=on_nonfinite, **options)
    for batch in my_batches():
        losses, before = model(*batch), snapshot(opt)
        if dist.get_rank() == 1 and spoilt == "value":
            losses["b"] = losses["b"] + math.nan
        elif dist.get_rank() == 1:
            losses["b"] = losses["b"] + (0 * model.module.heads["b"].bias[0]).sqrt()
        with pytest.raises(FloatingPointError, match="'b'") if policy == "raise" else nullcontext():
            opt.step(losses)
        assert_unchanged(opt, before)
        opt.step(model(*batch))
    assert scaler.get_scale() == (64 if overflow else 1024 if policy == "scaler" else 1)
    assert_right(opt, bare(**options))


class Lookup(nn.Module):
    """Sparse gradients with repeated indices, complex ones, and float64 ones."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 3, sparse=True)
        self.phase = nn.Parameter(torch.randn(3, dtype=torch.complex64))
        self.gain = nn.Parameter(torch.ones(3, dtype=torch.float64))

    def forward(self, x, labels, tasks="ab"):
        rows = self.table((2 * x[:, 0].abs()).long()) * self.gain
        both = {
            "a": (rows * self.phase.conj() - labels).abs().square().mean(),
            "b": ((rows * self.phase).imag - labels).square().mean(),
        }
        return {name: loss if name in tasks else None for name, loss in both.items()}


@on_ranks(2, 3)
@pytest.mark.parametrize("options", [{}, {"refresh": 3}, {"solver": "moco"}], ids=str)
@pytest.mark.parametrize("rank_one", ["alike", "absent", "dense"])
def test_sparse_complex_and_float64_parameters(rank_one, options):
    def losses_on(rank, model, *batch):
        getattr(model, "module", model).table.sparse = (rank, rank_one) != (1, "dense")
        return model(*batch, tasks="a" if (rank, rank_one) == (1, "absent") else "ab")

    losses = partial(losses_on, dist.get_rank())
    model = DDP(build(Lookup))
    opt = train(model, my_batches(), losses=losses, **options)
    assert_right(opt, bare(Lookup, losses=mean_over_ranks(losses_on), **options))


@on_ranks(2)
def test_bfloat16_parameters():
    data = [(x.bfloat16(), labels.bfloat16()) for x, labels in my_batches()]
    opt = train(model := DDP(build().bfloat16()), data, refresh=2)
    model.float()
    assert_right(opt, bare(refresh=2), 2e-2)


@on_ranks(2)
def test_non_reentrant_checkpointing():
    model = DDP(build(partial(Checkpointed, use_reentrant=False)))
    assert_right(train(model, my_batches()), bare())


@on_ranks(2)
@pytest.mark.parametrize("alone", [False, True])
def test_reentrant_checkpointing_names_the_cure(alone):
    group = dist.new_subgroups(1)[0] if alone else None
    model = DDP(build(partial(Checkpointed, use_reentrant=True)), process_group=group)
    with pytest.raises(RuntimeError, match="Pass use_reentrant=False"):
        train(model, my_batches(), process_group=group)


@on_ranks(2)
@pytest.mark.slow
def test_a_compiled_model():
    model = torch.compile(DDP(build()), backend="aot_eager")
    assert_right(train(model, my_batches(), refresh=2), bare(refresh=2))


@on_ranks(2)
def test_lbfgs():
    runs = []
    for model, batch, group in [
        (DDP(build()), my_batches()[0], None),
        (build(), batches()[0], False),
    ]:
        inner = torch.optim.LBFGS(model.parameters(), max_iter=3, line_search_fn="strong_wolfe")
        runs.append(msoo(inner, process_group=group))
        runs[-1].step(partial(model, *batch))
    assert_right(*runs)


@on_ranks(2)
def test_zero_redundancy_optimizer():
    model = DDP(build())
    inner = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.05, momentum=0.9)
    assert_right(train(model, my_batches(), inner), bare())


@on_ranks(2)
@pytest.mark.parametrize(
    "options", [{"refresh": 3}, {"solver": "rlw"}, {"solver": "moco"}], ids=str
)
def test_every_rank_resumes_from_rank_zeros_checkpoint(options):
    torch.manual_seed(dist.get_rank())
    model, data = DDP(Net()), my_batches()
    opt = train(model, data[:2], **options)
    saved = [copy.deepcopy((model.state_dict(), opt.state_dict()))]
    dist.broadcast_object_list(saved, 0)

    other = DDP(Net())
    resumed = msoo(sgd(other), **options)
    other.load_state_dict(saved[0][0])
    resumed.load_state_dict(saved[0][1])
    for batch in data[2:]:
        opt.step(model(*batch))
        resumed.step(other(*batch))

    assert_right(resumed, opt, 0)


@on_ranks(2)
def test_ranks_with_different_parameters_are_refused():
    torch.manual_seed(dist.get_rank())
    with pytest.raises(RuntimeError, match=r"DistributedDataParallel .* process_group=False"):
        train(Net(), my_batches())


@on_ranks(2)
def test_ranks_with_different_names_are_refused():
    model = DDP(build())
    losses = sorted(model(*my_batches()[0]).items(), reverse=dist.get_rank() == 1)
    with pytest.raises(ValueError, match="same names in the same order"):
        msoo(sgd(model)).step(dict(losses))


@on_ranks(2)
def test_parameters_unfrozen_mid_run_are_synchronised():
    runs = []
    for wrap, data, group in [(DDP, my_batches(), None), (lambda net: net, batches(), False)]:
        net = build()
        net.first.requires_grad_(False)
        model = wrap(net)
        runs.append(msoo(sgd(model), process_group=group))
        for batch in data:
            runs[-1].step(model(*batch))
            net.requires_grad_(True)
    assert_right(*runs)


@on_ranks(2)
def test_parameters_added_mid_run_must_be_alike():
    model = DDP(build())
    opt = train(model, my_batches())
    opt.add_param_group({"params": [extra := nn.Parameter(torch.tensor(1.0 + dist.get_rank()))]})
    losses = model(*my_batches()[0])
    with pytest.raises(RuntimeError, match="broadcast"):
        opt.step({**losses, "a": extra * losses["a"]})


@on_ranks(2)
def test_a_first_step_with_everything_frozen_does_not_switch_synchronisation_off():
    model = DDP(build()).requires_grad_(False)
    opt = msoo(sgd(model), lam=0.5)
    with pytest.raises(ValueError, match="no trainable parameter"):
        opt.step(model(*my_batches()[0]))
    model.requires_grad_(True)
    for batch in my_batches():
        opt.step(model(*batch))
    assert_right(opt, bare(lam=0.5))


@on_ranks(2)
def test_the_off_switch_leaves_each_rank_its_own_model():
    if dist.get_rank() == 1:
        assert bare().report.step == 4


@on_ranks(3)
def test_a_group_of_some_ranks():
    pair, single = dist.new_group([0, 2]), dist.new_group([1])
    group = single if dist.get_rank() == 1 else pair
    data = [part(batch, group.rank(), group.size()) for batch in batches()]
    opt = train(DDP(build(), process_group=group), data, process_group=group)
    assert_same(opt, bare())


@on_ranks(2)
def test_an_extra_backward_is_averaged_by_ddp_and_kept():
    runs = []
    for model, data, group in [(DDP(build()), my_batches(), None), (build(), batches(), False)]:
        runs.append(msoo(sgd(model), process_group=group))
        for batch in data:
            losses = model(*batch)
            (sum(losses.values()) / 10).backward(retain_graph=True)
            runs[-1].step(losses)
    assert_right(*runs)


@on_ranks(2)
def test_an_extra_backward_that_misses_a_parameter_makes_ddp_raise():
    model = DDP(build())
    losses = model(*my_batches()[0])
    losses["a"].backward(retain_graph=True)
    msoo(sgd(model)).step(losses)
    with pytest.raises(RuntimeError, match="Expected to have finished reduction"):
        model(*my_batches()[1])


@on_ranks(2, 3)
@pytest.mark.parametrize("kind", [Net, Exposed])
@pytest.mark.parametrize(
    "options",
    [{}, {"solver": "famo"}, {"refresh": 3, "lam": 0}, {"solver": "dwa", "refresh": 2}],
    ids=str,
)
def test_ranks_may_hold_different_numbers_of_micro_batches(kind, options):
    def run(model, data, copies, **more):
        """Each micro-batch is the whole batch again, so that their number changes no gradient."""
        opt = msoo(sgd(model), **options, **more)
        for batch in data:
            for give in [opt.accumulate] * (copies - 1) + [opt.step]:
                losses = divided(model(*batch), copies) | {"absent": None}
                give(losses, features=getattr(getattr(model, "module", model), "shared", None))
        return opt

    if kind is Net:
        opt = run(DDP(build()), my_batches(), dist.get_rank() + 1)
        assert_right(opt, run(build(), batches(), 2, process_group=False))
    else:
        assert_identical_on_all_ranks(run(DDP(build(kind)), my_batches(), dist.get_rank() + 1))


@on_ranks(2)
def test_a_tiny_gradient_in_one_ranks_slice_makes_all_look_again():
    x = torch.zeros(40, requires_grad=True)
    opt = msoo(torch.optim.SGD([x]))
    opt.backward([1e-24 * x[0], x.sum()])
    assert opt.report.norms[0] == pytest.approx(1e-24, rel=1e-6, abs=0)
