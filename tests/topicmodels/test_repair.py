"""Texts that an export damaged are repaired before they are counted."""

import json
import sys

import pytest

from topicmodels import TopicModel, Vectorizer
from topicmodels._text._repair import repair_text


def get_vocabulary(texts, **options):
    vectorizer = Vectorizer(min_df=1, max_df=1.0, **options)
    vectorizer.fit_transform(texts)
    return set(vectorizer.vocabulary)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "mac_roman", "cp437"])
@pytest.mark.parametrize("options", [{}, {"tokenizer": str.split}, {"phrases": True}])
def test_mojibake_is_repaired(encoding, options):
    text = "café crème gâteau"
    assert get_vocabulary([text.encode().decode(encoding)], **options) == set(text.split())


def test_language_is_detected_after_the_repair():
    text = "Это очень вкусный кофе, но только если он уже не горячий"
    assert get_vocabulary([text.encode().decode("latin-1")]) == {"вкусный", "кофе", "горячий"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"Cold.\n\nThe end.\nparking", "Cold.\n\nThe end.\nparking"),
        (r"Q:\nWhy\r\n\tindent", "Q:\nWhy\r\n\tindent"),
        (r"twice\\nEscaped", "twice\nEscaped"),
        (json.dumps("café 😀")[1:-1], "café 😀"),
        (r"caf\xc3\xa9 \x1bcode", "café  code"),
        (r"don\'t see http:\/\/a.org", "don't see http://a.org"),
        (r"See C:\new\temp\nOr\nThat", r"See C:\new\temp\nOr\nThat"),
        (r"A\nB second\team $\nu$ \times C:\new", "A\nB " + r"second\team $\nu$ \times C:\new"),
        ("code\n" + r'printf("\nError")', "code\n" + r'printf("\nError")'),
    ],
)
def test_escapes_are_decoded_only_where_no_letter_is_lost(text, expected):
    assert repair_text(text, is_escaped=False) == expected


def test_clean_text_does_not_import_ftfy(monkeypatch):
    monkeypatch.setitem(sys.modules, "ftfy", None)
    monkeypatch.setitem(sys.modules, "ftfy.badness", None)
    assert get_vocabulary(["Größe – café «Москва", r"soup\nBread"]) == {
        *("größe", "café", "москва", "soup", "bread")
    }


def test_ftfy_leaves_the_rest_of_a_text_unchanged():
    rest = " “ﬁne” ＡＢ &lt;b&gt;\r\n"
    assert repair_text("cafÃ©" + rest, is_escaped=False) == "café" + rest


@pytest.mark.filterwarnings("error")
def test_corpus_resolves_an_ambiguous_line_break_and_the_config_stores_it():
    vectorizer = Vectorizer()
    vectorizer.fit_transform([r"soup\n\nBread", r"soup\nparking"])
    assert vectorizer.vocabulary == ("bread", "parking", "soup")
    loaded = Vectorizer.from_config(json.loads(json.dumps(vectorizer.config())))
    assert loaded.transform([r"soup\nparking"]).toarray().tolist() == [[0, 1, 1]]


def test_lower_case_corpus_is_escaped_if_every_backslash_precedes_n():
    words = {f"word{index}" for index in range(10)} | {f"{letter}ing" for letter in "bdkprstwyz"}
    assert get_vocabulary([rf"soup\n{word}" for word in words]) == {"soup", *words}


def test_backslash_between_words_keeps_its_letters_and_is_reported():
    texts = [r"A rival\team won the\final", r"Shares fell\sharply on\news"]
    with pytest.warns(UserWarning, match="backslash"):
        assert {"team", "final", "sharply", "news"} <= get_vocabulary(texts)


@pytest.mark.parametrize("version", [1, 2])
def test_released_rules_do_not_repair(version):
    config = Vectorizer("en", vocabulary=["cafã", "nbread"]).config() | {"version": version}
    counts = Vectorizer.from_config(config).transform([r"cafÃ© soup\nBread"])
    assert counts.toarray().tolist() == [[1, 1]]


def test_findings_have_the_repaired_texts():
    texts = ["cafÃ© crÃ¨me", r"bus\nTrain", None]
    model = TopicModel(2).fit(texts)
    assert model._examine(texts, None).corpus.texts == ("café crème", "bus\nTrain", "")
