"""Ordinary files that resemble awkward ones: no row or word is lost to a guess."""

import csv
import io

import pytest

from topicmodels import read_documents

# A warning that a test does not expect fails it.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = [f"The queue at desk {n} was far too long" for n in range(24)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode())
        return read_documents(tmp_path / name, **options).texts

    return read


def rows(pattern, texts=TEXTS):
    return "".join(
        pattern.format(n=n, text=text, label=("spam", "ham")[n % 2]) + "\n"
        for n, text in enumerate(texts)
    )


def written(table, **options):
    csv.writer(file := io.StringIO(), **options).writerows(table)
    return file.getvalue()


@pytest.mark.parametrize(
    ("top", "pattern"),
    [
        ("name,comment\nAnn,It was late\nBo,Comment\n", "u{n},{text}"),
        ("user,Feedback,text\na,bug,It was late\nb,feedback,It was cold\n", "u{n},bug,{text}"),
        ("user,comment\na,It was late\nb,It was cold\nUser,It was wet\n", "u{n},{text}"),
        ("user,comment\na,It was late\nUser,Comment\n", "u{n},{text}"),
        ("due,hours,text\nopen,soon,It was late\nopen,soon,Why?\n", "2024-05-01,{n},{text}"),
        ("parent,text\n,It was late\n", "{n},{text}"),
        ("parent,text\n,No Response\n", "{n},{text}"),
        ("due,text\nTBD,Too late\n", "2024-05-01,{text}"),
        ("due,text\nsoon,It was far too late\n", "2024-05-01,{text}"),
        ("id,Q1\n7,Why was it late?\n", "{n},{text}"),
        ("id,opinion\n7,Comments\n", "{n},{text}"),
    ],
)
def test_odd_first_rows_are_documents(read, top, pattern):
    first = [line.split(",")[-1] for line in top.splitlines()[1:]]
    assert read(top + rows(pattern)) == first + TEXTS


def test_words_above_numbers_only_earn_a_warning(read):
    content = "name,age,score,text\nAnn,n.a.,not rated,Why?\n" + rows("u{n},3{n},{n},{text}")
    with pytest.warns(UserWarning, match="--header-rows 2"):
        assert read(content) == ["Why?", *TEXTS]


def test_labelled_rows_that_open_with_a_hash_are_no_notes(read):
    texts = ["# 1 ferry in the whole land", "# 2 ferry in the whole land", *TEXTS]
    assert read(rows("{text},1", texts)) == texts


@pytest.mark.parametrize(
    "content",
    [
        rows("{text} and cost {n},99 Euro."),
        rows("{text} and cost {n},99"),
        rows("1{n},000 people said: {text}"),
        rows("这个酒店的房间非常干净而且服务很好,下次还来"),
        rows("{text} &amp;{label}"),
        rows("{text}|BBC News"),
        rows("2024-03-01 10:00:00,123 INFO {text}"),
        rows("2024-03-01 10:00:00,123 INFO {text}") + "Traceback\n",
        "Comment, please\n" + rows("{text}, and so we left"),
        "My notes\n" + rows("{n}.\t{text}"),
        rows("•\t{text}"),
    ],
    ids=range(11),
)
def test_prose_and_logs_stay_whole_lines(read, content):
    assert read(content, "a.txt") == content.splitlines()


@pytest.mark.parametrize(
    "pattern",
    ["r{n}\t{text}", "Genesis 1:{n}\t{text}", "{text}\t{n}", "{label},{text}", '"{text}",Ann'],
)
def test_the_first_row_of_a_table_without_a_header_is_kept(read, pattern):
    texts = TEXTS if pattern.startswith('"') else ["Good ferry", *TEXTS]
    assert read(rows(pattern, texts), "a.txt") == texts


def test_a_quotation_does_not_join_labelled_lines(read):
    texts = [*TEXTS, '"It was late', *TEXTS[:2], 'and that is all"']
    assert read(rows("{label}\t{text}", texts), "a.txt") == texts


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        (rows("Queue at {n}\t{text} and {text} and {text}"), "tsv"),
        (rows("{n}\t{text}") + "That is all for today\n", "tsv"),
        ("id,review\n" + rows("{n},{text}") + "99,Yes, it was\n", "csv"),
        (rows('{{"level": "info"}} {text}'), "json"),
    ],
    ids=range(4),
)
def test_a_guessed_format_is_never_a_reason_to_refuse(read, content, flag):
    with pytest.warns(UserWarning, match=f"--format {flag} or --format lines"):
        assert read(content, "a.txt") == content.splitlines()


@pytest.mark.parametrize(
    "name", ["full_text_available", "has_full_text", "text_complete", "full_text_url", "full_text"]
)
def test_an_empty_text_is_filled_only_from_its_full_form(read, name):
    content = f"id,text,{name}\n1,,no\n2,cat,\n"
    assert read(content) == ["no" if name == "full_text" else "", "cat"]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("after", [0, 3])
@pytest.mark.parametrize("text", ["Fine\n10,000 miles later", "My list\n1,milk\n2,bread"])
def test_valid_csv_whose_text_looks_like_rows_is_not_split(read, separator, after, text):
    texts = [*TEXTS, text.replace(",", separator), *TEXTS[:after]]
    with pytest.warns(UserWarning, match="read as one.*--quotes none"):
        assert read(written([("id", "text"), *enumerate(texts)], delimiter=separator)) == texts


def test_a_list_that_goes_on_from_its_own_id_is_not_split(read):
    texts = ["cat", "My list\n2,milk\n3,bread", "dog"]
    with pytest.warns(UserWarning, match="read as one"):
        assert read(written([("id", "text"), *enumerate(texts)])) == texts


def test_one_text_of_two_lines_in_a_single_column(read):
    texts = [*TEXTS, "It was late\nand cold", "cat"]
    assert read(written([text] for text in ["text", *texts])) == texts


@pytest.mark.parametrize(
    ("name", "content", "options", "flag"),
    [
        ("a.csv", "text\ncat\n", {"records": "data"}, "--records"),
        ("a.txt", "cat\n", {"records": "data"}, "--records"),
        ("a.json", '[{"text": "cat"}]', {"header_rows": 2}, "--header-rows"),
        ("a.txt", '[{"text": "cat"}]', {"header_rows": 2}, "--header-rows"),
    ],
)
def test_a_flag_for_another_format_is_refused(read, name, content, options, flag):
    with pytest.raises(ValueError, match=f"{flag} is only for"):
        read(content, name, **options)
