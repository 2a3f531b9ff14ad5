import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from gradcombine import MGDA
from tests.topicmodels.stories import QUICK, read_table, stories
from topicmodels import TopicModel
from topicmodels._cli import main
from topicmodels._models._registry import MODELS

TEXTS, _ = stories()
VECTORS = np.random.default_rng(0).normal(size=(60, 5))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    TopicModel(**QUICK).fit(TEXTS).save(path)
    return path


@pytest.mark.parametrize("name", MODELS)
def test_every_model_comes_back_the_same(name, tmp_path):
    model = TopicModel(3, model=name, epochs=1, solver=None)
    proportions = model.fit_transform(TEXTS, document_vectors=VECTORS)
    model.save(tmp_path / "model")
    loaded = TopicModel.load(tmp_path / "model")
    assert_array_equal(loaded.transform(TEXTS, document_vectors=VECTORS), proportions)
    assert_array_equal(loaded.components_, model.components_)
    assert_equal(vars(loaded.history_), vars(model.history_))
    assert loaded.get_params() == model.get_params()
    loaded.save_report(tmp_path / "report.html", TEXTS, document_vectors=VECTORS)
    assert type(model.model_).__name__ in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("settings", [QUICK, {"n_topics": 3}], ids=["ecrtm", "mixture"])
def test_it_loads_on_any_device(settings, device, tmp_path):
    model = TopicModel(**settings, stability=1, device=device).fit(TEXTS)
    model.save(tmp_path / "model")
    for target in (None, device):
        loaded = TopicModel.load(tmp_path / "model", device=target)
        assert_allclose(loaded.transform(TEXTS), model.transform(TEXTS), atol=1e-5)
        assert_allclose(loaded.fit_scores(TEXTS), model.fit_scores(TEXTS), atol=0.05)
        assert_allclose(loaded.word_probabilities(TEXTS).sum(axis=1), 1)
        loaded.set_params(word_ranking="model").save_report(tmp_path / "report.html", TEXTS)
        assert loaded.top_words()[0][0] in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_new_process_gives_identical_output_without_the_stop_words_file(tmp_path):
    (tmp_path / "stop.txt").write_text("cat\n")
    model = TopicModel(**QUICK, language="french", stop_words=tmp_path / "stop.txt").fit(TEXTS)
    model.save(tmp_path / "model")
    (tmp_path / "stop.txt").unlink()
    texts = ["L'oven, la crème et le cat", "qu'airport"]
    script = (
        "import sys; from topicmodels import TopicModel; "
        f"print(TopicModel.load(sys.argv[1]).transform({texts!a}).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert json.loads(printed) == model.transform(texts).tolist()


def test_the_first_format_still_opens():
    model = TopicModel.load(Path(__file__).with_name("model-v1.npz"))
    topics = model.predict(["a kitten and a puppy", "bus ticket", "soup with crème"])
    for topic, word in zip(topics, ["kitten", "bus", "soup"], strict=True):
        assert word in model.top_words(12)[topic]


def test_the_second_format_still_opens(tmp_path, capsys):
    # Fitted by the command, with the two flags below, on the column "said" of stories().
    kept = Path(__file__).with_name("model-v2.npz")
    with np.load(kept) as archive:
        assert json.loads(archive["header"].tobytes())["version"] == 2
    texts, table = ["a kitten and a puppy", "bus ticket", "soup with crème"], tmp_path / "new.csv"
    table.write_text("text;said\n" + "".join(f"cat;{text}\n" for text in texts), encoding="cp1252")
    command = ["transform", str(kept), str(table), "--out", str(tmp_path / "out.csv")]
    assert main([*command, "--tokenizer", "builtins:str.rsplit"]) == 1
    assert main([*command, "--tokenizer", "builtins:str.split"]) == 0
    printed, complaints = capsys.readouterr()
    assert "--text-column said --encoding cp1252" in printed
    assert "warning" not in complaints
    words = TopicModel.load(kept, tokenizer=str.split).top_words(12)
    for row, word in zip(read_table(tmp_path / "out.csv"), ["kitten", "bus", "soup"], strict=True):
        assert word in words[int(row["topic"])]


def test_the_third_format_still_opens():
    # Fitted with lemmas, phrases, seed words, two refits, min_fit=0.05 and one topic dropped.
    kept = Path(__file__).with_name("model-v3.npz")
    with np.load(kept) as archive:
        assert json.loads(archive["header"].tobytes())["version"] == 3
    model = TopicModel.load(kept)
    assert model.topic_names_ == ["Pets", "Travel", None]
    texts = [*stories(3, seed=1)[0], "a cat of quarks and gluons"]
    assert model.predict(texts).tolist() == [0, 1, -1, -1]
    assert model.stability_.tolist() == [1, 1, 1]


@pytest.mark.parametrize("change", [{"min_fit": 0.05}, {"word_ranking": "distinctive"}])
def test_an_older_format_says_what_it_cannot_do(change):
    model = TopicModel.load(Path(__file__).with_name("model-v1.npz")).edit({0: "A", 2: "a"})
    assert set(model.predict(TEXTS)) == {0, 1}
    with pytest.raises(ValueError, match="Fit it again"):
        model.set_params(**change).predict(TEXTS)


def test_code_is_never_saved(tmp_path):
    model = TopicModel(**QUICK, tokenizer=str.split, solver=MGDA()).fit(TEXTS)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="tokenizer"):
        TopicModel.load(tmp_path / "model")
    loaded = TopicModel.load(tmp_path / "model", tokenizer=str.split)
    assert_array_equal(loaded.transform(TEXTS), model.transform(TEXTS))


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes(255 - b for b in content[middle:][:4]) + content[middle + 4 :]


@pytest.mark.parametrize(
    "spoil",
    [lambda _: b"", lambda content: content[:-99], flipped, lambda _: pickle.dumps([1])],
    ids=["empty", "cut", "flipped", "pickle"],
)
def test_a_damaged_file_gets_one_line(spoil, saved, tmp_path):
    (tmp_path / "model").write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(ValueError, match=r"^[^\n]* is damaged[^\n]*$"):
        TopicModel.load(tmp_path / "model")


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    with np.load(saved) as archive:
        header = json.loads(archive["header"].tobytes()) | {"version": 99}
    np.savez(tmp_path / "model.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        TopicModel.load(tmp_path)


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        TopicModel.load(saved).save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
