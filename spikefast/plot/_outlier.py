"""One sample's coverage and junctions against its cohort's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._coverage.gene import Gene, overlap
from spikefast._coverage.junctions import SMALLEST_SHARE
from spikefast._coverage.result import ShapeOutliers
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.checks import check_count
from spikefast.plot._curves import MOST_POINTS
from spikefast.plot._style import GREY, ORANGE, SKY, VERMILION, as_text, labelled, legend, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NUMBERS = 20  # exons' numbers that fit above the axes
MOST_JUNCTIONS = 6  # arcs whose labels fit below them
CONTEXT = 150  # bases shown of each neighbouring exon, and on each side of a pseudo-exon


def outlier(
    result: ShapeOutliers, sample: Any = None, *, zoom: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """Draw a sample against the cohort, with the exons shaded and its change marked.

    The other samples are scaled to this one's depth outside of the change. A dotted line stands for
    the middle of an intron. Each arc is a junction, with the sample's reads and, in brackets, the
    median of the others'.

    Parameters
    ----------
    result
        From `shape_outliers`.
    sample
        A name or a row. By default it is the strongest outlier.
    zoom
        Show only the change and the exons beside it, with their junctions. If false, or if the
        sample is not flagged, the whole gene is shown.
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
    gene, row = result._gene, _row(result, sample)
    change = next((found for found in result.outliers if found["sample"] == row), None)
    stretch = None if change is None else gene.stretch_of(change)
    places = _places(gene, stretch)
    left, right = _limits(gene, places, stretch) if zoom and stretch else (0, len(places))
    others, scales = _scaled_others(result, row, change)

    ax = labelled(new_axes(size=(8, 3.8)) if ax is None else ax, "Position along the gene", "Reads")
    shown = np.arange(left, right, -(-(right - left) // MOST_POINTS))
    depths = gene.depths_at(places[shown])
    top = depths[row].max()
    if len(others):
        low, middle, high = np.quantile(depths[others] * scales, [0.05, 0.5, 0.95], axis=0)
        ax.fill_between(shown, low, high, color=GREY, alpha=0.4, lw=0, label="90% of the others")
        ax.plot(shown, middle, color="black", lw=0.8, label="Their median")
        top = max(top, high.max())
    name = result.samples[row]
    name = as_text(name if isinstance(name, str) else f"Sample {name}")
    ax.plot(shown, depths[row], color=VERMILION, lw=1.1, label=name)
    ax.set(xlim=(left, right), ylim=(0, 1.05 * max(top, 1)))
    _draw_structure(ax, gene, places)

    title = f"{as_text(result.gene)}, {name}" if result.gene else name
    if stretch:
        edges = np.searchsorted(places, stretch)
        ax.axvspan(*edges, color=ORANGE, alpha=0.3, lw=0, zorder=0.5, label="Change")
        what, _, size = as_text(result.describe(change)).rpartition(": ")
        title += f"\n{what}\n{size}"
        if zoom and gene.junctions is not None and len(others):
            usual = np.median(gene.junctions.reads[others] * scales, axis=0)
            _draw_junctions(ax, gene.gaps, places, gene.junctions.reads[row], usual)
    ax.set_title(title, loc="left", fontsize="medium")
    legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2 if len(name) > 16 else 4)
    return ax


def _row(result: ShapeOutliers, sample: Any) -> int:
    if sample is None:
        if not len(result.outliers):
            raise ValueError("no sample is flagged. To see one, give its name or row")
        return int(result.outliers[0].sample)
    if not isinstance(sample, str):
        return check_count("sample", sample, 0, len(result.samples) - 1)
    if sample not in result.samples:
        raise ValueError(f"there is no sample {sample!r}")
    return result.samples.index(sample)


def _places(gene: Gene, stretch: tuple[int, int] | None) -> Ints:
    """The places along the axis: the columns', and those about each edge of the change."""
    if stretch is None or gene.introns is None:
        return gene.places
    near = np.add.outer(stretch, np.arange(-CONTEXT, CONTEXT))
    return np.union1d(gene.places, near.clip(gene.places[0], gene.places[-1]))


def _limits(gene: Gene, places: Ints, stretch: tuple[int, int]) -> tuple[int, int]:
    """The part of the axis from within the exon before a change to within the one after it."""
    start, stop = stretch
    if gene.main_exons is not None:
        exon_starts, exon_stops = gene.main_exons.T
        start = exon_stops[exon_stops <= start].max(initial=places[0])
        stop = exon_starts[exon_starts >= stop].min(initial=places[-1])
    left, right = np.searchsorted(places, [start, stop])
    return max(left - CONTEXT, 0), min(right + CONTEXT, len(places))


def _scaled_others(result: ShapeOutliers, row: int, change: Any) -> tuple[Ints, Floats]:
    """The other tested samples, and a column of the factors that bring them to this one's depth."""
    is_steady = np.ones(result.depths.shape[1], bool)
    if change is not None and change.stop - change.start < len(is_steady):
        is_steady[change.start : change.stop] = False
    levels = result.depths.mean(axis=1, where=is_steady)
    others = np.setdiff1d(np.flatnonzero(levels), [row, *result.too_shallow])
    return others, levels[row] / levels[others, None]


def _draw_structure(ax: "Axes", gene: Gene, places: Ints) -> None:
    """Shade and number the exons that are in view, and mark where bases are left out."""
    left, right = map(int, ax.get_xlim())
    if gene.introns is not None:
        for cut in left + np.flatnonzero(np.diff(places[left:right]) > 1):
            ax.axvline(cut + 0.5, color=GREY, lw=0.6, ls=":", zorder=0)
    if gene.main_exons is None:
        return
    exons = np.searchsorted(places, gene.main_exons)
    visible = np.flatnonzero(overlap(exons, left, right))
    exons = exons[visible].clip(left, right)
    for start, stop in exons:
        ax.axvspan(start, stop, color=SKY, alpha=0.15, lw=0, zorder=0)
    step = max(-(-len(exons) // MOST_NUMBERS), 1)
    top = ax.secondary_xaxis("top")
    numbers = [str(k + 1) for k in visible[::step]]
    top.set_xticks(exons.mean(axis=1)[::step], numbers, fontsize="x-small")
    top.set_xlabel("Exon", fontsize="small")
    top.tick_params(length=0)
    top.spines["top"].set_visible(False)


def _draw_junctions(ax: "Axes", gaps: Ints, places: Ints, reads: Floats, usual: Floats) -> None:
    """Hang the main junctions that are in view below the coverage, the longer ones lower."""
    (left, right), (_, top) = ax.get_xlim(), ax.get_ylim()
    ends = np.searchsorted(places, gaps)
    sizes = np.maximum(reads, usual) * ((ends[:, 0] > left) & (ends[:, 1] < right))
    largest = np.argsort(-sizes, kind="stable")[:MOST_JUNCTIONS]
    chosen = largest[sizes[largest] > SMALLEST_SHARE / 2 * sizes.max(initial=0)]
    if not len(chosen):
        return
    ticks = [tick for tick in ax.get_yticks() if 0 <= tick <= top]
    spacing = 0.14 * top
    along = np.linspace(0, 1, 50)
    for level, junction in enumerate(sorted(chosen, key=lambda k: ends[k, 1] - ends[k, 0]), 1):
        start, stop = ends[junction]
        colour = VERMILION if reads[junction] else GREY
        sag = -level * spacing
        x, y = start + along * (stop - start), sag * np.sqrt(4 * along * (1 - along))
        ax.plot(x, y, color=colour, lw=0.6 + 1.6 * reads[junction] / sizes.max())
        label = f"{reads[junction]:,} ({usual[junction]:,.0f})"
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        ax.text(
            (start + stop) / 2, sag, label, fontsize="x-small", ha="center", va="center", bbox=box
        )
    ax.set(yticks=ticks, ylim=(-(len(chosen) + 0.6) * spacing, top))
