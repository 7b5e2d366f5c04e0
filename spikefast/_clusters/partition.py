"""From the samples' scores to clusters, and to their number. See docs/methods/clustering.md."""

from operator import itemgetter

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from spikefast._clusters.graph import OWN_SCALE, Graph, nearest
from spikefast._clusters.kmeans import cluster_means, kmeans, lloyd
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.context import Context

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


def partition(points: Floats, n_clusters: int, context: Context) -> Ints:
    """Spectral clustering and k-means each propose, and the graph judges.

    The first copes with unequal sizes and shapes, and the second with small or diffuse classes.
    Both place the borders better after a discriminant analysis.
    """
    if n_clusters == 1:
        return np.zeros(len(points), np.intp)
    rng = np.random.default_rng(context.key())
    chosen = _landmarks(points, rng)
    graph = _graph(chosen, n_clusters, context)
    islands = graph.islands()
    if islands.max() + 1 == n_clusters and np.bincount(islands).min() > OWN_SCALE:
        return _extended(points, chosen, islands, context)
    spectral = _labels_from_vectors(graph.spectrum(n_clusters, ADDED)[1])
    restarts = int(np.clip(3 * LANDMARKS // len(chosen), 3, 12))
    proposals = kmeans(chosen[:, : n_clusters + 2], n_clusters, restarts, rng), spectral

    def merit(labels: Ints) -> tuple[int, float]:
        # Where both cut next to nothing, the graph cannot judge, and k-means comes first.
        return -len(np.unique(labels)), max(graph.normalised_cut(labels), NO_CUT)

    refined = [_refined(chosen, labels) for labels in proposals]
    (n_missing, cut), best = min(((merit(labels), labels) for labels in refined), key=itemgetter(0))
    if merit(spectral) < (n_missing, cut / CLEANER):
        return _extended(points, chosen, spectral, context)
    return best if len(chosen) == len(points) else _classified(points, chosen, best)


def rank_numbers(points: Floats, n_spikes: int, context: Context) -> Records:
    """Each number of clusters, best first, by how far the graph's spectrum jumps after it.

    K clusters give the Laplacian K small eigenvalues. The score is the next one over the last.
    """
    chosen = _landmarks(points, np.random.default_rng(context.key()))
    most = min(max(n_spikes + 2, NEIGHBOURS), MOST_CLUSTERS, len(chosen) // 2) * (n_spikes > 0)
    scores = np.ones(1)
    if most > 1:
        values = _graph(chosen, 1, context).spectrum(most + 1, ADDED_TO_CHOOSE)[0]
        scores = np.r_[1, values[2:] / values[1:-1]]
    order = np.argsort(-scores, kind="stable")
    return records({"n_clusters": order + 1, "score": scores[order]})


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


def _landmarks(points: Floats, rng: np.random.Generator) -> Floats:
    if len(points) <= LANDMARKS:
        return points
    return points[np.sort(rng.choice(len(points), LANDMARKS, replace=False))]


def _extended(points: Floats, chosen: Floats, labels: Ints, context: Context) -> Ints:
    """Every sample takes the label of its nearest landmark."""
    if len(chosen) == len(points):
        return labels.astype(np.intp)
    return labels[nearest(points, chosen, 1, context)[:, 0]].astype(np.intp)


def _graph(points: Floats, n_clusters: int, context: Context) -> Graph:
    """A neighbourhood is about a third of a cluster, and never more than one."""
    size = len(points) / n_clusters
    count = min(
        np.clip(size / 3, FEWEST_NEIGHBOURS, NEIGHBOURS), max(min(size, len(points) / 2) - 1, 1)
    )
    return Graph(points, int(count), context)


def _labels_from_vectors(vectors: Floats) -> Ints:
    """k-means of the directions, from the most nearly orthogonal (Damle, Minden and Ying 2019)."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    starts = linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    return np.unique(lloyd(directions, directions[starts])[0], return_inverse=True)[1]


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
