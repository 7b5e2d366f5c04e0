"""Plots of IF-PCA."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters.counts import check_counts
from spikefast._clusters.error import clustering_error
from spikefast._clusters.ifpca import cluster_on
from spikefast._clusters.result import Clustering
from spikefast._matrix.matrix import as_table
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Context
from spikefast._runtime.streams import Seed
from spikefast.plot._style import BLUE, GREY, PALETTE, SKY, VERMILION, as_text, labelled, legend
from spikefast.reference.negative_binomial import nb_fit, nb_residuals, nb_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def embedding(
    result: Clustering, groups: ArrayLike | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The first two components, coloured by cluster or else by your own `groups`."""
    points = result.embedding
    names = result.labels if groups is None else np.asarray(groups)
    if names.shape != result.labels.shape:
        raise ValueError(f"groups must have one entry for each of the {len(points)} samples")
    if points.shape[1] > 1:
        ax, x, y = labelled(ax, "Component 1", "Component 2"), points[:, 0], points[:, 1]
    else:
        ax, x, y = (
            labelled(ax, "Sample", "Component 1"),
            np.arange(len(points), dtype=float),
            points[:, 0],
        )
    size = float(np.clip(2500 / len(points), 3, 22))
    for name, colour, marker in zip(
        np.unique(names), cycle(PALETTE), cycle("o^sDvP"), strict=False
    ):
        label = f"Cluster {name}" if groups is None else as_text(name)
        ax.scatter(
            x[names == name], y[names == name], size, colour, marker=marker, lw=0, label=label
        )
    legend(ax)
    return ax


def hc_curve(result: Clustering, *, ax: "Axes | None" = None) -> "Axes":
    """Higher Criticism against the number of genes kept, and the threshold at its peak."""
    if (search := result.search) is None:
        raise ValueError("this result has no threshold, because n_genes was given")
    ax = labelled(ax, "Genes kept", "Higher Criticism")
    ranks = np.arange(1, len(search.scores) + 1)
    ax.plot(ranks[search.eligible], search.scores[search.eligible], color=BLUE, lw=1.4)
    ax.set_xlim(left=0)
    ax.axvline(search.n_kept, color=VERMILION, ls="--", label=f"Threshold: {search.n_kept:,} genes")
    legend(ax)
    return ax


def residuals(
    gene_counts: ArrayLike, *, n_sim: int = 999, rng: Seed = 0, ax: "Axes | None" = None
) -> "Axes":
    """One gene's sorted Pearson residuals, in the 95% band of the fitted negative binomial's.

    The counts are taken as they are, so they should come from samples of equal depth.
    """
    if np.ndim(gene_counts) != 1:
        raise ValueError("gene_counts must be one gene's counts, in one dimension")
    table = as_table(np.asarray(gene_counts)[:, None])
    check_counts(table)
    counts = np.rint(table.columns(slice(1)))
    (mean,), (dispersion,) = nb_fit(counts)
    size = check_count("n_sim", n_sim, least=19, most=10**5), counts.size
    simulated = nb_residuals(nb_sample(np.random.default_rng(rng), mean, dispersion, size))
    low, median, high = np.quantile(simulated, [0.025, 0.5, 0.975], axis=0)
    observed = nb_residuals(counts)[0]
    outside = (observed < low - 1e-9) | (observed > high + 1e-9)

    ax = labelled(ax, "Simulated median", "Pearson residual")
    ax.fill_between(median, low, high, color=SKY, alpha=0.4, lw=0, label="95% band")
    ax.plot(median, median, color=GREY, lw=1)
    ax.plot(median[~outside], observed[~outside], "o", color="black", ms=3, label="Inside")
    ax.plot(median[outside], observed[outside], "o", color=VERMILION, ms=3, label="Outside")
    legend(ax, loc="upper left")
    return ax


def error_curve(
    counts: Any,
    result: Clustering,
    truth: ArrayLike,
    n_genes: Sequence[int] | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """The clustering error as more and more of the result's ranked genes are kept."""
    table, ranking = as_table(counts).by_columns(), result.ranking
    if table.values.shape != (len(result.labels), len(result.tested)):
        raise ValueError("counts must be the table that the result came from")
    grid = (
        np.geomspace(min(5, len(ranking)), len(ranking), 20).round() if n_genes is None else n_genes
    )
    sizes = np.unique(np.clip(grid, 1, len(ranking)).astype(int))
    context = Context.of(result.settings["rng"])
    runs = (
        cluster_on(table, ranking[:size], result.size_factors, result.settings, context)
        for size in sizes
    )
    errors = [clustering_error(labels, truth) for _, labels in runs]

    ax = labelled(ax, "Genes kept", "Clustering error")
    ax.plot(sizes, errors, "o-", color=BLUE, ms=3.5, lw=1.2, clip_on=False)
    n_selected = int(result.selected.sum())
    ax.axvline(n_selected, color=VERMILION, ls="--", label=f"Selected: {n_selected:,} genes")
    ax.set(xscale="log", ylim=(0, max(0.1, 1.15 * max(errors))))
    legend(ax)
    return ax
