"""Clusters of a few hundred samples at most, and their number. See docs/methods/clustering.md.

Here a class may be no larger than a few neighbourhoods, so a fine cut of the graph is too coarse.
"""

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from spikefast._clusters.graph import OWN_SCALE, Graph
from spikefast._clusters.kmeans import cluster_means, kmeans, lloyd
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.context import Context

N_RESTARTS = 12
NEIGHBOURS, FEWEST_NEIGHBOURS = 10, 5
# What is added to the graph: enough to keep outliers from being clusters, and for the number of
# clusters just enough that the ratio of two eigenvalues is defined.
ADDED, ADDED_TO_CHOOSE = 0.05, 0.01
SHRINKAGE = 0.1  # of the clusters' shared covariance, toward a sphere
MAX_ITER = 10
NO_CUT = 0.002
CLEANER = 5  # a partition whose cut is so many times smaller has a shape that no plane follows
# In standard deviations, the halves of one Gaussian are 2.65 apart, and slices of a gradient 3.46.
# The widest of many such steps is wider still, by chance.
APART, APART_BY_CHANCE = 3.2, 4.4


class Cohort:
    """The samples' scores at a unit scale, and their graphs."""

    def __init__(self, points: Floats, context: Context) -> None:
        self.points = points / (abs(points).max() or 1)
        self.context = context
        self._graphs: dict[int, Graph] = {}

    def partition(self, n_clusters: int) -> Ints:
        """Spectral clustering and k-means each propose, and the graph judges.

        The first copes with unequal sizes and shapes, and the second with small or diffuse classes.
        Both place the borders better after a discriminant analysis.
        """
        points = self.points
        if n_clusters == 1:
            return np.zeros(len(points), np.intp)
        graph = self._graph(n_clusters)
        islands = graph.islands()
        if islands.max() + 1 == n_clusters and np.bincount(islands).min() > OWN_SCALE:
            return islands.astype(np.intp)
        by_means = kmeans(points[:, : n_clusters + 2], n_clusters, N_RESTARTS, self.context)
        spectral = _labels_from_vectors(graph.spectrum(n_clusters, ADDED)[1], self.context)

        def cost(labels: Ints) -> tuple[int, float]:
            """The clusters that were lost, and the cut. If that is tiny, k-means comes first."""
            return n_clusters - len(np.unique(labels)), max(graph.normalised_cut(labels), NO_CUT)

        best = min(_refined(points, by_means), _refined(points, spectral), key=cost)
        n_lost, cut = cost(best)
        return spectral if cost(spectral) < (n_lost, cut / CLEANER) else best

    def rank_numbers(self, n_spikes: int) -> Records:
        """Each number of clusters, best first, by how far the graph's spectrum jumps after it.

        K clusters give the Laplacian K small eigenvalues. The score is the next one over the last.
        """
        most = min(max(n_spikes + 2, NEIGHBOURS), len(self.points) // 2)
        scores = np.ones(1)
        if most > 1 and n_spikes:
            values = self._graph(1).spectrum(most + 1, ADDED_TO_CHOOSE)[0]
            scores = np.r_[1, values[2:] / values[1:-1]]
        order = np.argsort(-scores, kind="stable")
        return records({"n_clusters": order + 1, "score": scores[order]})

    def _graph(self, n_clusters: int) -> Graph:
        """A neighbourhood is about a third of a cluster, and never more than one."""
        n = len(self.points)
        size = n / n_clusters
        count = int(
            min(np.clip(size / 3, FEWEST_NEIGHBOURS, NEIGHBOURS), max(min(size, n / 2) - 1, 1))
        )
        if count not in self._graphs:
            self._graphs[count] = Graph(self.points, count, self.context)
        return self._graphs[count]


def is_one_cloud(points: Floats, labels: Ints) -> bool:
    """Whether a chain of touching clusters joins them all, as when a gradient has been cut up."""
    means, whitening = _discriminant(points, labels)
    means, points = means @ whitening, points @ whitening
    steps = means[:, None] - means
    # Along the line between two means: each one's variance, times the squared distance.
    spreads = np.array(
        [((points[labels == k] - mean) @ steps[k].T).var(axis=0) for k, mean in enumerate(means)]
    )
    apart = np.interp(len(means), [2, 5], [APART, APART_BY_CHANCE])
    touch = np.square(steps).sum(axis=2) < apart * np.sqrt((spreads + spreads.T) / 2)
    return bool(connected_components(touch, directed=False)[0] == 1)


def _labels_from_vectors(vectors: Floats, context: Context) -> Ints:
    """k-means of the directions, from the most nearly orthogonal (Damle, Minden and Ying 2019)."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    starts = linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    return np.unique(lloyd(directions, directions[starts], context)[0], return_inverse=True)[1]


def _refined(points: Floats, labels: Ints) -> Ints:
    """Classify by the clusters' own discriminant until nothing moves, or a cluster would vanish."""
    for _ in range(MAX_ITER):
        moved = _classified(points, labels)
        if np.array_equal(moved, labels) or len(np.unique(moved)) <= labels.max():
            break
        labels = moved
    return labels


def _classified(points: Floats, labels: Ints) -> Ints:
    """Fisher's linear discriminant, with the clusters' sizes as priors."""
    means, whitening = _discriminant(points, labels)
    means = means @ whitening
    offsets = np.log(np.bincount(labels)) - np.square(means).sum(axis=1) / 2
    return (points @ (whitening @ means.T) + offsets).argmax(axis=1)


def _discriminant(points: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """The clusters' means, and what makes their shared covariance the identity."""
    means = cluster_means(points, labels, labels.max() + 1)
    within = points - means[labels]
    variances, axes = np.linalg.eigh(within.T @ within / len(points))
    least = SHRINKAGE * variances.mean() + 1e-20 * np.square(points).mean() + 1e-300
    return means, axes / np.sqrt((1 - SHRINKAGE) * variances.clip(0) + least)
