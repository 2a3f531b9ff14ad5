import numpy as np
import pytest

from topicmodels.metrics import distinct_diversity, exclusive_diversity, nmi, purity


def test_both_diversities():
    overlapping, identical = [list("abc"), list("ade")], [list("abc")] * 5
    assert (exclusive_diversity(overlapping), distinct_diversity(overlapping)) == (4 / 6, 5 / 6)
    assert (exclusive_diversity(identical), distinct_diversity(identical)) == (0, 1 / 5)


def test_clustering_scores_equal_their_definitions():
    table = np.array([[5, 1, 1], [1, 2, 4]])
    clusters, labels = np.repeat(np.argwhere(table), table.ravel(), axis=0).T
    joint = table / table.sum()
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    information = (joint * np.log(joint / np.outer(rows, columns))).sum()
    entropies = -rows @ np.log(rows) - columns @ np.log(columns)

    for found in (clusters, np.eye(2)[clusters] * 0.6 + 0.2):
        assert purity(labels, found) == pytest.approx(9 / 14)
        assert nmi(labels, found) == pytest.approx(2 * information / entropies)


def test_nmi_with_a_single_class():
    assert (nmi(["a", "a"], [0, 0]), nmi(["a", "b"], [0, 0])) == (1, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exclusive_diversity(["cat dog"]), "list of words"),
        (lambda: exclusive_diversity([[("cat", 0.5)]]), "not a string"),
        (lambda: distinct_diversity([]), "no topics"),
        (lambda: nmi(None, [0]), "labels is None"),
        (lambda: nmi(["a", None], [0, 1]), "Document 1 has no label"),
        (lambda: purity([np.nan, 1], [0, 1]), "Document 0 has no label"),
        (lambda: nmi([0], [[np.nan, 1]]), "NaN"),
        (lambda: purity([0, 1], [0]), "for each document"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
