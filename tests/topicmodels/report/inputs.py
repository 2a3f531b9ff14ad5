"""Synthetic inputs for `write_report`."""

import numpy as np
from scipy import sparse

from topicmodels import Corpus, Training
from topicmodels._findings import Findings
from topicmodels._groups import Groups
from topicmodels._ranking import correlations

HISTORY = Training(
    losses={"fit": np.array([3.0, 2.0, 1.0]), "late": np.array([np.nan, 5.0, 5.0])},
    weights={"fit": np.array([2.0, 1.0, 10.0]), "late": np.array([np.nan, 3.0, 30.0])},
)
NO_HISTORY = Training(losses={}, weights={})


def build_findings(texts, n_topics):
    """Topics 2j and 2j + 1 share half of their words. Every seventh document has no topic."""
    random, n = np.random.default_rng(0), len(texts)
    topics = random.integers(n_topics, size=n)
    words = 20 * (topics // 2) + 5 * (topics % 2) + random.integers(10, size=n)
    counts = sparse.csr_array((np.arange(n) % 7 > 0, (np.arange(n), words)))
    corpus = Corpus(counts, [f"word{i}" for i in range(counts.shape[1])], texts=texts)
    proportions = np.eye(n_topics, dtype=np.float32)[topics]
    return Findings(corpus, proportions, correlations(corpus, proportions))


def generate_zipf_texts(n_documents, length):
    """Words over an alphabet of three letters, so that many begin with others."""
    ranks = np.random.default_rng(1).zipf(1.2, (n_documents, length)) % 3**11
    letters = str.maketrans("012", "abc")
    words = {rank: np.base_repr(rank, 3).translate(letters) for rank in np.unique(ranks).tolist()}
    return [", ".join(map(words.get, row)).capitalize() for row in ranks.tolist()]


def build_groups(findings, values, *, is_time=False, by="kind"):
    """Row i belongs to values[i % len(values)]."""
    table = np.zeros((len(values), findings.n_topics + 1), np.intp)
    np.add.at(table, (np.arange(len(findings.corpus)) % len(values), findings.main_topics + 1), 1)
    counts, unplaced = table[:, 1:], table[:, 0]
    return Groups(by=by, values=tuple(values), is_time=is_time, counts=counts, unplaced=unplaced)
