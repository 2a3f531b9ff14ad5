"""One topic's score, from its words' probabilities.

``joint[i, j]`` is the probability of words i and j together, and the diagonal has each word's own.
Words are in order of rank.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

_EPSILON = 1e-12


def mean_log_conditional(joint: Matrix) -> float:
    return _mean_over_pairs(_log_ratio(joint, joint.diagonal()))


def mean_pmi(joint: Matrix) -> float:
    return _mean_over_pairs(_pmi(joint))


def mean_npmi(joint: Matrix) -> float:
    return _mean_over_pairs(_npmi(joint))


def mean_fitelson(joint: Matrix) -> float:
    own = joint.diagonal()
    with_it, without_it = _ratio(joint, own), _ratio(own[:, None] - joint, 1 - own)
    return _mean_over_pairs(_ratio(with_it - without_it, with_it + without_it))


def mean_cosine_to_topic(joint: Matrix, gamma: int) -> float:
    vectors = _npmi(joint) ** gamma
    return float((_unit(vectors) @ _unit(vectors.sum(axis=0))).mean())


def mean_cosine_of_pairs(joint: Matrix, gamma: int) -> float:
    units = _unit(_npmi(joint) ** gamma)
    return _mean_over_pairs(units @ units.T)


def _pmi(joint: Matrix) -> Matrix:
    return _log_ratio(joint, np.outer(joint.diagonal(), joint.diagonal()))


def _npmi(joint: Matrix) -> Matrix:
    # At 1 the formula is 0/0 but for ε. Contexts in a tiny corpus can pass 1, and flip its sign.
    return np.where(joint >= 1, 1, _ratio(_pmi(joint), -np.log(joint + _EPSILON)))


def _log_ratio(joint: Matrix, denominator: Matrix) -> Matrix:
    """A pair with a word that never occurs scores 0."""
    occurs = joint.diagonal() > 0
    ratio = _ratio(joint + _EPSILON, denominator)
    return np.log(np.where(np.outer(occurs, occurs), ratio, 1))


def _mean_over_pairs(scores: Matrix) -> float:
    """Take each word i with every word j that ranks above it."""
    return float(scores[np.tril_indices(len(scores), k=-1)].mean())


def _unit(vectors: Matrix) -> Matrix:
    return _ratio(vectors, np.linalg.norm(vectors, axis=-1, keepdims=True))


def _ratio(top: Matrix, bottom: Matrix) -> Matrix:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)
