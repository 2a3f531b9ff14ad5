"""Awkward exports: each is read rightly, or the user is told the cause and the flag."""

import argparse
import io
import json
import os
import stat
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from topicmodels._reading import add_arguments, read_documents, read_from_arguments

# A warning that a test does not expect fails it.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROOT = Path(__file__).parents[2]
TEXTS = [f"The queue at desk {n} was far too long" for n in range(8)]
WHOLE = "The ferry was late again and nobody offered us a refund or a cup of tea"
CUT = WHOLE[:40] + "…"


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        if not isinstance(content, str | bytes):
            lines = content if name.endswith(".jsonl") else [content]
            content = "\n".join(map(json.dumps, lines))
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_documents(tmp_path / name, **options)

    return read


def rows(pattern, texts=TEXTS):
    return "".join(pattern.format(n=n, text=text) + "\n" for n, text in enumerate(texts))


def posts(key="text", texts=TEXTS):
    return [{"id": n, key: text} for n, text in enumerate(texts)]


def workbook(table):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in table:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "PT\tAU\tAB\tPY\n" + rows("J\tDoe, J\t{text}\t2020\t"),
        "Saved records\n\nPT\tAB\tPY\n" + rows("J\t{text}\t2020"),
        "PT\tAB\tPY\tDI\n" + rows("J\t{text}\t2020\t10.1/{n}").replace("\t10.1/3", ""),
        rows("ham\t{text}"),
        "id,review\n" + rows("{n},{text}"),
        "nr;antwort\n" + rows("{n};{text}"),
        rows("{n}|{text}"),
        rows('{{"id": {n}, "body": "{text}"}}'),
        json.dumps(posts(), indent=2),
    ],
    ids=range(9),
)
def test_a_table_saved_as_txt(read, content):
    assert read(content, "a.txt").texts == TEXTS


@pytest.mark.parametrize(
    "content",
    [
        rows("\t{text}"),
        rows("{text}\t"),
        rows("Well, {text}"),
        rows("{text}; so we left"),
        rows("cat,dog,emu"),
        rows("cat\tdog\temu"),
        "Chapter\t1\n" + rows("{text}"),
        rows("{text}") + "one\tcat sat on it\ntwo\tcats sat on it\n",
        '"An open quote, and more\n' + rows("{text}"),
    ],
    ids=range(9),
)
def test_lines_with_tabs_or_commas_stay_lines(read, content):
    assert read(content, "a.txt").texts == content.splitlines()


def test_an_ambiguous_table_in_txt_names_both_cures(read):
    content = "TI\tAB\n" + rows("{text}\t{text}")
    with pytest.warns(UserWarning, match=r"--format lines.*--text-column: 'TI', 'AB'"):
        assert read(content, "a.txt").texts == content.splitlines()
    assert read(content, "a.txt", text_column="AB").texts == TEXTS
    assert read(content, "a.txt", format="lines").texts == content.splitlines()


CODES = '"{""ImportId"":""a""}","{""ImportId"":""b""}"'


@pytest.mark.parametrize(
    ("top", "pattern", "told"),
    [
        (f"StartDate,Q1\nStart Date,What went wrong?\n{CODES}\n", "2024-05-01,{text}", "2 more"),
        (f"ResponseId,Q1\nResponse ID,What went wrong?\n{CODES}\n", "R_{n},{text}", "2 more"),
        ("StartDate,Q1\nStart Date,Tell us more\n", "5/1/2024 9:00 AM,{text}", "1 more row"),
        ("Respondent,Why?\n,Open-Ended Response\n", "11{n},{text}", "1 more row"),
        ('Q1\nWhat went wrong?\n"{""ImportId"":""a""}"\n', "{text}", "2 more rows"),
        ("# Exported: 2024-05-01\nreview\n", "{text}", "1 row above"),
        ("# Exported on May 1, 2024\n# By Ann\nAntwort\n", "{text}", "2 rows above"),
        ("Source: Example\nRows: 8\n\nremarks\n", "{text}", "2 rows above"),
        ("# Exported on May 1, 2024\nid,text\n", "{n},{text}", "1 row above"),
        ("# By Ann\n# id,remarks\n", "{n},{text}", "1 row above"),
        ("#,remarks\n", "{n},{text}", "'remarks'"),
        ("Q1: Remarks\n", "{text}", "'Q1: Remarks'"),
    ],
    ids=range(12),
)
def test_notes_and_more_header_rows_are_skipped_and_told(read, top, pattern, told):
    found = read(top + rows(pattern))
    assert found.texts == TEXTS
    assert told in found.description


def test_a_survey_in_a_workbook(read):
    top = [["Progress", "Q1"], ["Progress", "What went wrong?"]]
    assert read(workbook(top + [[100, text] for text in TEXTS]), "a.xlsx").texts == TEXTS


@pytest.mark.parametrize("first", ["NA,N/A", "7,", "7,unknown"])
def test_a_first_answer_with_gaps_is_no_header(read, first):
    content = f"id,age,text\n{first},Why so slow?\n" + rows("{n},3{n},{text}")
    assert read(content).texts == ["Why so slow?", *TEXTS]


def test_a_row_that_may_be_a_header_is_kept_with_a_warning(read, tmp_path):
    content = "age,text\nyears,free text\n" + rows("3{n},{text}")
    with pytest.warns(UserWarning, match="'years'.*--header-rows 2"):
        assert read(content).texts == ["free text", *TEXTS]
    assert read(content, header_rows=1).texts == ["free text", *TEXTS]
    add_arguments(parser := argparse.ArgumentParser())
    options = parser.parse_args(["--header-rows", "2"])
    assert read_from_arguments(tmp_path / "a.csv", options).texts == TEXTS
    with pytest.raises(ValueError, match="--header-rows"):
        read(content, header_rows=0)


def test_a_title_that_may_be_the_header_of_one_column(read):
    content = "Spring survey\nreview\n" + rows("{text}")
    with pytest.warns(UserWarning, match="--text-column 'review'"):
        read(content)
    assert read(content, text_column="review").texts == TEXTS


def with_strays(mark, texts=TEXTS, first=2, last=5):
    texts = list(texts)
    texts[first], texts[last] = mark + texts[first], texts[last] + mark
    return texts


@pytest.mark.parametrize("pattern", ["{n}\t{text}", "{text}\t{n}", "s{n},{text},a"])
@pytest.mark.parametrize(("count", "first", "last"), [(1, 2, 3), (1, 0, 7), (150, 1100, 1150)])
def test_stray_quotes_in_an_unquoted_file_lose_no_row(read, pattern, count, first, last):
    texts = with_strays('"', TEXTS * count, first, last)
    content = pattern.format(n="id", text="text") + "\n" + rows(pattern, texts)
    with pytest.warns(UserWarning, match=f"lines {first + 2:,} to {last + 2:,} .*--quotes double"):
        assert read(content).texts == texts
    assert len(read(content, quotes="double").texts) == len(texts) - (last - first)


@pytest.mark.parametrize("pattern", ["{n},{text}", "{text}", "{text}\t{n}"])
def test_apostrophes_are_not_taken_for_quotes(read, pattern):
    texts = with_strays("'")
    texts[7] = "'Never again'"
    assert read(pattern.format(n="id", text="text") + "\n" + rows(pattern, texts)).texts == texts


def test_stray_quotes_among_real_ones_are_pointed_out(read):
    content = 'id,text\n9,"Yes, it was"\n' + rows("{n},{text}", with_strays('"'))
    with pytest.warns(UserWarning, match="lines 5 to 8 look like rows.*read as one"):
        read(content)


def test_a_text_of_several_lines_is_not_taken_for_rows(read):
    text = "Dear Ann\nYes, it was\nNo,not today"
    assert read(f'id,text\n1,"{text}"\n2,cat\n').texts == [text, "cat"]
    text = "Dear Ann\n\tIt was late"
    assert read(f'by\ttext\nBo\t"{text}"\nAl\tcat\n').texts == [text, "cat"]


def test_empty_rows_keep_their_place_except_at_the_end(read):
    found = read("id,text,tag\n1,cat,a\n,,\n3,,b\n,,\n\n, ,\n")
    assert found.texts == ["cat", "", ""]
    assert (
        found.description
        == "CSV, column 'text'; skipped 2 empty rows at the end; kept 2 empty documents"
    )


USERS = [{"id": 1, "name": "Ann"}]
BIOS = [{"id": 1, "description": "I like boats and trains"}]
PAGES = [{"message": "All is well", "items": part} for part in (posts()[:3], [], posts()[3:])]


@pytest.mark.parametrize(
    ("name", "content", "path"),
    [
        ("a.json", {"data": {"children": [{"data": p} for p in posts("title")]}}, "data.children"),
        ("a.json", {"head": {"ms": 1}, "response": {"docs": posts()}}, "response.docs"),
        ("a.json", {"users": USERS, "messages": posts("content")}, "messages"),
        ("a.json", {"users": BIOS, "messages": posts()}, "messages"),
        ("a.json", {"data": posts(), "includes": {"users": BIOS, "tweets": posts()}}, "data"),
        ("a.json", {"description": "A chat about the queue", "log": posts()}, "log"),
        ("a.json", {"tags": ["a", "b"], "result": {"hits": posts()}}, "result.hits"),
        ("a.json", {"ok": True, "data": {"texts": TEXTS}}, "data"),
        ("a.json", {"ok": True, "data": {f"p{p['id']}": p for p in posts()}}, "data.*"),
        ("a.json", {"chats": {"list": PAGES}}, "chats.list.items"),
        ("a.json", PAGES, "items"),
        ("a.jsonl", PAGES, "items"),
        ("a.jsonl", [{"content": posts()[:4]}, {"content": posts()[4:]}], "content"),
        ("a.jsonl", [{"items": posts()}], "items"),
        ("a.json", {"": posts()}, ""),
    ],
    ids=range(15),
)
def test_nested_records_are_found(read, name, content, path):
    found = read(content, name)
    assert found.texts == TEXTS
    assert f"records at {path!r}" in found.description
    assert read(content, name, text_column=found.text_column).texts == TEXTS


@pytest.mark.parametrize("content", [[posts()[:3], posts()[3:]], {"texts": TEXTS, "by": USERS}])
def test_pages_as_lists_and_texts_beside_records(read, content):
    assert read(content, "a.json").texts == TEXTS


def test_posts_are_read_and_their_comments_pointed_out(read):
    content = [{**post, "tag": "x", "comments": posts("body")} for post in posts()]
    found = read(content, "a.jsonl")
    assert found.texts == TEXTS
    assert "skipped the texts in 'comments'" in found.description
    for options in ({"records": "comments"}, {"text_column": "body"}):
        found = read(content, "a.jsonl", label_column="tag", **options)
        assert (found.texts, found.labels) == (TEXTS * 8, ["x"] * 64)


def test_two_lists_of_texts_need_a_choice(read):
    content = {"data": {"train": posts(), "test": posts()[:1]}}
    with pytest.raises(ValueError, match=r"'data\.train', 'data\.test'.*--records"):
        read(content, "a.json")
    assert read(content, "a.json", records="data.test").texts == TEXTS[:1]
    assert read(content, "a.json", records="data.*").texts == TEXTS + TEXTS[:1]
    with pytest.raises(ValueError, match="no records at 'train'"):
        read(content, "a.json", records="train")


@pytest.mark.parametrize(
    "rich",
    [
        ["The ferry is ", {"type": "link", "text": "late", "href": "x.org"}, ", again"],
        [{"type": "text", "text": "The ferry is"}, {"type": "rule"}, {"text": "late, again"}],
        {
            "type": "doc",
            "content": [{"type": "p", "content": [{"text": "The ferry is late, again"}]}],
        },
        {
            "ops": [
                {"insert": "The ferry is "},
                {"insert": "late, again", "attributes": {"b": "on"}},
            ]
        },
    ],
    ids=range(4),
)
def test_markup_is_not_words(read, rich):
    found = read(posts(texts=[*TEXTS, rich]), "a.json", text_column="text")
    assert found.texts == [*TEXTS, "The ferry is late, again"]
    assert read([{"body": rich}] * 2, "a.jsonl").texts == ["The ferry is late, again"] * 2


@pytest.mark.parametrize(
    ("record", "text"),
    [
        ({"text": f"{CUT} https://t.co/a", "extended_tweet": {"full_text": WHOLE}}, WHOLE),
        ({"text": f"RT @ann: {CUT}", "retweeted_status": {"text": WHOLE}}, f"RT @ann: {WHOLE}"),
        ({"text": WHOLE[:40], "full_text": WHOLE}, WHOLE),
        ({"full_text": WHOLE}, WHOLE),
        ({"text": WHOLE[:40] + "...", "body": WHOLE}, WHOLE),
        ({"text": CUT, "quoted_status": {"full_text": "Another " + WHOLE}}, CUT),
        ({"text": "The ferry", "parent": {"text": WHOLE}}, "The ferry"),
    ],
    ids=range(7),
)
def test_a_cut_off_text_is_taken_whole(read, record, text):
    found = read([*posts(), record], "a.jsonl")
    assert found.texts == [*TEXTS, text]
    assert ("took 1 cut-off text" in found.description) == (WHOLE in text)


def test_a_cut_off_text_in_a_table(read):
    table = f"text,full_text,summary\n{CUT},{WHOLE},{CUT}\ncat,,\n"
    assert read(table).texts == [WHOLE, "cat"]
    assert read(table, text_column="summary").texts == [CUT, ""]
    assert read(parquet(text=[CUT], full_text=[WHOLE]), "a.parquet").texts == [WHOLE]


def test_linked_folders_are_read_once(tmp_path):
    for name in ("in/b/1.txt", "out/2.txt", "private.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    links = {"in/a": "b", "in/c": "../out", "out/back": "../in", "in/up": "..", "in/me": "me"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    with pytest.warns(UserWarning, match="1 link that cannot be followed, such as me"):
        found = read_documents(tmp_path / "in")
    assert (found.names, found.texts) == (["b/1.txt", "c/2.txt"], ["in/b/1.txt", "out/2.txt"])
    assert "skipped 3 links back to folders" in found.description


@pytest.mark.parametrize("kind", ["tgz", "zip"])
def test_links_in_an_archive(tmp_path, kind):
    links = {"a.txt": "b.txt", "b.txt": ".store/x.bin", "c.txt": "../outside.txt", "d.txt": "d.txt"}
    (tmp_path / "outside.txt").write_text("dog")
    (tmp_path / "in/.store").mkdir(parents=True)
    (tmp_path / "in/.store/x.bin").write_text("cat")
    if kind == "zip":
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for link, target in links.items():
                (member := zipfile.ZipInfo(link)).external_attr = stat.S_IFLNK << 16
                archive.writestr(member, target)
            archive.writestr(".store/x.bin", "cat")
            archive.writestr("e.txt", "cat")
    else:
        for link, target in links.items():
            (tmp_path / "in" / link).symlink_to(target)
        os.link(tmp_path / "in/.store/x.bin", tmp_path / "in/e.txt")
        with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
            archive.add(tmp_path / "in", ".")
    with pytest.warns(UserWarning, match="2 links that cannot be followed"):
        found = read_documents(tmp_path / f"a.{kind}")
    assert (found.names, found.texts) == (["a.txt", "b.txt", "e.txt"], ["cat"] * 3)


def test_formulas_give_their_saved_results(read):
    table = [["text"], [ArrayFormula("A2", "=UNIQUE(Y1)")], ["=TRIM(Z1)"], ["dog"]]
    with pytest.warns(UserWarning, match="no result for 2 formulas.*UNIQUE"):
        read(workbook(table), "a.xlsx")
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(table))) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v></v>", "<v />").replace("<v/>", "<v />")
            for cell in ("A2", "A3"):
                xml = xml.replace(f'<c r="{cell}">', f'<c r="{cell}" t="str">')
            new.writestr(name, xml.replace("<v />", "<v>cat</v>", 1))
    assert read(saved.getvalue(), "a.xlsx").texts == ["cat", "", "dog"]


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_an_unused_parquet_column_does_no_harm(read):
    far = pa.array([2**62] * 8, pa.timestamp("us"))
    assert read(parquet(when=far, remarks=TEXTS), "a.parquet").texts == TEXTS

    content = bytearray(parquet(note=["a"] * 8, remarks=TEXTS))
    content[4:24] = b"\xff" * 20
    assert read(bytes(content), "a.parquet", text_column="remarks").texts == TEXTS
    with pytest.warns(UserWarning, match="'note' cannot be read"):
        assert read(bytes(content), "a.parquet").texts == TEXTS
    with pytest.raises(ValueError, match="column 'note' is damaged"):
        read(bytes(content), "a.parquet", text_column="note")


@pytest.mark.slow
def test_times_that_python_cannot_hold_need_no_pandas(tmp_path):
    fine = pa.array([1_700_000_000_123_456_789] * 8, pa.timestamp("ns"))
    far = pa.array([2_932_897] * 8, pa.date32())
    (tmp_path / "a.parquet").write_bytes(parquet(fine=fine, far=far, text=TEXTS))
    script = f"""if True:
        import json, sys
        class NoPandas:
            def find_spec(self, name, *_):
                if name == "pandas":
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, NoPandas())
        from topicmodels import read_documents
        found = read_documents({str(tmp_path / "a.parquet")!r}, keep=["fine", "far"])
        print(json.dumps([found.texts, found.column("fine")[0], found.column("far")[0]]))
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)
    assert json.loads(printed) == [TEXTS, "2023-11-14 22:13:20.123456789", "10000-01-01"]


@pytest.mark.parametrize("method", ["__init__", "iter_batches"])
def test_a_lack_of_memory_is_not_called_damage(read, monkeypatch, method):
    def fail(*_, **__):
        raise pa.ArrowMemoryError("malloc of size 64 failed")

    monkeypatch.setattr(pq.ParquetFile, method, fail)
    with pytest.raises(MemoryError):
        read(parquet(text=TEXTS), "a.parquet")


@pytest.mark.parametrize("pattern", ["{n},{text}", '{n},"{text}"'])
def test_a_nul_in_a_cell_is_read(read, pattern):
    texts = [*TEXTS, "The desk\0 was shut"]
    assert read("id,text\n" + rows(pattern, texts)).texts == texts


@pytest.mark.parametrize(
    ("name", "top", "pattern", "rows_of_header"),
    [
        ("a.csv", "Q1,Q2\nYour role?,What went wrong?\n", "nurse,{text}", 2),
        ("a.csv", "when,why\nDate of visit,Describe it\n", "May {n} 2024,{text}", 2),
        ("a.csv", "V1,V2,Q1\nBegan,Seconds,What went wrong?\n", "2024-05-01,6{n},{text}", 2),
        ("a.csv", "id,Rate us,,text\n,Price,Staff,\n", "{n},good,bad,{text}", 2),
        ("a.txt", "# Exported: 2024\nreview\n", "{text}", 2),
        ("a.txt", "text\n", "{text}", 1),
    ],
)
def test_the_flag_in_a_warning_about_a_header_is_the_cure(read, name, top, pattern, rows_of_header):
    with pytest.warns(UserWarning, match=f"--header-rows {rows_of_header}"):
        read(top + rows(pattern), name)
    assert read(top + rows(pattern), name, header_rows=rows_of_header).texts == TEXTS


def test_stray_quotes_in_a_txt_table_whose_rows_end_in_a_tab(read):
    texts = [*with_strays('"'), 'A 12" record was on sale']
    with pytest.warns(UserWarning, match="read as rows"):
        assert read("AU\tAB\tPY\n" + rows("Doe, J\t{text}\t2020\t", texts), "a.txt").texts == texts


def test_a_lone_pair_of_quotes_around_many_lines_of_one_column_is_pointed_out(read):
    texts = with_strays('"', TEXTS * 2, last=14)
    content = "text\n" + rows("{text}", texts)
    with pytest.warns(UserWarning, match="lines 4 to 16 .*--quotes none"):
        assert len(read(content).texts) == 4
    assert read(content, quotes="none").texts == texts


def test_blank_lines_at_the_end_of_a_text_file_are_no_documents(read):
    assert read("cat\n\ndog\n\n \n", "a.txt").texts == ["cat", "", "dog"]


@pytest.mark.parametrize("key", ["abstract", "summary"])
def test_a_long_list_of_authors_is_not_the_text(read, key):
    authors = [{"name": "Ann Lee", "at": "The University of the North"}] * 20
    assert read([{**post, "authors": authors} for post in posts(key)], "a.json").texts == TEXTS


def test_titles_beside_longer_comments_keep_their_rows(read):
    content = [{**post, "comments": posts("body", [WHOLE] * 2)} for post in posts("title")]
    assert read(content, "a.json").texts == [f"{WHOLE} {WHOLE}"] * 8
    assert read(content, "a.json", text_column="title").texts == TEXTS


def test_a_pandas_column_of_tokens(read):
    content = {"words": {str(n): text.split() for n, text in enumerate(TEXTS)}}
    assert read(content, "a.json").texts == TEXTS


def test_a_label_that_is_the_list_of_records_ends(read):
    assert read({"items": posts()}, "a.json", label_column="items").texts == TEXTS
