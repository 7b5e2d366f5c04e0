"""Nearest neighbours by brute force, on so few rows at a time that they stay in cache."""

from _blas_int cimport blas_int
from libc.math cimport INFINITY
from scipy.linalg.cython_blas cimport dgemm

import numpy as np

cdef enum:
    ROOM = 16384  # distances
    FEWEST_ROWS = 12


def nearest(points, among, Py_ssize_t count):
    """For each point, the places of so many of the nearest others, and their squared distances."""
    # |a - b|^2 = |a|^2 - 2 a.b + |b|^2
    cdef const double[:, ::1] left = np.ascontiguousarray(points, float)
    cdef const double[:, ::1] right = np.ascontiguousarray(-2 * np.transpose(among), float)
    cdef const double[::1] lengths = np.einsum("ij,ij->i", among, among, dtype=float)
    cdef blas_int n = left.shape[0], depth = left.shape[1], width = right.shape[1]
    cdef blas_int most = max(ROOM // width, FEWEST_ROWS), start = 0, height
    found = np.zeros((n, count), np.intp), np.full((n, count), INFINITY)
    cdef Py_ssize_t[:, ::1] places = found[0]
    cdef double[:, ::1] kept = found[1], products = np.empty((most, width))
    cdef double one = 1, zero = 0, own
    cdef Py_ssize_t i, k
    with nogil:
        while start < n:
            height = min(most, n - start)
            dgemm(b"N", b"N", &width, &height, &depth, &one, <double *>&right[0, 0], &width,
                  <double *>&left[start, 0], &depth, &zero, &products[0, 0], &width)
            for i in range(start, start + height):
                keep_smallest(
                    &products[i - start, 0], &lengths[0], width, &kept[i, 0], &places[i, 0], count
                )
                own = 0
                for k in range(depth):
                    own += left[i, k] * left[i, k]
                for k in range(count):
                    kept[i, k] = max(kept[i, k] + own, 0)
            start += height
    return found


cdef inline void keep_smallest(
    const double *products, const double *lengths, Py_ssize_t width,
    double *kept, Py_ssize_t *places, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef double value, worst = INFINITY
    for j in range(width):
        value = products[j] + lengths[j]
        if value < worst:
            k = count - 1
            while k > 0 and kept[k - 1] > value:
                kept[k], places[k] = kept[k - 1], places[k - 1]
                k -= 1
            kept[k], places[k] = value, j
            worst = kept[count - 1]
