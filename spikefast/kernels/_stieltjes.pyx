"""The sample companion Stieltjes transform, s(u) = mean(1/(l - u)) over n eigenvalues.

The eigenvalues given are those that may be positive; zeros make up the rest of the n.
"""

from libc.math cimport INFINITY, NAN

import numpy as np

from spikefast._runtime.kernel_checks import (
    check_psi, check_roots, check_stieltjes, check_transform
)


def sample_stieltjes(eigenvalues, n_samples, points):
    """s at each point, which is infinite at an eigenvalue."""
    cdef const double[::1] values, u
    cdef int n
    values, n, u = check_stieltjes(eigenvalues, n_samples, points)
    result = np.empty(u.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i, k, n_zeros = n - values.shape[0]
    cdef double total
    with nogil:
        for k in range(u.shape[0]):
            total = n_zeros / (0 - u[k]) if n_zeros else 0
            for i in range(values.shape[0]):
                total += 1 / (values[i] - u[k])
            out[k] = total / n
    return check_transform(result)


def sample_psi(eigenvalues, n_samples, alphas, upper=True):
    """The u with s(u) = -1/alpha, over all the eigenvalues or else under the positive ones.

    It is NaN where that side has none: for alpha <= 0 on the upper side, and on the lower side for
    alpha = 0, or alpha > 0 unless some eigenvalues are zero and some are not.
    """
    cdef const double[::1] positive, alpha
    cdef int n
    cdef bint is_upper
    values, n, alpha, is_upper = check_psi(eigenvalues, n_samples, alphas, upper)
    positive = values
    result, exists = np.empty(alpha.shape[0]), np.ones(alpha.shape[0], bool)
    cdef double[::1] out = result
    cdef unsigned char[::1] has_root = exists.view(np.uint8)
    cdef Py_ssize_t k, rank = positive.shape[0]
    cdef double top = values.max(initial=0), least = values.min(initial=INFINITY)
    cdef double bottom = least if rank == n else 0
    with nogil:
        for k in range(alpha.shape[0]):
            if is_upper and alpha[k] > 0:
                out[k] = top + outer_offset(positive, n, top, alpha[k])
            elif not is_upper and alpha[k] < 0:
                out[k] = bottom + outer_offset(positive, n, bottom, alpha[k])
            elif not is_upper and alpha[k] > 0 and 0 < rank < n:
                out[k] = least - inner_offset(positive, n, least, alpha[k])
            else:
                out[k], has_root[k] = NAN, False
    check_roots(result[exists])
    return result


cdef double outer_offset(
    const double[::1] positive, int n, double pole, double alpha
) noexcept nogil:
    """Solve mean(alpha/(pole - l + offset)) = 1, beyond the outermost eigenvalue.

    Measuring from the pole keeps precision next to it. The mean's reciprocal is concave, so
    Newton's method moves straight to the root from alpha/n, where the pole's term alone is 1.
    """
    cdef double offset = alpha / n, term, total, squares, step
    cdef Py_ssize_t i, n_zeros = n - positive.shape[0]
    for _ in range(100):
        term = alpha / (pole + offset) if n_zeros else 0
        total, squares = n_zeros * term, n_zeros * term * term
        for i in range(positive.shape[0]):
            term = alpha / ((pole - positive[i]) + offset)
            total += term
            squares += term * term
        step = alpha * (total / n - 1) * (total / squares)
        offset += step
        if not step / offset > 1e-8:  # the next would be about 1e-16
            break
    return offset


cdef double inner_offset(
    const double[::1] positive, int n, double pole, double alpha
) noexcept nogil:
    """Solve mean(l/(l - u)) + u/alpha = 1 for u = pole - offset, between 0 and the least l.

    The left side is convex, so Newton's method moves straight to the root from pole/n.
    """
    cdef double offset = pole / n, distance, total, slope, step
    cdef Py_ssize_t i
    for _ in range(200):
        total = slope = 0
        for i in range(positive.shape[0]):
            distance = (positive[i] - pole) + offset
            total += positive[i] / distance
            slope += positive[i] / distance / distance
        step = (total / n + (pole - offset) / alpha - 1) / (slope / n + 1 / alpha)
        offset += step
        if not step > 1e-10 * offset:
            break
    return offset
