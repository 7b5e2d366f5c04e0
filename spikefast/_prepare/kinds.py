"""Tells gene counts, intensities, coverage and other data apart, from a preview of the samples.

Two questions do most of the work. Are the values *amounts*, which have a long tail and vary more
the larger they are, as logs, ratings and fractions do not? And were they *counted*, so that the
smallest are single reads? Only whole numbers are taken to have a unit, and only coverage an order.
docs/guides/preparing.md says where the answer can be wrong.
"""

from typing import NamedTuple

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Moments
from spikefast._runtime.arrays import Floats, Mask
from spikefast._runtime.kernel_checks import LARGEST_COUNT

COUNTS, INTENSITIES, COVERAGE = "gene counts", "intensities", "coverage"

FEW = 0.1  # a share that exceptions may have, such as an age and a price beside many ratings
RARE = 0.01  # a share that strays may have, such as estimates of a fraction of a read
FAR = 4  # a ratio that is more than chance or a matter of degree
LARGEST_LOGGED = 50  # over log2 of any count or intensity
PERCENT = 100  # the largest sum of shares. Logs that were normalized have equal sums too.
MOST_FAINT_READS = 100  # the faintest genes have fewer reads, and an instrument's floor is higher
POISSON_SHARE = 0.7  # counts vary at least as Poisson's do, and 0/1 peaks nearly so
COUNTING_POWER = 1.5  # variance goes as the mean for counting noise, and as its square otherwise
N_LARGEST = 300  # features: enough to show a trend in the variance, and all far from zero
READ_OVERLAP = 32  # positions: coverage changes far less in one step than in this many
# Nothing in the values tells a few intensities from measurements in mixed units, but tables of
# those are narrow. A factor that scales whole samples is evidence too, and then fewer will do.
FEWEST_FEATURES, FEWEST_LOADED, FEWEST_INTENSITIES = 10, 40, 500

COULD_BE_AMOUNTS = (
    'If they are intensities, pass transform="log-intensity"; if counts, '
    'transform="log-normalize"; and if in different units, transform="standardize".'
)
COULD_BE_COUNTS = 'If a zero means that no reads were counted, pass transform="log-normalize".'
COULD_BE_INTENSITIES = 'If a zero means a missing intensity, pass transform="log-intensity".'
COULD_BE_MEASUREMENTS = 'If the features are in different units, pass transform="standardize".'
COULD_BE_ANSWERS = "If 0 and 1 do not record whether reads were seen, pass transform=None."


class Guess(NamedTuple):
    kind: str = ""
    """The `kind` of the transform that suits the data."""
    doubt: str = ""
    """A sentence on what else they could be."""


def guess_kind(data: Dataset) -> Guess:
    """The kind of data, or no kind if they are best left as they are."""
    if data.shape[1] < FEWEST_FEATURES or (data.preview < 0).any():
        return Guess()
    values = observed_preview(data)
    if not values.size or not np.isfinite(data.extent).all() or data.extent[0] < 0:
        return Guess()

    positive = values[values > 0]
    if _is_whole(positive).all() and data.extent[1] <= LARGEST_COUNT:
        if _is_coverage(values):
            return Guess(COVERAGE)
        if one_read(positive) <= MOST_FAINT_READS:
            return _guess_of_counts(values)
    if positive.min() < positive.max() / LARGEST_COUNT**2 or not _are_amounts(values):
        return Guess()
    guess = _guess_of_amounts(values / positive.max())
    if guess.kind == INTENSITIES and data.is_sparse:
        return Guess(doubt=COULD_BE_AMOUNTS)
    return guess


def check_counts(
    data: Dataset, remedy: str = "pass transform=None", any_unit: bool = False
) -> None:
    """Refuse what cannot be read counts. With `any_unit`, their proportions will do."""
    advice = f"Give the raw counts, or {remedy}"
    data.refuse_negative(
        f"values that are logged or scaled are not counts. {advice}. Counts must not be negative"
    )
    high = data.extent[1]
    if high > LARGEST_COUNT:
        data.refuse_values(lambda values: values > LARGEST_COUNT, "counts must be at most 1e15")
    if data.values.dtype.kind == "f" and looks_logged(data):
        raise ValueError(
            "these look like values on a log scale, not counts: many are fractional, and the "
            f"largest is {high:.3g}. {advice}"
        )
    if not (any_unit or is_in_reads(data)) and _are_shares(observed_preview(data)):
        raise ValueError(f"these look like proportions or percentages, not counts. {advice}")


def looks_logged(data: Dataset) -> bool:
    """Whether values that are not negative are small, fractional, and not amounts."""
    if data.extent[1] > LARGEST_LOGGED:
        return False
    values = observed_preview(data)
    positive = values[values > 0]
    if not positive.size or np.mean(~_is_whole(positive)) < FEW:
        return False
    return not (_are_shares(values) or _are_amounts(values))


def are_logged_genes(moments: Moments) -> bool:
    """Whether many features have small, positive means that differ far more than each varies."""
    means = moments.means[~moments.is_constant]
    if len(means) < FEWEST_INTENSITIES or abs(means).max() > LARGEST_LOGGED:
        return False
    spread = np.sqrt(np.median(moments.variances[~moments.is_constant]))
    return bool(means.std() > spread and 2 * means.mean() > means.std())


def is_in_reads(data: Dataset) -> bool:
    """Whether 1 is one read. Estimated counts are whole for genes that share no reads."""
    if data.values.dtype.kind != "f":
        return True
    positive = data.preview[data.preview > 0]
    return bool(FAR * np.count_nonzero(_is_whole(positive)) >= len(positive))


def one_read(values: Floats) -> float:
    """The least positive value, but for strays: one read, if some gene has only one."""
    positive = values[values > 0]
    if not positive.size:
        return 1.0
    rank = int(RARE * len(positive))
    return float(np.partition(positive, rank)[rank])


def has_equal_totals(values: Floats) -> bool:
    """Whether the samples add up alike, as proportions and counts per million do."""
    totals = np.nansum(values, axis=1)
    return bool(len(totals) > 1 and np.ptp(totals) < RARE * totals.max())


def observed_preview(data: Dataset) -> Floats:
    """The preview, without the samples and the features that hold only 0 or NaN."""
    is_seen = abs(data.preview) > 0
    return data.preview[np.ix_(is_seen.any(axis=1), is_seen.any(axis=0))].astype(float)


def _guess_of_counts(reads: Floats) -> Guess:
    """Counts vary as Poisson's do or more, have no ceiling, and differ in size or in depth."""
    peaks = np.nanmax(reads, axis=0)
    usual_peak, high_peak = np.quantile(peaks, [0.5, 1 - FEW], method="lower")
    has_ceiling = 1 < usual_peak == high_peak or peaks.max() == 2  # ratings, pixels, genotypes
    if has_ceiling or not _varies_as_counts(reads):
        return Guess()
    has_long_tail = high_peak > FAR * np.median(reads[reads > 0])
    if not (has_long_tail or _has_sample_factor(np.log1p(reads))):
        return Guess()
    if peaks.max() == 1:
        return Guess(COUNTS, COULD_BE_ANSWERS)
    return Guess(COUNTS, COULD_BE_MEASUREMENTS if reads.shape[1] < FEWEST_LOADED else "")


def _guess_of_amounts(values: Floats) -> Guess:
    """Amounts in an unknown unit: counts if they show signs of counting, and else intensities."""
    sizes = np.nanmean(values, axis=0)
    if 2 * sizes.std() < sizes.mean():  # genes and proteins come in every size
        return Guess()
    has_zeros = (values == 0).any()
    doubt_of_counts = COULD_BE_INTENSITIES if has_zeros else ""
    n_single_reads = sum(np.count_nonzero(sample == one_read(sample)) for sample in values)
    has_ties = n_single_reads > FAR * len(values)  # measured values hardly ever coincide
    if has_equal_totals(values) and not np.isnan(values).any():
        return Guess(COUNTS, "" if has_ties else doubt_of_counts)
    if has_ties:
        return _guess_of_counts(values / values[values > 0].min())

    logs = np.log(np.where(values > 0, values, np.nan))
    fewest = FEWEST_LOADED if _has_sample_factor(logs) else FEWEST_INTENSITIES
    if values.shape[1] < fewest:
        return Guess(doubt=COULD_BE_AMOUNTS)
    if _has_counting_noise(values, logs):
        return Guess(COUNTS, doubt_of_counts)
    if has_zeros:
        return Guess(INTENSITIES, COULD_BE_COUNTS)
    return Guess(INTENSITIES, COULD_BE_MEASUREMENTS if len(sizes) < FEWEST_INTENSITIES else "")


def _are_shares(values: Floats) -> bool:
    """Whether the values are proportions or percentages."""
    return has_equal_totals(values) and bool(np.nansum(values[0]) < PERCENT + 1)


def _are_amounts(values: Floats) -> bool:
    """Whether the values have a long tail that no logarithm or ceiling has cut short.

    Small values are much the same after log(1 + x), so it is the largest that tell: they stand
    far above the rest, or their variance still grows faster than their mean. Parts of one total
    need only the tail.
    """
    values = values / np.nanmax(values)
    usual, high = np.quantile(values[values > 0], [0.5, 1 - RARE])
    if 2 * FAR * usual > 1:
        return False
    if FAR * high < 1 or has_equal_totals(values):
        return True
    means, variances = _moments(values)
    largest = np.argsort(-means)[:N_LARGEST]
    return _variance_power(means[largest], variances[largest]) > 1 + FEW


def _has_counting_noise(values: Floats, logs: Floats) -> bool:
    """Whether the zeros, or else the noise of the faint features, are as counting would leave them.

    A count that is now and then 0 is also now 1 and now 3: its other values have a standard
    deviation of at least half their mean. An intensity drops to 0 from a steadier level.
    """
    zero_shares = np.mean(values == 0, axis=0)
    if np.median(zero_shares) > 1 - 1 / FAR:  # too little would be left of intensities
        return True
    loadings = np.nanmedian(logs - np.nanmean(logs, axis=0), axis=1, keepdims=True)
    means, variances = _moments(np.exp(logs - loadings))
    is_patchy = (zero_shares > FEW) & (zero_shares < 0.5)
    if is_patchy.mean() > RARE:
        return bool(np.median(np.sqrt(variances[is_patchy]) / means[is_patchy]) > 0.5)
    return _variance_power(means, variances) < COUNTING_POWER


def _varies_as_counts(reads: Floats) -> bool:
    """Whether all but a few features have a variance of about their mean, or more."""
    from scipy.special import gammaincinv

    means, variances = _moments(reads)
    half_df = (np.median(np.count_nonzero(~np.isnan(reads), axis=0)) - 1) / 2
    if half_df < 1:
        return True
    by_chance = gammaincinv(half_df, FEW) / half_df  # that quantile of chi^2/df
    return bool(np.quantile(variances / means, FEW) > POISSON_SHARE * by_chance)


def _has_sample_factor(logs: Floats) -> bool:
    """Whether a sample's features rise and fall together, as they do with its depth or loading."""
    residuals = np.nan_to_num(logs - np.nanmean(logs, axis=0))
    if_independent = np.square(residuals).sum()
    return bool(np.square(residuals.sum(axis=1)).sum() > FAR * if_independent)


def _is_coverage(depths: Floats) -> bool:
    """Whether the values run along a curve, far more smoothly than genes do in any order.

    Where reads overlap, the squared change in the logs grows in step with the distance. Counts
    that were drawn afresh at each position differ from their neighbours by counting noise alone.
    Only pairs of observed values are compared.
    """
    if depths.shape[1] <= 2 * READ_OVERLAP or np.nanmax(depths) <= 2:
        return False
    logs = np.log1p(depths)
    steps = np.diff(logs)
    strides = logs[:, READ_OVERLAP:] - logs[:, :-READ_OVERLAP]
    if np.isnan(steps).all() or np.isnan(strides).all():
        return False
    directions = np.sign(np.nansum(strides, axis=0))
    if abs(directions.mean()) > 0.5:  # the features are merely sorted
        return False
    if READ_OVERLAP * np.nanmean(np.square(steps)) < 2 * np.nanmean(np.square(strides)):
        return True
    if np.mean(depths == 0) > 0.5:  # rare genes can be put in an order that hides their noise
        return False
    near, far = _roughness(depths, 1), _roughness(depths, READ_OVERLAP)
    return near < FAR and far - 1 > max(FAR * (near - 1), FEW)


def _roughness(depths: Floats, lag: int) -> float:
    """The mean of (x - y)^2/(x + y) over values so far apart, which is 1 for Poisson noise.

    The terms are capped, so that the ends of exons count for little.
    """
    left, right = depths[:, :-lag], depths[:, lag:]
    sums = left + right
    terms = np.minimum(np.square(left - right) / sums.clip(1), FAR**2)
    return float(np.nansum(terms) / max(np.count_nonzero(sums > 0), 1))


def _variance_power(means: Floats, variances: Floats) -> float:
    """The p of Taylor's law, by which variance goes as mean^p. It is 0 if it cannot be told."""
    varies = variances > 0
    if np.count_nonzero(varies) < 2 or not np.ptp(means[varies]):
        return 0.0
    covariance = np.cov(np.log(means[varies]), np.log(variances[varies]))
    return float(covariance[0, 1] / covariance[0, 0])


def _moments(values: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and variance, over its observed values."""
    n_observed = np.count_nonzero(~np.isnan(values), axis=0)
    means = np.nansum(values, axis=0) / n_observed
    return means, np.nansum(np.square(values - means), axis=0) / np.maximum(n_observed - 1, 1)


def _is_whole(values: Floats) -> Mask:
    return values == np.rint(values)
