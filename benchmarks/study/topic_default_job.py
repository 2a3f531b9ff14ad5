"""Fit ``TopicModel`` as a user would, and keep its topics for a reader to judge."""

from __future__ import annotations

from pathlib import Path

from benchmarks.study.records import Metrics, Settings
from benchmarks.study.topic_data import sample
from topicmodels import TopicModel, metrics, top_words
from topicmodels._models._registry import MODELS


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    parameters = dict(settings)
    corpus, test = sample(data, parameters.pop("corpus"), MODELS[settings["model"]].embeds)
    model = TopicModel(random_state=seed, **parameters).fit(corpus)
    topics = model.top_words()
    return {
        "td": metrics.exclusive_diversity(topics),
        "own_td": metrics.exclusive_diversity(top_words(model.model_, corpus.vocabulary, 10)),
        "own_npmi": metrics.npmi(topics, corpus, window=None).mean,
        # Defaults are chosen by the first of these, and judged by the second.
        "training_nmi": metrics.nmi(corpus.labels, model.transform(corpus)),
        "nmi": metrics.nmi(test.labels, model.transform(test)),
        "topics": [" ".join(topic) for topic in topics],
    }
