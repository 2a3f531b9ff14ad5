"""A damaged file gives what the whole one gave, or is refused by name."""

import random
import re
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from scipy import sparse

from gradcombine import MSOO, History
from tests.topicmodels.stories import stories
from topicmodels import Corpus, ProdLDA, TopicModel, train
from topicmodels._commands._input import _read_vectors
from topicmodels._data._topmost import _read_array, _read_matrix
from topicmodels._training._checkpoint import Checkpoint

# Above zipfile's 4 KiB of read-ahead, which would reach a small array's checksum by chance.
VECTORS = np.random.default_rng(0).normal(size=(60, 33))


def model_file(path):
    def read():
        model = TopicModel.load(path)
        state = {name: tensor.numpy() for name, tensor in model.model_.state_dict().items()}
        return state, model.components_, vars(model.history_), model.vocabulary_, repr(model)

    texts = [
        f"{text} " + " ".join(f"w{i}x{k}" for k in range(9)) for i, text in enumerate(stories()[0])
    ]
    options = {"model": "nvdm", "model_options": {"hidden_size": 2}}
    TopicModel(5, epochs=1, min_df=1, **options).fit(texts).save(path)
    return read


def checkpoint_file(path):
    class Receiver:
        def load_state_dict(self, state):
            self.state = state

    def read():
        receiver = Receiver()
        receiver.model = model
        history = Checkpoint(path, identity).resume(receiver)
        with np.printoptions(threshold=10**6):
            return repr((history, receiver.state))

    model = ProdLDA(3, 2, hidden_size=2)
    train(model, Corpus([[2, 0, 1], [0, 3, 1]], "abc"), epochs=1, solver=None, checkpoint=path)
    identity = torch.load(path)["identity"]
    return read


def history_file(path):
    x, history = torch.ones(2, requires_grad=True), History()
    optimizer = MSOO(torch.optim.SGD([x], lr=0.01))
    for _ in range(5):
        optimizer.zero_grad()
        optimizer.step({"near": x.square().sum(), "far": (x[0] - 3).square()})
        history.record(optimizer.report)
    history.save(path)
    return lambda: History.load(path).rows()


def embeddings_file(path):
    with path.open("wb") as file:
        np.savez(file, VECTORS)
    return lambda: _read_vectors(path, 60)


def topmost_vectors_file(path):
    with path.open("wb") as file:
        sparse.save_npz(file, sparse.csr_array(VECTORS), compressed=False)
    return lambda: _read_matrix(path).toarray()


def topmost_embeddings_file(path):
    embeddings_file(path)
    return lambda: _read_array(path)


FILES = [model_file, checkpoint_file, history_file, embeddings_file]


def flipped(content, at, bit):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def damaged(content, n):
    """Yield truncations and flips anywhere, and flips where a checksum alone does not help."""
    seeded = random.Random(0)
    for _ in range(n):
        yield content[: seeded.randrange(len(content))]
        yield flipped(content, seeded.randrange(len(content)), seeded.randrange(8))
    for shape in re.finditer(rb"'shape': \([\d, ]*", content):
        yield flipped(content, shape.end() - 1, 0)
    entries = [match.start() for match in re.finditer(b"PK\x01\x02", content)]
    for entry in entries:
        yield flipped(content, entry + 33, 7)  # A comment that swallows the later entries.
        yield flipped(content, entry + 38, 4)  # The mark of a folder.
    for _ in range(3 * n):
        yield flipped(content, seeded.randrange(entries[0], len(content)), seeded.randrange(8))


@pytest.mark.parametrize("n", [25, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("make", [*FILES, topmost_vectors_file, topmost_embeddings_file])
def test_flips_and_truncations(make, n, tmp_path):
    read = make(path := tmp_path / "stored")
    whole, refusals = read(), []
    for content in damaged(path.read_bytes(), n):
        path.write_bytes(content)
        try:
            found = read()
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert_equal(found, whole)
    assert len(refusals) > n
    assert all(refusal.startswith(f"{path} is damaged") for refusal in refusals)


@pytest.mark.parametrize(
    ("old", "new"), [(b"33)", b"33)"), (b"33)", b"32)"), (b"33)", b"33("), (b"<f8", b"<f4")]
)
def test_a_bare_array_must_fill_its_file(old, new, tmp_path):
    np.save(path := tmp_path / "vectors.npy", VECTORS)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with (
        nullcontext() if old == new else pytest.raises(ValueError, match=r"vectors\.npy is damaged")
    ):
        assert_equal(_read_vectors(path, 60), VECTORS)


@pytest.mark.parametrize(
    ("make", "owner", "name"),
    [(model_file, torch, "from_numpy"), (checkpoint_file, torch, "load")],
)
def test_a_lack_of_memory_is_not_called_damage(make, owner, name, tmp_path, monkeypatch):
    read = make(tmp_path / "stored")
    monkeypatch.setattr(owner, name, lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(RuntimeError, match="memory"):
        read()
