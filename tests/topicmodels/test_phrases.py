"""Phrases, found or listed, and words that are kept in spite of the stop list and the limits."""

import json
import math
import os
import pickle
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from topicmodels import Vectorizer, read_documents
from topicmodels._text import _collocations

FILLERS = [f"w{a}{b}x" for a in "abcdefghij" for b in "abcdefghij"]


def around(*planted, times=12):
    """Put each snippet among random words, in so many texts."""
    rng = random.Random(0)
    return [
        " ".join([*rng.sample(FILLERS, 4), snippet, *rng.sample(FILLERS, 4)])
        for snippet in planted
        for _ in range(times)
    ]


def found(texts, **options):
    vectorizer = Vectorizer(phrases=True, **options)
    vectorizer.fit_transform(texts)
    return {entry for entry in vectorizer.vocabulary if " " in entry}


def tokens(text, **options):
    return next(Vectorizer(**options).tokens([text]))


def test_planted_phrases_are_found_and_nothing_else():
    texts = around("Customer service", "Bill of Rights", "New York Times", "wi-fi", "of the")
    assert found(texts) == {"customer service", "bill of rights", "new york times", "wi fi"}


@pytest.mark.parametrize(
    "between",
    [". ", ", ", ".", "/", " - ", "—", " (", "\n\n", " #", " &amp; ", " 42 ", " 😀 ", "</p><p>",
     "<br>", " @united ", " https://t.co/x ", " a@b.org ", " of the "],
)  # fmt: skip
def test_words_that_were_not_neighbours_are_not_joined(between):
    assert found(around(f"lost{between}luggage", "gate agent")) == {"gate agent"}
    assert "lost luggage" not in tokens(f"lost{between}luggage", phrases=["lost luggage"])


@pytest.mark.parametrize("between", [" ", "-", "\r\n", "&nbsp;", " <b>"])
def test_spaces_hyphens_and_wrapped_lines_join(between):
    assert tokens(f"(LOST{between}Luggage's)", phrases=["Lost luggage"]) == ["lost luggage"]


def test_a_stop_word_is_never_skipped_and_never_at_an_end():
    vectorizer = Vectorizer(phrases=True)
    vectorizer.fit_transform(around("the lost luggage of"))
    assert list(vectorizer.tokens(["the lost luggage", "lost the luggage"])) == [
        ["lost luggage"],
        ["lost", "luggage"],
    ]


def test_clitics_stay_inside_a_phrase_only():
    texts = around("l'état d'urgence", "people's party's")
    assert found(texts, language="french,english") == {"people's party"}  # "état" is a stop word.
    assert found(texts, language="fr", keep_words=["état"]) == {"état d'urgence", "people's party"}


def test_copies_of_a_text_make_no_phrases():
    copies = [f"@user{n} purple monkey dishwasher http://t.co/{n}" for n in range(30)]
    assert found(around("gate agent") + copies) == {"gate agent"}


def test_pairs_are_those_of_a_literal_count():
    rng = random.Random(1)
    documents = [rng.choices(FILLERS, k=8) for _ in range(300)]
    for n in range(12):
        for words in rng.sample(documents, 3 + 2 * n):
            at = rng.randrange(7)
            words[at : at + 2] = FILLERS[2 * n : 2 * n + 2]
    one = Counter(word for words in documents for word in words)
    two = Counter(pair for words in documents for pair in pairwise(words))
    spread = Counter(pair for words in documents for pair in set(pairwise(words)))
    total = one.total()
    expected = {
        (a, b)
        for (a, b), n in two.items()
        if spread[a, b] >= 5
        and n >= 0.2 * min(one[a], one[b])
        and math.log(n * total / (one[a] * one[b])) / -math.log(n / total) >= 0.4
    }
    assert 4 < len(expected) < 12
    assert found(map(" ".join, documents)) == set(map(" ".join, expected))


def test_the_sample_is_bounded_and_spans_the_corpus(monkeypatch):
    monkeypatch.setattr(_collocations, "_SAMPLE_WORDS", 1000)
    read = []

    def split(text):
        read.append(text)
        return text.split(), [_collocations.Place.ANYWHERE] * len(text.split())

    phrases = _collocations.find_phrases(around("early bird", "late show", times=500), split)
    assert sorted(phrases) == [["early", "bird"], ["late", "show"]]
    assert len(read) < 100


def test_a_phrase_that_misses_the_vocabulary_gives_its_words_back():
    texts = around("gate agent", times=8) + around("gate", "agent", times=10)
    assert found(texts) == {"gate agent"}
    vectorizer = Vectorizer(phrases=True, min_df=9)
    totals = vectorizer.fit_transform(iter(texts)).sum(axis=0)
    assert "gate agent" not in vectorizer.vocabulary
    assert totals[vectorizer.vocabulary.index("gate")] == 18


def test_listed_phrases():
    listed = ["the who", "terminal 5", "St. Louis", "new york", "new york times"]
    text = "The Who: St. Louis, st louis, Terminal 5, the New York Times in New York, who"
    expected = ["the who", "st louis", "st louis", "terminal 5", "new york times", "new york"]
    assert tokens(text, phrases=listed) == expected


def test_kept_phrases_come_before_found_ones():
    texts = around("gate agent", "lost luggage office")
    assert found(texts, keep_words=["luggage office"]) == {"gate agent", "luggage office"}


def test_a_stop_phrase_still_takes_its_words():
    texts = around("[No abstract available]", "gate agent")
    assert found(texts, stop_words=["no abstract available"]) == {"gate agent"}
    options = {"stop_words": ["red bus"], "phrases": ["gate agent"]}
    assert tokens("red, bus; red gate agent bus", **options) == ["red", "gate agent", "bus"]


def test_kept_words_survive_the_stop_list_and_the_limits():
    texts = ["El TRABAJO digno", "trabajo digno y justo", "trabajo, empleo justo", "trabajo digno"]
    limits = {"min_df": 2, "max_df": 3, "max_words": 1}
    vectorizer = Vectorizer("spanish", keep_words=["Empleo", "trabajo"], **limits)
    counts = vectorizer.fit_transform(texts)
    assert vectorizer.vocabulary == ("digno", "empleo", "trabajo")
    assert counts.sum(axis=0).tolist() == [3, 1, 4]


def test_a_kept_word_changes_no_other():
    text = (
        "<p>The dog’s 5G C++ R&amp;D, U.S. covid-19 et al. Al inter-\nnational</p> @a #b2 $5M x "
        "l'école New York's www.a.org can't"
    )
    options = {"language": "en,fr", "stop_words": ["et al.", "new-york"]}
    assert tokens(text, keep_words=["zebra"], **options) == tokens(text, **options)


def test_own_tokenizers():
    texts = around("Gate agent", "lost, luggage", "bill of rights")
    for tokenizer in (str.split, re.compile(r"\w+").findall, re.compile(r"\w+|\S").findall):
        assert found(texts, tokenizer=tokenizer) == {"gate agent", "bill of rights"}
    options = {"tokenizer": lambda text: text.split("/"), "stop_words": ["red bus"]}
    assert tokens("The/Red Bus/Car/of", keep_words=["the"], **options) == ["the", "Car"]


@pytest.mark.parametrize(
    "content",
    [
        "gate agent\nC# code\n",
        "\ufeff# my list\r\n\r\n GATE  Agent # staff\r\nc# code",
        '"gate agent","c# code",,\n',
        "gate_agent;C# code",
        "gate-agent\t\rc# code\t\r",
    ],
)
@pytest.mark.parametrize("option", ["phrases", "keep_words"])
def test_files_as_they_are_saved(tmp_path, content, option):
    (tmp_path / "list.txt").write_bytes(content.encode())
    result = tokens("gate agent on my C# code", **{option: tmp_path / "list.txt"})
    assert result == ["gate agent", "c# code"]


def test_entries_that_do_nothing_are_named(tmp_path):
    (tmp_path / "list.csv").write_text("phrase,count\ngate agent,12\n")
    with pytest.warns(UserWarning, match="needs two words: '12', 'count', 'phrase'"):
        assert tokens("12 gate agent", phrases=tmp_path / "list.csv") == ["gate agent"]
    with pytest.warns(UserWarning, match="no letter: '12'"):
        assert tokens("12 gate agent", keep_words=tmp_path / "list.csv") == ["gate agent"]
    with pytest.warns(UserWarning, match="in no text: 'gate agnet'"):
        Vectorizer(phrases=["gate agnet"]).fit_transform(["gate agent"])


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("# phrases\n \n")
    with pytest.raises(ValueError, match="lists no phrases"):
        Vectorizer(phrases=tmp_path / "list.txt")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused(tmp_path, encoding):
    text = "gate agent" if encoding == "utf-16-le" else "café"
    (tmp_path / "list.txt").write_text(text, encoding=encoding)
    with pytest.raises(ValueError, match="Save the keep_words as UTF-8"):
        Vectorizer(keep_words=tmp_path / "list.txt")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"phrases": "gate agent"}, FileNotFoundError, "in Python, a list"),
        ({"phrases": 2}, TypeError, "phrases is one int"),
        ({"phrases": [("gate", "agent")]}, TypeError, "as one string"),
        ({"keep_words": True}, TypeError, "keep_words is one bool"),
        ({"lemmas": "english"}, TypeError, "True or False"),
        ({"phrases": True, "vocabulary": ["gate"]}, ValueError, "Leave out phrases"),
        ({"keep_words": ["us"], "vocabulary": ["gate"]}, ValueError, "Leave out phrases"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        Vectorizer(**options)


@pytest.mark.parametrize("texts", [[], [None, "the"]])
def test_no_words(texts):
    with pytest.raises(ValueError, match=r"no documents|vocabulary is empty"):
        Vectorizer(phrases=True).fit_transform(texts)


def test_the_first_rules_refuse():
    with pytest.raises(ValueError, match="first rules"):
        Vectorizer(phrases=True)._copy_with_rules(1).fit_transform(["gate agent"])


def test_a_second_fit_forgets_the_first():
    vectorizer = Vectorizer(phrases=True)
    vectorizer.fit_transform(around("gate agent"))
    vectorizer.fit_transform(["gate agent"])
    assert vectorizer.vocabulary == ("agent", "gate")


def check_every_way_agrees(vectorizer, texts, tokenizer=None):
    counts = vectorizer.fit_transform(texts)
    loaded = Vectorizer.from_config(json.loads(json.dumps(vectorizer.config())), tokenizer)
    assert loaded.config() == vectorizer.config()
    for other in (loaded, pickle.loads(pickle.dumps(vectorizer))):
        assert not (other.transform(texts) != counts).nnz
    totals = Counter(token for found in loaded.tokens(texts) for token in found)
    assert [totals[entry] for entry in vectorizer.vocabulary] == counts.sum(axis=0).tolist()


@pytest.mark.parametrize("tokenizer", [None, str.split])
@pytest.mark.parametrize("lemmas", [False, True])
def test_a_saved_vectorizer_needs_no_file(tmp_path, lemmas, tokenizer):
    (path := tmp_path / "keep.txt").write_text("on hold\nus\n")
    vectorizer = Vectorizer(tokenizer=tokenizer, phrases=True, lemmas=lemmas, keep_words=path)
    path.unlink()
    texts = around("Gate agents", "us on hold", "gate agent", "Bags", "bag")
    check_every_way_agrees(vectorizer, texts, tokenizer)
    assert {"gate agent", "on hold", "us"} <= set(vectorizer.vocabulary)


@pytest.mark.parametrize(("phrases", "version"), [([], 2), (True, 3)])
def test_a_config_with_the_released_rules_keeps_its_version(phrases, version):
    config = Vectorizer(phrases=phrases, keep_words=[])._copy_with_rules(2).config()
    assert config["version"] == version
    assert Vectorizer.from_config(config).config() == config


@pytest.mark.slow
@pytest.mark.skipif("GRADCOMBINE_DATA" not in os.environ, reason="needs GRADCOMBINE_DATA")
@pytest.mark.parametrize(
    ("file", "language", "expected"),
    [
        ("airline_tweets.csv", "en", {"customer service", "gate agent", "flight attendant"}),
        ("parlspeech_congreso_es.csv", "es", {"unión europea", "medios de comunicación"}),
    ],
)
def test_real_texts(file, language, expected):
    path = Path(os.environ["GRADCOMBINE_DATA"], "raw", file)
    vectorizer = Vectorizer(language, phrases=True, lemmas=True)
    check_every_way_agrees(vectorizer, read_documents(path, text_column="text").texts)
    assert expected <= set(vectorizer.vocabulary)
    # Each entry, typed as a seed word or a query, leads to its own column alone.
    own = vectorizer.transform(entry.upper() for entry in vectorizer.vocabulary)
    assert own.indices.tolist() == list(range(len(vectorizer.vocabulary)))
