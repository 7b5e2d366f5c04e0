"""The negative binomial's maximum-likelihood fit, in double precision.

csrc/nb_refit.h gives the equation, A = B, and solves it for the replicates.
"""

from libc.math cimport fabs, log, log1p

import numpy as np

from spikefast._runtime.kernel_checks import check_nb_counts


cdef double digamma_rest(double x) noexcept nogil:
    """log x - digamma(x) - 1/(2x), by recurrence up to where its asymptotic series is exact."""
    cdef double total = 0, p
    while x < 12:
        total += 0.5 / x + 0.5 / (x + 1) - log1p(1 / x)
        x += 1
    p = 1 / (x * x)
    return total + p * (1 / 12.0 - p * (1 / 120.0 - p * (1 / 252.0 - p * (1 / 240.0 - p / 132))))


cdef double score_ratio(const double[::1] counts, double mean, double excess) noexcept nogil:
    """B/A at variance = mean (1 + excess), summed over the distinct values of sorted counts."""
    cdef double r = mean / excess, rest = digamma_rest(r), a = 0, b = 0, y, e
    cdef Py_ssize_t i, start = 0, n = counts.shape[0]
    for i in range(1, n + 1):
        if i < n and counts[i] == counts[start]:
            continue
        y = counts[start]
        e = (y - mean) / (mean + r)
        if fabs(e) < 0.01:
            a += (i - start) * e * e * (
                0.5 - e * (1 / 3.0 - e * (0.25 - e * (0.2 - e * (1 / 6.0 - e / 7))))
            )
        else:
            a += (i - start) * (e - log((y + r) / (mean + r)))
        b += (i - start) * (0.5 * y / (y + r) / r + (rest - digamma_rest(y + r)))
        start = i
    return b / a


cdef double fitted_excess(const double[::1] counts, double mean, double variance) noexcept nogil:
    """The secant method on B/A = 1, inside a bracket. At no excess, B/A is mean/variance."""
    cdef double before = 0, miss_before = mean / variance - 1, low = 0, high = 1e300, miss, step
    cdef double excess = variance / mean - 1
    for _ in range(200):
        miss = score_ratio(counts, mean, excess) - 1
        if fabs(miss) < 1e-15:
            break
        low, high = (excess, high) if miss < 0 else (low, excess)
        step = -miss * (excess - before) / (miss - miss_before)
        if not low < excess + step < min(high, 100 * excess):
            step = min(0.5 * (low + high), 100 * excess) - excess
        before, miss_before, excess = excess, miss, excess + step
        if fabs(step) < 1e-8 * excess:
            break
    return excess


cdef double sorted_dispersion(const double[::1] counts) noexcept nogil:
    """Needs what `check_nb_counts` checks. A variance at most the mean gives dispersion 0."""
    cdef Py_ssize_t i, n = counts.shape[0]
    cdef double mean = 0, variance = 0
    for i in range(n):
        mean += counts[i]
    mean /= n
    for i in range(n):
        variance += (counts[i] - mean) * (counts[i] - mean) / n
    return fitted_excess(counts, mean, variance) / mean if variance > mean * (1 + 1e-12) else 0


def nb_fit(counts):
    """The mean and dispersion of each row."""
    ordered = np.sort(check_nb_counts(counts), axis=1)
    dispersions = np.empty(len(ordered))
    cdef const double[:, ::1] rows = ordered
    cdef double[::1] out = dispersions
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            out[i] = sorted_dispersion(rows[i])
    return ordered.mean(axis=1), dispersions
