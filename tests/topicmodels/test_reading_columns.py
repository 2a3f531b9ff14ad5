"""Joined text columns, and each document's row number in its file."""

import argparse
import csv
import json
import pickle
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from topicmodels import Vectorizer
from topicmodels._reading import Documents, add_arguments, read_documents, read_from_arguments

HEADER = ["Summary", "Key", "Description", "Comment", "Comment"]
TICKETS = [
    ["Printer jam", "A-1", "The roller is stuck", "Cleaned it", "Works now"],
    ["Login fails", "A-2", None, None, "Reset the token"],
    [None, "A-3", "No summary here", None, None],
    [None, "A-4", None, None, None],
]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, rows):
    header, *body = rows
    path = Path(name)
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table(list(map(list, zip(*body, strict=True))), names=header), path)
    elif path.suffix == ".json" and len(set(header)) < len(header):
        path.write_text(json.dumps({"columns": header, "data": body}))
    elif path.suffix in (".json", ".jsonl"):
        records = [dict(zip(header, row, strict=True)) for row in body]
        lines = "\n".join(map(json.dumps, records))
        path.write_text(lines if path.suffix == ".jsonl" else json.dumps({"issues": records}))
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(rows)
    return path


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt", "xlsx", "parquet", "json", "jsonl"])
def test_text_columns_are_joined_in_the_order_requested(suffix):
    path = write_table(f"a.{suffix}", [row[:3] for row in [HEADER, *TICKETS]])
    documents = read_documents(path, text_column=["description", 1, "Summary"], keep="Key")
    expected = ["The roller is stuck\n\nPrinter jam", "Login fails", "No summary here", ""]
    assert documents.texts == expected
    assert documents.text_column == "Description + Summary"
    assert documents.column("Key") == ["A-1", "A-2", "A-3", "A-4"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_a_repeated_header_name_selects_all_its_columns(suffix):
    path = write_table(f"a.{suffix}", [HEADER, *TICKETS])
    assert read_documents(path, text_column=["Summary", "Comment"]).texts[:2] == [
        "Printer jam\n\nCleaned it\n\nWorks now",
        "Login fails\n\nReset the token",
    ]
    assert read_documents(path, text_column="Comment").texts[0] == "Cleaned it\n\nWorks now"
    if suffix != "json":  # A JSON record has one field for each name.
        documents = read_documents(path, text_column=5)
        assert documents.texts[0] == "Works now"
        assert read_documents(path, text_column=documents.text_column).texts == documents.texts
    with pytest.raises(ValueError, match="no column 'Resolution'"):
        read_documents(path, text_column=["Summary", "Resolution"])


def test_a_trailing_hyphen_does_not_fuse_words_across_columns():
    path = write_table("a.csv", [["a", "b"], ["printer net-", "work stopped"]])
    vectorizer = Vectorizer()
    vectorizer.fit_transform(read_documents(path, text_column=["a", "b"]).texts)
    assert vectorizer.vocabulary == ("net", "printer", "stopped", "work")


def test_a_joined_column_is_completed_only_from_an_unselected_column():
    path = write_table("a.csv", [["title", "text", "full_text"], ["Jam", "It is", "It is stuck"]])
    assert read_documents(path, text_column=["title", "text"]).texts == ["Jam\n\nIt is stuck"]
    assert read_documents(path, text_column=[2, 3]).texts == ["It is\n\nIt is stuck"]


def test_one_flag_parses_to_a_string_and_several_to_a_list():
    add_arguments(parser := argparse.ArgumentParser())
    assert parser.parse_args(["--text-column", "Summary"]).text_column == "Summary"
    options = parser.parse_args([f"--text-column={name}" for name in ("Key", "1", "5")])
    assert options.text_column == ["Key", "1", "5"]
    documents = read_from_arguments(write_table("a.csv", [HEADER, *TICKETS]), options)
    assert documents.texts[0] == "A-1\n\nPrinter jam\n\nWorks now"


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.csv", 'Title\n\nid,text\n1,"a\n\nb"\n\n\n2,c\n,\n\n4,d\n,\n', {}, [4, 7, 8, 10]),
        ("a.csv", "text\na\n\nb\n\n", {}, [2, 3, 4]),
        ("a.csv", "sep=;\nid;text\n1;a\n", {}, [2]),
        ("a.csv", "1,a\n\n2,b\n", {"header": False, "text_column": 2}, [1, 3]),
        ("a.csv", 'id,text\n1,"a\n2,b\n3,c"\n4,d\n', {"quotes": "none"}, [2, 3, 4, 5]),
        ("a.tsv", "id\ttext\nID\tWhy?\n1\ta\n", {"header_rows": 2}, [3]),
        ("a.txt", "title\na\n\nb\n\n", {"header_rows": 1}, [2, 3, 4]),
        ("a.jsonl", '\n{"text": "a"}\n\n{"text": "b"}\nnull\n', {}, [2, 4, 5]),
        ("a.jsonl", '\n{"text": "a"}\n', {}, [2]),
        ("a.jsonl", '{"a": ["b", "c"]}\n{"a": []}\n', {"records": "a"}, None),
        ("a.json", '[{"text": "a"},\n{"text": "b"}]', {}, None),
    ],
)
def test_row_numbers_count_skipped_rows(name, content, options, expected):
    Path(name).write_text(content)
    assert read_documents(name, **options).row_numbers == expected


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_row_numbers_continue_after_the_sample(suffix):
    rows = [[], [], ["Title"], [], ["id", "text"]]
    for index in range(1100):
        rows += [[index, f"row\n{len(rows) + 1}"], []]
    documents = read_documents(write_table(f"a.{suffix}", rows))
    pairs = zip(documents.row_numbers, documents.texts, strict=True)
    assert [text == f"row\n{number}" for number, text in pairs if text] == [True] * 1100


def test_a_pickle_without_row_numbers_opens():
    old = Documents(["a"])
    del vars(old)["row_numbers"]
    assert vars(pickle.loads(pickle.dumps(old))) == vars(Documents(["a"]))
