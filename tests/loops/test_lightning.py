"""PyTorch Lightning, with `combine` called by hand, takes the bare loop's steps."""

import pytest
import torch
from torch.utils.data import DataLoader

from gradcombine import History
from tests.loops.frameworks import PRECISIONS, cpu_scaler, expected, micro_batches
from tests.loops.problem import (
    CLIP,
    STEPS,
    assert_same,
    assert_unchanged,
    bare,
    batches,
    build,
    divided,
    msoo,
    sgd,
    snapshot,
)
from tests.loops.ranks import assert_right, on_ranks

L = pytest.importorskip("lightning.pytorch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class Automatic(L.LightningModule):
    def __init__(self, **options):
        super().__init__()
        self.net, self.options, self.history = build(), options, History()

    def configure_optimizers(self):
        scaler = getattr(self.trainer.precision_plugin, "scaler", None)
        return msoo(sgd(self), scaler=scaler, **self.options)

    def training_step(self, batch, batch_idx):
        trainer = self.trainer
        last = (batch_idx + 1) % trainer.accumulate_grad_batches == 0 or trainer.is_last_batch
        return trainer.optimizers[0].combine(self.net(*batch), last=last)

    def on_train_batch_end(self, *_):
        self.history.record(self.trainer.optimizers[0].report)
        self.log_dict(self.history.latest())


class Manual(Automatic):
    def __init__(self, through_proxy):
        super().__init__()
        self.automatic_optimization, self.through_proxy = False, through_proxy

    def training_step(self, batch, batch_idx):
        opt = self.optimizers()
        (opt if self.through_proxy else opt.optimizer).backward(self.net(*batch))
        self.clip_gradients(opt, CLIP, "norm")
        opt.step()
        opt.zero_grad()


def fit(module, data, checkpoint=None, **options):
    defaults = {"accelerator": "cpu", "max_epochs": 1, "logger": False}
    quiet = dict.fromkeys(["enable_checkpointing", "enable_progress_bar"], False)
    if module.automatic_optimization:
        defaults["gradient_clip_val"] = CLIP
    trainer = L.Trainer(**{**defaults, **quiet, **options}, enable_model_summary=False)
    trainer.fit(module, DataLoader(data, batch_size=None), ckpt_path=checkpoint)
    return trainer


def precision(dtype):
    if dtype == torch.float16:
        return {"plugins": [L.plugins.MixedPrecision("16-mixed", "cpu", scaler=cpu_scaler())]}
    return {"precision": "bf16-mixed" if dtype else 32}


@pytest.mark.parametrize("refresh", [1, 3])
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("dtype", PRECISIONS, ids=str)
def test_accumulation_clipping_and_precision(dtype, count, refresh):
    module, data = Automatic(refresh=refresh), micro_batches(count)
    trainer = fit(module, data, accumulate_grad_batches=count, **precision(dtype))
    assert_same(trainer.optimizers[0], expected(dtype, refresh=refresh), PRECISIONS[dtype])


def test_an_epoch_that_ends_in_the_middle_of_an_accumulation():
    trainer = fit(Automatic(), batches()[:1], accumulate_grad_batches=2, gradient_clip_val=None)
    halved = bare(data=batches()[:1], losses=lambda model, *batch: divided(model(*batch), 2))
    assert_same(trainer.optimizers[0], halved)


@pytest.mark.parametrize("through_proxy", [False, True])
def test_manual_optimization(through_proxy):
    trainer = fit(Manual(through_proxy), batches())
    assert trainer.global_step == STEPS
    assert_same(trainer.optimizers[0], expected())


def test_logging(tmp_path):
    logger = L.loggers.CSVLogger(tmp_path, version="run", name=None)
    fit(Automatic(), batches(), logger=logger, log_every_n_steps=1)
    header, *_, last = (tmp_path / "run" / "metrics.csv").read_text().splitlines()
    logged, report = dict(zip(header.split(","), last.split(","), strict=True)), expected().report
    assert float(logged["weight/b"]) == pytest.approx(report.effective_weights[1], rel=1e-4)
    assert float(logged["cosine/a/b"]) == pytest.approx(report.cosines[0, 1], abs=1e-4)


def test_resume_is_bit_for_bit(tmp_path):
    options = {"solver": "famo"}
    whole = fit(Automatic(**options), batches(), max_epochs=2)
    fit(Automatic(**options), batches()).save_checkpoint(tmp_path / "last.ckpt")
    resumed = fit(Automatic(**options), batches(), tmp_path / "last.ckpt", max_epochs=2)
    assert_unchanged(resumed.optimizers[0], snapshot(whole.optimizers[0]))


@on_ranks(2)
@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
def test_two_processes(dtype):
    options = {"strategy": "ddp", "devices": 2, "use_distributed_sampler": False}
    trainer = fit(
        Automatic(), micro_batches(2), accumulate_grad_batches=2, **options, **precision(dtype)
    )
    assert_right(trainer.optimizers[0], expected(dtype), PRECISIONS[dtype])
