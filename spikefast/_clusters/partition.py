"""From the samples' scores to clusters, and to their number. See docs/methods/clustering.md."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from spikefast._clusters.graph import OWN_SCALE, Graph, nearest
from spikefast._clusters.kmeans import cluster_means, kmeans, lloyd
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.context import Context
from spikefast._runtime.threads import run_jobs

THREADED = 500  # with fewer samples, threads that partition only wait for the interpreter
LANDMARKS = 3000  # the graph is of so many samples at most, and the rest are classified
MOST_CLUSTERS = 47  # that are chosen unasked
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


class Cloud:
    """The samples' scores at a unit scale, their landmarks, and the graphs of those."""

    def __init__(self, points: Floats, context: Context) -> None:
        self.points, self.context = points / (abs(points).max() or 1), context
        self._graphs: dict[int, Graph] = {}
        self._chosen = self.points
        if len(points) > LANDMARKS:
            rng = np.random.default_rng(context.key())
            self._chosen = self.points[np.sort(rng.choice(len(points), LANDMARKS, False))]

    def partition(self, n_clusters: int) -> Ints:
        """Spectral clustering and k-means each propose, and the graph judges.

        The first copes with unequal sizes and shapes, and the second with small or diffuse classes.
        Both place the borders better after a discriminant analysis.
        """
        points, chosen = self.points, self._chosen
        if n_clusters == 1:
            return np.zeros(len(points), np.intp)
        graph = self._graph(n_clusters)
        islands = graph.islands()
        if islands.max() + 1 == n_clusters and np.bincount(islands).min() > OWN_SCALE:
            return self._extended(islands)
        restarts = int(np.clip(3 * LANDMARKS // len(chosen), 3, 12))
        proposers: tuple[Callable[[], Ints], ...] = (
            lambda: kmeans(chosen[:, : n_clusters + 2], n_clusters, restarts, self.context),
            lambda: _labels_from_vectors(graph.spectrum(n_clusters, ADDED)[1], self.context),
        )
        workers = self.context.workers if len(points) > THREADED else 1
        _, spectral = proposals = run_jobs(proposers, workers)

        def merit(labels: Ints) -> tuple[int, float]:
            # Where both cut next to nothing, the graph cannot judge, and k-means comes first.
            return -len(np.unique(labels)), max(graph.normalised_cut(labels), NO_CUT)

        refined = [_refined(chosen, labels) for labels in proposals]
        (n_missing, cut), best = min(
            ((merit(labels), labels) for labels in refined), key=itemgetter(0)
        )
        if merit(spectral) < (n_missing, cut / CLEANER):
            return self._extended(spectral)
        return best if chosen is points else _classified(points, chosen, best)

    def rank_numbers(self, n_spikes: int) -> Records:
        """Each number of clusters, best first, by how far the graph's spectrum jumps after it.

        K clusters give the Laplacian K small eigenvalues. The score is the next one over the last.
        """
        most = min(max(n_spikes + 2, NEIGHBOURS), MOST_CLUSTERS, len(self._chosen) // 2)
        scores = np.ones(1)
        if most > 1 and n_spikes:
            values = self._graph(1).spectrum(most + 1, ADDED_TO_CHOOSE)[0]
            scores = np.r_[1, values[2:] / values[1:-1]]
        order = np.argsort(-scores, kind="stable")
        return records({"n_clusters": order + 1, "score": scores[order]})

    def _graph(self, n_clusters: int) -> Graph:
        """A neighbourhood is about a third of a cluster, and never more than one."""
        n = len(self._chosen)
        size = n / n_clusters
        count = int(
            min(np.clip(size / 3, FEWEST_NEIGHBOURS, NEIGHBOURS), max(min(size, n / 2) - 1, 1))
        )
        if count not in self._graphs:
            self._graphs[count] = Graph(self._chosen, count, self.context)
        return self._graphs[count]

    def _extended(self, labels: Ints) -> Ints:
        """Every sample takes the label of its nearest landmark."""
        if self._chosen is not self.points:
            labels = labels[nearest(self.points, self._chosen, 1, self.context)[:, 0]]
        return labels.astype(np.intp)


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
        moved = _classified(points, points, labels)
        if np.array_equal(moved, labels) or len(np.unique(moved)) <= labels.max():
            break
        labels = moved
    return labels


def _classified(points: Floats, known: Floats, labels: Ints) -> Ints:
    """Fisher's linear discriminant, with the clusters' sizes as priors."""
    means, whitening = _discriminant(known, labels)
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
