"""Shrinks d noise variances to a few dozen rows that have the same leading eigenvalues.

The largest variances are drawn individually. The others act on the top of the spectrum only through
psi(a) = a + (a/n) sum(t/(a - t)) near its minimum, the pole. So a shift and a few groups of equal
variances can stand in for them, if they match psi and its first two derivatives there. The first
unmatched term estimates the error, and rows are added until it is small.
See docs/internals/kernels.md.
"""

from dataclasses import dataclass
from math import ceil, inf, log, sqrt

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats
from spikefast._theory.edge import find_pole
from spikefast._theory.law import NoiseLaw, atoms, quadrature, quantiles
from spikefast._theory.tracy_widom import relative_scale

# Of the top eigenvalue's scatter: a tenth of the standard error of a 99% point from 10,000 draws.
TOLERANCE = 0.004
ROUGH_TOLERANCE = 0.04  # the error is mostly a shift, so this moves the mean gap by under 0.4%
FEWEST_INDIVIDUAL = 16
MOST_INDIVIDUAL = 2**22  # each takes 64 bytes in every Lanczos vector
FEWEST_IN_GROUP = 16  # the sums over a group are taken as normal
MOST_GROUPS = 4
LOG_OF_ZERO = -1500.0  # underflows in any unit
DEEPEST = 40.0  # no exponential draw goes so deep


@dataclass(frozen=True)
class Reduction:
    """How to draw one replicate's variances. A variance's depth is -log(cdf)."""

    n_samples: int
    n_features: int
    cut: float  # variances of less depth are drawn individually
    most_singles: int  # the most variances that a replicate draws individually
    log_unit: float
    depths: Floats  # a table for linear interpolation ...
    log_variances: Floats  # ... of log(variance) - log_unit
    log_cut_variance: float  # likewise; the rest are in units of this variance
    inverse_pole: float
    rest_mean: Floats  # of one variance's s, and its s^2 in each group
    rest_loadings: Floats  # lower triangular L, where L L' is their covariance
    group_size: NDArray[np.intc]
    scatter: float  # of the top eigenvalue given the variances, relative to its size


def reduce_law(
    law: NoiseLaw, n_samples: int, n_features: int, n_leading: int, tolerance: float = TOLERANCE
) -> Reduction:
    """The smallest plan whose error in the `n_leading` top eigenvalues is within tolerance."""
    levels = atoms(law)
    if levels is not None and len(levels[0]) == 1:
        return _white_plan(float(levels[0][0]), n_samples, n_features)
    n_top = FEWEST_INDIVIDUAL + 2 * n_leading
    while (plan := _plan(law, n_samples, n_features, n_leading, n_top, tolerance)) is None:
        n_top *= 2
        if n_top > MOST_INDIVIDUAL:
            raise ValueError(
                f"n_features is too large for this noise law: over {MOST_INDIVIDUAL:,} of the "
                "variances would have to be drawn singly"
            )
    return plan


def _white_plan(variance: float, n: int, d: int) -> Reduction:
    """The exact plan for equal variances: one group, and none drawn individually."""
    return Reduction(
        n_samples=n,
        n_features=d,
        cut=0.0,
        most_singles=0,
        log_unit=float(_log(variance)),
        depths=np.zeros(2),
        log_variances=np.zeros(2),
        log_cut_variance=0.0,
        inverse_pole=0.0,
        rest_mean=np.ones(2),
        rest_loadings=np.zeros((2, 2)),
        group_size=np.array([d], np.intc),
        scatter=relative_scale(n, d),
    )


def _plan(
    law: NoiseLaw, n: int, d: int, n_leading: int, n_top: int, tolerance: float
) -> Reduction | None:
    """A plan that draws about `n_top` variances, or None if no few groups can replace the rest."""
    is_exact = d <= n_top + 2 * FEWEST_IN_GROUP
    cut = DEEPEST if is_exact else -log(1 - n_top / d)
    depths, log_variances = _table(law, d, cut)
    typical_depths = -np.log1p(-(np.arange(d if is_exact else n_top) + 0.5) / d)
    typical = np.interp(typical_depths, depths, log_variances)
    log_unit = float(typical[0])
    log_cut_variance = float(log_variances[-1]) - log_unit
    top = np.exp(typical - log_unit)

    rest, weights = np.zeros(1), np.ones(1)  # in units of the variance at the cut
    if not is_exact and log_variances[-1] > LOG_OF_ZERO:
        rest, weights = quadrature(law, below=1 - n_top / d)
        rest = np.exp(_log(rest) - log_variances[-1])
    cut_variance = float(np.exp(log_cut_variance))
    counts = weights * (d - len(top))

    variances = np.concatenate([top, rest * cut_variance])
    multiplicity = np.concatenate([np.ones(len(top)), counts])
    pole = find_pole(variances, multiplicity / n)
    ratios = variances / (pole - variances)
    # The pole of a replicate strays by the Tracy-Widom window, and with the top variances.
    window = float(multiplicity @ (ratios**2 * (1 + ratios))) ** (-1 / 3)
    stray = max(window * n_leading ** (1 / 3), (1 - top[min(n_leading, len(top) - 1)]) / pole)
    bands = _bands(ratios[len(top) :] * stray, counts, tolerance / window * stray)
    if bands is None:
        return None

    inverse_pole = cut_variance / pole
    s = rest / (1 - rest * inverse_pole)
    terms = np.zeros((1 + len(bands), len(rest)))
    terms[0] = s
    for row, (band, _) in zip(terms[1:], bands, strict=True):
        row[band] = s[band] ** 2
    mean = terms @ weights
    # With A = QR, R'R = A'A is the covariance, singular or not.
    deviations = (terms - mean[:, None]) * np.sqrt(weights)
    padding = np.zeros((len(mean), len(mean)))  # so that R is square
    spread = np.concatenate([deviations.T, padding])
    return Reduction(
        n_samples=n,
        n_features=d,
        cut=inf if is_exact else cut,
        most_singles=d if is_exact else min(d, ceil(n_top + 7 * sqrt(n_top))),
        log_unit=log_unit,
        depths=depths,
        log_variances=log_variances - log_unit,
        log_cut_variance=log_cut_variance,
        inverse_pole=inverse_pole,
        rest_mean=mean,
        rest_loadings=np.ascontiguousarray(np.transpose(np.linalg.qr(spread, mode="r"))),
        group_size=np.array([size for _, size in bands], np.intc),
        scatter=min(1 / window / (n + float(multiplicity @ ratios)), 1.0),
    )


def _log(values: Floats | float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(values), LOG_OF_ZERO)


def _geometric(low: float, high: float, size: int) -> Floats:
    return low * (high / low) ** (np.arange(size) / (size - 1))


def _table(law: NoiseLaw, d: int, cut: float) -> tuple[Floats, Floats]:
    """Log variance against depth, from 0 to the cut."""
    if (levels := atoms(law)) is not None:
        values, weights = levels
        mass_below = np.append(np.cumsum(weights)[-2::-1], 0.0)  # each atom, from the largest
        ends = np.minimum(-_log(mass_below), cut)
        kept = int(np.searchsorted(ends, cut)) + 1
        steps = np.append(0.0, np.repeat(ends[:kept], 2)[:-1])
        return np.maximum(steps, 0.0), np.repeat(_log(values[::-1][:kept]), 2)
    # One replicate in a hundred has a depth under 0.01/d, so the table can be coarse there.
    shallow = _geometric(max(1e-7 / d, 1e-15), 0.01 / d, 25)[:-1]
    depths = np.concatenate([shallow, _geometric(0.01 / d, cut, 128)])
    log_variances = _log(quantiles(law, np.exp(-depths)))
    return np.append(0.0, depths), np.append(log_variances[0], log_variances)


def _bands(x: Floats, counts: Floats, tolerance: float) -> list[tuple[slice, int]] | None:
    """Split the ascending x into bands, each to be one group of the size given with it.

    x is stray t/(pole - t), so psi's terms go as sum(x^k). A group matches k = 2, and k = 3 but
    for the rounding of its size; the shift matches k = 1. The error is what is left of 3 and 4.
    """
    sums = np.zeros((4, len(x) + 1))
    np.cumsum([counts, counts * x**2, counts * x**3, counts * x**4], axis=1, out=sums[:, 1:])
    if sums[1, -1] < 0.1 * tolerance:
        return []

    def judge(between: Floats) -> tuple[Floats, Floats]:
        count, second, third, fourth = between
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.maximum(np.rint(second * (second / third) ** 2), 1)
            level = np.sqrt(second / size)
            error = abs(third - second * level) + abs(fourth - second * level**2)
        return size, np.where((count >= FEWEST_IN_GROUP) & (third > 0), error, inf)

    ends = [0, len(x)]
    while True:
        sizes, errors = judge(np.diff(sums[:, ends]))
        if errors.sum() <= tolerance:
            return [(slice(ends[i], ends[i + 1]), int(size)) for i, size in enumerate(sizes)]
        worst = int(np.argmax(errors))
        low, high = ends[worst], ends[worst + 1]
        inside = sums[:, low : high + 1]
        split = judge(inside - inside[:, :1])[1] + judge(inside[:, -1:] - inside)[1]
        if len(sizes) == MOST_GROUPS or not split.min() < errors[worst]:
            return None
        ends.insert(worst + 1, low + int(np.argmin(split)))
