"""Train FASTopic's authors' model on the input that ours gets, as their package does."""

from __future__ import annotations

import sys
from importlib import import_module, util
from pathlib import Path

import torch

from benchmarks.study.records import Metrics, Settings
from benchmarks.study.topic_data import sample
from topicmodels import metrics
from topicmodels._defaults import N_TOPICS
from topicmodels._findings import Findings
from topicmodels._ranking import correlations

_EPOCHS, _RATE = 200, 0.002


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    if (spec := util.find_spec("fastopic")) is None:
        raise ValueError("FASTopic is missing. Run: pip install --no-deps fastopic==1.0.1")
    # The package imports much more on opening than its model needs.
    sys.modules["fastopic"] = util.module_from_spec(spec)
    corpus, test = sample(data, settings["corpus"], "always")
    torch.manual_seed(seed)
    sharpness = settings["model_options"]["document_sharpness"]
    model = import_module("fastopic._fastopic").fastopic(N_TOPICS, DT_alpha=sharpness)
    vectors, test_vectors = (torch.tensor(part.document_vectors) for part in (corpus, test))
    model.init(len(corpus.vocabulary), vectors.shape[1])
    adam, counts = (
        torch.optim.Adam(model.parameters(), _RATE),
        torch.tensor(corpus.counts.toarray()),
    )
    for _ in range(_EPOCHS):
        adam.zero_grad()
        model(counts, vectors)["loss"].backward()
        adam.step()

    with torch.no_grad():
        proportions = model.get_theta(vectors, vectors).numpy()
        own = Findings(corpus, proportions, model.get_beta().double().numpy())
        nmi = metrics.nmi(test.labels, model.get_theta(test_vectors, vectors).numpy())
    ranked = Findings(corpus, proportions, correlations(corpus, proportions))
    return {"td": ranked.word_quality()["td"], "own_td": own.word_quality()["td"], "nmi": nmi}
