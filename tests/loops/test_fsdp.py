"""FSDP2: each rank has a shard of the model and a part of the batch."""

import math
from functools import partial

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from tests.loops.problem import (
    CLIP,
    Checkpointed,
    Exposed,
    Lopsided,
    Net,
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
from tests.loops.ranks import assert_right, my_batches, on_ranks

NESTINGS = {"root": [], "trunk": ["second"], "all": ["first", "second", "heads.a", "heads.b"]}


def sharded(kind=Net, nesting="all", **options):
    model = build(kind)
    options.setdefault("mesh", init_device_mesh("cpu", (dist.get_world_size(),)))
    for name in NESTINGS[nesting]:
        fully_shard(model.get_submodule(name), **options)
    return fully_shard(model, **options)


@on_ranks(2, 3)
@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("reshard", [False, True])
@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.slow
def test_matches_one_process_on_the_whole_batch(nesting, reshard, refresh):
    model = sharded(nesting=nesting, reshard_after_forward=reshard)
    assert_right(train(model, my_batches(), refresh=refresh), bare(refresh=refresh))


@on_ranks(2)
@pytest.mark.parametrize("solver", [*solvers(lambda one: one.needs != "rows"), "trimmed-mean"])
@pytest.mark.slow
def test_every_solver_agrees_whatever_each_ranks_seed(solver):
    model = sharded(nesting="root")
    torch.manual_seed(dist.get_rank())
    assert_right(train(model, my_batches(), solver=solver), bare(solver=solver))


@on_ranks(2, 3)
def test_graddrop_keeps_one_sign_of_the_global_gradients():
    """Its draws follow the shards, so they differ from one process's, but the choices do not."""
    model, alone = sharded(), build()
    params = list(alone.parameters())
    rows = [
        torch.autograd.grad(loss, params, retain_graph=True, materialize_grads=True)
        for loss in alone(*batches()[0]).values()
    ]

    msoo(sgd(model), "graddrop", lam=0).backward(model(*my_batches()[0]))

    for param, *pair in zip(model.parameters(), *rows, strict=True):
        pair, step = torch.stack(pair), param.grad.full_tensor()
        kept = torch.where(step > 0, pair.clamp(min=0).sum(0), pair.clamp(max=0).sum(0))
        torch.testing.assert_close(step, kept)
        assert step.all()


@on_ranks(2)
@pytest.mark.parametrize(
    "solver", solvers(lambda one: one.needs == "rows" and not one.coordinatewise)
)
def test_solvers_that_cannot_be_sharded_are_refused_by_name(solver):
    with pytest.raises(ValueError, match=f"(?i){solver.replace('-', '')} .* Use DDP"):
        train(sharded(), my_batches(), solver=solver)


@on_ranks(2)
@pytest.mark.parametrize(
    "options",
    [
        {"normalize": True},
        {"exempt": "b"},
        {"solver": "trimmed-mean", "length": "sum"},
        {"clip": CLIP},
    ],
    ids=str,
)
def test_options_and_clipping(options):
    assert_right(train(sharded(), my_batches(), **options), bare(**options))


@on_ranks(2)
@pytest.mark.parametrize("is_head_sharded", [False, True])
def test_max_grad_norm_clips_the_gradient_of_all_shards(is_head_sharded):
    model = build()
    fully_shard(model, ignored_params=set(() if is_head_sharded else model.heads.parameters()))
    assert_right(train(model, my_batches(), max_grad_norm=CLIP), bare(clip=CLIP))


@on_ranks(2)
@pytest.mark.parametrize("reshard", [False, True])
@pytest.mark.parametrize("nesting", NESTINGS)
def test_solving_at_the_features(nesting, reshard):
    model = sharded(Exposed, nesting, reshard_after_forward=reshard)
    assert_right(train(model, my_batches(), length="solver"), bare(Exposed, length="solver"))


@on_ranks(2, 3)
def test_auto_normalize_tells_the_penalty_on_every_rank():
    opt = train(sharded(Lopsided, "trunk"), my_batches(), normalize="auto", length="solver")
    assert_right(opt, bare(Lopsided, normalize="auto", length="solver"))


@on_ranks(2)
def test_solve_on():
    model, alone = sharded(), build()
    opt = train(model, my_batches(), solve_on=model.second.parameters(), refresh=2)
    expected = train(alone, solve_on=alone.second.parameters(), refresh=2, process_group=False)
    assert_right(opt, expected)


@on_ranks(4)
@pytest.mark.parametrize("refresh", [1, 3])
def test_replicas_of_a_shard_count_once(refresh):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
    assert_right(train(sharded(mesh=mesh), my_batches(), refresh=refresh), bare(refresh=refresh))


@on_ranks(2, 3)
@pytest.mark.parametrize("refresh", [1, 3])
def test_plain_parameters_and_penalties_beside_the_shards(refresh):
    runs = []
    for model, data, group in [(sharded(), my_batches(), None), (build(), batches(), False)]:
        gain, weight = nn.Parameter(torch.ones(2)), model.heads["b"].weight
        inner = sgd(model)
        inner.add_param_group({"params": [gain]})

        def losses(model, *batch, gain=gain, weight=weight, whole=group is False):
            penalty = (weight if whole else weight.full_tensor()).square().sum()
            tasks = model(*batch).values()
            return [*(g * loss for g, loss in zip(gain, tasks, strict=True)), gain.prod(), penalty]

        runs.append(train(model, data, inner, losses, refresh=refresh, process_group=group))
    assert_right(*runs)


@on_ranks(2)
@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(reentrant):
    model = sharded(partial(Checkpointed, use_reentrant=reentrant))
    assert_right(train(model, my_batches()), bare())


@on_ranks(2)
def test_a_bfloat16_policy():
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    assert_right(train(sharded(mp_policy=policy), my_batches()), bare(), 1e-2)


@on_ranks(2, 3)
@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("policy", ["raise", "skip", "scaler"])
@pytest.mark.slow
def test_a_nan_on_one_rank_stops_the_step_on_all(policy, refresh):
    model, scaler = sharded(), torch.amp.GradScaler("cpu", 1024.0, enabled=policy == "scaler")
    on_nonfinite = "skip" if policy == "skip" else "raise"
    opt = msoo(sgd(model), scaler=scaler, on_nonfinite=on_nonfinite, refresh=refresh)
    for batch in my_batches():
        losses, before = model(*batch), snapshot(opt)
        if dist.get_rank() == 1:
            losses["a"].register_hook(lambda gradient: gradient * math.nan)
        if policy == "raise":
            with pytest.raises(FloatingPointError, match="'a'"):
                opt.step(losses)
        else:
            opt.step(losses)
        assert_unchanged(opt, before)
        opt.step(model(*batch))
    assert scaler.get_scale() == (1024 / 2**4 if policy == "scaler" else 1)
    assert_right(opt, bare(refresh=refresh))


@on_ranks(2)
@pytest.mark.parametrize("nesting", NESTINGS)
def test_losses_from_separate_forward_passes(nesting):
    def losses(model, *batch):
        return {name: model(*batch, tasks=name)[name] for name in "ab"}

    assert_right(train(sharded(nesting=nesting), my_batches(), losses=losses), bare())


@on_ranks(2)
@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("sync", ["on", "off", "off in one unit"])
def test_micro_batches_through_combine_even_with_gradient_sync_off(sync, refresh):
    model = sharded()
    opt = msoo(sgd(model), refresh=refresh)
    for batch in my_batches():
        for index in range(2):
            switched = model.second if sync == "off in one unit" else model
            switched.set_requires_gradient_sync(sync == "on" or index == 1)
            opt.combine(divided(model(*part(batch, index, 2)), 2), last=index == 1).backward()
        opt.step()
        opt.zero_grad()
    assert_right(opt, bare(refresh=refresh))


class KeepsALoss(Net):
    def __init__(self, source):
        super().__init__()
        self.source = source
        self.first.register_forward_hook(partial(self.keep, "first"))
        self.heads["b"].register_forward_hook(partial(self.keep, "head"))

    def keep(self, source, module, inputs, output):
        if source == self.source:
            self.kept = output.square().mean()


@on_ranks(2)
@pytest.mark.parametrize("kept_first", [False, True])
@pytest.mark.parametrize("source", ["first", "head"])
@pytest.mark.parametrize("nesting", ["root", "trunk"])
def test_a_loss_kept_on_the_side_is_right_or_names_the_cure(nesting, source, kept_first):
    def losses(model, *batch):
        returned = list(model(*batch).values())
        return [model.kept, *returned] if kept_first else [*returned, model.kept]

    kind = partial(KeepsALoss, source)
    try:
        opt = train(sharded(kind, nesting), my_batches(), losses=losses)
    except RuntimeError as error:
        if "what the sharded root's forward returns" not in str(error):
            raise
    else:
        assert_right(opt, bare(kind, losses=losses))


@on_ranks(2)
def test_a_loss_absent_on_one_rank_names_the_cure():
    model = sharded(nesting="root")
    with pytest.raises(RuntimeError, match="multiply it by 0"):
        msoo(sgd(model)).step(model(*my_batches()[0], tasks="a" if dist.get_rank() else "ab"))


@on_ranks(2)
def test_an_absent_loss_multiplied_by_zero():
    def here(model, *batch):
        losses = model(*batch)
        return {**losses, "b": losses["b"] * (dist.get_rank() == 0)}

    def whole(model, *batch):
        return {**model(*batch), "b": model(*part(batch, 0, 2))["b"] / 2}

    assert_right(train(sharded(), my_batches(), losses=here), bare(losses=whole))


@on_ranks(2)
def test_a_task_absent_everywhere_and_frozen_parameters():
    runs = []
    for model, data, group in [(sharded(), my_batches(), None), (build(), batches(), False)]:
        model.first.requires_grad_(False)
        runs.append(msoo(sgd(model), process_group=group))
        for batch, tasks in zip(data, ["ab", "a", "b", "ab"], strict=True):
            runs[-1].step(model(*batch, tasks=tasks))
    assert_right(*runs)


@on_ranks(2)
def test_the_off_switch_is_refused():
    with pytest.raises(ValueError, match="exactly the ranks of its device mesh"):
        train(sharded(), my_batches(), process_group=False)


@on_ranks(2)
def test_an_optimizer_built_before_sharding_names_the_cure():
    inner = sgd(model := build())
    fully_shard(model, mesh=init_device_mesh("cpu", (2,)))
    with pytest.raises(RuntimeError, match="after the model is moved, copied or wrapped"):
        train(model, my_batches(), inner)


@on_ranks(2, 3)
@pytest.mark.parametrize(
    "options", [{"refresh": 3}, {"solver": "rlw"}, {"solver": "famo"}], ids=str
)
def test_a_sharded_checkpoint_resumes_bit_for_bit(tmp_path, options):
    def state(model, opt):
        return dict(zip(["model", "opt"], get_state_dict(model, opt), strict=True))

    model, data = sharded(), my_batches()
    opt = train(model, data[:2], **options)
    dcp.save(state(model, opt), checkpoint_id=tmp_path)

    other = sharded()
    torch.manual_seed(1)
    resumed = msoo(sgd(other), **options)
    dcp.load(loaded := state(other, resumed), checkpoint_id=tmp_path)
    set_state_dict(other, resumed, model_state_dict=loaded["model"], optim_state_dict=loaded["opt"])
    for batch in data[2:]:
        opt.step(model(*batch))
        resumed.step(other(*batch))

    assert_right(resumed, opt, 0)


@on_ranks(2)
def test_different_numbers_of_micro_batches_are_refused_on_every_rank():
    model = sharded()
    opt = msoo(sgd(model))
    before, losses = snapshot(opt), model(*my_batches()[0])
    with pytest.raises(RuntimeError, match="different numbers of micro-batches"):
        (opt.accumulate if dist.get_rank() else opt.step)(losses)
    for module in model.modules():
        getattr(module, "reshard", list)()
    assert_unchanged(opt, before)


@on_ranks(2)
def test_another_models_gradient_sync_is_left_off():
    ours, other = sharded(), sharded()
    other.set_requires_gradient_sync(False)
    train(ours, my_batches())
    sum(other(*my_batches()[0]).values()).backward()
    assert all(param.grad is None for param in other.parameters())
