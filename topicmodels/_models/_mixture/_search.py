"""Cluster unit vectors, by starting with too many clusters and merging them a few at a time.

A clustering's merit is log(mean cosine of a point with its centre) − w · (entropy of the sizes).
At w = 0 that is spherical k-means, which cuts a large subject into pieces as small as the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

type Array = NDArray[np.float32]

_CLUSTERS_PER_TOPIC = 4
# A round merges one in this many of the surplus clusters.
_MERGE_ONE_IN = 5
_FIRST_SWEEPS, _SWEEPS_PER_ROUND, _LAST_SWEEPS = 6, 2, 50
_POINTS_PER_BLOCK = 8192
_PAIRS_SORTED_FIRST = 2**16
_TINY = 1e-6


class Clusters(NamedTuple):
    """``pulls`` is clusters × steered topics: the sum of its members' bonuses for each."""

    centres: Array
    sizes: NDArray[np.intp]
    lengths: NDArray[np.float64]  # the sum of its members' cosines with each centre
    pulls: NDArray[np.float64]

    @property
    def cosine(self) -> float:
        """The mean, over the points, with any bonus that they get."""
        return max(float(self.lengths.sum() + self.pulls.trace()) / self.sizes.sum(), _TINY)


@dataclass(frozen=True)
class Search:
    """``bonuses`` is points × steered topics. It is added to the cosines of the first clusters."""

    points: Array
    bonuses: Array
    n_topics: int
    size_weight: float

    def afresh(self, random: np.random.Generator) -> Clusters:
        n_free = _CLUSTERS_PER_TOPIC * self.n_topics - self._n_steered
        rows = np.resize(random.permutation(len(self.points)), n_free)
        return self.starting_at(np.vstack([self._anchors, self.points[rows]]))

    def crossing(self, first: Clusters, second: Clusters) -> Clusters:
        """Pool two answers' centres, so that each part of the space keeps the better."""
        return self.starting_at(np.vstack([first.centres, second.centres[self._n_steered :]]))

    def starting_at(self, centres: Array) -> Clusters:
        clusters = self._settle(unit(centres), np.zeros(len(centres)), _FIRST_SWEEPS, weigh=False)
        while len(clusters.sizes) > self.n_topics:
            clusters = self._merge(clusters)
            clusters = self._settle(clusters.centres, self._priors(clusters), _SWEEPS_PER_ROUND)
        return self.resuming(clusters.centres, self._priors(clusters))

    def resuming(self, centres: Array, priors: NDArray[np.float64]) -> Clusters:
        return self._settle(centres, priors, _LAST_SWEEPS)

    def merit(self, clusters: Clusters) -> float:
        entropy = special.entr(clusters.sizes / clusters.sizes.sum()).sum()
        return float(np.log(clusters.cosine) - self.size_weight * entropy)

    @property
    def _n_steered(self) -> int:
        return int(self.bonuses.shape[1])

    @cached_property
    def _anchors(self) -> Array:
        """The steered topics' centres. If they could move, they would drift to other subjects."""
        return unit(self.bonuses.T @ self.points)

    def _priors(self, clusters: Clusters) -> NDArray[np.float64]:
        """Return what each cluster's size is worth, as a cosine."""
        return np.asarray(self.size_weight * clusters.cosine * np.log1p(clusters.sizes))

    def _settle(
        self, centres: Array, priors: NDArray[np.float64], sweeps: int, *, weigh: bool = True
    ) -> Clusters:
        """Run Lloyd's iteration."""
        n_points, previous = len(self.points), None
        centres = np.vstack([self._anchors, centres[self._n_steered :]])
        for _ in range(sweeps):
            nearest = self._nearest(centres, priors.astype(np.float32))
            if np.array_equal(nearest, previous):  # type: ignore[arg-type]
                break
            members = sparse.csc_array(
                (np.ones(n_points, np.float32), nearest, np.arange(n_points + 1)),
                (len(centres), n_points),
            )
            sums, sizes = members @ self.points, np.bincount(nearest, minlength=len(centres))
            centres = np.where(sizes[:, None] > 0, unit(sums), centres)
            centres[: self._n_steered] = self._anchors
            lengths = (sums * centres).sum(axis=1, dtype=np.float64)
            clusters = Clusters(centres, sizes, lengths, members @ self.bonuses.astype(np.float64))
            previous, priors = nearest, self._priors(clusters) if weigh else priors
        return clusters

    def _nearest(self, centres: Array, priors: Array) -> NDArray[np.intp]:
        nearest = np.empty(len(self.points), np.intp)
        for start in range(0, len(nearest), _POINTS_PER_BLOCK):
            rows = slice(start, start + _POINTS_PER_BLOCK)
            scores = self.points[rows] @ centres.T
            scores += priors
            scores[:, : self._n_steered] += self.bonuses[rows]
            nearest[rows] = scores.argmax(axis=1)
        return nearest

    def _merge(self, clusters: Clusters) -> Clusters:
        """Join the pairs that cost the least merit. No cluster is in two of them."""
        sums = clusters.centres * clusters.lengths[:, None]
        sizes, pulls, n = clusters.sizes.copy(), clusters.pulls.copy(), len(clusters.sizes)
        costs = self._merging_costs(clusters, sums)
        free, kept = np.ones(n, bool), np.ones(n, bool)
        n_to_merge = max(1, (n - self.n_topics) // _MERGE_ONE_IN)
        for first, second in _cheapest_first(costs):
            if not n_to_merge or costs[first, second] == np.inf:
                break
            if free[first] and free[second]:
                for values in (sums, sizes, pulls):
                    values[first] += values[second]
                free[first] = free[second] = kept[second] = False
                n_to_merge -= 1
        centres = np.where(sizes[:, None] > 0, unit(sums), clusters.centres)
        return Clusters(centres[kept], sizes[kept], np.linalg.norm(sums[kept], axis=1), pulls[kept])

    def _merging_costs(self, clusters: Clusters, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the fall in the summed cosines if a later cluster joined an earlier one."""
        lengths, sizes, n_steered = clusters.lengths, clusters.sizes, self._n_steered
        # In place, since with thousands of clusters each of these matrices is far beyond the cache.
        joined = 2 * sums @ sums.T
        joined += lengths[:, None] ** 2 + lengths**2
        np.sqrt(joined.clip(0, out=joined), out=joined)
        joined[:n_steered] = lengths[:n_steered, None] + self._anchors @ sums.T + clusters.pulls.T
        costs = np.subtract(lengths[:, None] + lengths, joined, out=joined)
        # Few sizes differ, so each pair of them is priced once.
        distinct, which = np.unique(sizes, return_inverse=True)
        entropies = special.entr(distinct)
        saved = entropies[:, None] + entropies - special.entr(distinct[:, None] + distinct)
        costs -= (self.size_weight * clusters.cosine * saved)[:, which][which]
        costs[:, :n_steered] = costs[np.tri(len(costs), dtype=bool)] = np.inf
        return np.asarray(costs)


def _cheapest_first(costs: NDArray[np.float64]) -> Iterator[tuple[int, int]]:
    """Yield every row and column in order of cost. A round seldom needs the dearer ones sorted."""
    flat, first = costs.ravel(), _PAIRS_SORTED_FIRST
    cheap = flat <= (np.partition(flat, first)[first] if flat.size > first else np.inf)
    for chosen in (cheap, ~cheap):
        part = np.flatnonzero(chosen)
        for index in part[flat[part].argsort()]:
            yield divmod(int(index), len(costs))


def unit(rows: NDArray[np.floating]) -> Array:
    """Scale each row to length 1. One of next to no length stays next to zero."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / lengths.clip(_TINY), dtype=np.float32)
