"""Shared files hold no private paths, and users' text is inert in terminals and spreadsheets."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.topicmodels.stories import read_table, stories, write_table
from topicmodels import TopicModel
from topicmodels._cli import main
from topicmodels._commands._tables import write_csv
from topicmodels._private_paths import decode_path, encode_path, redact_paths

TEXTS, LABELS = stories()
USER = "jane doe"


def run_command(*arguments):
    return main([*map(str, arguments), "--quiet"])


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    directory = tmp_path / "home" / USER
    directory.mkdir(parents=True)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(directory))
    monkeypatch.chdir(tmp_path)
    return directory


@pytest.fixture
def encoder(home, monkeypatch):
    """The directory of a fake encoder, which fails if it is given another."""

    def embed(texts, name, **_):
        if Path(name).resolve() != directory.resolve():
            raise ValueError(f"No encoder at {name}.")
        return np.array([[len(text), text.count("e"), 1] for text in texts], np.float32)

    directory = home / "encoder"
    directory.mkdir()
    monkeypatch.setattr("topicmodels._estimator._vectors.embed", embed)
    return directory


def test_no_output_file_holds_an_absolute_path_or_the_user_name(home, encoder, tmp_path):
    rows = "".join(f"{i},{text},{i}.5,2024-01-02\n" for i, text in enumerate(TEXTS))
    # The row of units causes a warning that starts with the file's path.
    (home / "in.csv").write_text("id,text,amount,date\n,,EUR,day\n" + rows, encoding="utf-8")
    flags = ["--topics", 3, "--encoder", encoder, "--out", tmp_path / "out"]
    for flag, entry in (("stop-words", "cat"), ("keep-words", "the"), ("phrases", "bus fare")):
        (home / flag).write_text(entry)
        flags += [f"--{flag}", home / flag]
    for arguments in (
        ["fit", home / "in.csv", *flags],
        ["edit", tmp_path / "out"],
        ["transform", "out", home / "in.csv", "--out", tmp_path / "out/new.csv"],
    ):
        assert run_command(*arguments) == 0
        assert b"in.csv: " in Path("out/report.html").read_bytes()
        for path in Path("out").iterdir():
            assert USER.encode() not in path.read_bytes(), path
            assert tmp_path.name.encode() not in path.read_bytes(), path


def test_edit_removes_the_paths_from_the_warnings_of_release_0_2(home):
    assert run_command("fit", write_table(home / "in.csv", TEXTS, LABELS), "--out", "out") == 0
    origin = json.loads(Path("out/origin.json").read_text())
    del origin["annotated"], origin["file_digests"]
    origin |= {"version": 1, "has_groups": False, "is_edited": False, "table_digest": "0"}
    origin["warnings"] = [r"C:\Users\John Roe\in.csv: a doubt."]
    Path("out/origin.json").write_text(json.dumps(origin))
    assert run_command("edit", "out") == 0
    assert json.loads(Path("out/origin.json").read_text())["warnings"] == ["in.csv: a doubt."]


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_saved_model_refits_without_its_word_list_files(is_absolute, home):
    expected = {"stop_words": ["cat", "dog"], "keep_words": ["the"], "phrases": ["bus fare"]}
    paths = {name: (home if is_absolute else Path()) / name for name in expected}
    for name, path in paths.items():
        path.write_text("\n".join(expected[name]))
    model = TopicModel(3, **paths).fit([*TEXTS, "the bus fare"])
    for path in paths.values():
        path.unlink()
    model.save("model.npz")
    loaded = TopicModel.load("model.npz")
    assert {name: getattr(loaded, name) for name in expected} == expected
    assert loaded.fit([*TEXTS, "the bus fare"]).vocabulary_ == model.vocabulary_


def test_a_relative_encoder_is_found_from_another_working_directory(encoder, home, monkeypatch):
    monkeypatch.chdir(home)
    model = TopicModel(3, encoder="encoder").fit(TEXTS)
    model.save("model.npz")
    expected = model.predict(TEXTS).tolist()
    monkeypatch.chdir(home.parent)
    assert TopicModel.load(home / "model.npz").predict(TEXTS).tolist() == expected


def test_a_model_that_is_moved_away_from_its_encoder_needs_it_again(encoder, home):
    model = TopicModel(3, encoder=encoder).fit(TEXTS)
    model.save(home / "model.npz")
    expected = model.predict(TEXTS).tolist()
    assert TopicModel.load(home / "model.npz").predict(TEXTS).tolist() == expected
    shutil.move(home / "model.npz", "model.npz")
    with pytest.raises(ValueError, match=r"No encoder at \./encoder"):
        TopicModel.load("model.npz").predict(TEXTS)
    assert TopicModel.load("model.npz", encoder=encoder).predict(TEXTS).tolist() == expected


@pytest.mark.parametrize(
    ("path", "directory", "expected"),
    [
        (f"home/{USER}/a/in.csv", f"home/{USER}/a/out", "../in.csv"),
        (f"home/{USER}/a/in.csv", "out", "~/a/in.csv"),
        (f"scratch/{USER}/in.csv", "out", "../scratch/<user>/in.csv"),
        ("out", "out", "."),
    ],
)
def test_encoded_paths_round_trip(path, directory, expected):
    assert encode_path(Path(path), Path(directory)) == expected
    assert decode_path(expected, Path(directory)) == Path(path).resolve()


def test_redaction_removes_paths_that_no_flag_named():
    message = "See /opt/lib/a.py and C:\\lib\\b.py, on 24/02/2015 and/or https://a.example/b/c."
    expected = "See a.py and b.py, on 24/02/2015 and/or https://a.example/b/c."
    assert redact_paths(message, []) == expected


@pytest.mark.parametrize("control", ["\x1b", "\x07", "\x7f", "\x9d", "\u202e", "\u2066"], ids=ascii)
def test_control_characters_are_printed_as_escapes(control, capsys):
    texts = [*TEXTS, *[f"cat comment {control}c"] * 10]
    file = write_table(Path("in.csv"), texts, ["kind"] * len(texts))
    Path("names.csv").write_text(f"topic,name\n0,A{control}\u200cB\n", encoding="utf-8")
    for command_line in (
        f"fit {file} --topics 3 --out out",
        "edit out names.csv",
        f"evaluate out missing{control}.csv",
    ):
        main(command_line.split(" "))
        output = "".join(capsys.readouterr())
        assert control not in output
        assert ascii(control).strip("'") in output
    with pytest.raises(SystemExit):
        main(["ask", "out", "cat", f"--{control}"])
    assert control not in capsys.readouterr().err
    assert run_command("edit", "out") == 0
    assert "\u200cB" in capsys.readouterr().out  # Persian spelling needs the non-joiner.


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_no_cell_is_a_formula_under_any_list_separator(delimiter):
    texts = [
        f"{prefix}{padding}{sign}2+2{suffix}"
        for prefix in ("", "a,", "a;", "a\t", "a|", "a\n", "a\r", "a\r\n", ";;")
        for padding in ("", " ", '"')
        for sign in "=+-@"
        for suffix in ("", ";b")
    ]
    write_csv(Path("a.csv"), ["row", "text"], enumerate(texts))
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert [row["text"].replace("'", "") for row in read_table(Path("a.csv"))] == texts


def test_other_text_is_written_unchanged():
    texts = ["a; b", "2+2=4", "a, -b", "me@a.example", "-1.5", "it's\nfine"]
    write_csv(Path("a.csv"), ["text"], [[text] for text in texts])
    assert [row["text"] for row in read_table(Path("a.csv"))] == texts


def test_edit_reads_its_own_escaped_names_back():
    names = ["=a;=b", "c; -d|@e", "'90s"]
    file = write_table(Path("in.csv"), TEXTS, LABELS)
    assert run_command("fit", file, "--topics", 3, "--out", "out") == 0
    TopicModel.load("out").edit(dict(enumerate(names))).save("out/model.npz")
    assert run_command("edit", "out") == run_command("edit", "out", "out/topics.csv") == 0
    assert TopicModel.load("out").topic_names_ == names
