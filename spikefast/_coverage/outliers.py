"""`shape_outliers`: the samples whose reads of one gene show a change in its transcripts.

The steps, and their modules:

1. `gene`: check the input.
2. `windows`: average the depths in bins, and list the runs of bins to test.
3. `cohort`: fit what each sample should look like, and the shapes that many samples share.
4. `scan`: score each sample by its worst window, and `locate` the change behind a high score.
5. `junctions`: score each sample by its least likely junction, and `splicing` says what it means.
6. Here the two kinds of evidence become one score, and `result` lists the flagged samples.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from spikefast._coverage.change import Change
from spikefast._coverage.cohort import WELL_COVERED, Cohort
from spikefast._coverage.gene import FEWEST_SAMPLES, Gene
from spikefast._coverage.junctions import compare_junctions
from spikefast._coverage.locate import locate_change
from spikefast._coverage.result import ShapeOutliers, outlier_table
from spikefast._coverage.scan import scan_cohort, smallest_rises
from spikefast._coverage.splicing import describe_junction
from spikefast._coverage.windows import EXON_BIN, INTRON_BIN, WINDOW_LENGTHS, Bins, Windows
from spikefast._runtime.arrays import Floats, Mask, frozen
from spikefast._runtime.checks import check_between, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.text import some_of

FEWEST_READS = 5.0  # with fewer, losing them all is less than the smallest change
LONGEST_STACK = 200  # bases: identical reads pile up over no more than their own length
# Samples that score high in a first scan are left out of the PCA:
MOST_LEFT_OUT = 0.25  # at most this share of them, since a commoner change is a shared shape,
HIGH_SCORE = 5.0  # and only over this score, which would about be flagged


class _Evidence(NamedTuple):
    """What the coverage or the junctions show. Samples are numbered as in the input."""

    log_expected: Floats
    """For each sample: the log of how many tests in the gene would be as strong by chance."""
    n_tests: int
    changes: dict[int, Change]
    """Of each sample for which that number is under 1."""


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
    is scanned for a stretch that is too high or too low. A gene from BAM or CRAM files also has
    the reads at each of its junctions compared with the cohort's.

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
        How many shared shapes to take out. By default it is the spike count.
    rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    ShapeOutliers

    References
    ----------
    Choi, Jo, Zhao, Hoadley, Newman, Holt, Hayward, Love, Marron and Hayes (2021). SCISSOR: a
    framework for identifying structural changes in RNA transcripts. Nature Communications 12, 286.

    Scheller, Lutz, Mertes, Yépez and Gagneur (2023). Improved detection of aberrant splicing with
    FRASER 2.0 and the intron Jaccard index. American Journal of Human Genetics 110, 2056.

    Examples
    --------
    >>> import spikefast as sf
    >>> depths, exons = sf.simulate.gene_coverage(40, rng=0)
    >>> depths[7, slice(*exons[3])] //= 5
    >>> found = sf.shape_outliers(depths, exons).outliers
    >>> found.sample.tolist(), found.kind.tolist(), found.feature.tolist()
    ([7], ['skipped exon'], ['exon 4'])
    """
    context = Context.of(rng, workers, backend)
    alpha = check_between("alpha", alpha, 0, 1)
    gene = Gene(data, exons, context)
    n_samples = len(gene.samples)
    if n_components is not None:
        n_components = check_count("n_components", n_components, least=0, most=n_samples // 2)
    settings = {"exons": None, "alpha": alpha, "n_components": n_components, **context.settings}
    if exons is not None and gene.exon_columns is not None:  # a gene's own exons stay with it
        settings["exons"] = gene.exon_columns.tolist()

    bins = Bins(gene)
    levels = _levels(bins)
    is_deep = levels > FEWEST_READS
    evidence, n_shapes = [], 0
    with context.active():
        if np.count_nonzero(is_deep) >= FEWEST_SAMPLES:
            if gene.introns is not None:
                bins.add_islands(gene.introns, np.where(is_deep, smallest_rises(levels), np.inf))
            from_coverage, n_shapes = _scan_coverage(gene, bins, is_deep, n_components, context)
            evidence.append(from_coverage)
        # A sample whose transcripts have decayed may still have a few reads at its junctions.
        if len(gene.gaps) and np.count_nonzero(is_deep) >= FEWEST_SAMPLES - 1:
            evidence.append(_weigh_junctions(gene))
        scores, pvalues, threshold = _combine(evidence, n_samples, alpha)

    flagged = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > threshold)]
    changes = {int(sample): _best_account(evidence, sample) for sample in flagged}
    is_tested = is_deep & bool(evidence)
    is_tested[flagged] = True
    too_shallow = np.flatnonzero(~is_deep & ~is_tested)

    notes = []
    if len(too_shallow):
        notes.append(f"Too few reads to test: {some_of([gene.samples[i] for i in too_shallow])}.")
    if not evidence:
        notes.append(
            f"Nothing was tested, since fewer than {FEWEST_SAMPLES} samples have enough reads."
        )
    return ShapeOutliers(
        outliers=outlier_table(gene, changes, scores, pvalues),
        scores=frozen(scores),
        threshold=threshold,
        n_components=n_shapes,
        n_tested=int(np.count_nonzero(is_tested)),
        too_shallow=frozen(too_shallow),
        notes=tuple(notes),
        settings=settings,
        _gene=gene,
    )


def _levels(bins: Bins) -> Floats:
    """Each sample's depth, by a measure that neither stacks of reads nor a lost end moves much.

    It is the upper quartile over the bins that the cohort covers well. Under that, the gene must
    be as deep over more than one stack, unless it is too short to tell.
    """
    depths = bins.depths[bins.exonic]
    curve = np.sqrt(depths).mean(axis=1) ** 2  # the roots keep one deep sample from deciding it
    covered = depths[curve >= WELL_COVERED * curve.mean()]
    n_deepest = max(len(covered) // 4, min(LONGEST_STACK // EXON_BIN, len(covered) * 3 // 4))
    return np.sort(covered.T, axis=1)[:, -1 - n_deepest]


def _scan_coverage(
    gene: Gene, bins: Bins, is_deep: Mask, n_components: int | None, context: Context
) -> tuple[_Evidence, int]:
    """The evidence of the deep samples' coverage, and the number of shared shapes."""
    tested = np.flatnonzero(is_deep)
    cohort = Cohort(bins, tested, context)
    windows = Windows(bins)
    components = cohort.components(_is_ordinary(cohort, windows), n_components)
    scan = scan_cohort(cohort, windows, cohort.fit(components))

    no_change = np.log(scan.n_tests / 2)
    log_expected = np.full(len(is_deep), no_change)
    log_expected[tested] = scan.log_pvalues + np.log(scan.n_tests)
    changes = {}
    for member in np.flatnonzero(log_expected[tested] < 0).tolist():  # its place among the tested
        sample = int(tested[member])
        found = locate_change(gene, cohort, windows, scan, member)
        if found is None:
            log_expected[sample] = no_change
        else:
            changes[sample] = found
    return _Evidence(log_expected, scan.n_tests, changes), components.shape[1]


def _is_ordinary(cohort: Cohort, windows: Windows) -> Mask:
    """The samples to use in the PCA: all but those that score high with no shapes taken out.

    A change that a few samples share would otherwise become a component, and hide itself.
    """
    scores = scan_cohort(cohort, windows, fitted=np.zeros_like(cohort.log_ratios)).scores
    limit = max(np.quantile(scores, 1 - MOST_LEFT_OUT), HIGH_SCORE)
    return scores <= limit


def _weigh_junctions(gene: Gene) -> _Evidence:
    test = compare_junctions(gene)
    log_expected = np.full(len(gene.samples), np.inf)
    changes = {}
    for sample, finding in test.findings.items():
        log_expected[sample] = test.log_pvalues[sample] + np.log(test.n_tests)
        changes[sample] = describe_junction(gene, sample, finding)
    return _Evidence(log_expected, test.n_tests, changes)


def _combine(
    evidence: list[_Evidence], n_samples: int, alpha: float
) -> tuple[Floats, Floats, float]:
    """Each sample's score and p-value, and the score whose p-value is alpha.

    By Bonferroni's rule, each kind of evidence has an equal part of alpha, which it divides among
    its tests. The score is the normal z that would have the same p-value among all the tests.
    """
    if not evidence:
        return np.zeros(n_samples), np.ones(n_samples), np.inf
    log_pvalues = np.min([kind.log_expected for kind in evidence], axis=0) + np.log(len(evidence))
    n_tests = sum(kind.n_tests for kind in evidence)
    log_tails = np.minimum(log_pvalues - np.log(n_tests), np.log(0.5))
    scores = abs(special.ndtri_exp(log_tails)).round(12)
    return scores, np.exp(log_pvalues.clip(max=0)), -float(special.ndtri(alpha / n_tests))


def _best_account(evidence: list[_Evidence], sample: int) -> Change:
    """The stronger of a sample's changes. If both are one, the junctions give its exact bases."""
    strongest_first = sorted(evidence, key=lambda kind: kind.log_expected[sample])
    changes = [kind.changes[sample] for kind in strongest_first if sample in kind.changes]
    if len(changes) == 2:
        scanned, spliced = sorted(changes, key=lambda found: found.evidence)
        shared = min(scanned.stop, spliced.stop) - max(scanned.start, spliced.start)
        shortest_window = WINDOW_LENGTHS[0] * INTRON_BIN
        if shared > 0 and scanned.stop - scanned.start <= 2 * shared + shortest_window:
            return spliced._replace(evidence="both")
    return changes[0]
