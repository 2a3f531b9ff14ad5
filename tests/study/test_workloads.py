"""The exact solutions solve their equations, and every planned run can be run."""

import gzip
import json

import numpy as np
import pytest
import torch
from scipy import linalg, sparse

pytest.importorskip("optuna")

from benchmarks.study import generative, pinnacle, pinns, search_job, task_job, topic_job, tuner_job
from benchmarks.study.catalogue import TABLES
from benchmarks.study.records import Records


@pytest.mark.parametrize("kind", [pinns.Helmholtz, pinns.Kovasznay, pinns.Burgers])
def test_the_exact_solution_makes_every_loss_vanish(kind):
    task = kind()
    untrained = sum(task.losses())
    task.network = task.exact
    assert max(task.losses()) < 1e-6 * untrained


def test_boundary_points_lie_on_all_four_sides():
    points = pinns.Kovasznay().edge(400)
    sides = torch.cat([points == torch.tensor(end) for end in ((-0.5, -0.5), (1.0, 1.5))], dim=1)
    assert sides.any(dim=1).all()
    assert sides.sum(dim=0).min() > 50


@pytest.mark.parametrize("stratified", [True, False])
def test_only_stratified_points_fill_every_slice_of_both_axes(stratified):
    torch.manual_seed(0)
    x, t = pinns.Burgers(stratified).drawn(50).unbind(1)
    filled = [bool(x.histc(50, -1, 1).all()), bool(t.histc(50, 0, 1).all())]
    assert filled == [stratified, stratified]
    assert torch.corrcoef(torch.stack([x, t]))[0, 1].abs() < 0.5


@pytest.mark.parametrize("task", ["multi-mnist", "sarcos", "yeast"])
def test_training_carries_over_to_both_held_out_splits(task, data_dir):
    settings = {"task": task, "lr": 0.01, "training": {"solver": None}}
    before, after = (task_job.run(data_dir, settings | {"steps": n}, 0) for n in (0, 100))
    assert all(after[split] < 0.8 * before[split] for split in ("validation", "test"))
    assert after["validation"] != after["test"]


def test_a_grid_weight_undoes_a_scaled_loss(tmp_path):
    settings = {"task": "helmholtz", "steps": 5, "lr": 0.01, "training": {"solver": None}}
    undone = settings | {"scale": 1024, "training": {"solver": None, "first_weight": 1 / 1024}}
    plain = task_job.run(tmp_path, settings, 0)
    assert task_job.run(tmp_path, undone, 0) == plain
    assert task_job.run(tmp_path, settings | {"scale": 1 / 1024}, 0) != plain


def test_the_features_are_the_last_hidden_layer_of_every_batch(tmp_path):
    training = {"solver": "fairgrad", "features": True}
    settings = {"task": "helmholtz", "steps": 3, "lr": 0.01, "training": training}
    loop = task_job.Loop(tmp_path, settings, 0)
    for _ in range(2):
        (_, boundary), (inside, edge) = loop.losses_and_features()
    assert (inside.shape, edge.shape) == ((128, 32), (64, 32))
    assert boundary == loop.task.network[-1](edge).square().mean()
    with pytest.raises(ValueError, match="differentiate the network by its inputs"):
        task_job.run(tmp_path, settings, 0)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["few-labels", "side-tasks", "bad-labels", "vae", "census"])
def test_training_lowers_the_error_that_a_search_sees(task, data_dir):
    settings = {"task": task, "lr": 0.01, "training": {"solver": None}}
    before, after = (task_job.run(data_dir, settings | {"steps": n}, 0) for n in (0, 300))
    assert all(after[split] < before[split] for split in ("validation", "test"))
    assert after["validation"] != after["test"]


@pytest.mark.slow
def test_coherent_topics_score_well_only_if_they_differ(data_dir):
    """Untrained topics are coherent already, as each is a neighbourhood of the word vectors."""
    task = generative.Topics(data_dir)
    assert task.error("validation") < 0.85
    task.model.topic_embeddings.data[1:] = task.model.topic_embeddings.data[0]
    assert task.error("validation") > 0.95


@pytest.mark.parametrize("kind", [pinnacle.Poisson, pinnacle.Cavity])
def test_the_simulations_meet_the_boundary_conditions_that_we_train_on(kind, data_dir):
    task = kind(data_dir)
    nodes = torch.cat(list(task.nodes.values()))

    def nearest(points):
        return nodes[torch.cdist(points.detach(), nodes[:, :2]).argmin(dim=1), 2:]

    # The cube adds nothing, but gives the equation something to differentiate.
    task.network = lambda points: nearest(points) + 0 * points.sum(dim=1, keepdim=True) ** 3
    assert max(task.losses()) < 0.01 < nodes[:, 2].var()


def test_the_frechet_distance_is_that_of_its_definition():
    first, second = torch.randn(50, 3) @ torch.randn(3, 3), torch.randn(60, 3) + 1
    one, other = np.cov(first.T.numpy()), np.cov(second.T.numpy())
    shift = (first.mean(dim=0) - second.mean(dim=0)).square().sum().item()
    expected = shift + np.trace(one + other - 2 * linalg.sqrtm(one @ other).real)
    assert generative.frechet_distance(first, second) == pytest.approx(expected, rel=1e-4)


def test_the_tuner_starts_from_the_plain_sum_and_records_what_its_weights_give(tmp_path):
    settings = {"task": "helmholtz", "steps": 3, "lr": 0.01}
    trials = tuner_job.run(tmp_path, settings | {"trials": 2}, 1)
    for trial, extra in enumerate([{}, {"factors": trials["weights"][1]}]):
        again = task_job.run(tmp_path, settings | {"training": {"solver": None} | extra}, 1)
        assert again == {split: trials[split][trial] for split in again}


def test_a_search_counts_its_steps_and_sees_no_test_data(tmp_path, monkeypatch):
    seen, error = [], pinns.Pinn.error
    monkeypatch.setattr(pinns.Pinn, "error", lambda task, *a: seen.append(a) or error(task, *a))
    settings = {"task": "helmholtz", "steps": 20, "lr": 0.01, "budget": 2, "validated_on": 9}
    found = search_job.run(tmp_path, settings | {"training": {"solver": "sum", "lam": 0}}, 1)
    assert found["runs"] == 2
    assert seen == [("validation", 9)] * 3 + [("test",)]


def planned_topic_runs():
    """Return one short run for each model, set of options and way to train."""
    short = {"corpus": "tiny", "topics": 16, "schedule": {"epochs": 3, "batch_size": 40}}
    records = Records()
    runs = [row.runs[0] for table in TABLES.values() for row in table.plan(records)]
    settings = [run.settings | short for run in runs if run.job == "topics"]
    return list({json.dumps(each, sort_keys=True): each for each in settings}.values())


@pytest.mark.slow
def test_every_planned_topic_run_gives_its_scores(tmp_path):
    rng = np.random.default_rng(0)
    words = [f"word{a}{b}" for a in "abcdefgh" for b in "abcdefgh"]
    folder = tmp_path / "topmost" / "tiny"
    (folder / "with_bert").mkdir(parents=True)
    (folder / "vocab.txt").write_text("\n".join(words))
    (folder / "train_labels.txt").write_text("0\n1\n" * 40)
    sparse.save_npz(folder / "train_bow.npz", sparse.csr_array(rng.poisson(0.5, (80, 64))))
    sparse.save_npz(folder / "word_embeddings.npz", sparse.csr_array(rng.normal(size=(64, 8))))
    np.savez(folder / "with_bert" / "train_bert.npz", rng.normal(size=(80, 8)))
    (tmp_path / "reference").mkdir()
    with gzip.open(tmp_path / "reference" / "enwiki_2015_leads.txt.gz", "wt") as file:
        file.writelines(" ".join(rng.choice(words, 30)) + "\n" for _ in range(50))

    for settings in planned_topic_runs():
        scores = topic_job.run(tmp_path, settings, 0)
        assert np.isfinite([scores[name] for name in ("td", "nmi", "npmi", "c_p")]).all(), settings


def test_part_of_a_residuals_gradient_bypasses_the_features(tmp_path):
    """This is the cause that the pages give for the harm that features= does to the equations."""
    training = {"solver": "fairgrad", "features": True}
    settings = {"task": "helmholtz", "lr": 0.01, "training": training}
    loop = task_job.Loop(tmp_path, settings, 0)
    first_layer, bypassing, imbalance = loop.task.network[0].weight, [], []
    for loss, features in zip(*loop.losses_and_features(), strict=True):
        whole, there = torch.autograd.grad(loss, [first_layer, features], retain_graph=True)
        (through,) = torch.autograd.grad(features, first_layer, there)
        bypassing.append((whole - through).norm() / whole.norm())
        imbalance.append(there.norm() / whole.norm())
    (residual, boundary), (overstated, usual) = bypassing, imbalance
    assert residual > 0.5
    assert boundary < 1e-5
    assert overstated > 2 * usual
