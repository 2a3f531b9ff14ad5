"""No command destroys a user's file, or a user's change to its output, without --overwrite."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.topicmodels.stories import read_table, stories, write_table
from topicmodels import Corpus, TopicModel, Vectorizer
from topicmodels._cli import main
from topicmodels._commands import _fit

FIT = "fit in.csv --topics 3 --by kind --out"
FIT_FILES = ["model.npz", "topics.csv", "documents.csv", "groups.csv", "report.html", "origin.json"]
# Each command line, with the files that it writes in the directory "own".
COMMANDS = {
    f"{FIT} own": FIT_FILES,
    "transform out in.csv --out own": ["documents.csv", "groups.csv"],
    "transform out in.csv --out own/new.csv": ["new.csv", "new-groups.csv"],
    "compare in.csv --topics 3 --models mixture --seeds 0 1 --out own/runs.csv": ["runs.csv"],
    "demo --epochs 1 --out own": ["topics.png", "losses.png", "history.png", "report.html"],
}
TRAINING_FUNCTIONS = [
    "topicmodels._commands._fit.fit",
    "topicmodels._commands._compare.fit",
    "topicmodels._demo._run.train",
]


def run_command(command_line):
    return main([*command_line.split(), "--quiet"])


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def update_table(name, update, **options):
    table = pd.read_csv(f"out/{name}", keep_default_na=False)
    update(table).to_csv(f"out/{name}", index=False, **options)


def list_backups():
    return sorted(path.name for path in Path("out").glob("*-earlier*"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    write_table(directory / "in.csv", *stories())
    (directory / "names.csv").write_text("topic,name\n0,A\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert run_command(f"{FIT} out") == 0
    return directory


@pytest.fixture(autouse=True)
def _copy_project(project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "project"))
    Path("own").mkdir()


@pytest.fixture
def small_demo(monkeypatch):
    texts, vectorizer = stories()[0], Vectorizer()
    corpus = Corpus(vectorizer.fit_transform(texts), vectorizer.vocabulary, texts=texts)
    monkeypatch.setattr("topicmodels._demo._run.load_speeches", lambda: corpus)
    monkeypatch.setattr("topicmodels._defaults.N_TOPICS", 3)


def test_every_command_leaves_a_directory_of_user_files_intact(monkeypatch, capsys):
    for function in TRAINING_FUNCTIONS:
        monkeypatch.setattr(function, lambda *_, **__: pytest.fail("Training started."))
    names = {name for names in COMMANDS.values() for name in names} - {"model.npz", "origin.json"}
    for name in names:
        Path("own", name).write_text(f"user data in {name}")
    expected = read_files("own")
    for command_line in COMMANDS:
        assert run_command(command_line) == 1
        assert "--overwrite" in capsys.readouterr().err
    assert run_command("ask out cat") == run_command("evaluate out in.csv") == 0
    TopicModel.load("out").save("own/model.npz")
    expected["model.npz"] = Path("own/model.npz").read_bytes()
    Path("own/report.html").unlink()  # With all four files, it could be from release 0.1.0.
    del expected["report.html"]
    assert run_command("edit own --file in.csv") == 1
    assert read_files("own") == expected


@pytest.mark.usefixtures("small_demo")
@pytest.mark.parametrize(
    "command_line",
    [pytest.param(c, marks=[pytest.mark.slow] * c.startswith("demo")) for c in COMMANDS],
)
def test_a_command_replaces_its_output_until_that_is_modified(command_line):
    assert run_command(command_line) == run_command(command_line) == 0
    for name in sorted(set(COMMANDS[command_line]) - {"topics.csv"}):
        path = Path("own", name)
        original = path.read_bytes()
        path.write_bytes(original + b"note")
        expected = read_files("own")
        assert run_command(command_line) == 1
        assert read_files("own") == expected
        path.write_bytes(original)
    path.write_text("note")
    assert run_command(f"{command_line} --overwrite") == 0
    assert path.read_bytes() != b"note"


def test_a_command_does_not_replace_the_output_of_another():
    assert run_command("transform out in.csv --out own") == 0
    expected = read_files("own")
    assert run_command(f"{FIT} own") == 1
    assert run_command("compare in.csv --topics 2 3 --out own/documents.csv") == 1
    assert read_files("own") == expected


def test_a_file_that_changes_during_training_is_kept(monkeypatch):
    def fit_and_modify(*arguments):
        Path("out/documents.csv").write_text("note")
        return original_fit(*arguments)

    original_fit = _fit.fit
    monkeypatch.setattr(_fit, "fit", fit_and_modify)
    assert run_command(f"{FIT} out") == 1
    assert Path("out/documents.csv").read_text() == "note"


def test_a_modified_groups_table_is_not_deleted_as_out_of_date():
    update_table("groups.csv", lambda table: table.assign(notes="note"))
    expected = Path("out/groups.csv").read_bytes()
    assert run_command("fit in.csv --topics 3 --out out") == 1
    assert run_command("edit out --by") == 0
    assert Path("out/groups-earlier.csv").read_bytes() == expected


def test_each_refit_backs_up_the_names_under_a_new_name():
    for name in ("First", "Second"):
        Path("names.csv").write_text(f"topic,name\n0,{name}\n")
        assert run_command("edit out names.csv") == run_command(f"{FIT} out") == 0
    names = {backup: read_table(Path("out", backup))[0]["name"] for backup in list_backups()}
    assert names == {"topics-earlier.csv": "First", "topics-earlier-2.csv": "Second"}


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}], ids=["comma", "semicolon"])
@pytest.mark.parametrize("name", ["topics.csv", "documents.csv", "groups.csv"])
def test_added_columns_stay_with_their_rows_through_edits(name, dialect):
    # "label" is also the title of a column that the command writes with --label-column.
    update_table(name, lambda t: t.assign(label=[f"note {i}" for i in t.index])[::-1], **dialect)
    for _ in range(2):
        assert run_command("edit out names.csv") == 0
        rows = read_table(Path("out", name))
        assert [row["label"] for row in rows] == [f"note {index}" for index in range(len(rows))]
    assert list_backups() == []
    # edit wrote the file last, but the column is still the user's.
    assert run_command(f"{FIT} out") == (name != "topics.csv")
    assert any(b"note 1" in contents for contents in read_files("out").values())


@pytest.mark.parametrize(
    ("name", "update"),
    [
        ("documents.csv", lambda table: table.assign(topic=[2, *table["topic"][:-1]])),
        ("documents.csv", lambda table: table.drop(columns="text")),
        ("documents.csv", lambda table: table[1:]),
        ("documents.csv", lambda table: pd.DataFrame({"unrelated": [1]})),
        ("topics.csv", lambda table: table.assign(words=table["words"] + " mine")),
        ("topics.csv", lambda table: table.assign(name=["A", "A", ""], notes=["x", "y", ""])),
        ("topics.csv", lambda table: pd.concat([table, pd.DataFrame({"topic": ["A note"]})])),
    ],
    ids=["cell", "column", "row", "other table", "words", "merged note", "note row"],
)
def test_edit_backs_up_a_table_with_changes_that_it_cannot_carry(name, update):
    update_table(name, update)
    expected = Path("out", name).read_bytes()
    assert run_command("edit out") == 0
    assert [Path("out", backup).read_bytes() for backup in list_backups()] == [expected]


def test_edit_refuses_a_modified_report_and_accepts_a_modified_model():
    TopicModel.load("out").edit({1: "B"}).save("out/model.npz")
    Path("out/report.html").write_text("note")
    assert run_command("edit out") == 1
    assert Path("out/report.html").read_text() == "note"
    assert run_command("edit out --overwrite") == 0
    assert read_table(Path("out/topics.csv"))[1]["name"] == "B"


@pytest.mark.parametrize("command_line", [f"{FIT} out", "edit out --file in.csv"])
@pytest.mark.parametrize("has_origin", [True, False], ids=["0.2.0", "0.1.0"])
def test_changes_survive_in_a_directory_without_digests(command_line, has_origin):
    path = Path("out/origin.json")
    origin = json.loads(path.read_text())
    path.unlink()
    if has_origin:
        del origin["annotated"]
        origin |= {"version": 1, "has_groups": True, "is_edited": False}
        origin["table_digest"] = origin.pop("file_digests")["topics.csv"]
        path.write_text(json.dumps(origin))
    update_table("documents.csv", lambda table: table.assign(notes="marker 0"))
    update_table("topics.csv", lambda table: table.assign(name=["marker 1", "", ""]))
    Path("out/report.html").write_text("marker 2")
    assert run_command(command_line) == 0
    contents = b"".join(read_files("out").values())
    assert all(f"marker {index}".encode() in contents for index in range(3))
