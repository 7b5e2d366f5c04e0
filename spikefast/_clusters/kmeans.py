"""k-means with restarts. scipy's own lacks either a stopping rule or k-means++ starts."""

import numpy as np

from spikefast._linalg.seeding import kmeans_plusplus
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.context import Context

MAX_ITER = 300


def kmeans(points: Floats, n_clusters: int, n_restarts: int, context: Context) -> Ints:
    """The labels of the tightest result."""
    points, rng = np.ascontiguousarray(points), np.random.default_rng(context.key())
    runs = (
        lloyd(points, kmeans_plusplus(points, n_clusters, rng), context) for _ in range(n_restarts)
    )
    labels, _ = min(runs, key=lambda run: run[1])
    return in_order(labels)


def in_order(labels: Ints) -> Ints:
    """The same clusters, numbered as they first appear."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def lloyd(points: Floats, centres: Floats, context: Context) -> tuple[Ints, float]:
    before = np.inf
    for _ in range(MAX_ITER):
        labels, squares = (found[:, 0] for found in context.loops.nearest(points, centres, 1))
        if (total := float(squares.sum())) >= before * (1 - 1e-6):
            break
        before, sizes = total, np.bincount(labels, minlength=len(centres))
        centres = cluster_means(points, labels, len(centres))
        if not sizes.all():  # an empty cluster restarts at the worst-served point
            centres[sizes.argmin()] = points[squares.argmax()]
    return labels, total


def cluster_means(points: Floats, labels: Ints, n_clusters: int) -> Floats:
    members = (labels == np.arange(n_clusters)[:, None]).astype(float)
    return members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1)


def indicators(labels: Ints) -> Floats:
    """Samples x clusters: 1 for a member, and else 0."""
    return np.eye(labels.max() + 1)[labels]
