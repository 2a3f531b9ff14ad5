"""What one document is, in JSON whose records hold lists or that is laid out as columns."""

import json

import pytest

from topicmodels import read_documents

# A warning that a test does not expect fails it.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = [f"The queue at desk {n} was far too long" for n in range(8)]
MORE = "Nobody said sorry to us"


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.json", **options):
        lines = content if name.endswith(".jsonl") else [content]
        (tmp_path / name).write_text("\n".join(map(json.dumps, lines)))
        return read_documents(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("outer", ["id", "file"])
@pytest.mark.parametrize(
    ("key", "inner", "markup"),
    [
        ("sections", "text", {}),
        ("messages", "content", {"role": "user"}),
        ("content", "text", {"id": "b1", "type": "text"}),
        ("items", "text", {}),
    ],
)
def test_a_row_with_a_list_stays_one_document(read, name, outer, key, inner, markup):
    rows = [
        {outer: f"r{n}", key: [{**markup, inner: text}, {**markup, inner: MORE}]}
        for n, text in enumerate(TEXTS)
    ]
    found = read(rows, name)
    assert found.texts == [f"{text} {MORE}" for text in TEXTS]
    assert f"--records {key} " in found.description
    assert read(rows, name, records=key).texts == [t for text in TEXTS for t in (text, MORE)]


@pytest.mark.parametrize(("key", "beside"), [("results", "page"), ("posts", "next_cursor")])
def test_pages_are_entered_and_the_way_back_is_named(read, key, beside):
    pages = [{beside: n, key: [{"text": text} for text in TEXTS[n : n + 4]]} for n in (0, 4)]
    found = read(pages, "a.jsonl")
    assert found.texts == TEXTS
    assert "--records . " in found.description
    assert read(pages, "a.jsonl", records=".").texts == [" ".join(TEXTS[:4]), " ".join(TEXTS[4:])]


def test_numbered_chats_are_no_pages(read):
    chats = [{"chat_id": n, "log": [{"id": n, "text": text}]} for n, text in enumerate(TEXTS)]
    assert read(chats).text_column == "log"


def test_sections_that_outweigh_an_abstract_are_pointed_out(read):
    papers = [{"abstract": text, "sections": [{"text": MORE}] * 10} for text in TEXTS]
    with pytest.warns(UserWarning, match="--text-column sections to join"):
        assert read(papers).texts == TEXTS
    assert read(papers, text_column="sections").texts == [" ".join([MORE] * 10)] * 8


def test_the_chats_of_a_whole_export_are_entered(read):
    chats = [{"id": n, "messages": [{"text": text} for text in TEXTS]} for n in range(2)]
    assert read({"chats": {"list": chats}}).texts == TEXTS * 2


def test_rich_text_keeps_its_headings(read):
    blocks = [{"title": "Storm", "para": MORE}, {"type": "p", "heading": "Delay", "text": "Late"}]
    assert read([{"content": blocks}] * 2).texts == [f"Storm {MORE} Delay Late"] * 2


@pytest.mark.parametrize("options", [{}, {"text_column": "body"}, {"records": "."}])
@pytest.mark.parametrize(("name", "wrap"), [("a.json", False), ("a.json", True), ("a.jsonl", True)])
def test_a_lone_post_is_read_and_not_its_comments(read, name, wrap, options):
    post = {"title": "Late", "body": MORE, "comments": [{"body": text} for text in TEXTS[:2]]}
    assert read([post] if wrap else post, name, **options).texts == [MORE]


@pytest.mark.parametrize(
    "beside",
    [
        {"metadata": [{"description": "from the web site"}] * 8},
        {"vocab": ["queue"] * 60},
        {"sizes": list(range(50))},
        {"description": "A survey of our desks"},
    ],
    ids=lambda beside: next(iter(beside)),
)
@pytest.mark.parametrize("key", ["text", "documents"])
def test_the_column_of_texts_sets_the_rows(read, key, beside):
    assert read({**beside, key: TEXTS}).texts == TEXTS
    assert read({**beside, key: TEXTS}, text_column=key).texts == TEXTS


def test_a_column_of_objects_gives_labels(read):
    content = {"documents": TEXTS, "metadatas": [{"source": "web"}] * 8}
    assert read(content, label_column="source").labels == ["web"] * 8


@pytest.mark.parametrize("main", [TEXTS, [{"text": text} for text in TEXTS]])
def test_sentences_that_are_left_out_are_pointed_out(read, main):
    content = {"sport": main, "news": [MORE] * 5}
    with pytest.warns(UserWarning, match="5 texts in 'news'.*--records news"):
        assert read(content).texts == TEXTS
    assert read(content, records="news").texts == [MORE] * 5


@pytest.mark.parametrize(
    ("name", "content", "path"),
    [
        ("a.jsonl", [{"texts": TEXTS}], "texts"),
        ("a.json", {"text": MORE, "data": TEXTS}, "data"),
        ("a.json", {"body": MORE, "comments": [{"body": text} for text in TEXTS]}, "comments"),
        ("a.json", [{"id": n, "log": [{"text": t} for t in TEXTS]} for n in (1, 2)], "log"),
    ],
)
def test_a_long_list_never_collapses_in_silence(read, name, content, path):
    with pytest.warns(UserWarning, match=rf"--records {path} for one .*--records \. "):
        few = read(content, name).texts
    assert read(content, name, records=path).texts == TEXTS * len(few)
    assert read(content, name, records=".").texts == few
