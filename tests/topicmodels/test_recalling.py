"""transform and evaluate read and split new documents as fit did, and every command says how."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from tests.topicmodels.stories import read_table, stories
from topicmodels import TopicModel
from topicmodels._cli import main
from topicmodels._commands import _parser

TEXTS, LABELS = stories()
DECOY = "soup and bread with butter and cheese and a salad"
QUICK = ["--model", "lda", "--topics", "3", "--epochs", "1", "--quiet"]
NEW = ["crème soup now", "bus fare now", "cat and dog"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As for the installed command, the current folder is not searched.
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    write("in.csv", kind=LABELS, text=[DECOY] * 60, said=TEXTS)
    yield
    sys.modules.pop("my_words", None)


def write(name, separator=",", encoding="utf-8", header=True, **columns):
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    Path(name).write_text("".join(separator.join(row) + "\n" for row in rows), encoding=encoding)


def fit(*flags, file="in.csv"):
    assert main(["fit", file, "--out", "out", *QUICK, *flags]) == 0


def transform(file, *flags):
    return main(["transform", "out", file, "--out", "read.csv", "--quiet", *flags])


def texts_read(file, *flags):
    assert transform(file, *flags) == 0
    return [row["text"] for row in read_table(Path("read.csv"))]


@pytest.mark.parametrize("column", ["said", "3"])
def test_the_column_is_found_by_its_name_wherever_it_stands(column):
    fit("--text-column", column)
    write("new.csv", said=NEW, kind="abc", text=[DECOY] * 3)
    assert texts_read("new.csv") == NEW
    assert texts_read("new.csv", "--text-column", "text") == [DECOY] * 3


@pytest.mark.parametrize("column", ["said", "3"])
@pytest.mark.parametrize("command", ["evaluate out new.csv", "transform out new.csv --out o.csv"])
def test_a_file_without_the_chosen_column_is_refused(command, column, capsys):
    fit("--text-column", column)
    write("new.csv", kind="abc", other=NEW, text=NEW)
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "no column 'said'" in line
    assert "as at the fit, with --text-column said" in line


@pytest.mark.parametrize("column", ["review", "text"])
@pytest.mark.parametrize("file", ["new.csv", "new.txt"])
def test_a_detected_column_is_required_too(column, file, capsys):
    write("in.csv", kind=LABELS, **{column: TEXTS})
    fit()
    write(file, separator="\t", kind="abc", comment=[DECOY] * 3)
    assert transform(file) == main(["evaluate", "out", file]) == 1
    assert capsys.readouterr().err.count("--text-column") >= 2
    assert not Path("read.csv").exists()
    assert texts_read(file, "--text-column", "comment") == [DECOY] * 3


def test_a_detected_column_is_preferred_to_a_wordier_one():
    write("in.csv", kind=LABELS, review=TEXTS)
    fit()
    write("new.csv", review=NEW, text=[DECOY] * 3)
    assert texts_read("new.csv") == NEW


def test_a_column_number_without_a_header_does_not_select_a_named_column():
    write("in.csv", header=False, id=map(str, range(60)), said=TEXTS)
    fit()
    write("new.csv", id="123", notes=[DECOY] * 3, text=NEW)
    assert transform("new.csv") == 1


def test_a_label_column_given_by_number_is_found_by_name():
    fit("--text-column", "said", "--label-column", "1")
    write("new.csv", notes=[DECOY] * 3, said=NEW, kind="abc")
    assert texts_read("new.csv") == NEW
    assert [row["label"] for row in read_table(Path("read.csv"))] == ["a", "b", "c"]


@pytest.mark.parametrize("columns", [("said", "kind"), ("3", "1")])
def test_joined_columns_are_replayed_and_all_required(columns, capsys):
    fit(*(f"--text-column={column}" for column in columns))
    assert main(["edit", "out"]) == 0
    write("new.csv", said=NEW, text=[DECOY] * 3, kind="abc")
    assert texts_read("new.csv") == [f"{t} {kind}" for t, kind in zip(NEW, "abc", strict=True)]
    write("new.csv", said=NEW, text=[DECOY] * 3, notes="abc")
    assert transform("new.csv") == 1
    assert "--text-column said --text-column kind" in capsys.readouterr().err


def test_a_number_still_tells_apart_columns_of_one_name():
    Path("in.csv").write_text("said,said\n" + "".join(f"{DECOY},{t}\n" for t in TEXTS), "utf-8")
    fit("--text-column", "2", "--header")
    assert texts_read("in.csv") == TEXTS


def test_an_earlier_model_reads_one_of_two_columns_with_the_same_name():
    fit("--text-column", "3")
    fitted = TopicModel.load("out")._fitted
    del fitted.reading["column_names"]
    fitted.save("out/model.npz")
    Path("new.csv").write_text(f"kind,said,said\na,{DECOY},{NEW[1]}\n")
    assert texts_read("new.csv") == [NEW[1]]


@pytest.mark.parametrize("flags", [[], ["--text-column", "2"]])
def test_only_a_typed_name_joins_the_columns_that_repeat_it(flags, capsys):
    write("in.csv", kind=LABELS, said=TEXTS)
    fit(*flags)
    Path("new.csv").write_text(f"kind,said,said\na,{DECOY},{NEW[1]}\n")
    assert transform("new.csv") == 1
    assert "Pass --text-column 2 or 3" in capsys.readouterr().err
    assert texts_read("new.csv", "--text-column", "said") == [f"{DECOY} {NEW[1]}"]


def test_a_text_file_without_a_header_is_read_as_at_the_fit():
    texts = [f'"{TEXTS[0]}', *TEXTS[1:5], f'{TEXTS[5]}"', *TEXTS[6:]]
    write("in.txt", separator="\t", header=False, kind=LABELS, said=texts)
    fit(file="in.txt")
    assert texts_read("in.txt") == texts


def test_the_flags_hold_until_one_is_replaced_even_by_its_default(capsys):
    old_style = {"separator": "~", "encoding": "cp1252", "header": False}
    write("in.csv", **old_style, kind=LABELS, said=TEXTS)
    fit("--separator", "~", "--encoding", "cp1252", "--no-header", "--text-column", "2")
    write("new.csv", **old_style, kind="123", said=NEW)
    assert texts_read("new.csv") == NEW
    printed, warned = capsys.readouterr()
    assert "at the fit, --text-column 2 --encoding cp1252 --separator '~' --no-header" in printed
    write("new.csv", **old_style | {"encoding": "utf-8"}, kind="123", said=NEW)
    assert texts_read("new.csv", "--encoding", "utf-8") == NEW
    assert not warned + capsys.readouterr().err
    transform("new.csv")
    assert "looks like UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize("file", ["new.jsonl", "new.tsv", "new.txt", "texts"])
def test_another_format_keeps_only_what_it_has(file):
    write("in.csv", separator=";", encoding="utf-16", kind=LABELS, text=[DECOY] * 60, said=TEXTS)
    columns = ["--text-column", "said", "--label-column", "kind", "--header"]
    fit(*columns, "--separator", ";", "--encoding", "utf-16", "--format", "csv")
    Path("new.jsonl").write_text("\n".join(json.dumps({"text": DECOY, "said": t}) for t in NEW))
    write("new.tsv", separator="\t", text=[DECOY] * 3, said=NEW)
    write("new.txt", header=False, said=NEW)
    Path("texts").mkdir()
    for number, text in enumerate(NEW):
        Path(f"texts/{number}.txt").write_text(text, encoding="utf-8")
    assert texts_read(file) == NEW


def test_labels_are_read_where_there_are_some(capsys):
    fit("--text-column", "said", "--label-column", "kind")
    write("new.csv", said=TEXTS)
    for file, has_labels in (("in.csv", True), ("new.csv", False)):
        capsys.readouterr()
        assert main(["evaluate", "out", file, "--json"]) == 0
        assert ("nmi" in json.loads(capsys.readouterr().out)["scores"]) == has_labels


def test_any_flag_that_the_reader_declares_is_noted(monkeypatch):
    monkeypatch.setattr(
        _parser, "add_reading_arguments", lambda p: p.add_argument("--n", default=1)
    )
    parse, command = _parser.make_parser().parse_args, ["fit", "in.csv", "--out", "out"]
    assert (parse(command).reading, parse([*command, "--n", "1"]).reading) == ({}, {"n": "1"})


@pytest.mark.parametrize(
    "command",
    [
        ["fit", "in.csv", "--out", "again", "--text-column", "said", *QUICK],
        ["compare", "in.csv", "--text-column", "said", "--seeds", "0", "--models", *QUICK[1:]],
        ["transform", "out", "in.csv", "--out", "o.csv"],
        ["evaluate", "out", "in.csv"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_says_what_it_read(command, capsys):
    fit("--text-column", "said")
    capsys.readouterr()
    assert main([*command, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert re.match(r"Read 60 documents from in\.csv: CSV.*column 'said'", facts["read"])
    assert facts["text_column"] == "said"
    assert main(command) == 0
    assert facts["read"] in capsys.readouterr().out


def test_the_reference_is_described_too(capsys):
    fit("--text-column", "said")
    write("other.txt", header=False, said=NEW)
    assert main(["evaluate", "out", "in.csv", "--reference", "other.txt"]) == 0
    assert "Read 3 documents from other.txt" in capsys.readouterr().out


def test_a_model_saved_again_in_python_still_remembers():
    fit("--text-column", "said")
    TopicModel.load("out").save("out/model.npz")
    assert texts_read("in.csv") == TEXTS


def test_a_model_of_the_first_format_reads_as_it_did():
    Path("out").mkdir()
    shutil.copy(Path(__file__).with_name("model-v1.npz"), "out/model.npz")
    assert texts_read("in.csv") == [DECOY] * 60


def test_a_tokenizer_in_the_current_folder_is_asked_for_and_never_run_unasked(capsys):
    source = "open('imported', 'w').close()\ndef split(text):\n    return text.split()\n"
    Path("my_words.py").write_text(source)
    fit("--text-column", "said", "--tokenizer", "my_words:split")
    del sys.modules["my_words"]
    Path("imported").unlink()

    for flags in ([], ["--tokenizer", "builtins:str.split"]):
        assert transform("in.csv", *flags) == 1
        assert "fitted with the tokenizer my_words:split" in capsys.readouterr().err
    with pytest.raises(ValueError, match="my_words:split"):
        TopicModel.load("out")
    assert not Path("imported").exists()

    assert transform("in.csv", "--tokenizer", "my_words.split") == 0
    assert Path("read.csv").read_bytes() == Path("out/documents.csv").read_bytes()
    assert not capsys.readouterr().err

    del sys.modules["my_words"]
    Path("my_words.py").write_text(source.replace("text.split", "text.lower().split"))
    assert transform("in.csv", "--tokenizer", "my_words:split") == 0
    assert "warning: The tokenizer my_words:split no longer splits" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["def split(:", "split = 1 / 0", "split = 3"])
def test_a_broken_tokenizer_gets_one_line(source, capsys):
    Path("my_words.py").write_text(source)
    assert main(["fit", "in.csv", "--out", "out", "--tokenizer", "my_words:split"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "tokenizer 'my_words:split'" in line


@pytest.mark.filterwarnings("error:The tokenizer")
def test_in_python_a_tokenizer_is_known_by_its_words():
    model = TopicModel(3, model="lda", epochs=1, tokenizer=str.split).fit(TEXTS)
    model.save("out/model.npz")
    wrapped = TopicModel.load("out", tokenizer=lambda text: text.split())
    assert_array_equal(wrapped.transform(TEXTS), model.transform(TEXTS))
    assert transform("in.csv", "--tokenizer", "builtins:str.split") == 0
    with pytest.raises(ValueError, match=r"tokenizer builtins:str\.split, not .*lambda"):
        TopicModel.load("out", tokenizer=lambda text: text.lower().split())


@pytest.mark.parametrize("file", ["new.jsonl", "new.ndjson", "new.txt"])
def test_the_records_hold_for_every_kind_of_json_and_for_no_table(file, capsys):
    def thread(texts):
        return json.dumps({"posts": [{"body": DECOY, "replies": [{"body": t}]} for t in texts]})

    Path("in.json").write_text(thread(TEXTS))
    fit("--records", "posts.replies", file="in.json")
    Path(file).write_text(f"{thread(NEW[:1])}\n{thread(NEW[1:])}")
    assert texts_read(file) == NEW
    capsys.readouterr()
    write("new.csv", body=NEW)
    assert texts_read("new.csv") == NEW
    assert "--records" not in capsys.readouterr().out


def test_after_a_fit_on_lines_a_text_file_with_columns_is_refused(capsys):
    write("in.txt", header=False, said=TEXTS)
    fit(file="in.txt")
    assert texts_read("in.txt") == TEXTS
    assert not capsys.readouterr().err
    write("new.txt", separator="\t", kind="abc", text=NEW)
    assert transform("new.txt") == 1
    assert "fitted on whole lines" in capsys.readouterr().err
    assert len(texts_read("new.txt", "--format", "lines")) == 4
    assert texts_read("new.txt", "--text-column", "text") == NEW


def test_header_flags_are_not_carried_to_json(capsys):
    fit("--text-column", "said", "--header-rows", "2")
    Path("new.json").write_text(json.dumps({"said": NEW}))
    assert texts_read("new.json") == NEW
    assert "--header-rows" not in capsys.readouterr().out


def test_saved_header_rows_warn_if_they_skip_a_document(capsys):
    write("in.csv", id=["Your id", *map(str, range(60))], said=["What did you say?", *TEXTS])
    fit("--header-rows", "2")
    assert texts_read("in.csv") == TEXTS
    assert not capsys.readouterr().err
    write("new.csv", id="123", said=NEW)
    assert texts_read("new.csv") == NEW[1:]
    assert "seems to have 1 header row, but the fit's flags specify 2" in capsys.readouterr().err
    assert texts_read("new.csv", "--header") == NEW
    assert not capsys.readouterr().err


def test_a_saved_column_number_is_refused_in_a_table_with_a_header(capsys):
    write("in.csv", header=False, id=map(str, range(60)), said=TEXTS)
    fit("--no-header", "--text-column", "2")
    assert texts_read("in.csv") == TEXTS
    write("new.csv", id="123", notes=[DECOY] * 3, said=NEW)
    assert transform("new.csv") == 1
    assert "seems to have 1 header row" in capsys.readouterr().err
    assert texts_read("new.csv", "--header", "--text-column", "said") == NEW


def test_a_saved_separator_that_hides_the_column_is_named_in_the_error(capsys):
    write("in.csv", separator=";", kind=LABELS, said=TEXTS)
    fit("--separator", ";")
    write("new.csv", kind="abc", said=NEW)
    assert transform("new.csv") == 1
    assert "--separator ';'" in capsys.readouterr().err
    assert texts_read("new.csv", "--separator", ",") == NEW
