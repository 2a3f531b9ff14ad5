"""Train one topic model, and score it as the papers do."""

from __future__ import annotations

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.study.records import Metrics, Settings
from benchmarks.study.topic_data import splits, wikipedia
from benchmarks.study.training import msoo_options
from topicmodels import Corpus, Model, Step, Training, metrics, top_words, topic_proportions, train
from topicmodels._data._corpus import documents_to_train_on
from topicmodels._models._batch import batches_in_order
from topicmodels._models._registry import MODELS

_CURVE_POINTS = 10
_WORDS_KEPT = 5
# The range in which the MSOO paper says that adaptive λ stays.
CLAIMED_LAM = 0.4, 0.8


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    """The epochs in ``snapshots`` are scored too; such a run gets only the quick scores."""
    kind = MODELS[settings["model"]]
    corpus, test = splits(data, settings["corpus"], kind.embeds != "never")
    model = kind.from_corpus(corpus, settings["topics"], seed=seed, **settings["options"])
    options = msoo_options(settings["training"])
    if options.get("solve_on") == "encoder":
        options["solve_on"] = model.get_submodule("_encoder.hidden").parameters()
    reports: list[Any] = []
    states: dict[int, Any] = {}

    def keep(step: Step) -> None:
        if (report := getattr(step.optimizer, "report", None)) is not None:
            reports.append(report)
        if step.epoch + 1 in settings.get("snapshots", ()):
            states[step.epoch + 1] = copy.deepcopy(model.state_dict())

    try:
        training = train(model, corpus, seed=seed, on_step=keep, **settings["schedule"], **options)
    except FloatingPointError as error:
        return {"diverged": str(error)}
    n_words = settings["top_words"]
    scores = _quick_scores(model, corpus, test, n_words) | _curves(training) | _balance(reports)
    topics = top_words(model, corpus.vocabulary, n_words)
    scores["topics"] = [" ".join(topic[:_WORDS_KEPT]) for topic in topics]
    if not states:
        coherences = metrics.coherences(topics, wikipedia(data), ["npmi", "c_v", "c_a", "c_p"])
        scores |= {name: coherence.mean for name, coherence in coherences.items()}
        with suppress(ValueError):  # The adversarial models have no likelihood.
            scores["perplexity"] = metrics.perplexity(model, test).perplexity
    for epoch, state in states.items():
        model.load_state_dict(state)
        losses = {name: curve[epoch - 1] for name, curve in training.losses.items()}
        spreads = _settled_spreads(model, corpus)
        early = _quick_scores(model, corpus, test, n_words) | losses | spreads
        scores.setdefault("by_epoch", {})[str(epoch)] = early
    return scores


def _quick_scores(model: Model, corpus: Corpus, test: Corpus, n_words: int) -> Metrics:
    topics = top_words(model, corpus.vocabulary, n_words)
    scores = {
        "td": metrics.exclusive_diversity(topics),
        "own_npmi": metrics.npmi(topics, corpus, window=None).mean,
    }
    if test.labels is not None:
        proportions = topic_proportions(model, test)
        scores["nmi"] = metrics.nmi(test.labels, proportions)
        scores["purity"] = metrics.purity(test.labels, proportions)
    return scores


def _settled_spreads(model: Model, corpus: Corpus) -> Metrics:
    """End the training here, and return the variances that the encoder's batch norms divide by."""
    documents = documents_to_train_on(corpus)
    model._finish(batches_in_order(corpus.counts, documents, model, corpus.document_vectors))
    return {
        f"spread_of_{head}": float(model.get_buffer(f"_encoder.{head}.1.running_var").median())
        for head in ("mean", "log_variance")
    }


def _curves(training: Training) -> Metrics:
    """Return each loss at evenly spaced epochs, the first and last among them."""
    losses = {
        name: curve[np.linspace(0, len(curve) - 1, _CURVE_POINTS + 1).round().astype(int)]
        for name, curve in training.losses.items()
    }
    return {"losses": losses} if losses else {}


def _balance(reports: list[Any]) -> Metrics:
    """Return where λ lay, the gradients' norms, and the weights as multiples of the first."""
    if not reports:
        return {}
    lam = np.array([report.lam for report in reports])
    found: Metrics = {
        "lam_range": [lam.min(), lam.max()],
        "lam_as_claimed": ((lam >= CLAIMED_LAM[0]) & (lam <= CLAIMED_LAM[1])).mean(),
    }
    if reports[-1].effective_weights is not None:
        weights = np.array([report.effective_weights for report in reports])
        weights = (weights / np.abs(weights).sum(axis=1, keepdims=True).clip(1e-300)).mean(axis=0)
        found["weights"] = weights / weights[0]
    if reports[-1].gramian is not None:
        parts = np.array_split(np.array([report.norms for report in reports]), _CURVE_POINTS)
        found["norms"] = np.array([part.mean(axis=0) for part in parts if len(part)]).T
    return found
