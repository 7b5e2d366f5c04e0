"""Clusters of many samples: one graph of neighbours, cut finely and merged into a tree."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from spikefast._clusters.cohort import is_one_cloud
from spikefast._clusters.neighbours import neighbourhoods
from spikefast._clusters.tree import UNLINKED, Tree, as_linkage, merge_groups
from spikefast._runtime.arrays import Floats, Ints, Mask, Records, records
from spikefast._runtime.context import Context

N_NEIGHBOURS = 15  # as in scanpy. A type of about a dozen cells then still holds together.
RESOLUTION = 4.0  # four times the usual, so that hardly any piece spans two types
APART = 0.022  # of a group's edges: the halves of one cloud share more
CLOSE_KNIT = 0.75  # of the arcs that a small group could have within itself
N_LAST = 5  # merges, which show how well the largest parts of one cloud are joined
LOOSER = 4  # by chance, one Gaussian's parts are joined up to twice as well as another's
LIFT = 0.5  # of the points' usual length


class Communities:
    """The tree of these points, with at least so many leaves if there are so many distinct points.

    `order` is an order of the samples that does not depend on the one that they came in.
    """

    def __init__(self, points: Floats, order: Ints, fewest_leaves: int, context: Context) -> None:
        directions = as_directions(points[order])
        arcs = _jaccard_arcs(directions, context)
        pieces = _with_islands_apart(arcs, _fine_pieces(arcs, fewest_leaves, context))
        members = _indicators(pieces)
        edges = (members.T @ _without_forced_arcs(arcs, pieces) @ members).toarray()
        # Leading components weigh more, so that the top of the tree is the broadest classes.
        sums = members.T @ directions * directions.std(axis=0)
        merges = merge_groups(np.bincount(pieces), sums, edges)
        leaves = np.empty_like(pieces)
        leaves[order] = pieces
        self.tree = Tree(leaves, as_linkage(merges.pairs, merges.costs))
        self._shares = merges.shares
        self._points, self._context = points, context

    def choose_number(self) -> int:
        """One more than the merges of groups that are apart, or 1 for a single cloud.

        Noisy types may all touch. So if hardly any are apart, the merges are compared with those
        of one Gaussian with the same variances.
        """
        n_clusters = 1 + int(np.count_nonzero(self._shares < APART))
        if n_clusters > 1 and is_one_cloud(self._points, self.tree.cut(n_clusters)):
            n_clusters = 1
        if 2 * (n_clusters - 1) > N_LAST:  # most of the last merges join groups that are apart
            return n_clusters
        rng = np.random.default_rng(self._context.key())
        cloud = rng.standard_normal(self._points.shape) * self._points.std(axis=0)
        null = Communities(cloud, np.arange(len(cloud)), 1, self._context)
        apart = np.median(null._shares[-N_LAST:]) / LOOSER
        if np.median(self._shares[-N_LAST:]) >= apart:
            return n_clusters  # one loose merge alone is no evidence: a Gaussian has such too
        return max(n_clusters, 1 + int(np.count_nonzero(self._shares < apart)))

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


def _jaccard_arcs(points: Floats, context: Context) -> Any:
    """An arc from each sample to each neighbour, weighted by their neighbourhoods' overlap."""
    n = len(points)
    neighbours = neighbourhoods(points, N_NEIGHBOURS + 1, context)
    weights = context.loops.jaccard(neighbours)
    weights[neighbours == np.arange(n)[:, None]] = 0
    index_type = np.int32 if 2 * neighbours.size < 2**31 else np.int64  # half the memory
    starts = np.arange(n + 1, dtype=index_type) * neighbours.shape[1]
    return sparse.csr_array(
        (weights.ravel(), neighbours.ravel().astype(index_type), starts), (n, n)
    )


def _fine_pieces(arcs: Any, fewest: int, context: Context) -> Ints:
    """Louvain's communities, at a resolution that gives at least so many if any does."""
    graph = arcs.maximum(arcs.T)
    resolution = RESOLUTION
    pieces = _louvain(graph, resolution, context)
    while pieces.max() + 1 < fewest and resolution < graph.shape[0] * N_NEIGHBOURS:
        resolution *= 2
        pieces = _louvain(graph, resolution, context)
    return pieces


def _with_islands_apart(arcs: Any, pieces: Ints) -> Ints:
    """Each small type whose mutual neighbours are all its own becomes a piece.

    Modularity alone may join so small a group to the nearest piece.
    """
    mutual = arcs.minimum(arcs.T) > 0
    islands = connected_components(mutual, directed=False)[1]
    is_apart = _is_small_type(arcs, islands)[islands]
    labels = np.where(is_apart, pieces.max() + 1 + islands, pieces)
    return np.unique(labels, return_inverse=True)[1]


def _without_forced_arcs(arcs: Any, pieces: Ints) -> Any:
    """The graph, less the arcs that leave a type too small to fill its members' neighbourhoods."""
    origins = np.repeat(pieces, np.diff(arcs.indptr))
    kept = arcs.copy()
    kept.data[_is_small_type(arcs, pieces)[origins] & (origins != pieces[arcs.indices])] = 0
    return kept.maximum(kept.T)


def _is_small_type(arcs: Any, groups: Ints) -> Mask:
    """Which groups fill over half of a neighbourhood, and are nearly all each other's neighbours.

    The fringe of a large cloud also breaks into small groups, but they are looser or smaller.
    """
    origins = np.repeat(groups, np.diff(arcs.indptr))
    sizes = np.bincount(groups)
    is_inside = (origins == groups[arcs.indices]) & (arcs.data > 0)
    n_inside = np.bincount(origins[is_inside], minlength=len(sizes))
    is_small = (sizes > N_NEIGHBOURS / 2) & (sizes <= N_NEIGHBOURS)
    return is_small & (n_inside > CLOSE_KNIT * sizes * (sizes - 1))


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
