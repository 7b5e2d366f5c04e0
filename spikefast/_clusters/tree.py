"""A tree of clusters, and the two ways in which groups are merged into one."""

from typing import NamedTuple

import numpy as np

from spikefast._clusters.kmeans import in_order
from spikefast._runtime.arrays import Floats, Ints

UNLINKED = 0.03  # is added to each share of edges, so that distance orders groups with none
LINKED = 0.1  # groups with a larger share are plainly pieces of one cloud


class Tree(NamedTuple):
    leaves: Ints
    """Each sample's finest group."""
    linkage: Floats
    """As scipy's, over the leaves, with heights that strictly rise."""

    @property
    def n_leaves(self) -> int:
        return len(self.linkage) + 1

    def cut(self, n_clusters: int) -> Ints:
        """Each sample's cluster once all but the last merges are made, numbered as they appear."""
        n_merges = self.n_leaves - n_clusters
        roots = np.arange(self.n_leaves + n_merges)
        for step in reversed(range(n_merges)):
            roots[self.linkage[step, :2].astype(np.intp)] = roots[self.n_leaves + step]
        return in_order(roots[self.leaves])


class Merges(NamedTuple):
    """In order. The group that merge i makes has the number of the groups plus i, as in scipy."""

    pairs: Ints
    costs: Floats
    shares: Floats
    """The weight of the edges between the two, over all of those of the one that has less."""


def merge_groups(counts: Ints, sums: Floats, edges: Floats) -> Merges:
    """Merge the pair with the least Ward's distance over their share of edges, again and again.

    The groups have these counts and sums of points, and these weights of edges between and within
    them. Distance alone would cut through a large type before it set a rare one apart, and edges
    alone say nothing of groups that are quite apart. Pairs that are plainly one cloud go first.
    """
    n = len(counts)
    sizes = counts.astype(float)
    means = sums / sizes[:, None]
    edges = edges.copy()
    volumes = edges.sum(axis=1) + 1e-300
    numbers, is_live = np.arange(n), np.ones(n, bool)

    def costs_and_shares(i: int) -> tuple[Floats, Floats]:
        squares = np.square(means - means[i]).sum(axis=1) * sizes * sizes[i] / (sizes + sizes[i])
        shares = edges[i] / np.minimum(volumes, volumes[i])
        is_other = is_live & (np.arange(n) != i)
        return np.where(is_other, np.sqrt(2 * squares) / (1 + shares / UNLINKED), np.inf), shares

    costs, shares = map(np.array, zip(*map(costs_and_shares, range(n)), strict=True))
    merges = Merges(np.empty((n - 1, 2), np.intp), np.empty(n - 1), np.empty(n - 1))
    for step in range(n - 1):
        linked_costs = np.where(shares > LINKED, costs, np.inf)
        choices = linked_costs if np.isfinite(linked_costs).any() else costs
        i, j = divmod(int(choices.argmin()), n)
        merges.pairs[step] = numbers[i], numbers[j]
        merges.costs[step] = costs[i, j]
        merges.shares[step] = shares[i, j]
        means[i] = np.average(means[[i, j]], axis=0, weights=sizes[[i, j]])
        sizes[i] += sizes[j]
        volumes[i] += volumes[j]
        edges[i] += edges[j]
        edges[:, i] = edges[i]
        numbers[i], is_live[j] = n + step, False
        costs[j] = costs[:, j] = np.inf
        costs[i], shares[i] = costs_and_shares(i)
        costs[:, i], shares[:, i] = costs[i], shares[i]
    return merges


def as_linkage(pairs: Ints, costs: Floats) -> Floats:
    """scipy's matrix. A merge that cost less than an earlier one is drawn just above that."""
    n_leaves = len(pairs) + 1
    counts = np.ones(2 * n_leaves - 1)
    for step, pair in enumerate(pairs):
        counts[n_leaves + step] = counts[pair].sum()
    heights = np.maximum.accumulate(costs)
    heights += np.arange(1, n_leaves) * 1e-6 * (heights.max(initial=0) or 1)
    return np.column_stack([np.sort(pairs, axis=1), heights, counts[n_leaves:]])


def ward_tree(points: Floats, labels: Ints, most_leaves: int) -> Tree:
    """Ward's tree of the samples, held to pass through these clusters.

    With over `most_leaves` samples, the clusters themselves are the leaves.
    """
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    n, sizes = len(points), np.bincount(labels)
    sums = np.zeros((len(sizes), points.shape[1]))
    np.add.at(sums, labels, points)
    top = merge_groups(sizes, sums, np.zeros((len(sizes), len(sizes))))
    if n > most_leaves:
        return Tree(labels, as_linkage(top.pairs, top.costs))

    # Each cluster's own merges, numbered first as they come and then in order of their costs.
    pairs: list[Ints] = []
    costs: list[float] = []
    roots = []
    for label in range(len(sizes)):
        members = np.flatnonzero(labels == label)
        numbers = np.append(members, n + len(costs) + np.arange(len(members) - 1))
        if len(members) > 1:
            own = linkage(pdist(points[members]), "ward")
            pairs.extend(numbers[own[:, :2].astype(np.intp)])
            costs.extend(own[:, 2])
        roots.append(numbers[-1])
    order = np.argsort(costs, kind="stable")
    renumbered = np.append(np.arange(n), n + np.argsort(order))
    within = renumbered[np.array(pairs, np.intp).reshape(-1, 2)[order]]
    top_numbers = np.append(renumbered[roots], n + len(costs) + np.arange(len(top.pairs)))
    all_pairs = np.vstack([within, top_numbers[top.pairs]])
    all_costs = np.append(np.sort(costs), max(costs, default=0) + top.costs)
    return Tree(np.arange(n), as_linkage(all_pairs, all_costs))
