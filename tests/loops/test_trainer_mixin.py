"""The Transformers Trainer, with `MSOOMixin`, takes the bare loop's steps."""

import copy
import math
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import default_collate

from gradcombine import MSOO, FairGrad, group_losses
from gradcombine.integrations.transformers import MSOOMixin
from tests.loops.frameworks import PRECISIONS, examples, expected
from tests.loops.problem import (
    BATCH,
    CLIP,
    STEPS,
    Net,
    assert_same,
    assert_unchanged,
    batches,
    build,
    msoo,
    part,
    sgd,
    snapshot,
)
from tests.loops.ranks import assert_right, on_ranks
from tests.loops.test_transformers import in_precision, training_arguments, transformers

pytestmark = pytest.mark.filterwarnings("error::gradcombine.GradcombineWarning")
SGD = (torch.optim.SGD, {"lr": 0.05, "momentum": 0.9})


class Model(Net):
    """Takes any keywords, like most pretrained models, and returns its losses under "loss"."""

    def forward(self, x, labels=None, **unused):
        logits = torch.cat([head(self.features(x)) for head in self.heads.values()], dim=1)
        if labels is None:
            return {"logits": logits}
        return self.packed(super().forward(x, labels), logits)

    def packed(self, losses, logits):
        return {"loss": losses, "logits": logits}


class Summing(Model):
    def packed(self, losses, logits):
        return {"loss": sum(losses.values()), **losses, "logits": logits}


class WithoutTotal(Model):
    def packed(self, losses, logits):
        return {**losses, "logits": logits}


class Tupled(Model):
    def packed(self, losses, logits):
        return losses, logits


class OnlyFirst(Model):
    def packed(self, losses, logits):
        return {"loss": {"a": losses["a"]}, "logits": logits}


@dataclass
class Output(transformers.utils.ModelOutput):
    loss: torch.Tensor | None = None
    a: torch.Tensor | None = None
    b: torch.Tensor | None = None
    logits: torch.Tensor | None = None


class Pretrained(Summing):
    def packed(self, losses, logits):
        return Output(**super().packed(losses, logits))


class Counting(Model):
    """Divides by the labels of the whole step, on all ranks, as a language model does."""

    def forward(self, x, labels, num_items_in_batch=None, **unused):
        outputs = super().forward(x, labels)
        share = labels.numel() / num_items_in_batch
        return {**outputs, "loss": {name: loss * share for name, loss in outputs["loss"].items()}}


def errors(logits, labels):
    squares = (logits - labels).square()
    return {"a": squares[:, :1].mean(), "b": squares[:, 1:].mean()}


def counted_errors(outputs, labels, num_items_in_batch):
    share = labels.numel() / num_items_in_batch
    return {name: loss * share for name, loss in errors(outputs["logits"], labels).items()}


class Trainer(MSOOMixin, transformers.Trainer):
    pass


class Scaled(Trainer):
    loss_is_scaled_for_ga = True


class OwnLoss(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        outputs = model(inputs["x"])
        losses = errors(outputs["logits"], inputs["labels"])
        return (losses, outputs) if return_outputs else losses


class MixinInFront(MSOOMixin, OwnLoss):
    pass


class MixinBehind(Trainer):
    """Its methods come before the mixin's, and do not call super()."""

    compute_loss = OwnLoss.compute_loss

    def create_optimizer(self, model=None):
        self.optimizer = self.optimizer or sgd(self.model)


class OneMoreLoss(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **keywords):
        first, outputs = super().compute_loss(model, inputs, True, **keywords)
        losses = {**first, "b": errors(outputs["logits"], inputs["labels"])["b"]}
        return (losses, outputs) if return_outputs else losses


class Logging(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **keywords):
        loss, outputs = super().compute_loss(model, inputs, True, **keywords)
        assert loss.item() == pytest.approx((outputs.a + outputs.b).item())
        loss = 4 * loss / 4
        return (loss, outputs) if return_outputs else loss


# Each is a trainer's class, a model's class and the trainer's keywords.
WAYS = {
    "under loss": (Trainer, Model, {}),
    "first of a tuple": (Trainer, Tupled, {}),
    "by name": (Trainer, Summing, {"msoo_losses": ["a", "b"]}),
    "by name with no total": (Trainer, WithoutTotal, {"msoo_losses": ["a", "b"]}),
    "by function": (Trainer, Summing, {"msoo_losses": lambda out: {k: out[k] for k in "ab"}}),
    "compute_loss_func": (Trainer, Model, {"compute_loss_func": counted_errors}),
    "num_items_in_batch": (Scaled, Counting, {}),
    "a library's compute_loss": (MixinInFront, Model, {}),
    "own compute_loss": (MixinBehind, Model, {}),
    "added to super's": (OneMoreLoss, OnlyFirst, {}),
    "scaled and logged on the way": (Logging, Pretrained, {"msoo_losses": ["a", "b"]}),
}


def trainer(folder, kind=Trainer, model=Model, keywords=None, dtype=None, count=2, **settings):
    given = {
        "model": model and build(model),
        "train_dataset": examples(),
        "optimizer_cls_and_kwargs": copy.deepcopy(SGD),
        "msoo_options": {"solver": FairGrad(alpha=2)},
        **(keywords or {}),
    }
    arguments = training_arguments(folder, dtype, count, **settings)
    return in_precision(kind(args=arguments, **given), dtype)


def trained(*arguments, checkpoint=None, **options):
    made = trainer(*arguments, **options)
    made.train(checkpoint)
    return made


def assert_like(made, wanted, tolerance=1e-5):
    """The Trainer groups its parameters by weight decay, so compare them in the model's order."""
    assert_same(in_order(made), wanted, tolerance)


def in_order(made):
    groups = [{"params": list(made.model.parameters())}]
    return SimpleNamespace(param_groups=groups, report=made.msoo.report)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("dtype", PRECISIONS, ids=str)
@pytest.mark.slow
def test_accumulation_clipping_and_precision(tmp_path, dtype, count):
    assert_like(trained(tmp_path, dtype=dtype, count=count), expected(dtype), PRECISIONS[dtype])


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_hand_over_losses_trains_evaluates_and_predicts(tmp_path, way):
    def compute_metrics(found):
        return {"error": ((found.predictions - found.label_ids) ** 2).mean()}

    kind, model, keywords = WAYS[way]
    keywords = {**keywords, "compute_metrics": compute_metrics}
    made, few = trained(tmp_path, kind, model, keywords), examples()[:16]
    assert_like(made, expected())

    before, batch = snapshot(made.msoo), default_collate(few)
    logits = Model.forward(made.model, batch["x"])["logits"].detach()
    total, metrics = sum(errors(logits, batch["labels"]).values()), made.evaluate(few)
    assert metrics["eval_loss"] == pytest.approx(total.item(), rel=1e-5)
    assert metrics["eval_error"] == pytest.approx((logits - batch["labels"]).square().mean().item())
    torch.testing.assert_close(torch.tensor(made.predict(few).predictions), logits)
    assert_unchanged(made.msoo, before)


@pytest.mark.parametrize("name", ["a", "b"])
def test_evaluation_logs_each_loss_and_one_can_select_the_best_checkpoint(tmp_path, name):
    few = examples()[:11]  # The last batch is short.
    settings = {
        "eval_strategy": "steps",
        "eval_steps": 1,
        "save_strategy": "steps",
        "save_steps": 1,
    }
    settings |= {"metric_for_best_model": f"{name}_loss", "load_best_model_at_end": True}
    made = trained(tmp_path, keywords={"eval_dataset": few}, **settings)
    key = f"eval_{name}_loss"
    logged = [entry[key] for entry in made.state.log_history if key in entry]
    assert len(set(logged)) == STEPS
    actual = made.model(**default_collate(few))["loss"][name].item()
    assert actual == pytest.approx(min(logged), rel=1e-5)


class WithAbsentLoss(Model):
    def packed(self, losses, logits):
        return {"loss": {**losses, "absent": None}, "logits": logits}


def test_evaluation_keeps_a_nan_and_omits_an_absent_loss_in_each_data_set(tmp_path):
    made, clean = trainer(tmp_path, model=WithAbsentLoss), examples()[:11]
    corrupt = [*clean[:-1], {**clean[-1], "x": clean[-1]["x"] * torch.nan}]
    metrics = made.evaluate({"clean": clean, "corrupt": corrupt})
    expected_loss = made.model(**default_collate(clean))["loss"]["a"].item()
    assert metrics["eval_clean_a_loss"] == pytest.approx(expected_loss, rel=1e-5)
    assert math.isnan(metrics["eval_corrupt_a_loss"])
    assert "eval_clean_absent_loss" not in metrics


@on_ranks(2)
@pytest.mark.slow
def test_evaluation_on_two_processes_agrees_with_the_trainers_total(tmp_path):
    metrics = trainer(tmp_path).evaluate(examples()[:11])
    assert metrics["eval_a_loss"] + metrics["eval_b_loss"] == pytest.approx(metrics["eval_loss"])


def test_evaluation_before_training_and_prediction_without_labels(tmp_path):
    made = trainer(tmp_path, model=Summing, keywords={"msoo_losses": ["a", "b"]})
    outputs = made.model(**default_collate(few := examples()[:8]))
    assert made.evaluate(few)["eval_loss"] == pytest.approx(outputs["loss"].item())
    predictions = made.predict([{"x": example["x"]} for example in few]).predictions
    torch.testing.assert_close(torch.tensor(predictions), outputs["logits"].detach())


@pytest.mark.parametrize(
    ("optim", "kind"),
    [("adamw_torch_fused", torch.optim.AdamW), ("rmsprop", torch.optim.RMSprop)],
)
def test_the_arguments_choose_the_optimizer_for_each_new_model(tmp_path, optim, kind):
    keywords = {"model_init": lambda: build(Model), "optimizer_cls_and_kwargs": None}
    settings = {"learning_rate": 0.003, "weight_decay": 0.5, "lr_scheduler_type": "linear"}
    made = trainer(tmp_path, model=None, keywords=keywords, optim=optim, **settings)

    model = build()
    groups = [
        {"params": [p for p in model.parameters() if p.ndim == ndim], "weight_decay": decay}
        for ndim, decay in [(2, 0.5), (1, 0.0)]
    ]
    opt = msoo(kind(groups, lr=0.003))
    scheduler = torch.optim.lr_scheduler.LambdaLR(opt, lambda step: 1 - step / STEPS)
    for batch in batches():
        opt.backward(model(*batch))
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        opt.step()
        opt.zero_grad()
        scheduler.step()
    for _ in range(2):
        made.train()
        assert_same(made.msoo, opt)


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_optimizer_and_a_scheduler_of_your_own(tmp_path, wrapped):
    model = build(Model)
    opt = msoo(sgd(model)) if wrapped else sgd(model)
    scheduler = torch.optim.lr_scheduler.StepLR(opt, STEPS, 0.1)
    keywords = {"model": model, "optimizers": (opt, scheduler), "optimizer_cls_and_kwargs": None}
    made = trained(tmp_path, keywords=keywords | ({"msoo_options": None} if wrapped else {}))
    assert_like(made, expected())
    assert made.msoo.param_groups[0]["lr"] == pytest.approx(0.005)


def test_an_epoch_that_ends_in_the_middle_of_an_accumulation(tmp_path):
    made = trained(tmp_path, keywords={"train_dataset": examples()[: BATCH + BATCH // 2]})
    assert_like(made, expected(data=[batches()[0], part(batches()[1], 0, 2)]))


def test_the_logs_have_means_since_the_last_log(tmp_path):
    made = trained(tmp_path, logging_steps=2)
    last = [entry for entry in made.state.log_history if "loss" in entry][-1]
    reports = [expected(data=batches()[:steps]).report for steps in (3, 4)]
    losses, weights = (
        sum(getattr(report, field) for report in reports) / 2
        for field in ("losses", "effective_weights")
    )
    found = [last[key] for key in ("loss/a", "loss/b", "weight/a", "weight/b", "loss")]
    assert found == pytest.approx([*losses, *weights, losses.sum()], rel=1e-4)


def test_a_field_that_is_none_is_an_absent_loss(tmp_path):
    class WithoutB(Pretrained):
        def packed(self, losses, logits):
            return super().packed({"a": losses["a"]}, logits)

    made = trained(tmp_path, model=WithoutB, keywords={"msoo_losses": ["a", "b"]}, logging_steps=1)
    assert made.msoo.report.present.tolist() == [True, False]
    assert [key for key in made.state.log_history[0] if "/" in key] == ["loss/a", "weight/a"]


def test_a_callback_schedules_the_priorities(tmp_path):
    class WarmUp(transformers.TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            made.msoo.priorities = {"b": 1 + state.global_step}

    keywords = {"callbacks": [WarmUp()], "msoo_options": {"solver": "sum", "lam": 0}}
    made = trainer(tmp_path, keywords=keywords, logging_steps=1)
    made.train()
    assert [entry["weight/b"] for entry in made.state.log_history[:-1]] == [1, 2, 3, 4]


def test_losses_that_data_parallel_gathers(tmp_path):
    class OnTwoDevices(Model):
        def forward(self, x, labels):
            halves = [Net.forward(self, *part((x, labels), index, 2)) for index in range(2)]
            return {"loss": {name: torch.stack([half[name] for half in halves]) for name in "ab"}}

    class TwoDevices(transformers.TrainingArguments):
        n_gpu = 2

    arguments = training_arguments(tmp_path, kind=TwoDevices, per_device_train_batch_size=12)
    model = build(OnTwoDevices)
    made = Trainer(model, arguments, train_dataset=examples(), optimizers=(msoo(sgd(model)), None))
    made.train()
    assert isinstance(made.model_wrapped, torch.nn.DataParallel)
    assert_like(made, expected())


@pytest.mark.parametrize("failing", ["forward", "backward"])
@pytest.mark.slow
def test_auto_find_batch_size_starts_afresh(tmp_path, failing):
    """Memory runs out in the second micro-batch, and the Trainer goes from 14 rows to 12."""
    made, calls = trainer(tmp_path, auto_find_batch_size=True, per_device_train_batch_size=14), []

    def run_out(*_):
        calls.append(None)
        if len(calls) == (2 if failing == "forward" else 3):
            raise RuntimeError("CUDA out of memory.")

    if failing == "forward":
        made.model.register_forward_hook(run_out)
    else:
        made.model.first.weight.register_hook(run_out)
    made.train()
    assert made.state.train_batch_size == 12
    assert_like(made, expected())


def test_resume_is_bit_for_bit(tmp_path):
    famo = {"msoo_options": {"solver": "famo"}}
    whole = trained(tmp_path, keywords=famo, save_strategy="steps", save_steps=2)
    resumed = trained(tmp_path, keywords=famo, checkpoint=str(tmp_path / "checkpoint-2"))
    assert_unchanged(resumed.msoo, snapshot(whole.msoo))


@on_ranks(2)
@pytest.mark.parametrize("way", ["by name", "compute_loss_func", "num_items_in_batch"])
@pytest.mark.slow
def test_two_processes(tmp_path, way):
    made = trained(tmp_path, *WAYS[way])
    assert made.accelerator.num_processes == 2
    assert_right(in_order(made), expected())


def test_detr_with_grouped_losses(tmp_path):
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    sizes = {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "num_queries": 3}
    config = transformers.DetrConfig(
        backbone_config=backbone, encoder_layers=1, decoder_layers=2, auxiliary_loss=True,
        dropout=0.0, **sizes,
    )  # fmt: skip
    model = transformers.DetrForObjectDetection(config)
    twin = copy.deepcopy(model).train()
    target = {"class_labels": torch.tensor([1]), "boxes": torch.tensor([[0.5, 0.4, 0.2, 0.3]])}
    images = list(torch.rand(4, 3, 16, 16))

    def collate(images):
        return {"pixel_values": torch.stack(images), "labels": [target] * len(images)}

    def losses(outputs):
        groups = {"class": "loss_ce*", "box": "loss_bbox*", "overlap": "loss_giou*"}
        return group_losses(outputs.loss_dict, groups, weights={"loss_bbox*": 5, "loss_giou*": 2})

    keywords = {"model": model, "train_dataset": images, "data_collator": collate}
    keywords["msoo_losses"] = losses
    made = trained(tmp_path, keywords=keywords, per_device_train_batch_size=2, max_grad_norm=0)

    opt, outputs = msoo(sgd(twin)), [twin(**collate(images[at : at + 2])) for at in (0, 2)]
    first, second = map(losses, outputs)
    opt.step({name: (first[name] + second[name]) / 2 for name in first})
    assert_like(made, opt, 1e-4)
    assert opt.report.losses.sum() == pytest.approx(sum(out.loss.item() for out in outputs) / 2)


class SumsItself(Trainer):
    def compute_loss(self, model, inputs, **_):
        return sum(model(**inputs)["loss"].values())


class AddsATerm(Trainer):
    def compute_loss(self, model, inputs, **_):
        return model.first.weight.square().sum() + super().compute_loss(model, inputs)


class OwnStep(Trainer):
    def training_step(self, model, inputs, num_items_in_batch=None):
        self.accelerator.backward(total := sum(model(**inputs)["loss"].values()))
        return total.detach()


class AssignsToTheWrapper(transformers.TrainerCallback):
    def on_step_begin(self, args, state, control, optimizer, **_):
        optimizer.priorities = {"b": 2}


@pytest.mark.parametrize(
    ("way", "error", "cure"),
    [
        ((Trainer, Summing), TypeError, "msoo_losses="),
        ((SumsItself, Model), TypeError, "Return a dict of them from compute_loss"),
        ((AddsATerm, Model), TypeError, "a name of its own"),
        ((OwnStep, Model), RuntimeError, "backpropagate what self.compute_loss"),
        ((Trainer, Counting), TypeError, "loss_is_scaled_for_ga = True"),
        ((Trainer, Summing, {"msoo_losses": ["a", "c"]}), ValueError, r"names \['c'\].*'logits'"),
        ((Trainer, Summing, {"msoo_losses": lambda out: out["a"]}), TypeError, "return a dict"),
        ((Trainer, Model, {"callbacks": [AssignsToTheWrapper]}), AttributeError, "msoo.priorities"),
    ],
)
def test_a_mistake_names_its_cure_before_any_update(tmp_path, way, error, cure):
    made = trainer(tmp_path, *way)
    with pytest.raises(error, match=cure):
        made.train()
    torch.testing.assert_close(made.model.state_dict(), build().state_dict(), rtol=0, atol=0)


def test_mistakes_in_setting_up(tmp_path):
    with pytest.raises(TypeError, match="Put it first"):
        type("Backwards", (transformers.Trainer, MSOOMixin), {})
    with pytest.raises(ValueError, match="optim='lomo' uses up the gradients"):
        trainer(tmp_path, optim="lomo")
    with pytest.raises(AttributeError, match="msoo_options"):
        trainer(tmp_path).msoo.priorities = {"b": 2}

    model = build(Model)
    given = {"model": model, "optimizers": (MSOO(sgd(model)), None)}
    with pytest.raises(ValueError, match="an MSOO already"):
        trained(tmp_path, keywords={**given, "optimizer_cls_and_kwargs": None})
