"""Lightning, with `combine_losses`, takes the bare loop's steps, and skips as a plain run does."""

import csv
import warnings

import pytest
import torch
from torch.utils.data import DataLoader

from gradcombine import MSOO, GradcombineWarning
from gradcombine.integrations.lightning import combine_losses
from tests.loops.frameworks import PRECISIONS, expected, micro_batches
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
    parameters,
    sgd,
    snapshot,
)
from tests.loops.ranks import assert_right, on_ranks
from tests.loops.test_lightning import L, fit, precision

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::FutureWarning", "error::gradcombine.GradcombineWarning"
)


class Plain(L.LightningModule):
    def __init__(self, skipped=(), **options):
        super().__init__()
        self.net, self.skipped, self.options = build(), skipped, options

    def configure_optimizers(self):
        return sgd(self)

    def training_step(self, batch, batch_idx):
        return None if batch_idx in self.skipped else sum(self.net(*batch).values())


class Module(Plain):
    def configure_optimizers(self):
        return msoo(sgd(self), **self.options)

    @combine_losses
    def training_step(self, batch, batch_idx):
        return None if batch_idx in self.skipped else self.net(*batch)


def returning(shape):
    """A module whose step returns ``shape(losses)``, and takes no batch_idx."""

    class Shaped(Module):
        @combine_losses
        def training_step(self, batch):
            return shape(self.net(*batch))

    return Shaped()


def logged_steps(folder, module, data, **options):
    logger = L.loggers.CSVLogger(folder, version="run", name=None)
    fit(module, data, logger=logger, log_every_n_steps=1, **options)
    with (folder / "run" / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("count", "refresh"), [(1, 1), (2, 1), (2, 3)])
@pytest.mark.parametrize("dtype", PRECISIONS, ids=str)
def test_accumulation_clipping_and_precision(dtype, count, refresh):
    module, data = Module(refresh=refresh), micro_batches(count)
    trainer = fit(module, data, accumulate_grad_batches=count, **precision(dtype))
    assert_same(trainer.optimizers[0], expected(dtype, refresh=refresh), PRECISIONS[dtype])


@pytest.mark.parametrize("skipped", [{0}, {1}, {2}, {1, 2}, {3, 4, 5}, {5}, {7}], ids=str)
@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
def test_skipped_micro_batches_go_as_under_a_plain_optimizer(dtype, skipped):
    """Steps of 3, 3 and 2 micro-batches, with clipping. This MSOO is the plain sum."""
    plain, ours = (
        fit(module, micro_batches(2), accumulate_grad_batches=3, **precision(dtype))
        for module in (Plain(skipped), Module(skipped, solver="sum", lam=0))
    )
    assert ours.global_step == plain.global_step == 3
    found, wanted = parameters(ours.optimizers[0]), parameters(plain.optimizers[0])
    torch.testing.assert_close(found, wanted, rtol=0, atol=2e-4 if dtype else 1e-6)


@pytest.mark.parametrize("refresh", [1, 3])
def test_a_skipped_last_micro_batch_leaves_a_solved_and_clipped_step(refresh):
    module = Module(skipped={1, 3, 5, 7}, refresh=refresh)
    trainer = fit(module, micro_batches(2), accumulate_grad_batches=2)
    halves = {"data": micro_batches(2)[::2], "losses": lambda net, *batch: divided(net(*batch), 2)}
    assert_same(trainer.optimizers[0], bare(clip=CLIP, refresh=refresh, **halves))


def test_an_epoch_cut_short_in_the_middle_of_an_accumulation():
    options = {"accumulate_grad_batches": 2, "limit_train_batches": 1, "gradient_clip_val": None}
    halved = bare(data=batches()[:1], losses=lambda model, *batch: divided(model(*batch), 2))
    assert_same(fit(Module(), batches(), **options).optimizers[0], halved)


@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
def test_priorities_can_follow_the_step_whatever_is_skipped(dtype):
    class WarmUp(Module):
        def on_train_batch_start(self, *_):
            self.optimizers().priorities = {"b": 1 + self.global_step}

    module = WarmUp(skipped={1}, solver="sum", lam=0)
    trainer = fit(module, micro_batches(2), accumulate_grad_batches=2, **precision(dtype))
    assert trainer.optimizers[0].report.effective_weights.tolist() == [1, STEPS]


@pytest.mark.parametrize(
    "shape",
    [
        lambda losses: list(losses.values()),
        lambda losses: torch.stack(list(losses.values())),
        lambda losses: {"loss": losses, "note": "kept"},
    ],
)
def test_other_shapes_of_losses(shape):
    assert_same(fit(returning(shape), batches()).optimizers[0], expected())


def test_a_subclass_gets_its_parents_losses():
    class Swapping(Module):
        @combine_losses
        def training_step(self, batch, batch_idx):
            return {**super().training_step(batch, batch_idx), "b": self.net(*batch)["b"]}

    assert_same(fit(Swapping(), batches()).optimizers[0], expected())


def test_hooks_get_the_sum_and_the_extras():
    module, seen = returning(lambda losses: {"loss": losses, "note": "kept"}), []
    module.on_train_batch_end = lambda outputs, *_: seen.append(outputs)
    fit(module, batches())
    assert seen[-1] == {"loss": pytest.approx(expected().report.losses.sum()), "note": "kept"}


def test_each_step_logs_its_own_losses_and_weights(tmp_path):
    module, reports = Module(skipped={3}), []
    module.on_train_batch_end = lambda *_: reports.append(module.optimizers().report)
    rows = logged_steps(tmp_path, module, micro_batches(2), accumulate_grad_batches=2)
    assert len(rows) == STEPS
    for row, report in zip(rows, reports[1::2], strict=True):
        found = [float(row[key]) for key in ("loss/a", "loss/b", "weight/a", "weight/b")]
        assert found == pytest.approx([*report.losses, *report.effective_weights])


def test_a_validation_step_can_call_the_training_step():
    class Validated(Module):
        def validation_step(self, batch, batch_idx):
            self.log("sum", self.training_step(batch, batch_idx))

    module, data = Validated(), DataLoader(batches()[:1], batch_size=None)
    trainer = L.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    (found,) = trainer.validate(module, data, verbose=False)
    assert found["sum"] == pytest.approx(sum(module.net(*batches()[0]).values()).item())


def test_the_learning_rate_finder_leaves_no_trace(tmp_path):
    class Finder(L.callbacks.LearningRateFinder):
        def on_fit_start(self, trainer, module):
            self.lr_find(trainer, module)

    finder = Finder(num_training_steps=6, early_stop_threshold=None, update_attr=False)
    options = {"callbacks": [finder], "accumulate_grad_batches": 2, "max_epochs": 3}
    module = Module(skipped={3})
    rows = logged_steps(tmp_path, module, micro_batches(2), default_root_dir=tmp_path, **options)
    assert len(finder.optimal_lr.results["lr"]) > 1

    options["callbacks"] = []
    without = fit(Module(skipped={3}), micro_batches(2), **options).optimizers[0]
    assert_same(module.trainer.optimizers[0], without)
    assert float(rows[-1]["loss/a"]) == pytest.approx(without.report.losses[0])


def test_several_optimizers_under_a_scheduler(tmp_path):
    def configured(net):
        trunk = torch.nn.ModuleList([net.first, net.second])
        opt = msoo([sgd(trunk), torch.optim.Adam(net.heads.parameters(), lr=0.01)])
        return opt, torch.optim.lr_scheduler.ExponentialLR(opt, 0.5)

    class Scheduled(Module):
        def configure_optimizers(self):
            opt, scheduler = configured(self.net)
            return [opt], [{"scheduler": scheduler, "interval": "step"}]

    opt, scheduler = configured(net := build())
    for batch in batches():
        opt.step(net(*batch))
        scheduler.step()
    module, options = Scheduled(), {"accumulate_grad_batches": 2, "gradient_clip_val": None}
    rows = logged_steps(tmp_path, module, micro_batches(2), **options)
    assert_same(module.trainer.optimizers[0], opt)
    assert float(rows[-1]["weight/b"]) == pytest.approx(opt.report.effective_weights[1], rel=1e-4)


def test_lbfgs():
    def lbfgs(model):
        return MSOO(torch.optim.LBFGS(model.parameters(), max_iter=3))

    module, opt = Module(), lbfgs(net := build())
    module.configure_optimizers = lambda: lbfgs(module)
    opt.step(lambda: net(*batches()[0]))
    assert_same(fit(module, batches()[:1], gradient_clip_val=None).optimizers[0], opt)


def test_resume_is_bit_for_bit(tmp_path):
    whole = fit(Module(solver="famo"), batches(), max_epochs=2)
    fit(Module(solver="famo"), batches()).save_checkpoint(tmp_path / "last.ckpt")
    resumed = fit(Module(solver="famo"), batches(), tmp_path / "last.ckpt", max_epochs=2)
    assert_unchanged(resumed.optimizers[0], snapshot(whole.optimizers[0]))


@on_ranks(2)
@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
@pytest.mark.slow
def test_two_processes(dtype):
    options = {"strategy": "ddp", "devices": 2, "use_distributed_sampler": False}
    with warnings.catch_warnings():
        warnings.simplefilter("error", GradcombineWarning)
        trainer = fit(
            Module(), micro_batches(2), accumulate_grad_batches=2, **options, **precision(dtype)
        )
    assert_right(trainer.optimizers[0], expected(dtype), PRECISIONS[dtype])


@on_ranks(2)
def test_one_process_skips_with_none_for_each_loss():
    class Skipping(Module):
        @combine_losses
        def training_step(self, batch, batch_idx):
            return dict.fromkeys("ab") if self.global_rank else self.net(*batch)

    options = {"strategy": "ddp", "devices": 2, "use_distributed_sampler": False}
    halved = bare(clip=CLIP, losses=lambda net, *batch: divided(net(*batch), 2))
    assert_right(fit(Skipping(), batches(), **options).optimizers[0], halved)


@pytest.mark.parametrize("shape", [lambda total: total, lambda total: {"loss": total}])
def test_a_sum_is_refused(shape):
    with pytest.raises(TypeError, match="In place of their sum"):
        fit(returning(lambda losses: shape(sum(losses.values()))), batches())


def test_a_plain_optimizer_is_refused():
    module = Module()
    module.configure_optimizers = lambda: sgd(module)
    with pytest.raises(TypeError, match=r"a plain SGD\. Wrap it"):
        fit(module, batches())


def test_manual_optimization_is_refused():
    module = Module()
    module.automatic_optimization = False
    with pytest.raises(RuntimeError, match="Under manual optimization remove it"):
        fit(module, batches())


def test_manual_optimization_uses_lightnings_scaler():
    class Manual(Plain):
        def __init__(self):
            super().__init__()
            self.automatic_optimization = False

        def configure_optimizers(self):
            return msoo(sgd(self), max_grad_norm=CLIP)

        def training_step(self, batch):
            opt = self.optimizers()
            opt.backward(self.net(*batch))
            opt.step()
            opt.zero_grad()

    trainer = fit(Manual(), batches(), **precision(torch.float16))
    assert_same(trainer.optimizers[0], expected(torch.float16), PRECISIONS[torch.float16])


def test_an_epochs_short_last_step_does_not_dilute_a_limit():
    class Limited(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.x = torch.nn.Parameter(torch.zeros(1))

        def configure_optimizers(self):
            return MSOO(torch.optim.SGD([self.x], 0.1), "sum", 0, limits={"size": 1})

        @combine_losses
        def training_step(self, batch):
            return {"far": (self.x - 3) ** 2, "size": self.x**2}

    settings = {"accumulate_grad_batches": 2, "gradient_clip_val": None, "max_epochs": 100}
    fit(module := Limited(), [torch.zeros(1)] * 3, **settings)
    assert module.x.item() == pytest.approx(1, abs=0.03)
