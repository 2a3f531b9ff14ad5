"""Hugging Face Accelerate, with the recipe in the docs, takes the bare loop's steps."""

import json

import pytest
import torch

from gradcombine import History
from tests.loops.frameworks import PRECISIONS, cpu_scaler, expected, micro_batches
from tests.loops.problem import CLIP, assert_same, assert_unchanged, build, msoo, sgd, snapshot
from tests.loops.ranks import assert_right, on_ranks

accelerate = pytest.importorskip("accelerate")


def prepared(dtype=None, count=1, solver=None, **options):
    # Accelerate keeps its settings in globals.
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    accelerate.state.GradientState._reset_state()
    accelerator = accelerate.Accelerator(
        cpu=True,
        gradient_accumulation_steps=count,
        mixed_precision="bf16" if dtype == torch.bfloat16 else "no",
        **options,
    )
    if dtype == torch.float16:
        accelerator.state._mixed_precision, accelerator.native_amp = "fp16", True
        accelerator.scaler = cpu_scaler()
    model = build()
    raw = msoo(sgd(model), solver, scaler=accelerator.scaler)
    return accelerator, raw, *accelerator.prepare(model, raw)


def run(accelerator, raw, model, opt, data):
    history = History()
    for batch in data:
        with accelerator.accumulate(model):
            accelerator.backward(raw.combine(model(*batch), last=accelerator.sync_gradients))
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), CLIP)
            opt.step()
            opt.zero_grad()
        history.record(raw.report)
        accelerator.log(history.latest())
    return raw


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("dtype", PRECISIONS, ids=str)
def test_accumulation_clipping_and_precision(dtype, count):
    raw = run(*prepared(dtype, count), micro_batches(count))
    assert_same(raw, expected(dtype), PRECISIONS[dtype])


def test_logging():
    class Lines(accelerate.tracking.GeneralTracker):
        name, requires_logging_directory, tracker = "lines", False, None

        def log(self, values, step):
            lines.append(json.dumps(values))

    lines = []
    accelerator, *rest = prepared(log_with=Lines())
    accelerator.init_trackers("run")
    run(accelerator, *rest, micro_batches(1))
    assert json.loads(lines[-1])["norm/a"] == pytest.approx(expected().report.norms[0])


def test_resume_is_bit_for_bit(tmp_path):
    accelerator, *rest = prepared(count=2, solver="famo")
    run(accelerator, *rest, micro_batches(2, slice(2)))
    accelerator.save_state(tmp_path)
    whole = snapshot(run(accelerator, *rest, micro_batches(2, slice(2, None))))

    accelerator, *rest = prepared(count=2, solver="famo")
    accelerator.load_state(tmp_path)
    assert_unchanged(run(accelerator, *rest, micro_batches(2, slice(2, None))), whole)


def test_losses_given_to_the_prepared_optimizer_while_accumulating_name_the_cure():
    accelerator, _, model, opt = prepared(count=2)
    first, second = micro_batches(2)[:2]
    with accelerator.accumulate(model):
        opt.step(model(*first))  # Accelerate drops this call.
    with accelerator.accumulate(model), pytest.raises(RuntimeError, match=r"combine\(losses"):
        opt.step(model(*second))


@on_ranks(2)
@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
def test_two_processes(dtype):
    accelerator, *rest = prepared(dtype, count=2)
    assert accelerator.num_processes == 2
    assert_right(run(accelerator, *rest, micro_batches(2)), expected(dtype), PRECISIONS[dtype])


def test_an_option_assigned_to_accelerates_wrapper_is_refused():
    accelerator, raw, model, opt = prepared()
    opt.priorities = {"a": 2}
    with pytest.raises(AttributeError, match="unprepared MSOO"):
        run(accelerator, raw, model, opt, micro_batches(1))
    torch.testing.assert_close(model.state_dict(), build().state_dict(), rtol=0, atol=0)
