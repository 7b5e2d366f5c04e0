"""Tells gene counts, coverage and other data apart, from a preview of the samples.

docs/guides/preparing.md gives the reasons.
"""

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._runtime.arrays import Floats
from spikefast._runtime.kernel_checks import LARGEST_COUNT

LARGEST_LOGGED = 25  # log2 of 33 million reads
LARGEST_GENOTYPE = 2
FEWEST_POSITIONS = 20  # smoothness cannot be seen in fewer
# Tables of measurements have dozens of columns. The less the values look like counts (whole, then
# fractional with some whole, then all fractional), the more columns it takes to call them genes.
FEWEST_GENES, FEWEST_ESTIMATED, FEWEST_SCALED = 50, 200, 500
ODD_COLUMNS = 5  # such as an age or a price, beside ratings or indicators
POISSON_SHARE = 0.7  # counts vary at least as Poisson's do; this leaves room for chance
NEARLY_WHOLE = 0.05  # a tenth of logs come this near to a whole number
# Where most values are zero, the others are a few reads, and no gene has 2^10 times as many.
SHALLOW_ZEROS, WIDEST_SHALLOW_LOGS = 0.9, 10
LARGEST_STEP = np.log(2)  # the usual one between bases. Genes in a telling order still jump more.
READ_OVERLAP = 32  # positions: coverage changes far less in one step than in this many


def guess_kind(data: Dataset) -> str:
    """The `kind` of the transform that suits the data: "gene counts", "coverage", or ""."""
    if data.shape[1] < FEWEST_POSITIONS or not data.preview.min() >= 0:
        return ""
    some = data.preview[data.preview.any(axis=1)].astype(float)
    if not (some.size and some.max() <= LARGEST_COUNT):
        return ""
    is_whole = bool((some == np.rint(some)).all())
    feature_variation = _variation(some.sum(axis=0))
    if not (is_whole or feature_variation > 1):  # estimated counts have genes of every size
        return ""
    low, high = data.extent
    if not (low >= 0 and LARGEST_GENOTYPE < high <= LARGEST_COUNT) or _has_a_ceiling(some, high):
        return ""
    if is_whole and _is_smooth(np.log1p(some)):
        return "coverage"
    if is_whole:  # rounded measurements are all of one size, or vary too little
        is_uneven = feature_variation > 0.4 or _variation(some.sum(axis=1)) > 0.1
        is_counts = some.shape[1] >= FEWEST_GENES and is_uneven and _varies_as_counts(some)
    else:
        fewest = FEWEST_ESTIMATED if np.mean(some == np.rint(some)) > 0.01 else FEWEST_SCALED
        is_counts = some.shape[1] >= fewest and not _looks_logged(some, high)
    return "gene counts" if is_counts else ""


def check_counts(data: Dataset, remedy: str = "pass transform=None") -> None:
    """Refuse what cannot be read counts."""
    advice = f"Give the raw counts, or {remedy}"
    data.refuse_negative(
        f"values that are logged or scaled are not counts. {advice}. Counts must not be negative"
    )
    high = data.extent[1]
    if high > LARGEST_COUNT:
        data.refuse_values(lambda values: values > LARGEST_COUNT, "counts must be at most 1e15")
    if data.values.dtype.kind == "f" and _looks_logged(data.preview, high):
        raise ValueError(
            "these look like values on a log scale, not counts: most are fractional, and the "
            f"largest is {high:.3g}. {advice}"
        )


def _looks_logged(some: Floats, high: float) -> bool:
    """Whether the values are small and mostly fractional, and not estimates of a few reads."""
    if high > LARGEST_LOGGED:
        return False
    nonzero = some[some != 0]
    is_fractional = abs(nonzero - np.rint(nonzero).clip(1)) > NEARLY_WHOLE
    if 2 * np.count_nonzero(is_fractional) <= len(nonzero):
        return False
    is_shallow = len(nonzero) < (1 - SHALLOW_ZEROS) * some.size
    typical = np.median(nonzero)
    return not (is_shallow and typical < LARGEST_GENOTYPE and high - typical > WIDEST_SHALLOW_LOGS)


def _varies_as_counts(some: Floats) -> bool:
    """Whether most features have a variance of about their mean, or more."""
    df = len(some) - 1
    if df < 1:
        return True
    seen = some[:, some.any(axis=0)]
    poisson = (1 - 2 / (9 * df)) ** 3  # the median of chi^2/df, by Wilson and Hilferty
    return bool(np.median(seen.var(axis=0, ddof=1) / seen.mean(axis=0)) > POISSON_SHARE * poisson)


def _has_a_ceiling(some: Floats, high: float) -> bool:
    """Whether values pile up at their top, as ratings and pixels do. Counts trail off.

    The top is the largest value, or that of all but a few, far larger, features.
    """
    n_nonzero = np.count_nonzero(some)
    if np.count_nonzero(some == high) > max(2, n_nonzero / 100):
        return True
    ceiling = np.sort(some.max(axis=0))[-ODD_COLUMNS - 1]
    is_piled = np.count_nonzero(some == ceiling) > n_nonzero / 10
    return bool(is_piled and some.max() > 4 * ceiling > 0)


def _variation(sums: Floats) -> float:
    """The coefficient of variation."""
    shares = sums / sums.max()
    return float(shares.std() / shares.mean())


def _is_smooth(logs: Floats) -> bool:
    """Whether neighbouring features are far more alike than those a little further apart.

    It is asked of each sample's departure from the mean curve, and of that curve unless the
    features are merely sorted. In gene counts both ratios are 1.
    """
    lag = min(READ_OVERLAP, logs.shape[1] // 4)
    curve = logs.mean(axis=0)
    step = np.median(abs(np.diff(curve)))
    if step > LARGEST_STEP:
        return False
    own = logs - curve
    near = np.square(np.diff(own)).mean()
    far = np.square(own[:, lag:] - own[:, :-lag]).mean()
    if near < (0.9 - 5 / own.size**0.5) * far:
        return True
    strides = curve[lag:] - curve[:-lag]
    is_sorted = abs(np.sign(strides).mean()) >= 0.5
    return bool(step < np.median(abs(strides)) / 2 and not is_sorted)
