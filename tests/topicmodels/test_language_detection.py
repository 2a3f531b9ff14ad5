"""``language="auto"`` selects the stop lists from the texts."""

import csv
import os
import pickle
import random
from pathlib import Path

import pytest

from topicmodels import Corpus, TopicModel, Vectorizer
from topicmodels._text import _sampling

STOP_WORDS = {
    "english": "the and of to with was that for this have from they",
    "russian": "не на что это как для уже только или если был очень",
    "polish": "nie się jest że na ale jak już tylko przez dla czy",
    "turkish": "ve bir bu için ile çok daha gibi ama değil kadar sonra",
    "finnish": "ja ei että oli mutta kun myös ovat hän niin kuin jos",
    "german": "der und das nicht mit ist ein auch sich auf für wir",
    "french": "les des une est dans pour qui pas avec nous sont mais",
}
SUBJECTS = ["piano violin trumpet cello", "mango banana papaya melon"]


def generate_texts(language, count=60, suffix=""):
    generator = random.Random(language)
    return [
        " ".join(
            generator.choices(SUBJECTS[index % 2].split(), k=8)
            + generator.sample(STOP_WORDS[language].split(), 3)
        )
        + suffix
        for index in range(count)
    ]


def fit_vectorizer(texts, **options):
    vectorizer = Vectorizer(min_df=1, max_df=1.0, **options)
    vectorizer.fit_transform(texts)
    return vectorizer


@pytest.mark.parametrize("language", STOP_WORDS)
def test_default_drops_the_stop_words_of_the_texts(language):
    vectorizer = fit_vectorizer(generate_texts(language))
    assert vectorizer.language_ == language
    assert set(vectorizer.vocabulary) == set(" ".join(SUBJECTS).split())


def test_minority_language_is_added_and_english_homographs_are_kept():
    texts = generate_texts("english", 490, " war") + generate_texts("german", 10)
    vectorizer = fit_vectorizer(texts)
    assert vectorizer.language_ == "english,german"
    assert set(vectorizer.vocabulary) == {"war", *" ".join(SUBJECTS).split()}
    assert "war" not in fit_vectorizer(texts, language="english,german").vocabulary


def test_related_list_is_added_if_its_words_are_frequent():
    texts = ["ek het hulle nie vir die piano van de melon en een cello op te sien maar dat zijn er"]
    texts.append("jy sal baie piano hebben, want ook niet voor deze mango worden wij naar hun")
    assert fit_vectorizer(texts).language_ == "dutch,afrikaans"


@pytest.mark.parametrize(
    "texts",
    [
        ["war die man hat", "piano"],
        ["los angeles", "las vegas", "el paso", "rio de janeiro", "la jolla", "del mar"],
        ["car pour ton", "son"],
    ],
)
def test_english_keywords_stay_english(texts):
    vectorizer = fit_vectorizer(texts)
    assert vectorizer.language_ == "english"
    assert set(vectorizer.vocabulary) == set(" ".join(texts).split())


def test_one_sentence_is_sufficient():
    vectorizer = fit_vectorizer(["Der Hund und die Katze sind nicht mit uns im Garten."])
    assert vectorizer.vocabulary == ("garten", "hund", "katze")


@pytest.mark.parametrize(
    ("turkish_count", "expected"), [(60, ["ırmak", "izmir"]), (10, ["irmak", "izmir"])]
)
def test_turkish_casing_follows_the_majority(turkish_count, expected):
    texts = generate_texts("turkish", turkish_count) + generate_texts("english", 30)
    assert list(fit_vectorizer(texts).tokens(["It İçin IRMAK İzmir'de"])) == [expected]


def test_named_language_is_not_replaced():
    texts = generate_texts("german")
    for language, expected in (("en", "english"), (None, None)):
        vectorizer = fit_vectorizer(texts, language=language)
        assert (vectorizer.language_, "und" in vectorizer.vocabulary) == (expected, True)


def test_only_a_fit_stores_the_language():
    vectorizer = Vectorizer(vocabulary=["école"])
    assert vectorizer.transform(generate_texts("french", 20, " l'école")).sum() == 20
    assert not hasattr(vectorizer, "language_")
    for language in ("polish", "russian"):
        vectorizer.fit_transform(generate_texts(language, 20, " école"))
        assert vectorizer.language_ == language


def test_iterator_longer_than_the_buffer_keeps_every_row(monkeypatch):
    monkeypatch.setattr(_sampling, "_MAX_BUFFERED_CHARACTERS", 1000)
    texts, vectorizer = generate_texts("polish"), Vectorizer()
    assert vectorizer.fit_transform(iter(texts)).sum(axis=1).tolist() == [8] * len(texts)
    sorted_texts = generate_texts("english", 100) + texts
    assert fit_vectorizer(sorted_texts).language_ == "english,polish"


def test_detection_uses_the_tokenizer():
    texts = [text.replace(" ", "x") for text in generate_texts("russian")]
    assert fit_vectorizer(texts, tokenizer=lambda text: text.split("x")).language_ == "russian"


def test_lemmas_use_the_detected_language():
    vectorizer = fit_vectorizer(generate_texts("german", 20, " Häuser Haus Haus"), lemmas=True)
    assert {"haus", "häuser"} & set(vectorizer.vocabulary) == {"haus"}


def test_only_the_majority_language_needs_a_lemma_dictionary():
    korean = [f"그리고 그러나 하지만 또한 우리 학교 w{index}" for index in range(10)]
    vectorizer = fit_vectorizer(generate_texts("english", 30, " bag bags") + korean, lemmas=True)
    assert (vectorizer.language_, "bags" in vectorizer.vocabulary) == ("english,korean", False)
    with pytest.raises(ValueError, match="Korean"):
        fit_vectorizer(korean, lemmas=True)


def test_stored_model_does_not_detect_again(tmp_path):
    model = TopicModel(2).fit(generate_texts("finnish"))
    model.save(tmp_path / "model.npz")
    for stored in (model, TopicModel.load(tmp_path), pickle.loads(pickle.dumps(model))):
        tokens = stored._state.counting.vectorizer.tokens([STOP_WORDS["russian"] + " että"])
        assert list(tokens) == [STOP_WORDS["russian"].split()]
        assert (stored.language, stored.language_) == ("auto", "finnish")


def test_language_of_counts_comes_from_their_words():
    vectorizer = Vectorizer(None)
    corpus = Corpus(vectorizer.fit_transform(generate_texts("french")), vectorizer.vocabulary)
    assert TopicModel(2).fit(corpus).language_ == "french"


@pytest.mark.skipif("GRADCOMBINE_DATA" not in os.environ, reason="needs GRADCOMBINE_DATA")
@pytest.mark.parametrize(
    ("filename", "language"),
    [("airline_tweets.csv", "english"), ("parlspeech_congreso_es.csv", "spanish")],
)
def test_real_corpus_is_counted_as_with_its_language_named(filename, language):
    path = Path(os.environ["GRADCOMBINE_DATA"], "raw", filename)
    with path.open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    detected, named = Vectorizer(), Vectorizer(language)
    assert (detected.fit_transform(texts) != named.fit_transform(texts)).nnz == 0
    assert detected.config() == named.config()
