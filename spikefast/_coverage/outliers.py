"""`shape_outliers`: the samples whose coverage of one gene has a stretch too high or too low.

The steps, and their modules:

1. `windows`: average the depths in bins, and list the runs of bins to test.
2. `cohort`: fit what each sample should look like, and the shapes that many samples share.
3. `scan`: score each sample by its worst window, and set the threshold.
4. `locate`: find where each flagged sample's change lies, and its size.
5. `result`: name those places.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._coverage.cohort import Cohort
from spikefast._coverage.locate import Change, locate_change
from spikefast._coverage.result import ShapeOutliers, outlier_table
from spikefast._coverage.scan import scan_cohort
from spikefast._coverage.windows import FEWEST_POSITIONS, Bins, Windows, checked_exons
from spikefast._data.inputs import as_dataset
from spikefast._runtime.arrays import Floats, Ints, Mask, frozen
from spikefast._runtime.checks import check_between, check_count, check_dense_size
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.text import some_of

FEWEST_SAMPLES = 5  # the median of so many is still an ordinary sample's if two have a change
FEWEST_READS = 5.0  # with fewer, losing them all is less than the smallest change
MOST_READS = 1e12  # far over any real depth, and far under what would overflow when squared
# Samples that score high in a first scan are left out of the PCA:
MOST_LEFT_OUT = 0.25  # at most this share of them, since a commoner change is a shared shape,
HIGH_SCORE = 5.0  # and only over this score, which would about be flagged


class _Gene(NamedTuple):
    """The checked input. What was not given is None."""

    depths: NDArray[Any]
    """Samples x positions, in an array of our own."""
    exons: Ints | None
    samples: tuple[Any, ...]
    positions: Any
    name: str | None
    chromosome: str | None


class _Findings(NamedTuple):
    """The outcome of the test. Samples are numbered as in the input."""

    scores: Floats
    pvalues: Floats
    threshold: float
    n_components: int
    changes: dict[int, Change]
    """Of each flagged sample, strongest first."""


def shape_outliers(
    data: Any,
    exons: Any = None,
    *,
    alpha: float = 0.05,
    n_components: int | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> ShapeOutliers:
    """Find the samples in which an exon is skipped, an intron kept, or a stretch of a gene lost.

    Depth and the shapes that many samples share, such as degradation, are taken out. What remains
    is scanned for a stretch that is too high or too low.

    Parameters
    ----------
    data
        One gene from `io.read_coverage`, or samples x positions depths, in reads: neither logged
        nor normalised.
    exons
        The (start, stop) columns of each exon, counted from 0 and without the stop. The columns
        between them are introns. By default they are the gene's own, or all columns are one exon.
    alpha
        The level of the test: roughly the most that the chance may be of flagging any sample, in
        a gene where none has a change. It does not allow for testing many genes.
    n_components
        How many shared shapes to take out. By default it is the spike count, up to 10.
    rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    ShapeOutliers

    References
    ----------
    Choi, Jo, Zhao, Hoadley, Newman, Holt, Hayward, Love, Marron and Hayes (2021). SCISSOR: a
    framework for identifying structural changes in RNA transcripts. Nature Communications 12, 286.

    Examples
    --------
    >>> import spikefast as sf
    >>> depths, exons = sf.simulate.gene_coverage(40, rng=0)
    >>> depths[7, slice(*exons[3])] //= 5
    >>> found = sf.shape_outliers(depths, exons).outliers
    >>> found.sample.tolist(), found.feature.tolist()
    ([7], ['exon 4'])
    """
    context = Context.of(rng, workers, backend)
    alpha = check_between("alpha", alpha, 0, 1)
    gene = _checked_gene(data, exons, context)
    n_samples, n_positions = gene.depths.shape
    if n_components is not None:
        n_components = check_count("n_components", n_components, least=0, most=n_samples // 2)

    one_exon = np.array([[0, n_positions]])
    bins = Bins(one_exon if gene.exons is None else gene.exons, n_positions)
    binned = bins.mean_depths(gene.depths)
    is_deep = _has_enough_reads(binned[bins.exonic])
    too_shallow = np.flatnonzero(~is_deep)

    notes = []
    if len(too_shallow):
        notes.append(f"Too few reads to test: {some_of([gene.samples[i] for i in too_shallow])}.")
    if np.count_nonzero(is_deep) >= FEWEST_SAMPLES:
        with context.active():
            found = _test_samples(binned, is_deep, bins, alpha, n_components, context)
    else:
        found = _Findings(
            scores=np.zeros(n_samples),
            pvalues=np.ones(n_samples),
            threshold=np.inf,
            n_components=0,
            changes={},
        )
        notes.append(
            f"Nothing was tested, since fewer than {FEWEST_SAMPLES} samples have enough reads. "
            "Depths must be in reads, and not logged or scaled to a million."
        )

    settings = {"exons": None, "alpha": alpha, "n_components": n_components, **context.settings}
    if exons is not None and gene.exons is not None:  # a gene's own exons stay with the gene
        settings["exons"] = gene.exons.tolist()
    return ShapeOutliers(
        outliers=outlier_table(
            found.changes, found.scores, found.pvalues, gene.samples, gene.exons, gene.positions
        ),
        scores=frozen(found.scores),
        threshold=found.threshold,
        n_components=found.n_components,
        too_shallow=frozen(too_shallow),
        samples=gene.samples,
        notes=tuple(notes),
        depths=frozen(gene.depths),
        exons=gene.exons,
        gene=gene.name,
        chromosome=gene.chromosome,
        settings=settings,
    )


def _checked_gene(data: Any, exons: Any, context: Context) -> _Gene:
    """Check a gene from `io.read_coverage`, or a matrix of depths, and the exons."""
    coverage = data if hasattr(data, "exons") and hasattr(data, "depths") else None
    matrix = as_dataset(data if coverage is None else coverage.depths, context, FEWEST_SAMPLES)
    n, d = check_dense_size(*matrix.shape)
    if d < FEWEST_POSITIONS:
        raise ValueError(f"a gene needs {FEWEST_POSITIONS} positions (columns), but this has {d}")
    depths = matrix.rows(np.arange(n))
    if not 0 <= depths.min() <= depths.max() <= MOST_READS:
        matrix.refuse_non_finite()
        raise ValueError(
            f"depths are numbers of reads, from 0 to {MOST_READS:g}, but these run from "
            f"{depths.min():g} to {depths.max():g}. Pass them without a logarithm or centring"
        )

    if exons is None and coverage is not None:
        exons = coverage.exons
    if exons is not None:
        exons = frozen(checked_exons(exons, d))
    names = matrix.sample_names if coverage is None else coverage.samples
    return _Gene(
        depths=depths,
        exons=exons,
        samples=tuple(range(n) if names is None else names),
        positions=getattr(coverage, "positions", None),
        name=getattr(coverage, "gene", None),
        chromosome=getattr(coverage, "chromosome", None),
    )


def _has_enough_reads(exonic_depths: Floats) -> Mask:
    """Whether each sample's typical read lies at a depth over `FEWEST_READS`.

    That depth is sum(x^2) / sum(x) over the bins. Unlike the mean, unused exons do not lower it.
    """
    sums_of_squares = np.einsum("ij,ij->j", exonic_depths, exonic_depths)
    return sums_of_squares > FEWEST_READS * exonic_depths.sum(axis=0)


def _test_samples(
    binned: Floats,
    is_deep: Mask,
    bins: Bins,
    alpha: float,
    n_components: int | None,
    context: Context,
) -> _Findings:
    """Score and flag the deep samples. The others get a score of 0 and a p-value of 1."""
    tested = np.flatnonzero(is_deep)
    cohort = Cohort(np.ascontiguousarray(binned[:, tested]), bins, context)
    windows = Windows(bins)
    components = cohort.components(_is_ordinary(cohort, windows), n_components)
    scan = scan_cohort(cohort, windows, cohort.fit(components))
    threshold = scan.threshold(alpha)

    strongest_first = np.argsort(-scan.scores, kind="stable")
    n_flagged = np.count_nonzero(scan.scores > threshold)
    changes = {}
    for member in strongest_first[:n_flagged]:  # its place in the cohort of tested samples
        sample = int(tested[member])
        changes[sample] = locate_change(cohort, windows, scan, member, binned[:, sample])

    scores = np.zeros(len(is_deep))
    scores[tested] = scan.scores
    pvalues = np.ones(len(is_deep))
    pvalues[tested] = scan.pvalues
    return _Findings(scores, pvalues, threshold, components.shape[1], changes)


def _is_ordinary(cohort: Cohort, windows: Windows) -> Mask:
    """The samples to use in the PCA: all but those that score high with no shapes taken out.

    A change that a few samples share would otherwise become a component, and hide itself.
    """
    scores = scan_cohort(cohort, windows, fitted=np.zeros_like(cohort.log_ratios)).scores
    limit = max(np.quantile(scores, 1 - MOST_LEFT_OUT), HIGH_SCORE)
    return scores <= limit
