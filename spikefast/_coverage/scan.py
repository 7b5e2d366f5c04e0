"""The search of what the shared shapes leave: each sample's score, and its best window.

In each window a step is fitted by generalised least squares, and z is its height over its standard
error: `reference/_scan.py` has the formula. A sample's score is its largest |z| in any window whose
step is large enough to matter.

Neighbouring bins share reads, so the noise drifts, while a true change has sharp edges. One search
takes the noise as AR(1), and so looks mostly at edges. A gross change makes its own sample look
noisy to that one, so two more look at the levels of whole exons and of whole introns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._coverage.cohort import INTRON_SHARE, PSEUDOCOUNT, Cohort
from spikefast._coverage.robust import HUBER_CONSISTENCY, HUBER_CUT, robust_scale
from spikefast._coverage.windows import Bins, Windows
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.threads import run_tasks

EXTRA_VARIANCE = 0.01  # however deep the reads, a bin's depth varies by about a tenth
# Deep reads show small changes to no purpose, and one stack of duplicates makes such a step. So the
# log ratio must move this much, as it does when a quarter of 150 reads are lost.
SMALLEST_STEP = 0.25
SMALLEST_BROAD = np.log(3)  # with no edges to show for it, a change must be threefold
SMALLEST_RETAINED = np.log(1.75)  # after its pseudocount, an intron in a fifth of the transcripts
# The scores' far tail is taken as Student's, with as many degrees as hold the level when reads come
# in stacks, as in `simulate.coverage`.
TAIL_DEGREES = 30


@dataclass(frozen=True)
class Scan:
    """The result of `scan_cohort`."""

    scores: Floats
    """Each sample's largest |z|."""
    best_windows: Ints
    """Samples x 2: the first bin of the window that gave it, and the one after its last."""
    weights: Floats
    """Bins x samples: 1 over the standard deviation that each log ratio should have."""
    n_tests: int
    """Windows times samples."""

    @property
    def log_pvalues(self) -> Floats:
        """For one window: log P(T > score), for Student's T."""
        tails = special.stdtr(TAIL_DEGREES, -self.scores)
        return np.log(tails.clip(min=np.finfo(float).tiny))


class _Noise(NamedTuple):
    """An AR(1) model of residuals: e[j] = correlation e[j - 1] + an innovation."""

    correlation: float
    """Of neighbouring bins. The whole cohort has one."""
    innovation_scales: Floats
    """Each sample's standard deviation of e[j] - correlation e[j - 1]."""
    difference_scales: Floats
    """Each sample's standard deviation of e[j] - e[j - 1]."""


class _Search(NamedTuple):
    """Some windows, and the noise and the smallest step that they are judged by."""

    region: slice
    """The bins that the windows lie in."""
    windows: Ints
    noise_scales: Floats
    """The innovations' standard deviations: a row for each bin of the region, or one for all."""
    correlations: Floats
    """Of each bin of the region with the one before it, and then a 0."""
    smallest_step: float
    """The least change in the log ratio that counts."""


def scan_cohort(cohort: Cohort, windows: Windows, fitted: Floats) -> Scan:
    """Score each sample by what is left of its log ratios once `fitted` is taken from them."""
    weights = 1 / np.sqrt(cohort.poisson_variances(fitted) + EXTRA_VARIANCE)
    residuals = (cohort.log_ratios - fitted) * weights
    bins = cohort.bins

    exon_noise = _fit_noise(residuals[bins.exonic])
    searches = [
        _edge_search(cohort, windows.every, residuals, exon_noise),
        _level_search(bins.exonic, windows.broad_exonic, exon_noise, SMALLEST_BROAD),
    ]
    if len(windows.broad_intronic):
        searches.append(
            _level_search(bins.intronic, windows.broad_intronic, exon_noise, SMALLEST_RETAINED)
        )

    def run(search: _Search) -> tuple[Floats, Ints]:
        return _run_search(search, residuals, weights, cohort)

    found = run_tasks(run, searches, cohort.context.workers)
    scores = np.array([scores for scores, _ in found])  # searches x samples
    best_windows = np.array([best for _, best in found])

    n_samples = residuals.shape[1]
    n_windows = sum(len(search.windows) for search in searches)
    best_searches = scores.argmax(axis=0)
    return Scan(
        scores=scores.max(axis=0),
        best_windows=best_windows[best_searches, np.arange(n_samples)],
        weights=weights,
        n_tests=n_windows * n_samples,
    )


def smallest_rises(levels: Floats) -> Floats:
    """The fewest reads that make a step in an intron, for samples of these depths."""
    return np.expm1(SMALLEST_STEP) * (PSEUDOCOUNT + INTRON_SHARE * levels)


def _fit_noise(residuals: Floats) -> _Noise:
    """Fit AR(1) robustly, from var(e[j] - e[j - 1]) = 2 (1 - correlation) var(e)."""
    difference_scales = robust_scale(np.diff(residuals, axis=0), axis=0)
    variance_ratios = (difference_scales / robust_scale(residuals, axis=0)) ** 2
    correlations = 1 - variance_ratios / 2
    correlation = correlations.clip(min=0).mean()
    innovation_scales = difference_scales * np.sqrt((1 + correlation) / 2)
    return _Noise(correlation, innovation_scales, difference_scales)


def _edge_search(cohort: Cohort, windows: Ints, residuals: Floats, exon_noise: _Noise) -> _Search:
    """The search of all windows under AR(1) noise, with one fit for exons and one for introns."""
    bins = cohort.bins
    intron_noise = exon_noise
    if len(bins) - bins.n_exonic > 1:  # a fit needs a pair of neighbours
        intron_noise = _fit_noise(residuals[bins.intronic])

    noise_scales = np.empty_like(residuals)
    noise_scales[bins.exonic] = exon_noise.innovation_scales
    # An intron that is empty by chance is no quieter than the sample's exons.
    noise_scales[bins.intronic] = np.maximum(
        intron_noise.innovation_scales, exon_noise.innovation_scales
    )
    correlations = _neighbour_correlations(bins, exon_noise.correlation, intron_noise.correlation)
    return _Search(slice(0, len(bins)), windows, noise_scales, correlations, SMALLEST_STEP)


def _neighbour_correlations(bins: Bins, in_exons: float, in_introns: float) -> Floats:
    """Of each bin with the one before it, and then a 0. Exons are joined, and introns are not."""
    correlations = np.zeros(len(bins) + 1)
    same_segment_as_previous = np.flatnonzero(np.diff(bins.segments) == 0) + 1
    correlations[same_segment_as_previous] = in_introns
    correlations[1 : bins.n_exonic] = in_exons
    return correlations


def _level_search(region: slice, windows: Ints, exon_noise: _Noise, smallest: float) -> _Search:
    """The search of broad windows, with the bins taken as independent.

    The noise is measured by the differences of neighbours, of which a gross change moves only two.
    No sample is taken to be quieter than the median one.
    """
    scales = exon_noise.difference_scales
    return _Search(
        region=region,
        windows=windows,
        noise_scales=np.maximum(scales, np.median(scales)),
        correlations=np.zeros(region.stop - region.start + 1),
        smallest_step=smallest,
    )


def _run_search(
    search: _Search, residuals: Floats, weights: Floats, cohort: Cohort
) -> tuple[Floats, Ints]:
    """Each sample's score in one search, and the window that gave it."""
    largest_z, scores, best = cohort.context.loops.scan_windows(
        residuals[search.region] / search.noise_scales,
        weights[search.region] / search.noise_scales,
        search.correlations,
        search.windows - search.region.start,
        search.smallest_step,
        HUBER_CUT,
        HUBER_CONSISTENCY,
    )
    inflation = _inflation(largest_z, len(search.windows))
    return scores / inflation, search.windows[best.astype(np.intp)]


def _inflation(largest_z: Floats, n_windows: int) -> float:
    """The median sample's largest z over that of normal noise, and at least 1.

    Real noise has longer tails than a normal's, so z is divided by this, as in genomic control.
    The largest |z| of m independent normal values has the median x at which (2 Phi(x) - 1)^m = 1/2.
    """
    normal_median = -special.ndtri((1 - 0.5 ** (1 / n_windows)) / 2)
    return max(float(np.median(largest_z) / normal_median), 1.0)
