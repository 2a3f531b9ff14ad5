"""From a fit to named topics by group, and on to next week's documents."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.topicmodels.stories import read_table, stories
from topicmodels import TopicModel
from topicmodels._cli import main

FIT = ["fit", "in.csv", "--topics", "3", "--out", "out", "--quiet"]
COLUMNS = ["--keep", "ID", "=shop", "topic", "--by", "=shop", "sent:day"]
FIRST_DIGEST = "f4dc5a821805ab4b826ac42a42dc39307e0a9ed3d2e5f6199062c892cc3ba4e8"


def write(path, first_day, n=60):
    days = pd.date_range(first_day, periods=n, freq="2h").strftime("%d/%m/%Y %H:%M")
    shops = np.resize(["North", "@south"], n)
    table = {"id": [f"{row:04}" for row in range(n)], "=shop": shops, "sent": days, "topic": "t"}
    pd.DataFrame(table | {"text": stories(n)[0]}).to_csv(path, index=False)


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write(folder / "in.csv", "2024-02-26")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main([*FIT, *COLUMNS]) == 0
    return folder


@pytest.fixture(autouse=True)
def _moved_project(project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "moved"))


def test_kept_columns_and_groups_reach_the_tables():
    first = read_table(Path("out/documents.csv"))[1]
    assert (first["id"], first["'=shop"], first["input_topic"]) == ("0001", "'@south", "t")
    documents, groups = pd.read_csv("out/documents.csv"), pd.read_csv("out/groups.csv")
    shops = groups[groups["by"] == "'=shop"].pivot(
        index="group", columns="topic", values="documents"
    )
    assert_array_equal(shops, pd.crosstab(documents["'=shop"], documents["topic"]))
    assert (
        groups[groups["by"] == "sent:day"].groupby("group")["documents"].sum().tolist() == [12] * 5
    )


def test_an_edit_reaches_every_file_and_next_week_and_can_be_undone():
    before, topics = contents(), pd.read_csv("out/topics.csv")
    topics.assign(name=["-Both", "", "-both"], drop=["", "x", ""]).to_csv("out/topics.csv", sep=";")
    assert main(["edit", "out", "out/topics.csv"]) == 0
    rows = [
        (r["topic"], r["documents"], r["name"], r["drop"], r["merged"])
        for r in read_table(Path("out/topics.csv"))
    ]
    assert rows == [("0", "40", "'-Both", "", "2"), ("1", "0", "", "yes", "")]
    assert "-Both" in Path("out/report.html").read_text(encoding="utf-8")
    assert TopicModel.load("out").topic_names_ == ["-Both", None, "-Both"]

    edited = contents()
    assert main(["edit", "out", "out/topics.csv"]) == 0
    assert contents() | {"model.npz": 0} == edited | {"model.npz": 0}

    write("next.csv", "2024-03-04", n=24)  # These dates could be read either way round.
    assert main(["transform", "out", "next.csv", "--out", "new.csv"]) == 0
    new, groups = read_table(Path("new.csv")), read_table(Path("new-groups.csv"))
    assert {(row["topic"], row["name_of_topic"]) for row in new} == {("0", "'-Both"), ("-1", "")}
    assert new[5]["id"] == "0005"
    assert {row["group"] for row in groups if row["by"] == "sent:day"} == {
        "2024-03-04",
        "2024-03-05",
    }

    Path("names.csv").write_text("topic,name\n0,\n1,\n2,\n")
    assert main(["edit", "out", "names.csv"]) == 0
    assert all(contents()[name] == before[name] for name in ("topics.csv", "documents.csv"))


def test_next_week_may_lack_the_columns(capsys):
    Path("next.csv").write_text("text,sent\nkitten,soon\nbus,later\n")
    assert main(["transform", "out", "next.csv", "--out", "new"]) == 0
    assert [path.name for path in Path("new").glob("*.csv")] == ["documents.csv"]
    assert "--by sent is left out" in capsys.readouterr().err


def test_an_edit_changes_the_ranking_and_the_threshold_for_good(capsys):
    assert main(["edit", "out", "--word-ranking", "correlation", "--min-fit", "0.3"]) == 0
    model, rows = TopicModel.load("out"), read_table(Path("out/documents.csv"))
    assert (model.word_ranking, model.min_fit) == ("correlation", 0.3)
    flagged = [row["topic"] == "-1" for row in rows]
    assert any(flagged)
    assert flagged == [float(row["fit"]) < 0.3 for row in rows]
    assert f"of a dropped topic: {sum(flagged)}." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: write("in.csv", "2024-02-26", n=59), "not those of this fit"),
        (lambda: Path("in.csv").unlink(), "has gone. Pass --file"),
        (lambda: Path("out/origin.json").unlink(), "Pass --file"),
        (lambda: Path("out/origin.json").write_text("[]"), "is damaged"),
        (lambda: Path("out/origin.json").write_text('{"version": 99}'), "Upgrade"),
        (lambda: Path("names.csv").write_text("topic,name\n7,A\n"), "numbered from 0 to 2"),
        (lambda: Path("names.csv").write_text("topic,name,words\n0,A,up down\n"), "another fit's"),
    ],
)
def test_an_edit_that_fails_loses_nothing(spoil, message, capsys):
    Path("names.csv").write_text("topic,name\n0,A\n")
    spoil()
    before = contents()
    assert main(["edit", "out", "names.csv"]) == 1
    assert message in capsys.readouterr().err
    assert contents() == before


def test_the_first_format_of_the_origin_still_opens():
    Path("in.csv").rename("elsewhere.csv")
    origin = {"version": 1, "file": "../elsewhere.csv", "embeddings": None, "split": None}
    origin |= {"digest": FIRST_DIGEST, "warnings": ["It said <this>."], "has_groups": True}
    origin |= {"table_digest": "of another table", "is_edited": False}
    Path("out/origin.json").write_text(json.dumps(origin))
    assert main(["edit", "out"]) == 0
    assert "It said &lt;this&gt;." in Path("out/report.html").read_text(encoding="utf-8")


def test_the_fits_warnings_are_on_the_page():
    Path("seeds.txt").write_text("Pets: cat, ferret\n")
    assert main([*FIT, "--seed-words", "seeds.txt"]) == 0
    assert "not in the vocabulary: &#39;ferret" in Path("out/report.html").read_text(
        encoding="utf-8"
    )
    assert read_table(Path("out/topics.csv"))[0]["name"] == "Pets"


def test_a_fit_without_groups_removes_only_its_own_table():
    assert main(FIT) == 0
    assert "groups.csv" not in contents()
    Path("out/groups.csv").write_text("mine")
    assert main(FIT) == 0
    assert contents()["groups.csv"] == b"mine"


def test_typed_names_survive_another_edit_and_another_fit():
    pd.read_csv("out/topics.csv").assign(name=["A", "", ""]).to_csv("out/topics.csv")
    Path("names.csv").write_text("topic,name\n1,B\n")
    assert main(["edit", "out", "--by", "--min-fit", "0", "names.csv"]) == 0
    assert TopicModel.load("out").topic_names_ == ["A", "B", ""]
    assert "groups.csv" not in contents()
    named = contents()["topics.csv"]
    for _ in range(2):
        assert main(FIT) == 0
        assert contents()["topics-earlier.csv"] == named


def test_no_file_of_the_users_is_written_over(capsys):
    assert main(FIT) == 0
    Path("out/groups.csv").write_text("mine")
    Path("out/topics.csv").write_text("name,words\nPets,cat\n")
    before = contents()
    assert main([*FIT, "--by", "id"]) == main([*FIT, "--seed-words", "out/topics.csv"]) == 1
    assert contents() == before
    assert capsys.readouterr().err.count("\n") == 2


def test_an_edit_knows_the_fits_documents_and_embeddings(capsys):
    Path("out/origin.json").unlink()  # as in the folder of an earlier release
    Path("out/groups.csv").unlink()
    pd.read_csv("in.csv")[::-1].to_csv("other.csv", index=False)
    assert main(["edit", "out", "--file", "other.csv"]) == 1
    assert main(["edit", "out", "--file", "in.csv"]) == 0
    np.save("v.npy", vectors := np.random.default_rng(0).normal(size=(60, 4)))
    assert main([*FIT, "--embeddings", "v.npy"]) == main(["edit", "out"]) == 0
    np.save("v.npy", vectors[::-1])
    assert main(["edit", "out"]) == 1
    assert capsys.readouterr().err.count("not those of this fit") == 2


def test_negative_numbers_stay_numbers_and_stale_groups_are_named(capsys):
    Path("next.csv").write_text("text,n\ncat,-1.5\nbus,-1+2\n")
    assert main(["transform", "out", "next.csv", "--out", "new", "--keep", "n", "--by", "n"]) == 0
    assert [row["n"] for row in read_table(Path("new/documents.csv"))] == ["-1.5", "'-1+2"]
    assert main(["transform", "out", "next.csv", "--out", "new", "--keep", "--by"]) == 0
    assert "groups.csv is left as it was" in capsys.readouterr().err


def test_ask(capsys):
    assert main(["ask", "out", "a", "tram ticket", "--json"]) == 0
    (nearest,) = json.loads(capsys.readouterr().out)["topics"]
    assert nearest["topic"] == TopicModel.load("out").predict(["tram"])[0]
    assert main(["ask", "out", "gluons"]) == 0
    assert capsys.readouterr().out == "No topic fits.\n"


def test_several_numbers_of_topics_stand_side_by_side(capsys):
    Path("3").mkdir()
    assert (
        main(
            [
                "compare",
                "--seed",
                "0",
                "--topics",
                "2",
                "3",
                "in.csv",
                "--out",
                "runs.csv",
                "--quiet",
            ]
        )
        == 0
    )
    runs = read_table(Path("runs.csv"))
    assert [(run["model"], run["n_topics"]) for run in runs] == [("mixture", "2"), ("mixture", "3")]
    assert float(runs[1]["stability"]) == 1
    lines = capsys.readouterr().out.splitlines()
    (at,) = (n for n, line in enumerate(lines) if line.startswith("mixture, 2 topics"))
    assert [line.count("%") for line in lines[at + 1 : at + 4]] == [2, 2, 1]
