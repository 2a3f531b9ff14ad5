"""Time the topic models: ECRTM against TopMost's, growth with the number of topics, and PPMI.

    pip install --no-deps topmost==1.0.2
    python -m benchmarks.topics DATA/topmost/AGNews    # about three minutes

This writes records/topics.json. ``python -m benchmarks.pages`` puts that into tables/topics.md,
which states the methods.
"""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks import recording, topics_tables
from benchmarks.ecrtm_epoch import our_epoch, topmost_epoch, topmost_model
from benchmarks.ecrtm_settings import N_TOPICS, SETTINGS, make_parser
from benchmarks.measuring import Array, interleaved
from benchmarks.profiling import Job, Parts, seconds_within
from topicmodels import ECRTM, Corpus, Mixture, read_topmost
from topicmodels._commands._allocator import keep_freed_memory
from topicmodels._data._word_vectors import positive_pmi
from topicmodels._extras import require
from topicmodels._models._mixture._search import Search
from topicmodels._models._products import product
from topicmodels._training._epoch import Trainer
from topicmodels._training._update import update

OURS: dict[str, dict[str, Any]] = {
    "Ours, plain sum": {"solver": None},
    "Ours, MSOO": {"solver": "fairgrad"},
    "Ours, MSOO, `refresh=10`": {"solver": "fairgrad", "refresh": 10},
}
FEW_AND_MANY_TOPICS = 200, 600
GROWTH_DOCUMENTS = 2000
# Documents, the mean number of tokens in each, and words.
LONG_CORPORA = (240, 5000, 5000), (2000, 5000, 5000), (2000, 500, 5000)

ECRTM_PARTS: Parts = {"Forward": ECRTM.forward, "Update": update, "Large products": product}
MIXTURE_PARTS: Parts = {"Nearest centres": Search._nearest, "Merging": Search._merge}


def against_topmost(corpus: Corpus, settings: dict[str, Any], rounds: int) -> dict[str, Any]:
    ours = {name: our_epoch(corpus, settings, **options) for name, options in OURS.items()}
    epochs = {"TopMost, plain sum": topmost_epoch(topmost_model(corpus, settings), corpus)} | ours
    losses = {name: epoch() for name, epoch in epochs.items()}

    def run(name: str) -> None:
        losses[name] = epochs[name]()

    seconds = _timed({name: partial(run, name) for name in epochs}, rounds)
    rival = next(iter(seconds.values()))
    return {
        name: {
            "seconds": np.median(times),
            "speed-up": _range(rival / times),
            "loss": losses[name],
            "profile": _profile(ours[name], ECRTM_PARTS) if name in ours else None,
        }
        for name, times in seconds.items()
    }


def ecrtm_growth(corpus: Corpus, settings: dict[str, Any], rounds: int) -> dict[str, Any]:
    counts = corpus.counts[:GROWTH_DOCUMENTS]
    sample = Corpus(counts, corpus.vocabulary, word_vectors=corpus.word_vectors)
    epochs = {k: our_epoch(sample, settings, k, solver="fairgrad") for k in FEW_AND_MANY_TOPICS}
    for epoch in epochs.values():
        epoch()
    few, many = _timed(epochs, rounds).values()
    return {
        "documents": counts.shape[0],
        "seconds": [np.median(few), np.median(many)],
        "growth": _range(many / few),
    }


def mixture_growth(corpus: Corpus) -> list[dict[str, float]]:
    """Profile one start at each size. It makes so few calls that the profiler costs nothing."""
    models = (Mixture.from_corpus(corpus, k) for k in FEW_AND_MANY_TOPICS)
    return [_profile(Trainer(m, corpus, solver=None).run_epoch, MIXTURE_PARTS) for m in models]


def ppmi(n_documents: int, length: int, n_words: int, rounds: int) -> dict[str, Any]:
    zipf = 1 / np.arange(1, n_words + 1)
    counts = np.random.default_rng(0).poisson(length * zipf / zipf.sum(), (n_documents, n_words))
    corpus, present = Corpus(counts, map(str, range(n_words))), (counts > 0).astype(np.float32)
    jobs = partial(positive_pmi, corpus.counts), partial(np.matmul, present.T, present)
    ours, dense = _timed(dict(enumerate(jobs)), rounds).values()
    return {
        "size": [n_documents, length, n_words],
        "seconds": [np.median(ours), np.median(dense)],
        "ratio": _range(ours / dense),
    }


def measure(corpus: Corpus, name: str, rounds: int) -> dict[str, Any]:
    return {
        "corpus": name,
        "rounds": rounds,
        "topics": N_TOPICS,
        "epoch": against_topmost(corpus, SETTINGS[name], rounds),
        "few and many topics": FEW_AND_MANY_TOPICS,
        "ecrtm growth": ecrtm_growth(corpus, SETTINGS[name], rounds),
        "mixture growth": mixture_growth(corpus),
        "ppmi": [ppmi(*size, rounds) for size in LONG_CORPORA],
    }


def _timed(jobs: Mapping[Any, Job], rounds: int) -> dict[Any, Array]:
    return interleaved(jobs, rounds, clock=time.process_time)


def _range(ratios: Array) -> list[float]:
    return [float(each) for each in np.percentile(ratios, [0, 50, 100])]


def _profile(job: Job, parts: Parts) -> dict[str, float]:
    """Return the seconds of one call, and of each part within it."""
    total, within = seconds_within(job, clock=time.process_time)
    return {"All": total} | {name: within(part) for name, part in parts.items()}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="timings of each (default: 5)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    corpus = read_topmost(options.folder)
    if corpus.word_vectors is None:
        parser.error(f"{options.folder} has no word_embeddings.npz")
    torch.set_num_threads(1)
    keep_freed_memory()
    with require("threadpoolctl").threadpool_limits(1):
        figures = measure(corpus, options.folder.name, options.rounds)
    recording.save("topics", figures, "topmost", "numpy")
    for table in (topics_tables.epoch, topics_tables.growth, topics_tables.ppmi):
        print(table(figures), end="\n\n")


if __name__ == "__main__":
    main()
