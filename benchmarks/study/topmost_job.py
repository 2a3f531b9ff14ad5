"""Train TopMost's ECRTM on the input that ours gets, to tell our faults from the data's."""

from __future__ import annotations

from pathlib import Path

import torch

from benchmarks.ecrtm_epoch import topmost_epoch, topmost_model
from benchmarks.study.records import Metrics, Settings
from benchmarks.study.topic_data import splits
from topicmodels import metrics


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    schedule = settings["schedule"]
    if schedule["epochs"] > schedule["halve_lr_every"]:
        raise ValueError("TopMost's run keeps one learning rate. End it before the first halving.")
    corpus, test = splits(data, settings["corpus"])
    model = topmost_model(corpus, settings["options"], seed)
    epoch = topmost_epoch(model, corpus)
    for _ in range(schedule["epochs"]):
        epoch()

    with torch.no_grad():
        best = model.eval().get_beta().topk(settings["top_words"]).indices.tolist()
        proportions = model.get_theta(torch.from_numpy(test.counts.toarray())).numpy()
    topics = [[corpus.vocabulary[word] for word in topic] for topic in best]
    return {
        "td": metrics.exclusive_diversity(topics),
        "nmi": metrics.nmi(test.labels, proportions),
        "purity": metrics.purity(test.labels, proportions),
    }
