import json
import random
import tracemalloc
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import stopwordsiso
from sklearn.feature_extraction.text import CountVectorizer

from topicmodels._text import Vectorizer, _counting, _sampling, _tokens
from topicmodels._text._stop_words import CODES


def words(text, language=None, **options):
    return " ".join(next(Vectorizer(language, **options).tokens([text])))


def zipf_texts(n_documents, length=30):
    numbers = np.random.default_rng(0).zipf(1.3, (n_documents, length)) % 3000
    return [" ".join(f"w{n}" for n in row) for row in numbers]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "word",
    [
        *["été", "größe", "москва", "مدرسة", "किताब", "தமிழ்", "λόγος", "việt", "학교", "집"],
        *["שָׁלוֹם", 'צה"ל', "می\u200cخواهم", "м'яч", "col·legi", "o'brien", "mp3"],
    ],
)
def test_words_survive_whole(word, form):
    assert words(unicodedata.normalize(form, f"({word.upper().replace('SS', 'ß')}),")) == (
        unicodedata.normalize("NFC", word)
    )


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("See https://t.co/x1, www.a.org/b or me@mail.com", None, "see or"),
        (".@united lost #Luggage @home_2", None, "lost luggage"),
        ("fish &amp; chips, caf&eacute; R&D law&order", None, "fish chips café r&d law order"),
        ('bad<br /><a href="x y">film</a> if aa<bb and cc>dd', None, "bad film if aa bb and cc dd"),
        ("The dog’s bone isn't 'theirs'; we'll won’t", "en", "dog bone"),
        ("covid-19 in 1990, $600m 3.5 x snake_case", "en", "covid snake case"),
        ("The U.S. economy, e.g. jobs.Next", "en", "u.s. economy jobs"),
        (
            "ＦＵＬＬ ﬁnance co\u00adoperate one\u200btwo ☀️sun",
            None,
            "full finance cooperate one two sun",
        ),
        ("L’école d'Amérique qu'il aujourd'hui", "French", "école amérique"),
        ("dell'arte un'amica", "it", "arte amica"),
        ("IRMAK İstanbul'da", "tr", "ırmak istanbul"),
        ("Die Größe der Häuser and gardens", "de-AT, english", "größe häuser gardens"),
        ("The computer system needs research", "english", "computer system needs research"),
    ],
)
def test_what_counts_as_a_word(text, language, expected):
    assert words(text, language) == expected


def test_every_language_has_its_list():
    assert set(CODES.values()) == stopwordsiso.langs()


def test_own_stop_words_are_added_to_the_languages(tmp_path):
    path = tmp_path / "stop.txt"
    path.write_bytes("\ufeff# my list\r\nCAFÉ  | a comment: milk\r\n\r\ntea, list's\r\n".encode())
    for given in (path, str(path), ["Café", "tea"]):
        assert words("the café tea milk list", "en", stop_words=given) == "milk list"
    assert words("the tea", stop_words=["tea"]) == "the"
    assert words("the tea", stop_words="english") == "tea"


def test_a_tokenizer_sees_the_raw_text_and_its_tokens_are_kept():
    vectorizer = Vectorizer(tokenizer=lambda text: text.split(" "))
    vectorizer.fit_transform(["The #ai  covid-19 <b>Big</b> 7"])
    assert vectorizer.vocabulary == ("#ai", "7", "<b>Big</b>", "covid-19")


def test_every_text_keeps_its_row():
    texts = ["cats purr", "", "the of", None, np.nan, pd.NA, 42, "NA null nan"]
    for given in (texts, iter(texts), pd.Series(texts, index=range(8, 0, -1))):
        assert Vectorizer().fit_transform(given).sum(axis=1).tolist() == [2, 0, 0, 0, 0, 0, 0, 3]


@pytest.mark.parametrize(("min_df", "max_df"), [(1, 1.0), (3, 0.2), (0.075, 40)])
def test_counts_equal_scikit_learns_across_blocks(monkeypatch, min_df, max_df):
    monkeypatch.setattr(_counting, "_TOKENS_PER_BLOCK", 90)
    monkeypatch.setattr(_tokens, "_REMEMBERED_PIECES", 50)
    texts = ["", *zipf_texts(99)]
    ours = Vectorizer(None, min_df=min_df, max_df=max_df)
    theirs = CountVectorizer(min_df=min_df, max_df=max_df)
    assert (ours.fit_transform(texts) != theirs.fit_transform(texts)).nnz == 0
    assert list(ours.vocabulary) == list(theirs.get_feature_names_out())
    new = [*zipf_texts(20, 50), "unseen", ""]
    assert (ours.transform(new) != theirs.transform(new)).nnz == 0
    assert ours.transform([]).shape == (0, len(ours.vocabulary))


def test_the_cap_keeps_the_words_in_most_documents_whatever_their_order():
    texts = ["zoo zoo zoo zoo yak", "yak cow", "ant", "bee"]
    for given in (texts, texts[::-1]):
        vectorizer = Vectorizer(max_words=2)
        vectorizer.fit_transform(given)
        assert vectorizer.vocabulary == ("ant", "yak")


def test_default_limits_drop_the_rare_and_the_common():
    texts = zipf_texts(200)
    frequencies = Counter(word for text in texts for word in set(text.split()))
    vectorizer = Vectorizer()
    vectorizer.fit_transform(texts)
    assert set(vectorizer.vocabulary) == {w for w, n in frequencies.items() if 2 <= n <= 100}


@pytest.mark.parametrize(
    ("texts", "n_words"),
    [
        (["cat dog"], 2),
        (["cat dog"] * 300, 2),
        (["cat dog pet"] * 200 + ["bus car"] * 100, 5),
        ([f"w{n}" for n in range(300)], 300),
    ],
)
def test_default_limits_spare_odd_corpora(texts, n_words):
    assert Vectorizer().fit_transform(texts).shape == (len(texts), n_words)


@pytest.mark.parametrize(
    "vocabulary", [["Zoo", "emu", "the"], {"the": 2, "Zoo": 0, "emu": 1}, {"Zoo", "emu", "the"}]
)
def test_a_given_vocabulary_keeps_its_order_and_unused_words(vocabulary):
    counts = Vectorizer(vocabulary=vocabulary).fit_transform(["the zoo, the cat"])
    assert counts.toarray().tolist() == [[1, 0, 2]]


@pytest.mark.parametrize(
    "text",
    ["我们今天在学校学习数学，然后回家。", "私は毎朝コーヒーを飲みます。", "ฉันชอบกินข้าวผัดกับไข่ดาว"],
)
def test_scripts_without_spaces_need_a_tokenizer(text):
    with pytest.raises(ValueError, match=r"no spaces between words.*tokenizer"):
        Vectorizer().fit_transform([text] * 3)
    assert Vectorizer(None, tokenizer=list).fit_transform([text]).sum() == len(text)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("我们 在 学校 学习 数学 猫", "猫"),
        ("私 は コンピューター を 使い ます", "コンピューター"),
        ("ฉัน ชอบ กิน ข้าวผัด", "ข้าวผัด"),
        (
            "Beijing's university 北京大学图书馆 opened its large library for students yesterday "
            * 2
            + "Visitors admired manuscripts, paintings, calligraphy and beautiful gardens",
            "library",
        ),
    ],
)
def test_split_or_occasional_unspaced_script_is_fine(text, word):
    vectorizer = Vectorizer()
    vectorizer.fit_transform([text])
    assert word in vectorizer.vocabulary


def test_a_config_counts_in_the_same_way():
    texts = ["L'école et le chat", "Le chien d'Anne"]
    vectorizer = Vectorizer("fr", ["chat"])
    counts = vectorizer.fit_transform(texts)
    loaded = Vectorizer.from_config(json.loads(json.dumps(vectorizer.config())))
    assert (loaded.transform(texts) != counts).nnz == 0
    assert list(loaded.tokens(texts)) == [["école"], ["chien", "anne"]]


def test_a_version_1_config_is_read():
    config = {
        "version": 1,
        "languages": ["fr"],
        "stop_words": ["le"],
        "own_tokenizer": False,
        "vocabulary": ["chat", "école"],
    }
    assert Vectorizer.from_config(config).transform(["L'École"]).toarray().tolist() == [[0, 1]]
    with pytest.raises(ValueError, match=r"version 5.*Upgrade"):
        Vectorizer.from_config(config | {"version": 5})
    with pytest.raises(ValueError, match="same tokenizer"):
        Vectorizer.from_config(config | {"own_tokenizer": True})
    with pytest.raises(ValueError, match="built-in tokenizer"):
        Vectorizer.from_config(config, str.split)
    own = Vectorizer.from_config(config | {"own_tokenizer": True}, str.split)
    assert own.transform(["chat Chat"]).toarray().tolist() == [[1, 0]]


def test_memory_follows_the_counts_and_not_the_tokens(monkeypatch):
    monkeypatch.setattr(_counting, "_TOKENS_PER_BLOCK", 5000)
    monkeypatch.setattr(_sampling, "_MAX_BUFFERED_CHARACTERS", 10_000)
    vectorizer = Vectorizer(None)
    tracemalloc.start()
    counts = vectorizer.fit_transform("cat dog " * 500 for _ in range(200))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * counts.sum()


def test_any_text_gives_clean_tokens():
    chance = random.Random(0)
    alphabet = "ab İ'’.<>&;#@:/=\"_-1é\u0301\u200d\0\ud83d猫\n"
    texts = ["".join(chance.choices(alphabet, k=12)) for _ in range(500)]
    for language in ("en", "fr", "tr"):
        tokens = [token for found in Vectorizer(language).tokens(texts) for token in found]
        assert tokens
        assert all(token[0].isalpha() and token.encode() and " " not in token for token in tokens)


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({}, [], "no documents"),
        ({}, ["the of", "12", None], "vocabulary is empty: the 3 documents hold only stop words"),
        ({"min_df": 3}, ["cat", "cat dog"], "min_df=3.* in 1 to 2 of the 2 documents"),
        ({"max_df": 1.5}, ["cat"], "max_df must be"),
        ({"min_df": "2"}, ["cat"], "min_df must be"),
        ({"max_words": 0}, ["cat"], "max_words must be"),
        ({"language": "germen"}, ["cat"], "Did you mean 'german'"),
        ({"language": "xx"}, ["cat"], "Choose from afrikaans"),
        ({"stop_words": "absent.txt"}, ["cat"], "Cannot read stop words from absent.txt"),
        ({"vocabulary": ["cat", "cat"]}, ["cat"], "'cat' 2 times"),
        ({"vocabulary": ["emu"]}, ["cat"], "no word of the given vocabulary"),
        ({"tokenizer": "split"}, ["cat"], "Give a function"),
        ({"tokenizer": str.lower}, ["cat"], "returned a str"),
        ({"tokenizer": lambda text: [1]}, ["cat"], "returned a list of int"),
        ({}, "one text", "one str"),
        ({}, pd.DataFrame({"text": ["cat"]}), "single column"),
        ({}, [["cat", "dog"]], "Document 0 is a list"),
    ],
)
def test_bad_input_is_named(options, texts, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        Vectorizer(**options).fit_transform(texts)
