"""What topicmodels 0.2.0 stored loads, and gives that release's own results."""

import json
import pickle
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import topicmodels
from gradcombine import MSOO
from tests.released import topic_scenarios as topics
from tests.released.archives import (
    assert_matches,
    extract_archive,
    read_expected,
    sample_torch_generator,
    serialize_result,
)
from topicmodels import TopicModel, Vectorizer

ARCHIVE = Path(__file__).with_name("stored-abcd059") / "topics.tar.xz"
EXPECTED = read_expected(ARCHIVE)
# The estimator computes in float32, and the tables round to four decimals.
FLOAT32_TOLERANCE, FLOAT64_TOLERANCE = 1e-3, 1e-5

# Fits of a few steps on a few documents collapse.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return extract_archive(ARCHIVE, tmp_path_factory.mktemp("stored"))


@pytest.fixture
def writable_copy(directory, tmp_path, monkeypatch):
    """Change to a copy of the files, without the saved and pickled objects."""
    ignored = shutil.ignore_patterns("*.pickle", "estimator-*.npz", "state-dict-*", "model-*")
    monkeypatch.chdir(shutil.copytree(directory, tmp_path / "copy", ignore=ignored))


@pytest.fixture
def optimizer_steps():
    """A list that gains an item at each step of a torch optimizer."""
    steps = []
    with register_optimizer_step_post_hook(lambda optimizer, *_: steps.append(optimizer)):
        yield steps


def load_pickle(directory, name):
    return pickle.loads((directory / f"{name}.pickle").read_bytes())


def load_estimator(directory, name, storage_format):
    if storage_format == "pickle":
        return load_pickle(directory, f"estimator-{name}")
    tokenizer = topics.ESTIMATORS[name].get("tokenizer")
    return TopicModel.load(directory / f"estimator-{name}.npz", tokenizer=tokenizer)


def skip_if_random_numbers_differ():
    if sample_torch_generator() != EXPECTED["torch_draws"]:
        pytest.skip("this version of torch draws other random numbers than the release's did")


def assert_first_epochs_match(training, expected):
    """The two epochs before the interruption come from the checkpoint, whatever torch draws."""
    actual = {name: values[:2] for name, values in training.losses.items()}
    assert_matches(actual, {name: values[:2] for name, values in expected["losses"].items()}, 1e-12)


@pytest.mark.parametrize("storage_format", ["file", "pickle"])
@pytest.mark.parametrize("name", EXPECTED["estimators"])
def test_estimator_gives_the_recorded_results(directory, tmp_path, name, storage_format):
    estimator = load_estimator(directory, name, storage_format)
    estimator.save(tmp_path / f"estimator-{name}.npz")
    for loaded in (estimator, load_estimator(tmp_path, name, "file")):
        description = topics.describe_estimator(name, loaded)
        assert_matches(description, EXPECTED["estimators"][name], FLOAT32_TOLERANCE)


@pytest.mark.parametrize("storage_format", ["file", "pickle"])
@pytest.mark.parametrize("name", ["edited", "listed-phrases", "plain-sum", "auto-neural"])
def test_estimator_refits_with_its_stored_parameters(directory, name, storage_format):
    estimator = load_estimator(directory, name, storage_format).fit(topics.TEXTS)
    expected = EXPECTED["estimators"][name]
    assert type(estimator.model_).__name__ == expected["class"]
    assert list(estimator.vocabulary_) == expected["vocabulary"]
    epoch_counts = {key: len(values) for key, values in estimator.history_.losses.items()}
    assert epoch_counts == {key: len(values) for key, values in expected["losses"].items()}


@pytest.mark.parametrize(
    ("name", "class_name", "epoch_counts"),
    [("default", "Mixture", set()), ("auto-neural", "ECRTM", {2})],
)
def test_unfitted_pickle_fits_the_model_that_the_release_chose(
    directory, name, class_name, epoch_counts
):
    estimator = load_pickle(directory, f"unfitted-{name}").fit(topics.TEXTS)
    assert type(estimator.model_).__name__ == class_name
    assert set(map(len, estimator.history_.losses.values())) == epoch_counts


@pytest.mark.parametrize("name", EXPECTED["vectorizers"])
def test_vectorizer_gives_the_recorded_counts(directory, name):
    config = json.loads((directory / f"vectorizer-{name}.json").read_text())
    configured = Vectorizer.from_config(config, tokenizer=topics.VECTORIZERS[name].get("tokenizer"))
    newly_fitted = load_pickle(directory, f"vectorizer-{name}-unfitted")
    newly_fitted.fit_transform(topics.TEXTS)
    for vectorizer in (load_pickle(directory, f"vectorizer-{name}"), configured, newly_fitted):
        assert_matches(topics.describe_vectorizer(vectorizer), EXPECTED["vectorizers"][name], 0)


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_pickled_model_infers_and_trains(directory, name):
    (model, training), expected = load_pickle(directory, f"model-{name}"), EXPECTED["models"][name]
    assert_matches(topics.describe_model(model), expected["model"], FLOAT64_TOLERANCE)
    assert_matches(topics.describe_training(training), expected["training"], 0)
    further = topics.describe_training(topics.train_model(name, model, epochs=1))
    skip_if_random_numbers_differ()
    assert_matches(further, expected["further_training"], FLOAT64_TOLERANCE)


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_model_is_rebuilt_from_config_and_state_dict(directory, name):
    stored = torch.load(directory / f"state-dict-{name}.pt")
    model = getattr(topicmodels, topics.MODELS[name][0]).from_config(stored["config"])
    model.double().eval().load_state_dict(stored["state"])
    expected = EXPECTED["models"][name]["model"]
    assert_matches(topics.describe_model(model), expected, FLOAT64_TOLERANCE)


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_train_resumes_from_checkpoint(directory, tmp_path, name):
    checkpoint, steps = shutil.copy(directory / f"model-{name}.pt", tmp_path), []
    model, expected = topics.build_model(name), EXPECTED["models"][name]
    training = topics.train_model(name, model, checkpoint=checkpoint, on_step=steps.append)
    assert [step.index for step in steps] == [4, 5]
    assert_first_epochs_match(training, expected["training"])
    skip_if_random_numbers_differ()
    assert_matches(topics.describe_training(training), expected["training"], FLOAT64_TOLERANCE)
    assert_matches(topics.describe_model(model), expected["model"], FLOAT64_TOLERANCE)


@pytest.mark.usefixtures("writable_copy")
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("mixture", "auto"),
        ("prodlda", "prodlda"),
        ("auto-neural", "ecrtm"),  # The release chose ECRTM itself; see the changelog.
    ],
)
def test_estimator_resumes_from_checkpoint(optimizer_steps, name, model):
    with pytest.raises(ValueError, match="seed"):  # The checkpoint is read.
        topics.build_interrupted_estimator(name, model=model, random_state=1).fit(topics.TEXTS)
    estimator = topics.build_interrupted_estimator(name, model=model).fit(topics.TEXTS)
    expected = EXPECTED["interrupted_fits"][name]
    assert len(optimizer_steps) == (0 if name == "mixture" else 1)
    assert_first_epochs_match(estimator.history_, expected)
    skip_if_random_numbers_differ()
    actual = topics.describe_training(estimator.history_)
    actual["proportions"] = estimator.transform(topics.NEW_TEXTS)
    assert_matches(actual, expected, 1e-2)  # Adam amplifies float32's rounding errors.


@pytest.mark.usefixtures("writable_copy")
@pytest.mark.parametrize(
    ("name", "extra_flags"),
    [
        ("grouped", ""),
        ("embeddings", ""),
        ("auto-neural", "--model ecrtm"),
    ],
)
def test_fit_command_resumes_from_checkpoint(optimizer_steps, name, extra_flags):
    output_directory = Path(f"interrupted-{name}")
    [checkpoint] = output_directory.glob("checkpoint-*.pt")
    topics.run_fit(name, output_directory, extra_flags)
    # The command deletes only the checkpoint of its own run.
    assert not checkpoint.exists()
    assert len(optimizer_steps) == (1 if name == "auto-neural" else 0)
    skip_if_random_numbers_differ()
    expected = json.loads(serialize_result(topics.read_tables(name)))
    assert_matches(topics.read_tables(output_directory), expected, 1e-2)


@pytest.mark.usefixtures("writable_copy")
@pytest.mark.parametrize("name", EXPECTED["output_directories"])
def test_commands_give_the_recorded_results_on_an_output_directory(name):
    expected = EXPECTED["output_directories"][name]
    assert_matches(topics.run_later_commands(name), expected, FLOAT32_TOLERANCE)


@pytest.mark.usefixtures("writable_copy")
@pytest.mark.parametrize("name", ["grouped", "edited", "modified"])
def test_a_new_fit_backs_up_the_names_in_an_output_directory(name):
    table = Path(name, "topics.csv").read_bytes()
    topics.run_fit("grouped", name, "--stability 0")
    backup = Path(name, "topics-earlier.csv")
    assert (backup.read_bytes() if backup.exists() else None) == (
        None if name == "grouped" else table
    )


def test_pickled_data_objects_keep_their_fields(directory):
    objects, corpus = load_pickle(directory, "objects"), topics.build_corpus()
    for name, expected in EXPECTED["objects"].items():
        assert_matches({key: getattr(objects[name], key) for key in expected}, expected, 0)
    np.testing.assert_equal(*map(topics.describe_corpus, (objects["corpus"], corpus)))
    batch, step = objects["batch"], objects["step"]
    np.testing.assert_array_equal(batch.dense(), corpus.counts.toarray()[batch.documents])
    assert (batch.clock.n_steps, step.index, step.epoch) == (6, 5, 2)
    assert isinstance(step.optimizer, MSOO)
    assert (step.optimizer.report.step, step.optimizer.limits) == (6, {"kl": 0.01})


@pytest.mark.parametrize("module_name", ["topicmodels", "topicmodels.metrics", "toy"])
def test_pickled_classes_and_functions_resolve_to_the_public_ones(directory, module_name):
    exports, module = load_pickle(directory, f"exports-{module_name}"), import_module(module_name)
    assert exports == {name: getattr(module, name) for name in exports}


def test_pickles_load_in_a_new_process(directory, tmp_path):
    # An alias for a moved module must not depend on the user's own imports.
    extract_archive(ARCHIVE.with_name("core.tar.xz"), tmp_path)
    (tmp_path / "optimizer-CvxpySolver.pickle").unlink()  # cvxpy may be missing.
    paths = [directory / "estimator-edited.pickle", tmp_path / "toy-comparison.pickle"]
    paths += [*sorted(directory.glob("*.pickle")), *sorted(tmp_path.glob("*.pickle"))]
    script = "import pickle, sys; [pickle.load(open(path, 'rb')) for path in sys.argv[1:]]"
    subprocess.run(
        [sys.executable, "-c", script, *paths], cwd=Path(__file__).parents[2], check=True
    )
