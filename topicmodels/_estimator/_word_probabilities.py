"""P(word | topic), for any model.

Few models have one to give: ECRTM's scores are normalised over the topics, and NVDM's decoder puts
nearly all of a pure topic on one word. So it is estimated from the documents' proportions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_ROUNDS = 30
# Keeps the logarithm finite for a word that the documents lack.
_PSEUDO_COUNT = 0.01
_DOCUMENTS_PER_BLOCK = 2048


def word_probabilities(counts: Any, proportions: NDArray[np.float32]) -> NDArray[np.float64]:
    """Fit the topics × words of a mixture by EM, with the documents' proportions held fixed."""
    n_words = counts.shape[1]
    beta = np.full((n_words, proportions.shape[1]), 1 / n_words)
    for _ in range(_ROUNDS):
        expected = np.zeros_like(beta)
        for start in range(0, counts.shape[0], _DOCUMENTS_PER_BLOCK):
            rows = slice(start, start + _DOCUMENTS_PER_BLOCK)
            block, theta = counts[rows].tocoo(), proportions[rows]
            mixed = np.einsum("nk,nk->n", theta[block.row], beta[block.col])
            ratios = sparse.coo_array((block.data / mixed, block.coords), shape=block.shape)
            expected += ratios.T @ theta
        beta = beta * expected + _PSEUDO_COUNT
        beta /= beta.sum(axis=0)
    return np.ascontiguousarray(beta.T)
