"""Clusters of many samples: one graph of neighbours, cut finely and merged into a tree."""

from typing import Any

import numpy as np
from scipy import sparse

from spikefast._clusters.neighbours import neighbourhoods
from spikefast._clusters.tree import UNLINKED, Tree, as_linkage, merge_groups
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.context import Context

N_NEIGHBOURS = 15  # as in scanpy. A type of about a dozen cells then still holds together.
RESOLUTION = 4.0  # four times the usual, so that hardly any piece spans two types
APART = 0.02  # of a group's edges: pieces of one cloud share several times as many
LIFT = 0.5


class Communities:
    """The tree of these points, with at least so many leaves if there are so many distinct points.

    `order` is an order of the samples that does not depend on the one that they came in.
    """

    def __init__(self, points: Floats, order: Ints, fewest_leaves: int, context: Context) -> None:
        directions = as_directions(points[order])
        graph = _jaccard_graph(directions, context)
        resolution = RESOLUTION
        pieces = _louvain(graph, resolution, context)
        while pieces.max() + 1 < fewest_leaves and resolution < len(points) * N_NEIGHBOURS:
            resolution *= 2
            pieces = _louvain(graph, resolution, context)
        members = _indicators(pieces)
        edges = (members.T @ graph @ members).toarray()
        merges = merge_groups(np.bincount(pieces), members.T @ directions, edges)
        leaves = np.empty_like(pieces)
        leaves[order] = pieces
        self.tree = Tree(leaves, as_linkage(merges.pairs, merges.costs))
        self._shares = merges.shares

    @property
    def n_apart(self) -> int:
        """How many clusters there are when the first two that are apart would be merged."""
        is_apart = self._shares < APART
        return len(is_apart) + 1 - int(is_apart.argmax()) if is_apart.any() else 1

    def candidates(self) -> Records:
        """Each number of clusters, scored by how far the share of edges falls at that cut."""
        shares = self._shares[::-1] + UNLINKED  # of the merges that leave 1, 2, ... clusters
        scores = np.append(1, shares[1:] / shares[:-1])
        order = np.argsort(-scores, kind="stable")
        return records({"n_clusters": order + 1, "score": scores[order]})


def as_directions(points: Floats) -> Floats:
    """Rows of length 1, whose distances go by the cosine.

    A shallow cell lies nearer to the origin than others of its type, but in the same direction. One
    more coordinate, of LIFT times the usual length, gives the points at the origin a direction too.
    """
    points = points / (abs(points).max() or 1)
    length = np.sqrt(np.square(points).sum(axis=1).mean()) or 1
    lifted = np.pad(points, [(0, 0), (0, 1)], constant_values=LIFT * length)
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def _jaccard_graph(points: Floats, context: Context) -> Any:
    """Each sample is joined to its neighbours by the overlap of their neighbourhoods."""
    n = len(points)
    neighbours = neighbourhoods(points, N_NEIGHBOURS + 1, context)
    weights = context.loops.jaccard(neighbours)
    weights[neighbours == np.arange(n)[:, None]] = 0
    starts = np.arange(n + 1) * neighbours.shape[1]
    graph = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (n, n))
    return graph.maximum(graph.T)


def _louvain(graph: Any, resolution: float, context: Context) -> Ints:
    """Communities of high modularity (Blondel and others 2008).

    Nodes are moved, each community becomes a node, and that is repeated until none moves.
    """
    penalty = resolution / graph.sum()
    labels, coarse = np.arange(graph.shape[0]), graph
    while True:
        moved = _moved(coarse, np.arange(coarse.shape[0]), penalty, context)
        if moved.max() + 1 == coarse.shape[0]:
            return _moved(graph, labels, penalty, context)  # single samples settle the borders
        labels = moved[labels]
        members = _indicators(moved)
        coarse = (members.T @ coarse @ members).tocsr()


def _moved(graph: Any, labels: Ints, penalty: float, context: Context) -> Ints:
    labels = labels.astype(np.intp)
    starts, ends = graph.indptr.astype(np.intp), graph.indices.astype(np.intp)
    context.loops.move_nodes(starts, ends, graph.data, graph.sum(axis=1), labels, penalty)
    return np.unique(labels, return_inverse=True)[1]


def _indicators(labels: Ints) -> Any:
    n = len(labels)
    return sparse.csr_array((np.ones(n), labels, np.arange(n + 1)))
