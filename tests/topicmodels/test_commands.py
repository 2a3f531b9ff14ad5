import json
import re
import statistics
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.topicmodels.planted import planted_corpus
from tests.topicmodels.stories import QUICK, QUICK_FLAGS, read_table, stories, write_table
from topicmodels import TopicModel, Vectorizer, metrics
from topicmodels._cli import main
from topicmodels._commands import _compare, _folder, _parser
from topicmodels._models._registry import MODELS
from topicmodels._training import _epoch

FORMULAS = ["=cat+dog", "+bus train", " -soup bread", "@vet puppy"]
TEXTS, LABELS = stories()
TEXTS, LABELS = [*FORMULAS, "", "the of", *TEXTS], ["=1+1", "", "", "", "pets", "pets", *LABELS]
FILES = ["documents.csv", "model.npz", "origin.json", "report.html", "topics.csv"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    file = write_table(folder / "in.csv", TEXTS, LABELS)
    arguments = ["fit", str(file), "--out", str(folder / "out"), "--label-column", "kind"]
    assert main([*arguments, *QUICK_FLAGS]) == 0
    return folder / "out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "in.csv", TEXTS, LABELS)


@pytest.fixture
def facts(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_fit_writes_what_the_estimator_finds(fitted):
    assert sorted(contents(fitted)) == FILES
    model = TopicModel(**QUICK).fit(TEXTS)
    rows = read_table(fitted / "documents.csv")
    assert [int(row["row"]) for row in rows] == list(range(1, 67))
    assert [int(row["topic"]) for row in rows] == model.predict(TEXTS).tolist()
    assert [row["row"] for row in rows if row["empty"] == "True"] == ["5", "6"]
    proportions = [[float(row[f"topic_{k}"]) for k in range(3)] for row in rows]
    assert_allclose(proportions, model.transform(TEXTS), atol=1e-6)
    topics = read_table(fitted / "topics.csv")
    assert [topic["words"].split() for topic in topics] == model.top_words()
    assert sum(int(topic["documents"]) for topic in topics) == 64
    assert TopicModel.load(fitted).get_params() == model.get_params()


def test_formulas_stay_text(fitted, tmp_path):
    rows = read_table(fitted / "documents.csv")
    assert [row["text"] for row in rows[:4]] == ["'" + text.strip() for text in FORMULAS]
    assert rows[0]["label"] == "'=1+1"

    (tmp_path / "in.txt").write_text("=a =b\n=b =c\n=c =d\n")
    own_tokens = ["--tokenizer", "builtins:str.split"]
    assert main(["fit", "in.txt", "--out", "out", *own_tokens, *QUICK_FLAGS]) == 0
    assert all(row["words"].startswith("'=") for row in read_table(tmp_path / "out/topics.csv"))


def test_fit_shows_progress_and_topics(capsys):
    assert main(["fit", "in.csv", "--out", "new/out", *QUICK_FLAGS[:-1]]) == 0
    printed, progress = capsys.readouterr()
    assert "100%" in progress
    assert "Read 66 documents from in.csv: CSV, column 'text'" in printed
    assert "Training on 'text'" in progress
    assert "no word that was counted: 2" in printed
    assert " ".join(TopicModel.load("new/out").top_words()[0]) in printed


def test_fit_reports_the_detected_language(facts, tmp_path, capsys):
    assert facts("fit", "in.csv", "--out", "out", "--topics", 3)["language"] == "english"
    texts = [f"Я не знаю, что это, но он был на {text[4:]} и она тоже" for text in TEXTS[6:]]
    write_table(tmp_path / "in.csv", texts, LABELS[6:])
    assert facts("fit", "in.csv", "--out", "out", "--topics", 3)["language"] == "russian"
    assert main(["edit", "out"]) == 0
    assert "russian" in capsys.readouterr().out


def test_source_rows_count_the_header_and_blank_lines(facts, tmp_path):
    lines = "".join(f"{index},{text}\n\n" for index, text in enumerate(TEXTS[6:]))
    (tmp_path / "in.csv").write_text("id,text\n" + lines, encoding="utf-8")
    for command_line in ("fit in.csv --out out --topics 3", "edit out"):
        facts(*command_line.split())
        rows = read_table(tmp_path / "out/documents.csv")
        assert [int(row["row"]) for row in rows] == list(range(1, 61))
        assert [int(row["source_row"]) for row in rows] == list(range(2, 121, 2))
        report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        assert {int(number) % 2 for number in re.findall(r"Row (\d+)", report)} == {0}


def test_topics_that_repeat_each_other_get_a_warning(capsys):
    assert main(["fit", "in.csv", "--out", "out", *QUICK_FLAGS, "--topics", "20"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "warning: Many topics share their top words" in line


def test_transform_repeats_the_fit(fitted, facts, tmp_path):
    result = facts("transform", fitted, "in.csv", "--label-column", "kind", "--out", "new")
    assert (result["n_documents"], result["n_empty"]) == (66, 2)
    assert contents(tmp_path / "new")["documents.csv"] == contents(fitted)["documents.csv"]


def test_transform_keeps_its_rows_when_it_knows_no_word(fitted, tmp_path, capsys):
    (tmp_path / "quiet.txt").write_text("the of\n")
    assert main(["transform", str(fitted), "quiet.txt", "--out", "out.csv"]) == 0
    assert [row["topic"] for row in read_table(tmp_path / "out.csv")] == ["-1"]
    assert "warning: No document" in capsys.readouterr().err


def test_a_folder_of_texts_keeps_the_files_names(fitted, facts, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/-one.txt").write_text("cat\nand dog")
    facts("transform", fitted / "model.npz", "texts", "--out", "one.csv")
    (row,) = read_table(tmp_path / "one.csv")
    assert (row["name"], row["text"]) == ("'-one.txt", "cat and dog")


def test_evaluate_agrees_with_the_metrics(fitted, facts, tmp_path):
    model, reference = TopicModel.load(fitted), stories(9, seed=1)[0][::3]
    (tmp_path / "pets.txt").write_text("\n".join(reference), encoding="utf-8")
    flags = ["--label-column", "kind", "--reference", "pets.txt", "--coherence"]
    result = facts("evaluate", fitted, "in.csv", *flags, *_parser.COHERENCES)

    judged = [0, *range(6, 66)]
    nmi = metrics.nmi(np.array(LABELS)[judged], model.predict(TEXTS)[judged])
    c_v = metrics.c_v(model.top_words(), Vectorizer().tokens(reference))
    assert (result["scores"]["nmi"], result["scores"]["c_v"]) == pytest.approx((nmi, c_v.mean))
    assert result["missing_words"]["c_v"] == list(c_v.missing_words) != []
    assert {"td", "td_distinct", "purity", "perplexity", "c_umass"} < set(result["scores"])


def test_compare_gives_the_mean_and_spread_of_single_fits(facts, tmp_path):
    flags = ["in.csv", "--label-column", "kind", *QUICK_FLAGS]
    grid = ["--models", "ecrtm,prodlda", "--solvers", "sum", "mgda", "--seeds", "0", "4"]
    result = facts("compare", *flags, *grid, "--out", "runs.csv")
    singles = [
        facts("fit", *flags, "--model", "prodlda", "--solver", "mgda", "--seed", seed, "--out", "o")
        for seed in (0, 4)
    ]
    npmi = [single["scores"]["npmi"] for single in singles]
    assert len(result["summary"]) == 4
    assert result["summary"][3]["scores"]["npmi"] == pytest.approx(
        {"mean": statistics.mean(npmi), "std": statistics.stdev(npmi)}
    )
    assert [float(row["npmi"]) for row in read_table(tmp_path / "runs.csv")[6:]] == npmi


def test_compare_runs_a_model_without_losses_once_for_all_solvers(facts):
    flags = ["--models", "lda", "nvdm", "--solvers", "sum", "mgda", "--seeds", "0"]
    runs = facts("compare", "in.csv", *flags, "--topics", "3", "--epochs", "1")["runs"]
    pairs = [(run["model"], run["solver"]) for run in runs]
    assert pairs == [("lda", "none"), ("nvdm", "sum"), ("nvdm", "mgda")]


def test_compare_outlives_a_run_that_diverges(monkeypatch, capsys):
    def fit(parameters, *arguments):
        if parameters["solver"] is None:
            raise FloatingPointError("Loss 'kl' is nan.")
        return real_fit(parameters, *arguments)

    real_fit = _compare.fit
    monkeypatch.setattr(_compare, "fit", fit)
    assert main(["compare", "in.csv", "--seeds", "0", *QUICK_FLAGS]) == 0
    printed, warned = capsys.readouterr()
    assert [line.split()[1:3] for line in printed.splitlines()[1:3]] == [
        ["sum", "0"],
        ["fairgrad", "1"],
    ]
    assert "ecrtm sum seed 0 diverged" in warned


def test_a_topmost_folder_is_scored_on_its_test_split(facts, tmp_path):
    for split, seed in (("train", 0), ("test", 1)):
        corpus = planted_corpus(40, seed)
        sparse.save_npz(f"{split}_bow.npz", corpus.counts)
        np.savetxt(f"{split}_labels.txt", corpus.labels)
    (tmp_path / "vocab.txt").write_text("\n".join(corpus.vocabulary))
    facts("fit", ".", "--out", "out", *QUICK_FLAGS)
    scores = facts("evaluate", "out", ".", "--split", "test", "--coherence", "UMass")["scores"]
    assert "c_umass" in scores
    (run,) = facts("compare", ".", "--solvers", "fairgrad", "--seeds", "0", *QUICK_FLAGS)["runs"]
    assert [run["scores"][name] for name in ("nmi", "perplexity")] == [
        scores["nmi"],
        scores["perplexity"],
    ]
    assert read_table(tmp_path / "out/documents.csv")[0]["text"].startswith("t")


def test_an_interrupted_fit_spares_the_old_output_and_resumes(tmp_path, monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    command = ["fit", "in.csv", "--out", "out", *QUICK_FLAGS]
    main(command)
    old = contents(tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr(_folder, "write_report", interrupt)
        assert main([*command, "--seed", "2"]) == main([*command, "--seed", "1"]) == 130
    assert "again to resume" in capsys.readouterr().err
    assert old.items() < contents(tmp_path / "out").items()

    monkeypatch.setattr(_epoch.Trainer, "run_epoch", lambda *_: pytest.fail("trained again"))
    assert main([*command, "--seed", "1"]) == 0
    other, *files = sorted(contents(tmp_path / "out"))
    assert files == FILES
    assert f"unfinished fits: {other}" in capsys.readouterr().out
    assert TopicModel.load("out").random_state == 1
    assert main([*command, "--seed", "2"]) == 0
    assert sorted(contents(tmp_path / "out")) == FILES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit missing.csv --out out", "missing.csv"),
        ("fit empty.csv --out out", "empty"),
        ("fit stop.txt --out out", "vocabulary is empty"),
        ("fit in.csv --out out --topics 50", "than words"),
        ("fit in.csv --out out --topics 100", "than documents"),
        ("fit in.csv --out stop.txt", "Cannot write"),
        ("fit documents.csv --out .", "replace the input"),
        ("fit in.csv --out out --model ectrm", "Did you mean"),
        ("fit in.csv --out out --solver sum --lam 0.5", "no lambda"),
        ("fit in.csv --out out --model ecrtm --lam high", "high"),
        ("fit in.csv --out out --seed -1", "seed"),
        ("fit in.csv --out out --option dropout=much", "dropout"),
        ("fit in.csv --out out --tokenizer builtins:nothing", "Cannot import"),
        ("fit in.csv --out out --embeddings stop.txt", "numpy.save"),
        ("fit in.csv --out out --embeddings short.npy", "66 documents"),
        ("fit in.csv --out out --tokenizer builtins:int", "--tokenizer builtins:int failed"),
        ("fit in.csv --out out --split test", "TopMost"),
        ("transform stop.txt in.csv --out out", "damaged"),
        ("transform . in.csv --out out", "no model"),
        ("transform FITTED in.csv --out in.csv", "replace the input"),
        ("transform FITTED in.csv --out FITTED", "belongs to the fit"),
        ("evaluate FITTED stop.txt", "any word that the model knows"),
        ("compare in.csv --solvers sum fairgard", "Did you mean"),
        ("compare in.csv --models ecrtm lda --option hidden_size=8", "no option"),
        ("compare in.csv --seeds one", "whole numbers"),
        ("compare in.csv --reference missing.txt", "missing.txt"),
    ],
)
def test_mistakes_get_one_line_before_any_training(
    arguments, message, fitted, tmp_path, monkeypatch, capsys
):
    (tmp_path / "empty.csv").touch()
    np.save("short.npy", np.ones((5, 2)))
    (tmp_path / "stop.txt").write_text("the of\nand a\n")
    write_table(tmp_path / "documents.csv", TEXTS, LABELS)
    monkeypatch.setattr(_epoch.Trainer, "run_epoch", lambda *_: pytest.fail("trained"))
    capsys.readouterr()
    assert main([str(fitted) if word == "FITTED" else word for word in arguments.split()]) == 1
    printed, complaint = capsys.readouterr()
    (line,) = complaint.splitlines()
    assert message in line
    assert not printed


@pytest.mark.parametrize("command", ["fit in.csv --out o", "compare in.csv --seeds 0", None])
def test_only_a_command_retunes_the_allocator(command, fitted):  # which has done the imports
    tracemalloc.start()
    if command:
        main([*command.split(), *QUICK_FLAGS])
    else:
        TopicModel(**QUICK).fit(TEXTS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak >= 30 * 2**20) == bool(command)


def test_a_wrong_flag_gets_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "in.csv", "--out", "out", "--topics", "many"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--topics" in line


def test_help_loads_nothing_heavy_and_lists_every_model():
    command = [sys.executable, "-X", "importtime", "-m", "topicmodels", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "numpy", "scipy", "sklearn"}
    assert _parser.MODEL_NAMES.split(", ") == list(MODELS)
