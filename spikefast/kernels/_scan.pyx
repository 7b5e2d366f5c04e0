"""The scan for the window in which each sample is furthest from the cohort."""

import numpy as np

from libc.math cimport sqrt


cdef extern from "scan.h" nogil:
    void sf_window_z(
        const double *, const double *, const double *, const double *, size_t, double *, double *
    )
    double sf_capped_square(const double *, size_t, double)
    void sf_keep_best(const double *, const double *, double, size_t, double, double, double *)


def scan_windows(
    const double[:, ::1] residuals,
    const double[:, ::1] weights,
    const double[::1] links,
    const Py_ssize_t[:, ::1] windows,
    double smallest,
    double cut,
    double kept,
):
    """See `reference._scan`. Samples lie side by side, so each loop is over a vector of them."""
    cdef Py_ssize_t m = residuals.shape[0], n = residuals.shape[1], i, j, _round
    cdef double[:, ::1] sums = np.zeros((m + 1, n)), spreads = np.zeros((m + 1, n))
    cdef double[:, ::1] closed = np.zeros((m + 1, n))
    cdef double[:, ::1] work = np.empty((2, n)), found = np.zeros((3, n))
    cdef double *z = &work[0, 0]
    cdef double *errors = &work[1, 0]
    cdef Py_ssize_t a, b, before, after
    cdef double left, right, scale

    with nogil:
        for j in range(m):
            before, after = max(j - 1, 0), min(j + 1, m - 1)
            left, right = links[j], links[j + 1]
            for i in range(n):
                sums[j + 1, i] = sums[j, i] + weights[j, i] * (
                    (1 + left * right) * residuals[j, i]
                    - left * residuals[before, i]
                    - right * residuals[after, i]
                )
                # A window that ends at this bin leaves out the term between it and the next.
                closed[j + 1, i] = spreads[j, i] + (1 + left * right) * weights[j, i] ** 2
                spreads[j + 1, i] = closed[j + 1, i] - 2 * right * weights[j, i] * weights[after, i]

        for j in range(windows.shape[0]):
            a, b = windows[j, 0], windows[j, 1]
            sf_window_z(&sums[a, 0], &sums[b, 0], &spreads[a, 0], &closed[b, 0], n, z, errors)
            scale = 1
            for _round in range(3):
                scale = max(sf_capped_square(z, n, cut * cut * scale) / kept, 1)
                if scale == 1:
                    break
            scale = 1 / sqrt(scale)
            sf_keep_best(z, errors, smallest, n, scale, j, &found[0, 0])
    return np.asarray(found)
