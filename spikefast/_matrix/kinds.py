"""Tells gene counts, coverage and other data apart, from some of the samples."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from spikefast._matrix.matrix import Matrix
from spikefast._matrix.tiling import TILE_VALUES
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


def some_samples(matrix: Matrix, fewest: int = 8) -> NDArray[Any]:
    """Evenly spaced rows, about a tile's worth, as the user gave them."""
    n, d = matrix.shape
    return matrix.rows(
        np.linspace(0, n - 1, min(n, max(fewest, TILE_VALUES // 2 // d))).astype(int)
    )


def choose_transform(matrix: Matrix) -> Literal["log10", "log-normalize"] | None:
    """What `transform="auto"` comes to. docs/guides/preparing.md gives the reasons."""
    some = some_samples(matrix)
    if matrix.shape[1] < FEWEST_POSITIONS or not some.min() >= 0:
        return None
    some = some[some.any(axis=1)].astype(float)
    if not (some.size and some.max() <= LARGEST_COUNT):
        return None
    is_whole = bool((some == np.rint(some)).all())
    by_feature, by_sample = (_spread(some.sum(axis=axis)) for axis in (0, 1))
    if not (is_whole or by_feature > 1):  # estimated or scaled counts have genes of every size
        return None
    low, high = matrix.extent
    if not (low >= 0 and LARGEST_GENOTYPE < high <= LARGEST_COUNT):
        return None
    # Ratings and pixels pile up at their ceiling, where counts trail off.
    if np.count_nonzero(some == high) > max(2, np.count_nonzero(some) / 100):
        return None
    if _has_a_ceiling(some):
        return None
    if is_whole and _is_smooth(np.log1p(some)):
        return "log10"
    if is_whole:  # rounded measurements are all of one size, or vary too little
        is_uneven = by_feature > 0.4 or by_sample > 0.1
        is_counts = some.shape[1] >= FEWEST_GENES and is_uneven and _varies_as_counts(some)
    else:
        fewest = FEWEST_ESTIMATED if np.mean(some == np.rint(some)) > 0.01 else FEWEST_SCALED
        is_counts = some.shape[1] >= fewest and not _looks_logged(matrix, some)
    return "log-normalize" if is_counts else None


def check_counts(matrix: Matrix, remedy: str = "pass transform=None") -> None:
    """Refuse what cannot be read counts."""
    advice = f"Give the raw counts, or {remedy}"
    refuse_negative(
        matrix,
        f"values that are logged or scaled are not counts. {advice}. Counts must not be negative",
    )
    if matrix.extent[1] > LARGEST_COUNT:
        matrix.refuse_values(lambda values: values > LARGEST_COUNT, "counts must be at most 1e15")
    if matrix.values.dtype.kind == "f" and _looks_logged(matrix, some_samples(matrix)):
        raise ValueError(
            "these look like values on a log scale, not counts: most are fractional, and the "
            f"largest is {matrix.extent[1]:.3g}. {advice}"
        )


def refuse_negative(matrix: Matrix, complaint: str) -> None:
    matrix.refuse_non_finite()
    if matrix.extent[0] < 0:
        matrix.refuse_values(lambda values: values < 0, complaint)


def _looks_logged(matrix: Matrix, some: Floats) -> bool:
    high, filled = matrix.extent[1], some[some != 0]
    if high > LARGEST_LOGGED:
        return False
    if 2 * np.count_nonzero(abs(filled - np.rint(filled).clip(1)) > NEARLY_WHOLE) <= len(filled):
        return False
    is_shallow, typical = len(filled) < (1 - SHALLOW_ZEROS) * some.size, np.median(filled)
    return not (is_shallow and typical < LARGEST_GENOTYPE and high - typical > WIDEST_SHALLOW_LOGS)


def _varies_as_counts(some: Floats) -> bool:
    """Whether most features have a variance of about their mean, or more."""
    if (df := len(some) - 1) < 1:
        return True
    seen = some[:, some.any(axis=0)]
    poisson = (1 - 2 / (9 * df)) ** 3  # the median of chi^2/df, by Wilson and Hilferty
    return bool(np.median(seen.var(axis=0, ddof=1) / seen.mean(axis=0)) > POISSON_SHARE * poisson)


def _has_a_ceiling(some: Floats) -> bool:
    """Whether a tenth of the filled values are at the top of all but a few, far larger, features."""
    ceiling = np.sort(some.max(axis=0))[-ODD_COLUMNS - 1]
    is_piled = np.count_nonzero(some == ceiling) > np.count_nonzero(some) / 10
    return bool(is_piled and some.max() > 4 * ceiling > 0)


def _spread(sums: Floats) -> float:
    shares = sums / sums.max()
    return float(shares.std() / shares.mean())


def _is_smooth(logs: Floats) -> bool:
    """Whether neighbouring features are far more alike than those a little further apart.

    It is asked of each sample's departure from the mean curve, and of that curve unless the
    features are merely sorted. In gene counts both ratios are 1.
    """
    lag, curve = min(READ_OVERLAP, logs.shape[1] // 4), logs.mean(axis=0)
    own = logs - curve
    near, far = (np.square(own[:, k:] - own[:, :-k]).mean() for k in (1, lag))
    step, stride = (np.median(abs(curve[k:] - curve[:-k])) for k in (1, lag))
    if step > LARGEST_STEP:
        return False
    rises = np.sign(curve[lag:] - curve[:-lag]).mean()
    return bool(near < (0.9 - 5 / own.size**0.5) * far or (step < stride / 2 and abs(rises) < 0.5))
