import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gradcombine import MSOO
from tests.topicmodels.planted import planted_corpus
from topicmodels import ECRTM, Corpus, Model, train

CORPUS = planted_corpus(21)


class Tiny(nn.Module):
    """Not a topic model: the trainer must need nothing but named losses."""

    def __init__(self, edit=lambda losses, call: losses):
        super().__init__()
        self.layer = nn.Linear(48, 48, dtype=torch.float64)
        self.edit, self.batches = edit, []

    def forward(self, batch):
        assert self.training
        self.batches.append(batch)
        error = self.layer(batch.dense()) - batch.dense()
        losses = {"fit": error.square().mean(), "size": self.layer.weight.square().mean()}
        return self.edit(losses, len(self.batches))


def test_a_users_model_trains_as_a_plain_module_does():
    class Mine(Model):
        def __init__(self, inner):
            super().__init__(48, 2)
            self.critics = inner  # only the adversarial models' critics have an Adam of their own

        def forward(self, batch):
            return self.critics(batch)

    plain = Tiny()
    mine, start = Mine(copy.deepcopy(plain)), plain.layer.weight.clone()
    for model in (plain, mine):
        train(model, CORPUS, epochs=3, batch_size=7)
    assert_close(mine.critics.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert not torch.equal(plain.layer.weight, start)


@pytest.mark.parametrize(
    "options",
    [{"solver": None}, {}, {"solver": "mgda", "lam": 0.6}, {"refresh": 3, "normalize": True}],
    ids=str,
)
def test_training_equals_a_loop_written_out(options):
    model = Tiny()
    twin = copy.deepcopy(model)
    training = train(model, CORPUS, epochs=5, batch_size=7, lr=0.01, halve_lr_every=2, **options)

    adam = torch.optim.Adam(twin.parameters(), lr=0.01)
    optimizer = adam if options == {"solver": None} else MSOO(adam, **options)
    fits = []
    for step, batch in enumerate(model.batches):
        adam.param_groups[0]["lr"] = 0.01 / 2 ** (step // 6)
        losses = twin(batch)
        fits.append(losses["fit"].item())
        if optimizer is adam:
            adam.zero_grad()
            sum(losses.values()).backward()
            adam.step()
        else:
            optimizer.step(losses)

    assert_close(model.state_dict(), twin.state_dict())
    assert_close(training.losses["fit"], np.reshape(fits, (5, 3)).mean(axis=1))
    assert not model.training


@pytest.mark.parametrize(
    ("batch_size", "sizes"), [(10, [10, 11]), (20, [21]), (19, [19, 2]), (7, [7] * 3), (99, [21])]
)
def test_every_document_is_seen_once_and_never_alone(batch_size, sizes):
    model = Tiny()
    train(model, CORPUS, epochs=1, batch_size=batch_size)
    assert [len(batch) for batch in model.batches] == sizes
    assert sorted(torch.cat([batch.documents for batch in model.batches])) == list(range(21))


def test_empty_documents_are_left_out():
    counts = CORPUS.counts.toarray()
    counts[3:] = 0
    counts[1] = 0
    model = Tiny()
    train(model, Corpus(counts, CORPUS.vocabulary), epochs=1)
    assert sorted(model.batches[0].documents) == [0, 2]


def test_the_seed_decides_everything_and_torchs_generator_is_left_alone():
    def fit(seed):
        torch.rand(1)
        before = torch.get_rng_state()
        model = ECRTM.from_corpus(CORPUS, 3, hidden_size=8, dropout=0.2)
        train(model, CORPUS, epochs=2, batch_size=10, seed=seed)
        assert torch.equal(torch.get_rng_state(), before)
        return model.topic_word_scores()

    assert torch.equal(fit(0), fit(0))
    assert not torch.equal(fit(0), fit(1))


def test_on_step_sees_each_report_and_may_evaluate_the_model():
    model, seen = Tiny(), []

    def record(step):
        report = step.optimizer.report
        assert dict(zip(report.names, report.losses, strict=True)) == step.losses
        seen.append((step.epoch, step.index))
        model.eval()

    train(model, CORPUS, epochs=2, batch_size=10, on_step=record)
    assert seen == [(0, 0), (0, 1), (1, 2), (1, 3)]


@pytest.mark.parametrize("solver", [None, "fairgrad"])
def test_a_loss_may_be_switched_on_later(solver):
    model = Tiny(lambda losses, call: losses if call > 1 else losses | {"size": None})
    losses = train(model, CORPUS, solver=solver, epochs=2).losses
    assert np.isnan(losses["size"]).tolist() == [True, False]


@pytest.mark.parametrize("solver", [None, "fairgrad"])
def test_a_nan_loss_is_named_and_changes_no_parameter(solver):
    model = Tiny(lambda losses, call: losses | {"size": losses["size"] * torch.nan})
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(FloatingPointError, match="'size'"):
        train(model, CORPUS, solver=solver)
    assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_progress_bar_counts_every_step(capsys):
    train(Tiny(), CORPUS, epochs=2, batch_size=10, progress="Fitting")
    assert "Fitting: 100%" in (shown := capsys.readouterr().err)
    assert "4/4" in shown


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"batch_size": 1}, ValueError, "batch_size"),
        ({"epochs": 0}, ValueError, "epochs"),
        ({"lr": -1}, ValueError, "lr"),
        ({"seed": None}, ValueError, "seed"),
        ({"solver": "fairgard"}, ValueError, "fairgrad"),
        ({"solver": None, "lam": 0.5}, TypeError, "plain sum, which has no option lam"),
        ({"epoch": 3}, TypeError, "epoch"),
        ({"corpus": CORPUS.counts}, TypeError, "must be a Corpus"),
        ({"corpus": Corpus([[1], [0]], ["a"])}, ValueError, "at least 2 documents"),
        ({"model": Tiny(lambda losses, _: losses["fit"])}, TypeError, "dict of named losses"),
        ({"model": Tiny(lambda losses, _: {"fit": 1.0})}, TypeError, "'fit' must be a tensor"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        train(**{"model": Tiny(), "corpus": CORPUS} | options)


def test_weights_are_each_epochs_mean_of_the_reported_ones():
    reported = []

    def record(step):
        reported.append(step.optimizer.report.effective_weights)

    weights = train(Tiny(), CORPUS, epochs=2, batch_size=7, on_step=record).weights
    assert_close(np.array([*weights.values()]).T, np.reshape(reported, (2, 3, 2)).mean(axis=1))
    assert train(Tiny(), CORPUS, solver=None, epochs=2).weights["size"].tolist() == [1, 1]
    assert np.isnan(train(Tiny(), CORPUS, solver="graddrop", epochs=1).weights["size"]).all()


def test_each_batch_carries_the_clock_and_its_documents_vectors():
    model, vectors = Tiny(), np.arange(21.0)[:, None]
    corpus = Corpus(CORPUS.counts, CORPUS.vocabulary, document_vectors=vectors)
    train(model, corpus, epochs=2, batch_size=10)
    assert [batch.clock for batch in model.batches] == [(0, 0, 4), (0, 1, 4), (1, 2, 4), (1, 3, 4)]
    assert all(b.vectors.flatten().tolist() == b.documents.tolist() for b in model.batches)
