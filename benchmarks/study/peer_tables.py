"""The runs that set the default topic model beside its peers, and their tables."""

from __future__ import annotations

import base64
from itertools import combinations, product

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import Array, markdown
from benchmarks.study.peer_corpora import CORPORA
from benchmarks.study.records import Metrics, Records, Row
from benchmarks.study.summary import NO_RECORD, mean_and_deviation

SEEDS = 3
OURS, OURS_EMBEDDED, NMF = "**Ours, from words**", "**Ours, with embeddings**", "NMF of TF-IDF"
# Each one's method, and whether it is given the sentence embeddings.
METHODS = {
    OURS: ("ours", False),
    NMF: ("nmf", False),
    "LDA": ("lda", False),
    OURS_EMBEDDED: ("ours", True),
    "BERTopic": ("bertopic", True),
    "BERTopic with k-means": ("bertopic-k-means", True),
    "KeyNMF": ("keynmf", True),
    "k-means of embeddings": ("k-means", True),
}
_TIMED = ("tweets", "AGNews", "BBC")
_LEFT_OUT = 0.1
# The corpora on which BERTopic leads, with their numbers of subjects.
_SUBJECTS = {"SearchSnippets": 8, "AGNews": 4, "BBC": 5}
_CLOSEST = (OURS, OURS_EMBEDDED, "BERTopic", "BERTopic with k-means")
# Documents on other subjects, in the same language.
_OTHERS = dict.fromkeys(CORPORA, "tweets") | {"tweets": "GoogleNews", "BBC": "20NG", "German": None}


def _fit(title: str, corpus: str, seeds: int = SEEDS, **more: object) -> Row:
    method, embedded = METHODS.get(title, (title, False))
    settings = {"method": method, "corpus": corpus, "embedded": embedded, **more}
    return Row.of((title, corpus), "peers", settings, seeds)


def fits() -> list[Row]:
    return [_fit(title, corpus) for title, corpus in product(METHODS, CORPORA)]


def with_fewer_documents() -> list[Row]:
    return [_fit(title, c, 1, left_out=_LEFT_OUT) for title, c in product((OURS, NMF), CORPORA)]


def one_topic_a_subject() -> list[Row]:
    pairs = product(_CLOSEST, _SUBJECTS.items())
    return [_fit(title, corpus, 1, n_topics=n) for title, (corpus, n) in pairs]


def timings() -> list[Row]:
    return [_fit(title, c, 1, timed=True) for c, title in product(_TIMED, (OURS, "ecrtm", NMF))]


def off_topic() -> list[Row]:
    return [
        Row.of((name,), "off-topic", {"corpus": name, "embedded": embedded, "other": other}, SEEDS)
        for embedded in (False, True)
        for name, other in _OTHERS.items()
    ]


def scores(measure: str, records: Records) -> str:
    lines = []
    for title in METHODS:
        values = [records.values(_fit(title, corpus).runs, measure) for corpus in CORPORA]
        cells = [mean_and_deviation(each, 3) if len(each) else NO_RECORD for each in values]
        mean = (
            NO_RECORD if NO_RECORD in cells else f"{np.mean([each.mean() for each in values]):.3f}"
        )
        lines.append([title, *cells, mean.replace("-", "−")])
    return markdown([measure.upper(), *CORPORA, "Mean"], lines)


def overview(records: Records) -> str:
    lines = []
    for title in (OURS, NMF, "LDA", OURS_EMBEDDED, "BERTopic"):
        means = [by_corpus(records, title, measure) for measure in ("nmi", "npmi")]
        if np.isnan(np.array(means)).any():
            return NO_RECORD
        lines.append([title, *(f"{each.mean():.2f}" for each in means)])
    return markdown(["Model", "NMI", "NPMI"], lines)


def by_corpus(records: Records, title: str, measure: str) -> Array:
    """Return a method's mean score on each corpus, or NaN where it has no record."""
    values = [records.values(_fit(title, corpus).runs, measure) for corpus in CORPORA]
    return np.array([each.mean() if len(each) else np.nan for each in values])


def at_the_true_number(records: Records) -> str:
    lines = {title: [title] for title in _CLOSEST}
    for row in one_topic_a_subject():
        values = records.values(row.runs, "nmi")
        lines[row.labels[0]].append(mean_and_deviation(values, 3) if len(values) else NO_RECORD)
    titles = [f"{corpus}, {n} topics" for corpus, n in _SUBJECTS.items()]
    return markdown(["NMI", *titles], list(lines.values()))


def agreement(records: Records) -> str:
    lines = [
        [title, *(_mean_ari(records.metrics(_fit(title, corpus).runs)) for corpus in CORPORA)]
        for title in METHODS
    ]
    for title in (OURS, NMF):
        pairs = (
            _fit(title, c, 1).runs + _fit(title, c, 1, left_out=_LEFT_OUT).runs for c in CORPORA
        )
        cells = (_mean_ari(records.metrics(runs)) for runs in pairs)
        lines.append([f"{title}, without a tenth of the documents", *cells])
    return markdown(["ARI", *CORPORA], lines)


def _mean_ari(runs: list[Metrics]) -> str:
    topics = [np.frombuffer(base64.b64decode(run["recorded"]), np.uint8) for run in runs]
    values = [adjusted_rand_score(*pair) for pair in combinations(topics, 2)]
    return f"{np.mean(values):.2f}" if values else NO_RECORD


def times(records: Records) -> str:
    lines = []
    for corpus in _TIMED:
        runs = [run for row in timings() if row.labels[1] == corpus for run in row.runs]
        if len(found := records.metrics(runs)) < len(runs):
            lines.append([corpus, NO_RECORD, "", "", ""])
            continue
        ours, ecrtm, nmf = found
        ratios = (f"{ours['seconds'] / other['seconds']:.2f}" for other in (ecrtm, nmf))
        shares = ("{:.1%} to {:.1%}".format(*run["shares"]) for run in (ours, ecrtm))
        lines.append([corpus, *ratios, *shares])
    titles = ["Time ÷ ECRTM's", "Time ÷ NMF's", "Our topics' sizes", "ECRTM's"]
    return markdown(["Corpus", *titles], lines)


def flagged(records: Records) -> str:
    lines = {name: [name, other or "none"] for name, other in _OTHERS.items()}
    for measure, row in product(("alike", "other", "absent"), off_topic()):
        values = records.values(row.runs, measure)
        cell = (
            NO_RECORD if not len(values) else "–" if np.isnan(values[0]) else f"{values.mean():.0%}"
        )
        line = lines[row.labels[0]]
        line.append(f"{line.pop()} / {cell}" if row.runs[0].settings["embedded"] else cell)
    titles = ["Fitted to", "Other corpus", "False alarms", "The other corpus", "Absent subjects"]
    return markdown(titles, list(lines.values()))
