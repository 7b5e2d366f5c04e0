"""The scan for the window in which each sample is furthest from the cohort."""

import numpy as np

from libc.math cimport fabs, sqrt


def scan_windows(
    const double[:, ::1] residuals,
    const double[:, ::1] weights,
    const double[::1] links,
    const Py_ssize_t[:, ::1] windows,
    const double[::1] gains,
    const double[::1] smallest,
    double cut,
    double kept,
):
    """See `reference._scan`. Samples lie side by side, so each loop is over a vector of them."""
    cdef Py_ssize_t m = residuals.shape[0], n = residuals.shape[1], i, j, _round
    cdef double[:, ::1] sums = np.zeros((m + 1, n)), spreads = np.zeros((m + 1, n))
    cdef double[:, ::1] ties = np.zeros((m + 1, n))
    cdef double[:, ::1] work = np.empty((2, n)), found = np.zeros((3, n))
    cdef double *z = &work[0, 0]
    cdef double *errors = &work[1, 0]
    cdef Py_ssize_t a, b, before, after
    cdef double left, right, scale, score

    with nogil:
        for j in range(m):
            before, after = max(j - 1, 0), min(j + 1, m - 1)
            left, right = links[j], links[j + 1]
            for i in range(n):
                sums[j + 1, i] = sums[j, i] + weights[j, i] * (
                    (1 + right * right) * residuals[j, i]
                    - left * residuals[before, i]
                    - right * residuals[after, i]
                )
                # ties[j + 1] is the term between bins j and j + 1, which a window's end leaves out.
                ties[j + 1, i] = 2 * right * weights[j, i] * weights[after, i]
                spreads[j + 1, i] = (
                    spreads[j, i] + (1 + right * right) * weights[j, i] ** 2 - ties[j + 1, i]
                )

        for j in range(windows.shape[0]):
            a, b = windows[j, 0], windows[j, 1]
            for i in range(n):
                errors[i] = 1 / sqrt(spreads[b, i] - spreads[a, i] + ties[b, i])
            for i in range(n):
                z[i] = (sums[b, i] - sums[a, i]) * errors[i]
            scale = 1
            for _round in range(3):
                scale = max(_capped_square(z, n, cut * cut * scale) / kept, 1)
                if scale == 1:
                    break
            scale = 1 / sqrt(scale)
            for i in range(n):
                score = max(-z[i], gains[j] * z[i]) * scale
                found[0, i] = max(found[0, i], score)
                if score > found[1, i] and fabs(z[i]) * errors[i] >= smallest[i]:
                    found[1, i], found[2, i] = score, j
    return np.asarray(found)


cdef inline double _capped_square(const double *z, Py_ssize_t n, double cap) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += min(z[i] * z[i], cap)
    return total / n
