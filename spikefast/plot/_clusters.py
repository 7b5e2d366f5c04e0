"""Plots of IF-PCA."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters.ifpca import errors_by_size
from spikefast._clusters.result import Clustering
from spikefast._clusters.screen_nb import residual_band
from spikefast._runtime.streams import Seed
from spikefast.plot._scores import draw_samples
from spikefast.plot._style import BLUE, GREY, SKY, VERMILION, labelled, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def embedding(
    result: Clustering, groups: ArrayLike | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The first two components, coloured by cluster or else by your own `groups`.

    Parameters
    ----------
    result
        From `ifpca`.
    groups
        A value for each sample. A Series is matched by name.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.embedding(sf.ifpca(counts, 2), truth)
    """
    width = len(str(result.labels.max()))
    names = [f"Cluster {k:{width}}" for k in result.labels] if groups is None else groups
    labels = ["Component 1", "Component 2"]
    return draw_samples(result.embedding[:, :2], labels, names, None, result.sample_names, ax)


def hc_curve(result: Clustering, *, ax: "Axes | None" = None) -> "Axes":
    """Higher Criticism against the number of genes kept, and the threshold at its peak.

    Parameters
    ----------
    result
        From `ifpca`, without `n_genes`.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    References
    ----------
    Jin and Wang (2016), for IF-PCA and its threshold.

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.hc_curve(sf.ifpca(counts, 2))
    """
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

    Parameters
    ----------
    gene_counts
        The gene's count in each sample.
    n_sim
        How many replicates make the band.
    rng
        Anything that `numpy.random.default_rng` takes. None draws afresh.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    References
    ----------
    Jin and Zhang, "Clustering by IF-PCA for sequencing data".

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.residuals(counts[:, 0])
    """
    observed, (low, median, high) = residual_band(gene_counts, n_sim, rng)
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
    """The clustering error as more and more of the result's ranked genes are kept.

    Parameters
    ----------
    counts
        The table that was clustered.
    result
        From `ifpca`.
    truth
        Each sample's known class.
    n_genes
        The numbers of genes to try. By default, about twenty from 5 to all.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    References
    ----------
    Jin and Zhang, "Clustering by IF-PCA for sequencing data".

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.error_curve(counts, sf.ifpca(counts, 2), truth, [10, 100])
    """
    sizes, errors = errors_by_size(counts, result, truth, n_genes)
    ax = labelled(ax, "Genes kept", "Clustering error")
    ax.plot(sizes, errors, "o-", color=BLUE, ms=3.5, lw=1.2, clip_on=False)
    n_selected = int(result.selected.sum())
    ax.axvline(n_selected, color=VERMILION, ls="--", label=f"Selected: {n_selected:,} genes")
    ax.set(xscale="log", ylim=(0, max(0.1, 1.15 * max(errors))))
    legend(ax)
    return ax
