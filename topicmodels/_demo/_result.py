"""One trained model, as the tables and pictures need it."""

from dataclasses import dataclass

from topicmodels._findings import Findings
from topicmodels._training import Training


@dataclass(frozen=True)
class Result:
    name: str
    findings: Findings
    training: Training
    seconds: float

    def ranked(self) -> list[tuple[float, list[str], float]]:
        """Return each topic's coherence, words and share of the documents, most coherent first."""
        found = self.findings
        shares = (found.sizes / found.sizes.sum()).tolist()
        topics = zip(found.coherence.per_topic, found.top_words(), shares, strict=True)
        return sorted(topics, reverse=True)
