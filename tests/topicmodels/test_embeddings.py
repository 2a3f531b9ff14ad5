import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from topicmodels._data._embeddings import embed


def test_each_text_keeps_its_row(monkeypatch, capsys):
    def encode(texts, **_):
        return np.array([[len(text), 1] for text in texts])

    library = SimpleNamespace(SentenceTransformer=lambda *_, **__: SimpleNamespace(encode=encode))
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    vectors = embed([None, np.nan, *("a" * n for n in range(600))], progress=True)
    assert vectors[:, 0].tolist() == [0, 0, *range(600)]
    assert vectors.dtype == np.float32
    assert "602/602" in capsys.readouterr().err
    assert embed([]).shape == (0, 2)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match="pip install"):
        embed(["a text"])


def test_one_string_is_not_taken_for_its_letters():
    with pytest.raises(TypeError, match="list of texts"):
        embed("a text")


@pytest.mark.slow
def test_the_default_encoder_by_name_and_from_a_folder(tmp_path):
    library = pytest.importorskip("sentence_transformers")
    texts = ["The cat purrs.", "A kitten is sleeping.", "Interest rates rose again."]
    vectors = embed(texts)
    assert vectors.shape == (3, 384)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2

    library.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save(str(tmp_path / "m"))
    assert_allclose(embed(texts[1:], tmp_path / "m"), vectors[1:], atol=1e-5)
    with pytest.raises(ValueError, match="Cannot load the sentence encoder"):
        embed(texts, tmp_path)
