"""Scores of topics (diversity, coherence), of the clusters that they induce, and of prediction."""

from topicmodels.metrics._clustering import nmi, purity
from topicmodels.metrics._coherence import Coherence, coherences
from topicmodels.metrics._diversity import distinct_diversity, exclusive_diversity
from topicmodels.metrics._named import c_a, c_p, c_v, npmi, uci, umass
from topicmodels.metrics._perplexity import Perplexity, perplexity

__all__ = [
    "Coherence",
    "Perplexity",
    "c_a",
    "c_p",
    "c_v",
    "coherences",
    "distinct_diversity",
    "exclusive_diversity",
    "nmi",
    "npmi",
    "perplexity",
    "purity",
    "uci",
    "umass",
]
