"""Columns that are kept beside the texts, in every format, and in next week's file."""

import json
import pickle
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from topicmodels._commands._parser import make_parser
from topicmodels._commands._recall import read_with_saved_options
from topicmodels._reading import Documents, read_documents

TEXTS = ["the flight was late again", "", "they lost my only bag", "a very kind crew today"]
IDS = ["007", "570306133677760513", "", "1e5"]
TABLE = pd.DataFrame({"Tweet ID": IDS, "said": TEXTS, "stars": [12, None, 3.5, 1]})
WRITERS = {
    "a.csv": lambda path: TABLE.to_csv(path, index=False, sep=";", float_format="%g"),
    "a.tsv": lambda path: TABLE.to_csv(path, index=False, sep="\t", float_format="%g"),
    "a.json": TABLE.to_json,
    "a.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "a.parquet": TABLE.to_parquet,
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return name


@pytest.mark.parametrize("name", WRITERS)
def test_cells_stay_as_written_in_every_format(name):
    WRITERS[name](name)
    read = read_documents(name, keep=["tweet_id", 3, "Tweet ID"])
    assert read.texts == TEXTS
    assert read.columns == {"Tweet ID": IDS, "stars": ["12", "", "3.5", "1"]}
    assert read.column("tweet_id") == IDS
    assert read.column(3) is read.column("stars")
    with pytest.raises(ValueError, match=r"no column 'id'.*--keep.*'Tweet ID', 'said', 'stars'"):
        read_documents(name, keep="id")


def test_empty_and_short_rows_keep_their_place():
    read = read_documents(
        write("a.csv", "id,text,by\n1,one,a\n,,\n\n3,three\n4,four,d\n"), keep="by"
    )
    assert list(zip(read.texts, read.columns["by"], strict=True)) == [
        ("one", "a"),
        ("", ""),
        ("three", ""),
        ("four", "d"),
    ]


def test_columns_of_one_name_are_told_apart():
    write("a.csv", "text,note,note\nsome words,a,b\n")
    assert read_documents("a.csv", keep=[2, "note (3)"]).columns == {
        "note (2)": ["a"],
        "note (3)": ["b"],
    }
    with pytest.raises(ValueError, match="2 columns are called 'note'"):
        read_documents("a.csv", keep="note")


def test_a_workbook_gives_iso_dates_and_the_zeros_that_it_shows():
    book = openpyxl.Workbook()
    book.active.append(["text", "day", "time", "zip"])
    book.active.append([TEXTS[0], date(2015, 2, 1), datetime(2015, 2, 1), 501])
    book.active.append([TEXTS[2], None, datetime(2015, 2, 1, 11, 35), 501])
    book.active["D2"].number_format = "00000"
    book.save("a.xlsx")
    assert read_documents("a.xlsx", keep=["day", "time", "zip"]).columns == {
        "day": ["2015-02-01", ""],
        "time": ["2015-02-01 00:00:00", "2015-02-01 11:35:00"],
        "zip": ["00501", "501"],
    }


def test_parquet_types():
    columns = {
        "id": ([2**62 + 1, None], "4611686018427387905"),
        "day": ([date(2015, 2, 1), None], "2015-02-01"),
        "time": (pd.to_datetime(["2015-02-01 11:35+01:00", None]), "2015-02-01 11:35:00+01:00"),
        "single": (pa.array([0.1, None], pa.float32()), "0.1"),
        "price": ([Decimal("1.50"), None], "1.50"),
        "hash": ([b"\xff\x00", None], "ff00"),
        "user": ([{"name": "Ann"}, None], "Ann"),
    }
    table = {"text": TEXTS[:2]} | {name: cells for name, (cells, _) in columns.items()}
    pq.write_table(pa.table(table), "a.parquet")
    read = read_documents("a.parquet", keep=[*list(columns)[:-1], "name"])
    assert list(read.columns.values()) == [[text, ""] for _, text in columns.values()]
    assert read.asked_as["name"] == "user.name"


@pytest.mark.parametrize("records", [None, "threads.posts"])
def test_nested_records_take_their_threads_fields_but_never_as_text(records):
    about = " ".join(["a far longer text than any of the posts"] * 3)
    posts = [{"id": 1, "said": TEXTS[0], "user": {"name": "Ann"}}, {"id": 2, "said": TEXTS[2]}]
    threads = [{"id": 8, "tag": "x", "posts": posts}, {"id": 9, "posts": [{"said": TEXTS[3]}]}]
    write("a.json", {"text_notice": about, "threads": threads})
    column = None if records else "said"
    keep = ["id", "tag", "name", "text_notice"]
    read = read_documents("a.json", records=records, text_column=column, keep=keep)
    assert read.texts == list(filter(None, TEXTS))
    assert read.columns == {
        "id": ["1", "2", ""],
        "tag": ["x", "x", ""],
        "user.name": ["Ann", "", ""],
        "text_notice": [about] * 3,
    }


def test_files_and_lines_have_no_columns():
    Path("docs/sport").mkdir(parents=True)
    write("docs/sport/a.txt", "\n".join(TEXTS))
    for path in ("docs", "docs/sport/a.txt"):
        with pytest.raises(ValueError, match="no column"):
            read_documents(path, keep="id")
    assert read_documents("docs", keep="Folder").columns == {"folder": ["sport"]}


def test_a_pickle_without_columns_still_works():
    old = Documents(["a"])
    del vars(old)["columns"], vars(old)["asked_as"]
    assert replace(pickle.loads(pickle.dumps(old)), texts=["b"]) == Documents(["b"])


def next_week(name, keep=(), optional=()):
    options = make_parser().parse_args(["transform", "saved", name, "--out", "new.csv"])
    fit = {"flags": {"label_column": "kind"}, "kind": "csv", "column": "said"}
    return read_with_saved_options(options, fit, keep, optional)[0]


def test_next_weeks_file_may_lack_only_the_fits_columns():
    write("a.csv", f"ID,text,said\n1,{TEXTS[0]},{TEXTS[2]}\n")
    with pytest.warns(UserWarning, match="fit kept the column '(airline|2)'") as caught:
        read = next_week("a.csv", keep=["text"], optional=["id", "airline", "2"])
    assert len(caught) == 2
    assert (read.texts, read.columns) == ([TEXTS[2]], {"ID": ["1"], "text": [TEXTS[0]]})
    with pytest.raises(ValueError, match=r"no column 'airline'.*'said'\."):
        next_week("a.csv", keep=["airline"])
    with pytest.warns(UserWarning, match="fit kept the column 'id'"):
        assert next_week(write("a.txt", TEXTS[0]), optional=["id"]).columns == {}
