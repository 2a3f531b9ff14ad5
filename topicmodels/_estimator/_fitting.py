"""From the estimator's parameters and some documents to a fitted model."""

import os
from dataclasses import replace
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from topicmodels._data._corpus import Corpus
from topicmodels._data._embeddings import DEFAULT_ENCODER
from topicmodels._estimator._choices import Parameters, msoo_options, settled
from topicmodels._estimator._collapse import warn_of_collapse
from topicmodels._estimator._counting import Counting
from topicmodels._estimator._curation import renamed
from topicmodels._estimator._fitted import Fitted, infer, word_scores
from topicmodels._estimator._portable import read_word_lists
from topicmodels._estimator._profile import Profile
from topicmodels._estimator._stability import stability
from topicmodels._estimator._steering import entries_of
from topicmodels._estimator._vectors import embedded, with_vectors
from topicmodels._findings import Findings, has_words
from topicmodels._models._base import Model
from topicmodels._models._registry import model_class
from topicmodels._training import Training, train

_COUNTING = (
    *("language", "stop_words", "tokenizer", "vocabulary", "max_words", "min_df", "max_df"),
    *("phrases", "lemmas", "keep_words"),
)
# A function cannot be saved, and the rest belong to one machine or one run.
_NOT_SAVED = ("tokenizer", "device", "checkpoint", "verbose")


def count(parameters: Parameters, documents: Any, vectors: Any) -> tuple[Counting, Corpus]:
    """Choose the vocabulary, and count the training documents."""
    word_lists = read_word_lists(parameters)
    options = {name: parameters[name] for name in _COUNTING} | word_lists
    counting, corpus = Counting.learn(documents, options, progress=bool(parameters["verbose"]))
    for amount, what in (
        (int(has_words(corpus).sum()), "documents with a word that was counted"),
        (len(corpus.vocabulary), "words"),
    ):
        if amount < parameters["n_topics"]:
            raise ValueError(
                f"There are more topics ({parameters['n_topics']:,}) than {what} ({amount:,}). "
                "Ask for fewer topics, or give more text."
            )
    return replace(counting, word_lists=word_lists), with_vectors(corpus, vectors)


def with_embeddings(parameters: Parameters, corpus: Corpus) -> Corpus:
    """Return the corpus with sentence embeddings, if the model needs them or was given them."""
    embeds = model_class(settled(parameters)["model"]).embeds
    if embeds == "never" or (embeds == "given" and parameters["encoder"] is None):
        return corpus
    device, progress = parameters["device"], bool(parameters["verbose"])
    return embedded(corpus, _encoder(parameters), device=device, progress=progress)


def new_model(parameters: Parameters, corpus: Corpus, seed: int) -> Model:
    kind, options = model_class(settled(parameters)["model"]), parameters["model_options"] or {}
    return kind.from_corpus(corpus, int(parameters["n_topics"]), seed=seed, **options)


def fit(asked: Parameters, counting: Counting, given: Corpus) -> tuple[Fitted, Findings]:
    """Train a new model; return it, and what it says of its training documents."""
    parameters, seed, subjects = settled(asked), asked["random_state"], asked["seed_words"] or {}
    seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1))
    if subjects:
        steering = {"seed_words": entries_of(subjects, counting)}
        parameters["model_options"] = {**(parameters["model_options"] or {}), **steering}
    corpus = with_embeddings(parameters, given)
    model, history = _trained(parameters, corpus, seed)
    proportions = infer(model, corpus)
    profile = Profile.of(corpus, proportions, embeds=model._reads_vectors(False, given=True))

    def refit(part: Corpus, other_seed: int) -> Model:
        label = parameters["verbose"] and f"Stability {other_seed - seed}/{len(other_seeds)}"
        return _trained(parameters | {"checkpoint": None, "verbose": label}, part, other_seed)[0]

    other_seeds = range(seed + 1, seed + 1 + parameters["stability"])
    saved_parameters = {name: value for name, value in asked.items() if name not in _NOT_SAVED}
    fitted = Fitted(
        model=model,
        word_scores=word_scores(parameters["word_ranking"], model, profile),
        counting=counting,
        history=history,
        parameters=saved_parameters | (counting.word_lists or {}),
        method=_describe(parameters, model, history),
        encoder=None if corpus is given else _encoder(parameters),
        profile=profile,
        names=renamed(("",) * model.n_topics, dict(enumerate(subjects))) if subjects else None,
        stability=stability(corpus, proportions, refit, other_seeds) if other_seeds else None,
    )
    warn_of_collapse(Findings(corpus, proportions, fitted.word_scores), history)
    return fitted, fitted.findings(corpus, proportions)


def _trained(parameters: Parameters, corpus: Corpus, seed: int) -> tuple[Model, Training]:
    model = new_model(parameters, corpus, seed)
    history = train(
        model,
        corpus,
        seed=seed,
        progress=parameters["verbose"],
        **{name: parameters[name] for name in ("solver", "epochs", "batch_size", "lr")},
        **{name: parameters[name] for name in ("device", "checkpoint")},
        **msoo_options(parameters),
    )
    return model, history


def _encoder(parameters: Parameters) -> str:
    return os.fspath(parameters["encoder"] or DEFAULT_ENCODER)


def _describe(parameters: Parameters, model: Model, history: Training) -> str:
    kind, solver = type(model).__name__, parameters["solver"]
    if model.embeds == "given":
        return f"{kind}, from words{' and sentence embeddings' * bool(model.document_dimensions)}"
    if not history.weights:
        return kind
    if solver is None:
        return f"{kind}, trained on the plain sum of its losses"
    name = solver if isinstance(solver, str) else getattr(solver, "__name__", type(solver).__name__)
    return f"{kind}, trained with MSOO ({name}, lam={parameters['lam']})"
