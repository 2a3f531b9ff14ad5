import itertools
import math

import numpy as np
import pytest

from topicmodels import Corpus, metrics
from topicmodels.metrics import _occurrences, c_a, c_v, coherences, npmi, umass

MEASURES = ["npmi", "c_v", "c_a", "c_p", "uci", "umass"]
DOCUMENTS = [
    text.split()
    for text in (
        "cat dog cat pet fur dog",
        "dog pet vet cat",
        "car road fuel car bus",
        "bus road car",
        "pet fur cat vet road car dog",
        "fuel car bus road fuel",
    )
]
TOPICS = [["dog", "cat", "fur"], ["cat", "fuel", "vet"], ["cat", "emu", "dog"]]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("umass", {}, [-0.270310, -17.958583, 0.0]),
        ("uci", {"window": 3}, [0.193197, -16.680381, 0.009390]),
        ("npmi", {"window": 3}, [0.114308, -0.528242, 0.004274]),
        ("c_p", {"window": 3}, [0.199393, -0.531915, -0.325581]),
        ("c_v", {"window": 3, "gamma": 1}, [0.681749, 0.287322, 0.477409]),
        ("c_v", {"window": 3, "gamma": 2}, [0.626647, 0.904518, 0.471482]),
        ("c_a", {"window": 3, "gamma": 1}, [0.959395, -0.339773, 0.333333]),
        ("c_a", {"window": 3, "gamma": 2}, [0.857698, 0.915093, 0.333333]),
    ],
)
def test_the_worked_example(name, options, expected):
    found = getattr(metrics, name)(TOPICS, iter(DOCUMENTS), **options)
    assert found.per_topic == pytest.approx(expected, abs=1e-6)
    assert found.mean == pytest.approx(np.mean(expected), abs=1e-6)
    assert (found.window, found.gamma) == (options.get("window"), options.get("gamma"))
    assert (found.missing_words, found.top_words, found.n_documents) == (("emu",), 3, 6)


def literal_probabilities(topic, documents, name, size, min_count):
    windows = [
        set(document[start : start + (size or len(document))])
        for document in documents
        for start in range(max(len(document) - (size or len(document)) + 1, 1))
    ]

    def count(a, b):
        if name != "c_a":
            return sum(a in seen and b in seen for seen in windows)
        if a == b:
            return sum(document.count(a) for document in documents)
        return sum(
            document[max(at - size, 0) : at + size + 1].count(b)
            for document in documents
            for at, token in enumerate(document)
            if token == a
        )

    counts = {(a, b): count(a, b) for a in topic for b in topic}
    return {pair: n / len(windows) if n >= min_count else 0 for pair, n in counts.items()}


def literal_score(name, topic, p):
    def conditional(i, j):
        return math.log((p[i, j] + 1e-12) / p[j, j]) if p[i, i] and p[j, j] else 0

    def pmi(i, j):
        return math.log((p[i, j] + 1e-12) / (p[i, i] * p[j, j])) if p[i, i] and p[j, j] else 0

    def normalised(i, j):
        if p[i, j] >= 1 and p[i, i] and p[j, j]:
            return 1
        return pmi(i, j) / -math.log(p[i, j] + 1e-12)

    def fitelson(i, j):
        a = p[i, j] / p[j, j] if p[j, j] else 0
        b = (p[i, i] - p[i, j]) / (1 - p[j, j]) if p[j, j] < 1 else 0
        return (a - b) / (a + b) if a or b else 0

    def cosine(u, v):
        return u @ v / math.sqrt((u @ u) * (v @ v)) if u.any() and v.any() else 0

    vectors = {i: np.array([normalised(i, j) for j in topic]) for i in topic}
    if name == "c_v":
        return np.mean([cosine(vectors[i], sum(vectors.values())) for i in topic])
    pair = {
        "umass": conditional,
        "uci": pmi,
        "npmi": normalised,
        "c_p": fitelson,
        "c_a": lambda i, j: cosine(vectors[i], vectors[j]),
    }[name]
    return np.mean([pair(i, j) for j, i in itertools.combinations(topic, 2)])


@pytest.mark.parametrize("min_count", [0, 4])
@pytest.mark.parametrize("window", [2, 5, 10, 110, None])
def test_every_measure_equals_counting_every_window(window, min_count, monkeypatch):
    monkeypatch.setattr(_occurrences, "_TOKENS_PER_BLOCK", 50)
    random = np.random.default_rng(0)
    documents = [[str(n) for n in random.zipf(1.4, size)] for size in [0, 1, *range(30), 0]]
    topics = [[str(n) for n in random.permutation(20)[:8]] for _ in range(5)]
    windows = dict.fromkeys(MEASURES, window) | {"umass": None, "c_a": window or 1}
    for name, found in coherences(topics, iter(documents), windows, min_count=min_count).items():
        expected = [
            literal_score(
                name, t, literal_probabilities(t, documents, name, found.window, min_count)
            )
            for t in topics
        ]
        assert found.per_topic == pytest.approx(expected), name


# Recorded from gensim 4.4.0's CoherenceModel.get_coherence_per_topic() on the inputs below, with
# coherence="c_npmi", "c_uci", "c_v" and "u_mass", and otherwise its defaults.
GENSIM_SCORES = {
    "npmi": [-0.0669022367, -0.11071447, -0.155648646, -0.172898022],
    "uci": [-1.25885139, -3.32298235, -4.00143487, -4.51533564],
    "c_v": [0.294062531, 0.236917643, 0.319283933, 0.364962791],
    "umass": [-0.341360206, -0.366963418, -0.357929867, -0.308392514],
}


@pytest.mark.parametrize("measure", GENSIM_SCORES)
def test_gensim_agrees_where_no_word_repeats_in_a_window(measure):
    random = np.random.RandomState(0)  # Unlike default_rng, its stream is fixed in every NumPy.
    documents = [list(map(str, random.permutation(200)[:n])) for n in random.randint(1, 200, 40)]
    topics = [list(map(str, random.permutation(200)[:10])) for _ in range(4)]
    actual = getattr(metrics, measure)(topics, documents).per_topic
    assert actual == pytest.approx(GENSIM_SCORES[measure], rel=1e-6)


def test_a_planted_topic_beats_a_mixed_one_under_palmettos_windows():
    random = np.random.default_rng(0)
    documents = [[f"t{d % 5}w{n}" for n in random.integers(30, size=40)] for d in range(200)]
    topics = [[f"t0w{n}" for n in range(5)], [f"t{n}w0" for n in range(5)]]
    found = coherences(topics, iter(documents))
    assert [score.window for score in found.values()] == [10, 110, 5, 70, 10, None]
    for name, score in found.items():
        assert score.per_topic[0] > score.per_topic[1], name
        assert score == getattr(metrics, name)(topics, documents)


def test_counts_give_the_same_scores_as_whole_documents():
    words = sorted(set(itertools.chain(*DOCUMENTS)))
    corpus = Corpus([[document.count(word) for word in words] for document in DOCUMENTS], words)
    whole = {name: None for name in MEASURES if name != "c_a"}
    assert coherences(TOPICS, corpus, whole) == coherences(TOPICS, DOCUMENTS, whole)
    assert umass([["emu", "yak"]], corpus).missing_words == ("emu", "yak")


def test_a_word_is_lowered_only_where_the_reference_lacks_it():
    assert npmi([["Cat", "DOG"]], DOCUMENTS) == npmi([["cat", "dog"]], DOCUMENTS)
    assert npmi([["US", "war"]], [["US", "war"], ["us"]]).mean == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_the_edges():
    assert npmi([["a", "b"]], [["a", "b"], ["b", "a"]]).mean == 1
    assert c_a([["a", "b"]], [["a", "b", "a"]]).mean == pytest.approx(1)
    for reference in ([[]], [[], ["c"]]):
        assert {score.mean for score in coherences([["a", "b"]], reference).values()} == {0}


def test_more_top_words_than_a_byte_can_number():
    documents = [[f"a{n}", f"b{n}"] for n in range(200)]
    assert npmi(documents, documents).per_topic == pytest.approx([1] * 200)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: npmi([["cat"]], DOCUMENTS), "2 or more words"),
        (lambda: npmi([["cat", "cat"]], DOCUMENTS), "none repeated"),
        (lambda: npmi(TOPICS, ["cat dog"]), "Split it first"),
        (lambda: npmi(TOPICS, np.eye(3)), "Corpus"),
        (lambda: npmi(TOPICS, []), "no documents"),
        (lambda: npmi(TOPICS, DOCUMENTS, window=1), "window"),
        (lambda: c_a(TOPICS, DOCUMENTS, window=None), "window"),
        (lambda: c_v(TOPICS, DOCUMENTS, gamma=0.5), "gamma"),
        (lambda: npmi(TOPICS, Corpus([[1]], ["cat"])), "window=None"),
        (lambda: coherences(TOPICS, DOCUMENTS, ["cv"]), "Choose from npmi, c_v"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
