"""The estimator itself."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from topicmodels import _defaults as defaults
from topicmodels import metrics
from topicmodels._atomic import replacing
from topicmodels._checks import check_integer
from topicmodels._estimator._asking import nearest_topics
from topicmodels._estimator._choices import check_parameters
from topicmodels._estimator._fitted import Fitted, require_profile
from topicmodels._estimator._fitting import count, fit
from topicmodels._estimator._migrations import (
    PICKLE_VERSION,
    migrate_estimator_state,
    migrate_parameters,
)
from topicmodels._estimator._word_probabilities import word_probabilities
from topicmodels._findings import Findings, best_words
from topicmodels._groups import Grouping, Groups, as_text, group_records, split_by
from topicmodels._models._base import Model
from topicmodels._report import write_report
from topicmodels._training import Training


class TopicModel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Find the topics of some documents, with scikit-learn's conventions.

    Wherever a method takes documents, as `X`, they may be texts (a list, a Series or any iterable),
    a documents × words matrix of counts, or a `Corpus`. Its output has one row for each. A matrix
    with fractions, such as TF-IDF, gets a warning, because the models need counts.

    The default model is `Mixture`, which clusters the documents after
    [Banerjee et al., 2005](https://jmlr.org/papers/v6/banerjee05a.html).

    Example:
        >>> texts = ["cats purr", "cats and kittens purr", "buses stop", "trains and buses stop"]
        >>> model = TopicModel(2, min_df=1).fit(texts)
        >>> model.transform(["kittens purr", ""]).shape
        (2, 2)
        >>> model.predict(["the", None])
        array([-1, -1])

    Args:
        n_topics: The number of topics (`--topics`).
        model: A model's name, such as `"mixture"`, `"ecrtm"` or `"prodlda"`. `"auto"` is the
            mixture. The settings of neural training (`solver`, `lam`, `epochs`, `batch_size`, `lr`
            and `msoo_options`) raise a `ValueError` unless you name the model.
        solver: Any solver that `MSOO` takes, where `"auto"` is FairGrad. `None` (`--solver sum`)
            trains on the plain sum with no MSOO, whereas `"sum"` is MSOO's solver of that name.
        lam: MSOO's λ, where `"auto"` is adaptive. The plain sum ignores it.
        epochs: The passes over the documents. By default this suits the model and the corpus, as
            do the next two.
        batch_size: The documents in a step.
        lr: The learning rate.
        model_options: The model's own settings, such as `{"ecr_weight": 50}` (`--option`).
        msoo_options: Further keywords of `MSOO`, such as `{"refresh": 10}`.
        word_ranking: How `top_words` ranks a topic's words. It can be set after the fit.
        min_fit: `predict` gives −1 to a document whose `fit_scores` is lower than this. It can be
            set after the fit.
        seed_words: Names of subjects, each with a list of words. They become the mixture's topics
            0, 1 and so on, and its other topics follow by size. If too few of the documents with
            those words end in the topic, try the model option `seed_weight=2`.
        stability: Fit this many times more, each time with another seed and four fifths of the
            documents, to measure `stability_`.
        language: Whose stop words to drop, where `"auto"` detects the language of the texts.
            `Vectorizer` explains this and the next nine.
        stop_words: More words or phrases to drop, as a list or a file.
        tokenizer: A function from a text to its tokens.
        vocabulary: The words to count. For a matrix of counts, the word of each column.
        max_words: Keep at most this many words.
        min_df: Drop words that are in fewer documents than this count or share.
        max_df: Drop words that are in more documents than this count or share.
        phrases: `True` to find phrases, or a list or file of them.
        lemmas: Count a word's inflections as one.
        keep_words: Words or phrases to count whatever else would drop them.
        encoder: The name or folder of a sentence encoder, which needs the extra `embeddings`. The
            mixture uses one only if you give it. NeuroMax and FASTopic always use one, by default
            `all-MiniLM-L6-v2`.
        checkpoint: A file to keep the training's progress in. The same fit resumes from it, so
            delete it when you are done.
        random_state: An integer (`--seed`) gives the same topics each time, on one machine and
            number of threads. `None` does not.
        device: Where to train, such as `"cuda"`. By default it is the CPU.
        verbose: Show progress bars.

    Note:
        The proportions are float32, and on some processors their last bit depends on a document's
        place in its batch. scikit-learn's `check_methods_sample_order_invariance`, which allows
        1e-7, can then fail. The estimator passes the rest of `check_estimator`.
    """

    def __init__(
        self,
        n_topics: int = defaults.N_TOPICS,
        *,
        model: str = defaults.AUTO,
        solver: Any = defaults.AUTO,
        lam: Any = defaults.AUTO,
        epochs: int | None = None,
        batch_size: int | None = None,
        lr: float | None = None,
        model_options: Mapping[str, Any] | None = None,
        msoo_options: Mapping[str, Any] | None = None,
        word_ranking: str = defaults.AUTO,
        min_fit: float = 0.0,
        seed_words: Mapping[str, Sequence[str]] | None = None,
        stability: int = 0,
        language: str | None = defaults.AUTO,
        stop_words: Iterable[str] | os.PathLike[str] | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        vocabulary: Sequence[str] | None = None,
        max_words: int | None = defaults.MAX_WORDS,
        min_df: float | None = None,
        max_df: float | None = None,
        phrases: bool | Iterable[str] | os.PathLike[str] = False,
        lemmas: bool = False,
        keep_words: Iterable[str] | os.PathLike[str] | None = None,
        encoder: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_topics, self.model, self.solver, self.lam = n_topics, model, solver, lam
        self.epochs, self.batch_size, self.lr = epochs, batch_size, lr
        self.model_options, self.msoo_options = model_options, msoo_options
        self.word_ranking, self.min_fit = word_ranking, min_fit
        self.seed_words, self.stability = seed_words, stability
        self.language, self.stop_words, self.tokenizer = language, stop_words, tokenizer
        self.vocabulary, self.max_words = vocabulary, max_words
        self.min_df, self.max_df = min_df, max_df
        self.phrases, self.lemmas, self.keep_words = phrases, lemmas, keep_words
        self.encoder, self.checkpoint, self.random_state = encoder, checkpoint, random_state
        self.device, self.verbose = device, verbose

    def fit(self, X: Any, y: Any = None, *, document_vectors: Any = None) -> TopicModel:
        """Learn the topics of `X`.

        On Linux, a neural model trains faster if you first run
        `numpy.empty(30 * 2**20, dtype="uint8")`. Freeing that block makes glibc keep each step's
        buffers instead of handing them back to the system. The commands do so, but this method does
        not, because it affects the whole process.

        Args:
            X: The documents.
            y: Ignored.
            document_vectors: Your own sentence embeddings (`--embeddings`), one row for each
                document, in place of the encoder's. Give them for new documents too, or the mixture
                judges those by their words alone, with a warning. The command checks an `.npz` of
                them against its checksums. An `.npy` has none, so only a wrong size is noticed.

        Warns:
            RuntimeWarning: The fit collapsed. That is so if under 60% of the top words belong to
                one topic alone, if one of five or more topics has 90% of the documents, or if the
                loss `kl` tripled within ten epochs and the total never recovered. ECRTM's published
                settings sometimes do that on short texts.
            UserWarning: One text makes up 1% of the documents, and is five times as frequent as the
                median text. If it is a placeholder, add it to `stop_words`.
        """
        self._fit(X, document_vectors)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, document_vectors: Any = None) -> Any:
        """Fit, and return what `transform` would, reading the documents once."""
        return self._fit(X, document_vectors).proportions

    def transform(self, X: Any, *, document_vectors: Any = None) -> Any:
        """Return documents × topics; rows sum to 1. A document with no known word gets 1/K each."""
        return self._examine(X, document_vectors).proportions

    def predict(self, X: Any, *, document_vectors: Any = None) -> NDArray[np.intp]:
        """Return each document's largest topic, or the one into which that is merged.

        −1 marks a document with no known word, with a fit below ``min_fit``, or of a dropped topic.
        """
        return self._examine(X, document_vectors).main_topics

    def fit_scores(self, X: Any, *, document_vectors: Any = None) -> NDArray[np.float32]:
        """Return how well each document fits its topic, from 0 to 1.

        The score is the share of the training documents that fit their topics worse. It rests on
        how likely the document's words are in its topic, with unknown words as the least likely,
        and on its sentence embedding if the model uses those.

        New documents of the usual kind score below 0.05 a little more often than one in twenty.
        Training documents do so less often, since each helped to make its topic.
        """
        require_profile(self._state.profile, "fit_scores")
        return np.asarray(self._examine(X, document_vectors).fit)

    def ask(self, query: str, n: int = 3) -> list[tuple[int, float]]:
        """Return up to `n` topics near a free text, each with the text's share in it.

        The list is empty if no topic fits. That is rarer the broader the training documents were.
        """
        return nearest_topics(self._state, query, n)

    def edit(self, names: Mapping[int, str | None]) -> TopicModel:
        """Name some topics, as in `{0: "Pets", 3: "Pets", 4: None}`.

        Topics of one name merge into the first, whose word scores and stability become its parts'
        means, weighted by size. `None` drops a topic. No topic is renumbered and `transform` stays
        the same, so the name `""` undoes an edit.
        """
        self._fitted = self._state.renamed(names)
        return self

    def count_by(
        self, X: Any, by: Mapping[str, Iterable[Any]], *, document_vectors: Any = None
    ) -> list[dict[str, Any]]:
        """Return each topic's documents and share in each group, as records for a DataFrame.

        A share is of the group's documents that have a topic. Values are grouped whatever their
        letter case, into at most 2,000 groups, and missing ones form a last group with no name.

        Args:
            X: The documents.
            by: Titles, each with a value for every document. A title such as `"sent:week"` groups
                dates by the `hour`, `day`, `week`, `month`, `quarter` or `year`.
                `topicmodels fit --help` says how dates are read.
            document_vectors: As in `fit`.
        """
        groupings, findings = _groupings(by), self._examine(X, document_vectors)
        tables = _counted(groupings, findings)
        return [record for table in tables for record in group_records(table, findings)]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the topics' quality in ``X``: their NPMI, times their diversity if it is positive.

        Both are of ten words a topic, and NPMI counts whole documents. Unlike a likelihood, this
        exists for every model ([Dieng et al., 2020](https://arxiv.org/abs/1907.04907)). Higher is
        better.
        """
        state, every = self._state, self.top_words()
        topics = [every[topic] for topic in state.topics]
        coherence = metrics.npmi(topics, state.counting.apply(X), window=None).mean
        return min(coherence, coherence * metrics.distinct_diversity(topics))

    def top_words(self, n: int = 10, *, vocabulary: Sequence[str] | None = None) -> list[list[str]]:
        """Return each topic's `n` best words. `vocabulary` names the columns of bare counts.

        To rank them in another way, set `word_ranking` with `set_params`. It needs no new fit.

        | `word_ranking` | Ranks a word by |
        |---|---|
        | `"distinctive"` | p log(p / q), for its share p of the topic's words and q of all words |
        | `"correlation"` | How its presence follows the topic's proportion |
        | `"frequency"` | p alone |
        | `"model"` | The model's own scores, for comparing with published tables |
        | `"auto"` | `"distinctive"` for the mixture, and `"correlation"` for the others |

        In p and q, a topic's words are those of the documents in which it is largest, and x
        occurrences in one document count as log2(1 + x). ECRTM's own scores favour rare words, and
        so does `"correlation"` on a few long texts.
        """
        words = self.vocabulary_ if vocabulary is None else vocabulary
        return best_words(self.components_, words, n)

    def word_probabilities(self, X: Any, *, document_vectors: Any = None) -> NDArray[np.float64]:
        """Return P(word | topic), topics × words, whose rows sum to 1.

        Few of the models define these, so they are estimated alike for all. Thirty rounds of EM
        seek the distributions that best explain the words of `X`, when they are mixed in the
        proportions that `transform` gives. Give the training documents as `X`.

        Example:
            This makes the arguments of `pyLDAvis.prepare`. Give the `Vectorizer` the model's own
            options for words.

            >>> from topicmodels import Vectorizer
            >>> texts = ["cats purr", "cats and kittens purr", "buses stop", "trains stop"]
            >>> model = TopicModel(2).fit(texts)
            >>> counts = Vectorizer(vocabulary=model.vocabulary_).transform(texts)
            >>> arguments = {
            ...     "topic_term_dists": model.word_probabilities(texts),
            ...     "doc_topic_dists": model.transform(texts),
            ...     "doc_lengths": counts.sum(axis=1),
            ...     "vocab": model.vocabulary_,
            ...     "term_frequency": counts.sum(axis=0),
            ... }
            >>> arguments["topic_term_dists"].shape
            (2, 6)
        """
        findings = self._examine(X, document_vectors)
        return word_probabilities(findings.corpus.counts, findings.proportions)

    def typical_documents(
        self, X: Any, n: int = 3, *, document_vectors: Any = None
    ) -> list[list[int]]:
        """Return the positions in ``X`` of up to ``n`` documents for each topic, purest first."""
        check_integer("n", n, 1)
        return self._examine(X, document_vectors).typical_rows(n)

    def save_report(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: ArrayLike | None = None,
        *,
        title: str = "Topics",
        by: Mapping[str, Iterable[Any]] | None = None,
        keep: Mapping[str, Iterable[Any]] | None = None,
        document_vectors: Any = None,
    ) -> None:
        """Write a self-contained web page about the topics in `X`. It holds the texts.

        **Search.** Case, accents, the shape of an apostrophe and the punctuation around a word do
        not matter. Symbols do, as in `$25`, `C++` and `#tag`. So does punctuation inside a word,
        except that a hyphen after a letter also matches a space. Emoji, Chinese, Japanese and Thai
        match anywhere in a word. Choose a topic in the results to list only its documents. A list
        of topics is one stop for Tab, and the arrow keys move within it.

        **Size.** The page stays under 10 MB, unless its topics' cards alone nearly fill that. If
        the compressed documents fit, every count covers the whole of every document. Otherwise the
        page holds these:

        - The typical documents. If even they do not fit, the longest are cut, and say by how much.
        - Exact counts over all documents for each word and each beginning of one, with up to three
          symbols on either side. If room is short, rare words lose their counts by topic, and the
          rarest get only an upper bound.
        - A random sample of documents to read. Only this sample and the typical documents are
          searched for several words, a word with punctuation or a symbol inside it, or several
          characters of a script without spaces.

        **Limits.** The map shows the 150 largest topics, and empty or dropped topics are only
        listed. Groups show the 60 largest topics and the 24 largest categories, and pool the rest.
        Above 400 periods, neighbours share a bar. Documents with no date are counted beside the
        charts.

        Args:
            path: The HTML file to write.
            X: The documents.
            y: Their known labels, to score the topics against.
            title: The page's heading.
            by: Groups to compare, as in `count_by`.
            keep: Titles, each with a column to show beside the documents.
            document_vectors: As in `fit`.
        """
        groupings = [] if by is None else _groupings(by)
        kept = {} if keep is None else _titled("keep", keep)
        findings = self._examine(X, document_vectors, y)
        groups, method = _counted(groupings, findings), self._state.method
        columns = {title: list(map(as_text, cells)) for title, cells in kept.items()}
        with replacing(path) as temporary:
            write_report(
                temporary, findings, self.history_, title, method, groups=groups, columns=columns
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file. A file that is already there is replaced whole, or kept.

        The file is a NumPy archive of arrays and JSON. It holds no pickle, code, device or
        document. A solver object is recorded only by its `repr`, so set it again before you refit
        a loaded model.
        """
        self._state.save(path)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        encoder: str | os.PathLike[str] | None = None,
        device: Any = None,
    ) -> TopicModel:
        """Read a saved model, or the folder that `topicmodels fit` wrote.

        Every earlier format still opens. Format 1 remembers neither its tokenizer's name nor how
        the command read its file. Formats 1 and 2 have no `fit_scores`, and rank words only as they
        did at the fit or by the model's own scores. To get those features, fit the model again.

        Args:
            path: The file or folder.
            tokenizer: The fit's own tokenizer, if it had one, since code is never saved. The file
                keeps a digest of how it split texts made of the vocabulary. If that has changed,
                you get a warning, or an error if the function also has another name.
            encoder: The sentence encoder's folder, if it has moved.
            device: Where to put the model. By default it is the CPU.

        Raises:
            FileNotFoundError: There is no model at `path`.
            ValueError: The file fails its checksums, is from a later release, or needs another
                tokenizer.
        """
        fitted = Fitted.load(path, tokenizer=tokenizer, encoder=encoder, device=device)
        loaded = cls(tokenizer=tokenizer, device=device)
        loaded.set_params(**migrate_parameters(fitted.parameters))
        loaded._fitted = fitted
        return loaded

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of `transform`'s columns: ``topic_0``, ``topic_1``, …"""
        return np.array([f"topic_{k}" for k in range(len(self.components_))], dtype=object)

    @property
    def components_(self) -> NDArray[np.float64]:
        """Topics × words: the scores that rank the words.

        They are no distribution, and may be negative. For one, use `word_probabilities`.
        """
        state = self._state
        return state.pooled(state.word_scores)

    @property
    def topic_names_(self) -> list[str | None]:
        """Each topic's name, which is `""` if it has none and `None` if it is dropped."""
        return list(self._state.names or [""] * self.model_.n_topics)

    @property
    def stability_(self) -> NDArray[np.float64] | None:
        """How well other fits found each topic again, from 0 to 1, or `None` with `stability=0`.

        It is the mean Jaccard overlap of the topic's documents with those of the nearest topic in
        each other fit ([Hennig, 2007](https://doi.org/10.1016/j.csda.2006.11.025)).
        """
        state = self._state
        return None if state.stability is None else state.pooled(state.stability)

    @property
    def vocabulary_(self) -> tuple[str, ...]:
        """The word of each column."""
        return self._state.counting.vocabulary

    @property
    def language_(self) -> str | None:
        """The stop list in use, as in `Vectorizer.language_`. It is `None` for bare counts."""
        vectorizer = self._state.counting.vectorizer
        return None if vectorizer is None else vectorizer.language_

    @property
    def n_features_in_(self) -> int:
        """The number of words in the vocabulary."""
        return len(self.vocabulary_)

    @property
    def history_(self) -> Training:
        """The `losses` and their `weights`, by name and epoch. The mixture and LDA have none."""
        return self._state.history

    @property
    def model_(self) -> Model:
        """The trained `torch.nn.Module`."""
        return self._state.model

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_pickle_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_estimator_state(state))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TopicModel is not fitted yet. Call fit, or TopicModel.load.")
        return self._fitted.viewed(word_ranking=self.word_ranking, min_fit=self.min_fit)

    def _fit(self, documents: Any, vectors: Any) -> Findings:
        parameters = self.get_params(deep=False)
        check_parameters(parameters)
        counting, corpus = count(parameters, documents, vectors)
        # A checkpoint may be of these very texts, counted by an earlier release's rules.
        candidates = chain([(counting, corpus)], counting.recount_by_released_rules(corpus))
        errors = []
        for candidate in candidates:
            try:
                self._fitted, findings = fit(parameters, *candidate)
            except ValueError as error:
                if "the corpus differs" not in str(error):
                    raise
                errors.append(error)
            else:
                return findings
        raise errors[0]

    def _examine(self, documents: Any, vectors: Any, labels: Any = None) -> Findings:
        return self._state.examine(documents, vectors, labels, progress=self.verbose)


def _titled(argument: str, columns: Mapping[str, Iterable[Any]]) -> dict[str, Iterable[Any]]:
    if not hasattr(columns, "keys") or getattr(columns, "ndim", 2) != 2:
        raise TypeError(f"{argument} must give each column a title, as in {{'id': table['id']}}.")
    return {str(title): columns[title] for title in columns}


def _groupings(by: Mapping[str, Iterable[Any]]) -> list[Grouping]:
    titled = _titled("by", by)
    return [Grouping.of(title, cells, split_by(title)[1]) for title, cells in titled.items()]


def _counted(groupings: list[Grouping], findings: Findings) -> list[Groups]:
    return [grouping.count(findings.main_topics, findings.n_topics) for grouping in groupings]
