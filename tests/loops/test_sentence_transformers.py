"""sentence-transformers' trainer, which sums a loss's dict itself, with `MSOOMixin`."""

import pytest
import torch
import torch.distributed as dist

from gradcombine import FairGrad
from gradcombine.integrations.transformers import MSOOMixin
from tests.loops.problem import assert_same, divided, msoo, sgd
from tests.loops.ranks import assert_right, on_ranks
from tests.loops.test_trainer_mixin import in_order
from tests.loops.test_transformers import training_arguments, transformers

st = pytest.importorskip("sentence_transformers")
datasets = pytest.importorskip("datasets")
losses = pytest.importorskip("sentence_transformers.sentence_transformer.losses")
pytestmark = pytest.mark.filterwarnings("error::gradcombine.GradcombineWarning")

WORDS = ["red", "green", "blue", "cat", "dog", "fish", "runs", "sleeps"]
PAIRS = {
    column: [f"{WORDS[(row + shift) % 8]} {WORDS[(row // 2 + 3 * shift) % 8]}" for row in range(16)]
    for shift, column in enumerate(["anchor", "positive"])
}


class Trainer(MSOOMixin, st.SentenceTransformerTrainer):
    def get_batch_sampler(self, dataset, batch_size, drop_last, **_):
        return torch.utils.data.BatchSampler(range(len(dataset)), batch_size, drop_last)


class TwoLosses(torch.nn.Module):
    def __init__(self, model, cached=False):
        super().__init__()
        self.model = model
        if cached:
            self.ranking = losses.CachedMultipleNegativesRankingLoss(model, mini_batch_size=2)
        else:
            self.ranking = losses.MultipleNegativesRankingLoss(model)

    def forward(self, features, labels):
        first = self.model(dict(features[0]))["sentence_embedding"]
        return {
            "ranking": self.ranking(features, labels),
            "size": (first[:, 0] - 1).square().mean(),
        }


def tiny_model(folder):
    torch.manual_seed(0)
    folder = folder / "model"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=8, intermediate_size=8, num_hidden_layers=1,
        num_attention_heads=2, hidden_dropout_prob=0, attention_probs_dropout_prob=0,
        initializer_range=0.5,
    )  # fmt: skip
    if not (dist.is_initialized() and dist.get_rank()) and not folder.exists():
        vocabulary = {word: number for number, word in enumerate(words)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
        transformers.BertModel(config).save_pretrained(folder)
    if dist.is_initialized():
        dist.barrier()
    return st.SentenceTransformer(str(folder), device="cpu", local_files_only=True)


def trainer(folder, loss, kind=Trainer, count=2, data=None, **settings):
    settings |= {"per_device_train_batch_size": 4, "max_grad_norm": 0, "logging_steps": 1}
    arguments = training_arguments(
        folder, count=count, kind=st.SentenceTransformerTrainingArguments, **settings
    )
    model = tiny_model(folder)
    return kind(
        model,
        arguments,
        data or datasets.Dataset.from_dict(PAIRS),
        loss=loss(model),
        optimizer_cls_and_kwargs=(torch.optim.SGD, {"lr": 0.05, "momentum": 0.9}),
        msoo_options={"solver": FairGrad(alpha=2)},
    )


def expected(folder):
    """The bare loop, with no gradient cache: two steps of two micro-batches."""
    model = tiny_model(folder)
    opt, loss = msoo(sgd(model), process_group=False), TwoLosses(model)
    for start in range(0, 16, 4):
        features = [model.preprocess(texts[start : start + 4]) for texts in PAIRS.values()]
        (opt.step if start % 8 else opt.accumulate)(divided(loss(features, None), 2))
    return opt


@pytest.mark.parametrize("cached", [False, True])
def test_a_loss_that_returns_a_dict(tmp_path, cached):
    made, wanted = trainer(tmp_path, lambda model: TwoLosses(model, cached)), expected(tmp_path)
    made.train()
    assert_same(in_order(made), wanted, 1e-4)
    assert abs(wanted.report.effective_weights[0] / wanted.report.effective_weights[1] - 1) > 0.05

    last = made.state.log_history[-2]
    assert last["weight/ranking"] == pytest.approx(wanted.report.effective_weights[0], rel=1e-3)
    assert last["loss/ranking"] == pytest.approx(last["ranking"], abs=1e-3)  # Theirs is rounded.
    metrics = made.evaluate(datasets.Dataset.from_dict(PAIRS))
    logged = made.state.log_history[-1]
    assert metrics["eval_loss"] == pytest.approx(logged["eval_ranking"] + logged["eval_size"], 1e-3)


@pytest.mark.slow
@on_ranks(2)
@pytest.mark.parametrize("cached", [False, True])
def test_two_processes(tmp_path, cached):
    made = trainer(tmp_path, lambda model: TwoLosses(model, cached), count=1)
    made.train()
    assert_right(in_order(made), expected(tmp_path), 1e-4)


def test_a_loss_for_each_data_set(tmp_path):
    class ByDataSet(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, **_):
            name = inputs["dataset_name"]
            named = {**dict.fromkeys(self.loss), name: super().compute_loss(model, inputs)}
            return (named, {}) if return_outputs else named

    def each(model):
        kind = losses.MultipleNegativesRankingLoss
        return {"first": kind(model), "second": kind(model, scale=3)}

    rows = {"first": range(4), "second": range(4, 8)}
    data = {name: datasets.Dataset.from_dict(PAIRS).select(rows[name]) for name in rows}
    settings = {"data": datasets.DatasetDict(data), "multi_dataset_batch_sampler": "round_robin"}
    made = trainer(tmp_path, each, ByDataSet, **settings)
    made.train()

    opt = msoo(sgd(model := tiny_model(tmp_path)))
    features = {name: [model.preprocess(data[name][:][key]) for key in PAIRS] for name in data}
    opt.step({name: loss(features[name], None) / 2 for name, loss in each(model).items()})
    assert_same(in_order(made), opt, 1e-4)


def test_a_single_loss_is_refused(tmp_path):
    with pytest.raises(TypeError, match="from a sentence-transformers loss"):
        trainer(tmp_path, losses.MultipleNegativesRankingLoss).train()


def test_a_term_added_to_their_sum_is_refused(tmp_path):
    class Adding(Trainer):
        def compute_loss(self, model, inputs, **keywords):
            return super().compute_loss(model, inputs, **keywords) + next(model.parameters()).norm()

    with pytest.raises(ValueError, match="difference would be lost"):
        trainer(tmp_path, TwoLosses, Adding).train()
