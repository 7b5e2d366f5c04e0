"""What each sample's coverage should look like, given its depth and the shapes of the cohort.

The depth expected in bin j of sample i is

    expected[j, i] = curve[j] levels[i] trend[j, i]

`curve` is the cohort's median coverage, `levels` is each sample's depth, and `trend` stands for
degradation. With a pseudocount c, what these leave is

    log_ratios = log((depths + c) / (expected + c))

The leading principal components of the log ratios are the shapes that many samples share.
"""

import numpy as np

from spikefast._coverage.robust import HUBER_CUT, robust_scale, row_medians
from spikefast._coverage.windows import RARELY_USED, Bins, cut_evenly
from spikefast._data.inputs import as_dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.decomposition import Decomposition
from spikefast._linalg.operator import Operator
from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.context import Context
from spikefast._spikes.driver import count_spectrum
from spikefast._spikes.options import CountOptions

# Added before the logarithm. Duplicates make reads come in stacks of about this size, so that a
# smaller difference says little.
PSEUDOCOUNT = 15.0
# An intron's pseudocount gains this share of the sample's depth. It is so judged against the
# transcripts, or else a rise from 2% to 6% would be threefold.
INTRON_SHARE = 0.2
CURVE_FLOOR = 1e-6  # added to the curve, so that a bin with no reads can be divided by it
WELL_COVERED = 0.5  # of the curve's mean: lower bins, such as unused exons, give noisy ratios
LOWEST_LEVEL = 0.25  # of the mean depth: the median ratio is 0 if most of a gene is lost
N_TREND_BLOCKS = 12  # few, so that each has many reads
# A sample may have twice as much of a shape as a tenth of the cohort has. More is its own change.
COMMON_QUANTILE = 0.9
MOST_TIMES_COMMON = 2.0
REPLICATES = 128  # one component more or less changes little, so close calls need not be settled


class Cohort:
    """The model above, fitted to binned depths. All matrices are bins x samples.

    Attributes
    ----------
    curve : ndarray
        The median coverage, scaled to a mean of 1 over the well-covered exonic bins.
    levels : ndarray
        Each sample's depth in those bins.
    log_ratios : ndarray
        What the curve, the levels and the trend leave.
    """

    def __init__(self, bins: Bins, rows: Ints, context: Context) -> None:
        """The cohort is these rows of the gene."""
        self.rows = rows
        self.depths = depths = bins.depths.take(rows, axis=1)
        self.bins = bins
        self.context = context
        exonic = bins.exonic

        mean_depths = depths[exonic].mean(axis=0)
        rough_curve = _median_curve(depths, mean_depths)
        trend = _degradation_trend(depths[exonic], np.outer(rough_curve[exonic], mean_depths), bins)
        self._trend = trend
        detrended = depths / trend
        curve = _median_curve(detrended, mean_depths)
        self.curve, self.levels = _curve_and_levels(detrended, curve, mean_depths, bins)

        is_unused = self.curve < RARELY_USED
        is_unused[bins.intronic] = True
        self._pseudocounts = np.full(depths.shape, PSEUDOCOUNT)
        self._pseudocounts[is_unused] += INTRON_SHARE * self.levels * trend[is_unused]
        self._shifted_expected = np.outer(self.curve, self.levels) * trend + self._pseudocounts
        self.log_ratios = np.log((depths + self._pseudocounts) / self._shifted_expected)

        # For the PCA, each sample is brought to like noise, and extremes are capped.
        self._sample_scales = robust_scale(self.log_ratios, axis=0)
        self._standardized = self.log_ratios / self._sample_scales
        self._winsorized = self._standardized.clip(-HUBER_CUT, HUBER_CUT)

    def expected_depths(self, sample: int) -> Floats:
        """One sample's curve x level x trend."""
        return self._shifted_expected[:, sample] - self._pseudocounts[:, sample]

    def transcript_depths(self, sample: int) -> Floats:
        """One sample's level x trend: the depth of a bin that all its transcripts had."""
        return self.levels[sample] * self._trend[:, sample]

    def components(self, is_ordinary: Mask, count: int | None) -> Floats:
        """Bins x components: the loadings of an uncentred PCA of the ordinary samples.

        If `count` is None, there are as many as the spectrum has spikes.
        """
        data = self._winsorized.T[is_ordinary]
        n, d = data.shape
        if count == 0 or not np.ptp(data, axis=0).any():
            return np.empty((d, 0))
        plain = Transformed(as_dataset(data, self.context))
        decomposition = Decomposition(Operator.of(plain, centered=False))
        if count is None:
            spectrum = Spectrum(
                decomposition.all_eigenvalues() / n, n_samples=n, n_features=d, centered=False
            )
            options = CountOptions(self.context, n_sim=REPLICATES)
            count = count_spectrum(spectrum, options).n_spikes
        return decomposition.components(min(count, n, d)).right

    def fit(self, components: Floats) -> Floats:
        """The part of the log ratios that the components explain, by a robust regression.

        With loadings V and standardized log ratios x, the first scores are s = V' clip(x). One
        step of Huber's M-estimate adds V' clip(x - Vs), so that a change hardly pulls the fit.
        """
        scores = components.T @ self._winsorized
        residuals = self._standardized - components @ scores
        limits = HUBER_CUT * robust_scale(residuals, axis=0)
        scores += components.T @ residuals.clip(-limits, limits)
        scores = _clip_to_common_range(scores * self._sample_scales)
        return components @ scores

    def poisson_variances(self, fitted: Floats) -> Floats:
        """The variances of the log ratios about `fitted`, if reads were Poisson.

        By the delta method, log(x + c) has variance m / (m + c)^2 at a mean depth of m. One read
        is added to the numerator, so that an empty bin is not taken as exact.
        """
        shifted_means = np.maximum(self._shifted_expected * np.exp(fitted), self._pseudocounts)
        means = shifted_means - self._pseudocounts
        return (means + 1) / shifted_means**2


def _median_curve(depths: Floats, mean_depths: Floats) -> Floats:
    """In each bin, the median over the samples of the depth relative to the sample's mean."""
    return row_medians(depths / mean_depths) + CURVE_FLOOR


def _curve_and_levels(
    depths: Floats, curve: Floats, mean_depths: Floats, bins: Bins
) -> tuple[Floats, Floats]:
    """The curve, scaled to a mean of 1 in the well-covered bins, and each sample's multiple of it.

    That is a median of ratios, which is not moved by the change that is being looked for.
    """
    exonic_curve = curve[bins.exonic]
    covered = np.flatnonzero(exonic_curve >= WELL_COVERED * exonic_curve.mean())
    ratios = depths[covered] / curve[covered, None]
    levels = np.maximum(row_medians(ratios.T), LOWEST_LEVEL * mean_depths)
    unit = curve[covered].mean()
    return curve / unit, levels * unit


def _degradation_trend(observed: Floats, expected: Floats, bins: Bins) -> Floats:
    """The factor exp(slope[i] t[j]), where t is the centred position along the transcript.

    The exonic bins' observed and expected depths are summed in blocks. Each sample's slope is
    that of log(observed / expected) on t, by weighted least squares, less the cohort's median.

    Degradation can be so strong that, behind a pseudocount, it has another shape at each depth.
    So it is fitted first, as a factor, and is not left to the components.
    """
    whole = np.array([[0, bins.n_exonic]])
    _, starts, stops = cut_evenly(whole, max(bins.n_exonic // N_TREND_BLOCKS, 1))
    sizes = stops - starts
    observed_sums = np.add.reduceat(observed, starts) + PSEUDOCOUNT
    expected_sums = np.add.reduceat(expected, starts) + PSEUDOCOUNT
    log_ratios = np.log(observed_sums / expected_sums)
    positions = np.add.reduceat(bins.transcript_positions[bins.exonic], starts) / sizes

    # A block counts by its reads, up to those of an average block. One set of weights
    # serves for all, since the expected depths are multiples of one curve.
    reads = expected_sums.mean(axis=1)
    weights = np.minimum(reads, reads.mean())
    centre = np.average(positions, weights=weights)
    offsets = positions - centre
    slopes = (weights * offsets) @ log_ratios / (weights @ offsets**2)
    slopes = _clip_to_common_range(slopes - np.median(slopes))
    return np.exp(np.outer(bins.transcript_positions - centre, slopes))


def _clip_to_common_range(amounts: Floats) -> Floats:
    """Limit each sample's amount of a shape by the cohort's. Samples are on the last axis."""
    common = np.quantile(abs(amounts), COMMON_QUANTILE, axis=-1, keepdims=True, method="lower")
    limits = MOST_TIMES_COMMON * common
    return amounts.clip(-limits, limits)
