"""One sample's coverage against its cohort's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._coverage.result import ShapeOutliers
from spikefast._runtime.checks import check_count
from spikefast.plot._curves import MOST_POINTS
from spikefast.plot._style import GREY, ORANGE, SKY, VERMILION, as_text, labelled, legend, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NUMBERS = 25  # exons' numbers that fit above the axes


def outlier(result: ShapeOutliers, sample: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a sample against the cohort, with the exons shaded and its change marked.

    The other samples are scaled to this one's depth outside of the change.

    Parameters
    ----------
    result
        From `shape_outliers`.
    sample
        A name or a row. By default it is the strongest outlier.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> depths, exons = sf.simulate.gene_coverage(40, rng=0)
    >>> depths[7, slice(*exons[3])] //= 5
    >>> ax = sf.plot.outlier(sf.shape_outliers(depths, exons))
    """
    (n, d), names = result.depths.shape, list(result.samples)
    if sample is None and not len(result.outliers):
        raise ValueError("no sample is flagged. To see one, give its name or row")
    if isinstance(sample, str) and sample not in names:
        raise ValueError(f"there is no sample {sample!r}")
    sample = result.outliers[0].sample if sample is None else sample
    row = (
        names.index(sample) if isinstance(sample, str) else check_count("sample", sample, 0, n - 1)
    )
    changes = result.outliers[result.outliers.sample == row]

    is_steady = np.ones(d, bool)
    for change in changes:
        is_steady[change.start : change.stop] = False
    levels = result.depths.mean(axis=1, where=is_steady)
    others = np.setdiff1d(np.flatnonzero(levels), [row, *result.too_shallow])
    shown = np.arange(0, d, -(-d // MOST_POINTS))

    ax = labelled(new_axes(size=(8, 3.4)) if ax is None else ax, "Position along the gene", "Reads")
    if len(others):
        scaled = result.depths[np.ix_(others, shown)] * (levels[row] / levels[others, None])
        low, middle, high = np.quantile(scaled, [0.05, 0.5, 0.95], axis=0)
        ax.fill_between(shown, low, high, color=GREY, alpha=0.4, lw=0, label="90% of the others")
        ax.plot(shown, middle, color="black", lw=0.8, label="Their median")
    name = as_text(names[row] if isinstance(names[row], str) else f"Sample {names[row]}")
    ax.plot(shown, result.depths[row, shown], color=VERMILION, lw=1.1, label=name)
    if result.exons is not None:
        for start, stop in result.exons:
            ax.axvspan(start, stop, color=SKY, alpha=0.15, lw=0, zorder=0)
        step, top = -(-len(result.exons) // MOST_NUMBERS), ax.secondary_xaxis("top")
        numbers = [str(k) for k in range(1, len(result.exons) + 1, step)]
        top.set_xticks(result.exons.mean(axis=1)[::step], numbers, fontsize="x-small")
        top.set_xlabel("Exon", fontsize="small")
        top.tick_params(length=0)
        top.spines["top"].set_visible(False)
    title = f"{as_text(result.gene)}, {name}" if result.gene else name
    for change in changes:
        ax.axvspan(
            change.start, change.stop, color=ORANGE, alpha=0.3, lw=0, zorder=0.5, label="Change"
        )
        title += f": {as_text(result.describe(change))}"
    ax.set_title(title, loc="left", fontsize="medium")
    ax.set(xlim=(0, d), ylim=(0, None))
    legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=4)
    return ax
