"""Everything that fitting learns, and its way into and out of a model file."""

from __future__ import annotations

import os
import warnings
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from topicmodels._checks import check_rate
from topicmodels._damage import is_out_of_memory
from topicmodels._data._corpus import Corpus
from topicmodels._defaults import AUTO, WORD_RANKINGS
from topicmodels._estimator._archive import MODEL_FILE, blaming, read_archive, write_archive
from topicmodels._estimator._counting import Counting
from topicmodels._estimator._curation import Names, merged_into, pooled, renamed
from topicmodels._estimator._portable import export_settings, import_settings
from topicmodels._estimator._profile import Profile
from topicmodels._estimator._tokenizers import TokenizerMark
from topicmodels._estimator._vectors import embedded, with_vectors
from topicmodels._findings import Findings, has_words
from topicmodels._models._base import Model
from topicmodels._models._inference import topic_proportions
from topicmodels._models._mixture import Mixture
from topicmodels._models._registry import model_class, model_name
from topicmodels._ranking import distinctiveness, frequencies
from topicmodels._text import Vectorizer
from topicmodels._training import Training


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """A trained model with its preprocessing.

    Attributes:
        word_scores: By the ranking in ``parameters``, before any topics are merged.
        parameters: The estimator's, as they were at the fit, but for its ranking and ``min_fit``.
            A word list's file is replaced by its entries.
        method: The model and its training, in words.
        encoder: What embedded the training documents; None if nothing did, or the user.
        reading: How the fit command read its file; None after a fit in Python.
        tokenizer_mark: As loaded. A new fit's is made when it is saved.
        profile: None if the model was saved in format 1 or 2.
        columns: The commands' ``keep``, a list of names, and ``by``, of names with their periods.
    """

    model: Model
    word_scores: NDArray[np.float64]
    counting: Counting
    history: Training
    parameters: dict[str, Any]
    method: str
    encoder: str | None
    reading: dict[str, Any] | None = None
    tokenizer_mark: TokenizerMark | None = None
    profile: Profile | None = None
    names: Names | None = None
    stability: NDArray[np.float64] | None = None
    columns: dict[str, list[Any]] | None = None

    @property
    def min_fit(self) -> float:
        return float(self.parameters.get("min_fit", 0))

    @property
    def topics(self) -> list[int]:
        """Those that are neither dropped nor merged into another."""
        targets = range(self.model.n_topics) if self.names is None else merged_into(self.names)
        return [topic for topic, target in enumerate(targets) if topic == target]

    def viewed(self, *, word_ranking: str | None = None, min_fit: float | None = None) -> Fitted:
        """Return the model with those settings that need no refit; None keeps one as it is."""
        fitted = self
        if word_ranking is not None and word_ranking != self.parameters["word_ranking"]:
            check_ranking(word_ranking)
            old, new = (
                ranking_for(type(self.model), name)
                for name in (self.parameters["word_ranking"], word_ranking)
            )
            scores = self.word_scores if new == old else word_scores(new, self.model, self.profile)
            parameters = self.parameters | {"word_ranking": word_ranking}
            fitted = replace(self, word_scores=scores, parameters=parameters)
        if min_fit is not None and min_fit != self.min_fit:
            check_rate("min_fit", min_fit)
            require_profile(self.profile, "min_fit")
            fitted = replace(fitted, parameters=fitted.parameters | {"min_fit": min_fit})
        return fitted

    def renamed(self, changes: Any) -> Fitted:
        return replace(self, names=renamed(self.names or ("",) * self.model.n_topics, changes))

    def pooled(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return something of each topic, as it is after the merges."""
        if self.names is None:
            return values
        sizes = np.ones(len(values)) if self.profile is None else self.profile.sizes
        return pooled(values, self.names, sizes)

    def examine(
        self, documents: Any, vectors: Any = None, labels: Any = None, *, progress: bool = False
    ) -> Findings:
        corpus = with_vectors(self.counting.apply(documents, progress=progress), vectors)
        if self.model._reads_vectors(False, given=True) and corpus.document_vectors is None:
            if self.model.embeds == "always" or (self.encoder and corpus.texts is not None):
                device = next(self.model.parameters()).device
                corpus = embedded(corpus, self.encoder, device=device, progress=progress)
            else:
                warnings.warn(
                    "This model was fitted with sentence embeddings, and these documents are "
                    "judged by their words alone. To use both, give document_vectors "
                    "(--embeddings).",
                    stacklevel=4,
                )
        return self.findings(corpus, infer(self.model, corpus)).with_labels(labels)

    def findings(self, corpus: Corpus, proportions: NDArray[np.float32]) -> Findings:
        return Findings(
            corpus,
            proportions,
            self.pooled(self.word_scores),
            names=None if self.names is None else tuple(name or "" for name in self.names),
            merged_into=None if self.names is None else merged_into(self.names),
            fit=None if self.profile is None else self.profile.fit_of(corpus, proportions),
            min_fit=self.min_fit,
            stability=None if self.stability is None else self.pooled(self.stability),
        )

    def save(self, path: str | os.PathLike[str], *, final_directory: Path | None = None) -> None:
        """``final_directory`` is where the file will be moved to, if ``path`` is temporary."""
        directory = final_directory or Path(path).expanduser().parent
        vectorizer, mark = self.counting.vectorizer, self.tokenizer_mark
        if mark is None and vectorizer is not None and vectorizer._tokenizer is not None:
            mark = TokenizerMark.of(vectorizer._tokenizer, self.counting.vocabulary)
        header = {
            "model": model_name(type(self.model)),
            **export_settings(self.parameters, self.encoder, directory),
            "method": self.method,
            "config": self.model.config(),
            "vocabulary": self.counting.vocabulary,
            "vectorizer": None if vectorizer is None else vectorizer.config(),
            "tokenizer": mark and asdict(mark),
            "reading": self.reading,
            "names": self.names,
            "columns": self.columns,
        }
        state = {name: tensor.cpu().numpy() for name, tensor in self.model.state_dict().items()}
        of_topics = {"word_scores": self.word_scores, "stability": self.stability}
        groups = {
            "state": state,
            "topics": {name: array for name, array in of_topics.items() if array is not None},
            "profile": {} if self.profile is None else vars(self.profile),
            "losses": self.history.losses,
            "weights": self.history.weights,
        }
        write_archive(path, header, groups)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, tokenizer: Any, encoder: Any, device: Any
    ) -> Fitted:
        """``encoder`` replaces the saved one, whose folder may have moved."""
        file = Path(path).expanduser()
        if file.is_dir():
            file /= MODEL_FILE
        header, groups = read_archive(file)
        with blaming(file):
            parameters, saved_encoder = import_settings(header, file.parent)
            name = header.get("model") or header["parameters"]["model"]
            counted_by = header["vectorizer"]
            vocabulary = tuple(header["vocabulary"])
            mark = TokenizerMark(**header["tokenizer"]) if header.get("tokenizer") else None
        # These have better things to say than "damaged": an unknown model, the wrong tokenizer.
        kind = model_class(name)
        if mark is not None:
            mark.check(tokenizer, vocabulary)
        vectorizer = counted_by and Vectorizer.from_config(counted_by, tokenizer=tokenizer)
        with blaming(file):
            model = kind.from_config(header["config"]).eval()
            model.load_state_dict({key: torch.from_numpy(a) for key, a in groups["state"].items()})
            fitted = cls(
                model=model,
                word_scores=groups["topics"]["word_scores"],
                counting=Counting(vocabulary, vectorizer),
                history=Training(losses=groups["losses"], weights=groups["weights"]),
                parameters=parameters,
                method=header["method"],
                encoder=saved_encoder if encoder is None else os.fspath(encoder),
                reading=header.get("reading"),
                tokenizer_mark=mark,
                profile=Profile(**groups["profile"]) if groups["profile"] else None,
                names=tuple(header["names"]) if header.get("names") else None,
                stability=groups["topics"].get("stability"),
                columns=header.get("columns"),
            )
        if device is not None:
            model.to(usable_device(device))
        return fitted


def check_ranking(name: str) -> None:
    if name not in WORD_RANKINGS:
        raise ValueError(f"word_ranking must be one of {WORD_RANKINGS}, not {name!r}.")


def ranking_for(kind: type[Model], name: str) -> str:
    return name if name != AUTO else "distinctive" if kind is Mixture else "correlation"


def word_scores(ranking: str, model: Model, profile: Profile | None) -> NDArray[np.float64]:
    if ranking == "model":
        return model.topic_word_scores().double().numpy()
    profile = require_profile(profile, f"The ranking {ranking!r}")
    if ranking == "correlation":
        return profile.correlations
    return (distinctiveness if ranking == "distinctive" else frequencies)(profile.word_counts)


def require_profile(profile: Profile | None, wanted: str) -> Profile:
    if profile is None:
        raise ValueError(
            f"{wanted} needs counts of the training documents, which this model's release did not "
            "keep. Fit it again."
        )
    return profile


def infer(model: Model, corpus: Corpus) -> NDArray[np.float32]:
    proportions = topic_proportions(model, corpus)
    # An encoder answers even to no words at all, and its answer would look like a finding.
    proportions[~has_words(corpus)] = 1 / model.n_topics
    if not np.isfinite(proportions).all():  # No loss is computed after the last step.
        raise FloatingPointError("The model's proportions are NaN. Try a lower lr.")
    return proportions


def usable_device(name: Any) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        if is_out_of_memory(error):
            raise
        raise ValueError(
            f"The device {name!r} is not available here. Leave it out to use the CPU."
        ) from error
