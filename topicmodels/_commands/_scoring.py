"""The scores that ``evaluate`` and ``compare`` share."""

from argparse import Namespace
from collections.abc import Sequence

from topicmodels import metrics
from topicmodels._commands._input import describe_read
from topicmodels._commands._parser import COHERENCES
from topicmodels._data._corpus import Corpus
from topicmodels._estimator._counting import Counting
from topicmodels._reading import read_documents


class Reference:
    """The documents in which Palmetto's coherences are counted, checked before any training."""

    def __init__(self, options: Namespace, counting: Counting, corpus: Corpus) -> None:
        self._names = list(dict.fromkeys(options.coherence))
        self._corpus, self._vectorizer = corpus, counting.vectorizer
        self._texts: Sequence[str] | None = corpus.texts
        self.facts: dict[str, str] = {}
        if options.reference is not None:
            self._names = self._names or ["c_npmi"]
            read = read_documents(options.reference)
            self._texts = read.texts
            how = f"{read.description}; for coherence"
            self.facts["read_reference"] = describe_read(options.reference, len(read.texts), how)
        windowed = [name for name in self._names if name != "c_umass"]
        if windowed and (self._texts is None or self._vectorizer is None):
            raise ValueError(
                f"{windowed[0]} needs words in their order, and there are only counts. "
                "Give texts with --reference."
            )

    def coherences(self, topics: list[list[str]]) -> dict[str, metrics.Coherence]:
        if not self._names:
            return {}
        measures = [COHERENCES[name] for name in self._names]
        if self._texts is None or self._vectorizer is None:
            found = metrics.coherences(topics, self._corpus, measures)
        else:
            found = metrics.coherences(topics, self._vectorizer.tokens(self._texts), measures)
        return {name: found[COHERENCES[name]] for name in self._names}
