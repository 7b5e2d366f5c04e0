"""The dendrogram of a clustering."""

from typing import TYPE_CHECKING

import numpy as np

from spikefast._clusters.result import Clustering
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.extras import require
from spikefast.plot._style import GREY, as_text, colours, labelled, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SMALLEST_FONT, LARGEST_FONT = 6, 9  # points, for the text under the leaves
NUMBERS_IN_A_ROW = 12  # of clusters: more would touch
MIXED = -1  # the cluster of a branch that holds several


def tree(result: Clustering, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the tree of the clusters, with each cluster's branch numbered and in its colour.

    A leaf has its sample's name, or its size if the leaves are groups. If there is no room for
    that, each cluster has its size.

    Parameters
    ----------
    result
        From `ifpca`.
    ax
        The axes to draw on, or None for new ones, which are wider for more leaves.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.tree(sf.ifpca(counts, 2))
    """
    ax = new_axes(size=tree_size(result)) if ax is None else ax
    n_leaves = len(result.tree) + 1
    children = result.tree[:, :2].astype(np.intp)
    x, clusters = _places_and_clusters(result, children)
    y = np.append(np.zeros(n_leaves), result.tree[:, 2])

    # Each node but the root has a line that goes up to its parent's height, and across to it.
    nodes = children.ravel()
    parents = np.repeat(n_leaves + np.arange(len(children)), 2)
    corners = [(x[nodes], y[nodes]), (x[nodes], y[parents]), (x[parents], y[parents])]
    palette = np.vstack([colours(result.n_clusters), _rgba(GREY)])  # MIXED takes the last
    lines = require("matplotlib.collections", extra="plot").LineCollection
    ax.add_collection(lines(np.transpose(corners, (2, 0, 1)), colors=palette[clusters[nodes]]))
    _number_clusters(ax, x, y, clusters, palette)

    ax.set(xlim=(-1, n_leaves), ylim=(0, 1.08 * y.max() or 1))
    meaning = _label_leaves(ax, result, x[:n_leaves], clusters[:n_leaves])
    return labelled(ax, meaning, "Height of the merge")


def tree_size(result: Clustering) -> tuple[float, float]:
    """In inches: an eighth for each leaf, within what a screen can show."""
    return float(np.clip(1 + len(result.tree) / 8, 5.4, 18)), 4.5


def _places_and_clusters(result: Clustering, children: Ints) -> tuple[Floats, Ints]:
    """Of the leaves and then the merges. The leaves lie one apart, in scipy's order."""
    from scipy.cluster.hierarchy import leaves_list

    n_leaves = len(children) + 1
    places, clusters = np.zeros(2 * n_leaves - 1), np.full(2 * n_leaves - 1, MIXED)
    if n_leaves > 1:
        places[leaves_list(result.tree.copy())] = np.arange(n_leaves)
    clusters[result.leaves] = result.labels
    for node, (left, right) in enumerate(children, n_leaves):
        places[node] = (places[left] + places[right]) / 2
        if clusters[left] == clusters[right]:
            clusters[node] = clusters[left]
    return places, clusters


def _number_clusters(ax: "Axes", x: Floats, y: Floats, clusters: Ints, palette: Floats) -> None:
    """Just above each one's top node. If they are many, neighbours take turns at three heights."""
    roots = [np.flatnonzero(clusters == cluster)[-1] for cluster in range(clusters.max() + 1)]
    n_rows = 1 if len(roots) <= NUMBERS_IN_A_ROW else 3
    for place, root in enumerate(sorted(roots, key=lambda node: x[node])):
        ax.annotate(
            str(clusters[root]),
            (x[root], y[root]),
            xytext=(0, 4 + 12 * (place % n_rows)),
            textcoords="offset points",
            size="x-small",
            ha="center",
            bbox={"boxstyle": "round,pad=0.2", "fc": "white", "ec": palette[clusters[root]]},
        )


def _label_leaves(ax: "Axes", result: Clustering, places: Floats, clusters: Ints) -> str:
    """Write as much as there is room for under the leaves, and return what it means."""
    width = 72 * ax.bbox.width / ax.figure.dpi  # in points
    are_samples = len(places) == len(result.leaves)
    if width < SMALLEST_FONT * len(places):
        places = np.bincount(clusters, places) / np.bincount(clusters)
        texts, meaning = np.bincount(result.labels), "Samples in each cluster"
    elif are_samples:
        samples = np.argsort(result.leaves)
        names = result.sample_names
        texts, meaning = samples if names is None else np.asarray(names)[samples], "Sample"
    else:
        texts, meaning = np.bincount(result.leaves), "Samples in each leaf"
    size = np.clip(width / len(places), SMALLEST_FONT, LARGEST_FONT)
    ax.set_xticks(places, map(as_text, texts), rotation=90, fontsize=size)
    ax.tick_params(axis="x", length=0)
    return meaning


def _rgba(colour: str) -> Floats:
    return require("matplotlib.colors", extra="plot").to_rgba_array(colour)
