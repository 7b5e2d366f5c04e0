"""The heatmap of each cluster's genes."""

from typing import TYPE_CHECKING

import numpy as np

from spikefast._clusters.heatmap import SHOWN_GENES
from spikefast._clusters.result import Clustering
from spikefast._runtime.checks import check_count
from spikefast.plot._style import as_text, colours, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 40  # by default, so that every name can be read
CLIPPED = 2.5  # standard deviations


def markers(result: Clustering, n_genes: int | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each cluster's most surely raised genes, across the samples in the clusters' order.

    Parameters
    ----------
    result
        From `ifpca` with its default screen.
    n_genes
        How many for each cluster, up to 20. By default, as many as leave the names legible.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.markers(sf.ifpca(counts, 2), n_genes=5)
    """
    if not len(result.markers) or result._heatmap is None or not len(result._heatmap.genes):
        raise ValueError("no gene is surely raised in any cluster, so there is nothing to draw")
    genes, owners, clusters, values = result._heatmap
    most = int(np.clip(MOST_ROWS // result.n_clusters, 1, 10)) if n_genes is None else n_genes
    shown = np.arange(len(genes)) - np.searchsorted(owners, owners) < check_count(
        "n_genes", most, most=SHOWN_GENES
    )
    genes, owners = genes[shown], owners[shown]
    ax = new_axes(size=(7, 1.4 + 0.15 * len(genes))) if ax is None else ax

    image = ax.imshow(
        values[shown], "RdBu_r", aspect="auto", interpolation="nearest", vmin=-CLIPPED, vmax=CLIPPED
    )
    ax.figure.colorbar(
        image, ax=ax, label="Standard deviations from the mean", shrink=0.6, pad=0.02
    )
    names = genes if result.feature_names is None else result.feature_names[genes]
    ax.set_yticks(range(len(genes)), map(as_text, names), fontsize="x-small", fontstyle="italic")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    present, starts, sizes = np.unique(clusters, return_index=True, return_counts=True)
    for start in starts[1:]:
        ax.axvline(start - 0.5, color="white", lw=1.5)
    for start in np.flatnonzero(np.diff(owners)):
        ax.axhline(start + 0.5, color="white", lw=1.5)
    band = max(len(genes) / 40, 0.3)
    ax.bar(
        starts - 0.5,
        band,
        sizes,
        -0.5 - 1.4 * band,
        align="edge",
        color=colours(result.n_clusters)[present],
        ec="white",
    )
    ax.set(xlim=(-0.5, len(clusters) - 0.5), ylim=(len(genes) - 0.5, -0.5 - 1.4 * band))
    ax.set_xticks(starts + sizes / 2 - 0.5, map(str, present), fontsize="small")
    ax.xaxis.tick_top()
    ax.set_title("Cluster", fontsize="medium")
    ax.set_xlabel("Samples")
    return ax
