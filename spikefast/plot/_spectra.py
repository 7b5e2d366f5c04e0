"""Plots of eigenvalues."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from spikefast._runtime.checks import check_count
from spikefast._runtime.extras import require
from spikefast._spikes.result import SpikeCount
from spikefast._theory.describe import describe_law
from spikefast._theory.law import NoiseLaw
from spikefast._theory.marchenko_pastur import MarchenkoPastur
from spikefast.plot._style import BLUE, GREY, SKY, VERMILION, labelled, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def scree(result: SpikeCount, *, n_shown: int | None = None, ax: "Axes | None" = None) -> "Axes":
    """Each leading component's share of the variance, and its threshold, on a log scale.

    A component past the count but within `n_spikes_range` is marked as uncertain.

    Parameters
    ----------
    result
        From `count_spikes` or one of `methods`.
    n_shown
        How many eigenvalues. By default ten more than the count, and at least twenty.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> ax = sf.plot.scree(sf.count_spikes(data))
    """
    ax = labelled(ax, "Component", "Share of the variance (%)")
    count = result.n_spikes
    n_shown = max(20, count + 10) if n_shown is None else check_count("n_shown", n_shown)
    to_percent = 100 / (result.spectrum.total or 1.0)
    shares = result.eigenvalues[: min(n_shown, result.spectrum.rank)] * to_percent
    ranks = np.arange(1, len(shares) + 1)
    standings = np.array([result._standing(k) for k in range(len(shares))], str)
    size = 5.0 if n_shown <= 60 else 2.0
    for standing, label, edge, face in (
        ("signal", f"Spikes ({count})", VERMILION, VERMILION),
        ("uncertain", "Uncertain", VERMILION, "none"),
        ("noise", "Noise", GREY, "none"),
    ):
        here = standings == standing
        if here.any() or standing != "uncertain":
            ax.plot(ranks[here], shares[here], "o", color=edge, mfc=face, ms=size, label=label)
    stages = result.stages[:n_shown]
    thresholds = stages["threshold"] * to_percent
    ax.plot(stages["stage"], thresholds, "_", color=BLUE, ms=2 * size, label="Threshold")
    if len(shares):
        _plain_log_scale(ax)
    ax.locator_params(axis="x", integer=True)
    legend(ax)
    return ax


def _plain_log_scale(ax: "Axes") -> None:
    """A logarithmic y axis that reads 0.5, 1, 2 and 5, and not as powers of ten."""
    ticker = require("matplotlib.ticker", extra="plot")
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    multiples = (1, 2, 5) if high < 1e4 * low else (1,)  # more would crowd the axis
    if high < 10 * low:
        ax.yaxis.set_major_locator(ticker.AutoLocator())
    else:
        ax.yaxis.set_major_locator(ticker.LogLocator(subs=multiples))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(ticker.NullFormatter())


def histogram(
    result: SpikeCount,
    law: NoiseLaw | None = None,
    *,
    bins: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The eigenvalues after the spikes, against the limiting density (the paper's Figure 1).

    Zeros are left out of both.

    Parameters
    ----------
    result
        A count that has its whole spectrum.
    law
        A noise law to draw instead of the result's own.
    bins
        How many bars.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> ax = sf.plot.histogram(sf.count_spikes(data))
    """
    count, spectrum = result.n_spikes, result.spectrum
    spectrum.require_whole("a histogram")
    if count >= spectrum.rank:
        raise ValueError("there are no eigenvalues after the spikes to draw")
    n, d, scale, *_ = spectrum.bulk(count)
    values = spectrum.after(count)[0] * scale
    limit = MarchenkoPastur(law or result.noise, d / n)

    ax = labelled(ax, "Eigenvalue", "Density")
    heights, edges = np.histogram(values, bins or min(60, 5 + len(values) // 7), density=True)
    ax.stairs(heights, edges, fill=True, color=SKY, label="Sample")
    x = limit.ppf(limit.mass_at_zero + (1 - limit.mass_at_zero) * np.linspace(1e-6, 0.999, 60))
    x = np.union1d(x, np.linspace(0.95 * min(x[0], edges[0]), 1.05 * max(x[-1], edges[-1]), 600))
    density = limit.pdf(x) / (1 - limit.mass_at_zero)
    ax.plot(x, density, color="black", lw=1.3, label=f"Limit: {describe_law(limit.law)}")
    if heights.max() > 10 * np.median(heights):  # a skewed spectrum shows nothing on a linear scale
        ax.set_yscale("log")
        ax.set_ylim(heights[heights > 0].min() / 4, 4 * heights.max())
    else:
        ax.set_ylim(0, 1.35 * heights.max())
    legend(ax, loc="upper right")
    return ax


def count_histogram(counts: Sequence[int], *, ax: "Axes | None" = None) -> "Axes":
    """How many genes have each number of spikes.

    Parameters
    ----------
    counts
        Each gene's number of spikes.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> ax = sf.plot.count_histogram([2, 3, 3, 5])
    """
    ax = labelled(ax, "Spikes", "Genes")
    ax.bar(*np.unique(counts, return_counts=True), color=BLUE)
    ax.locator_params(integer=True)
    return ax


def comparison(results: Mapping[str, SpikeCount], *, ax: "Axes | None" = None) -> "Axes":
    """Each method's count, from `methods.compare`.

    Parameters
    ----------
    results
        From names to counts.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> ax = sf.plot.comparison(sf.methods.compare(data))
    """
    ax = labelled(ax, "Spikes", "")
    bars = ax.barh(list(results), [result.n_spikes for result in results.values()], color=BLUE)
    ax.bar_label(bars, padding=3)
    ax.invert_yaxis()
    return ax
