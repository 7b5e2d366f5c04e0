"""Nearest neighbours by brute force, on so few rows at a time that they stay in cache."""

from _blas_int cimport blas_int
from cython cimport floating
from libc.math cimport INFINITY
from scipy.linalg.cython_blas cimport dgemm, sgemm

import numpy as np

cdef enum:
    ROOM = 16384  # distances
    FEWEST_ROWS = 12
    RUN = 32  # distances that are passed over together if none of them is near enough


def nearest(points, among, Py_ssize_t count):
    """For each point, the places of so many of the nearest others, and their squared distances.

    They are found in single precision if the points are. It is quickest if the nearest come first.
    """
    # |a - b|^2 = |a|^2 - 2 a.b + |b|^2
    dtype = np.float32 if points.dtype == np.float32 else float
    left = np.ascontiguousarray(points, dtype)
    among = np.asarray(among, dtype)
    right = np.ascontiguousarray(-2 * among.T)
    places = np.zeros((len(left), count), np.intp)
    squares = np.full((len(left), count), INFINITY, dtype)
    _search(left, right, np.einsum("ij,ij->i", among, among), squares, places)
    squares += np.einsum("ij,ij->i", left, left)[:, None]
    return places, squares.clip(min=0)


def _search(
    const floating[:, ::1] left,
    floating[:, ::1] right,
    floating[::1] lengths,
    floating[:, ::1] kept,
    Py_ssize_t[:, ::1] places,
):
    """Keep the smallest of each row of left @ right + lengths."""
    cdef blas_int n = left.shape[0], depth = left.shape[1], width = right.shape[1]
    cdef blas_int most = max(ROOM // width, FEWEST_ROWS), start = 0, height
    cdef floating[:, ::1] products = np.empty((most, width), np.asarray(left).dtype)
    cdef floating one = 1, zero = 0
    cdef Py_ssize_t i
    with nogil:
        while start < n:
            height = min(most, n - start)
            if floating is float:
                sgemm(b"N", b"N", &width, &height, &depth, &one, &right[0, 0], &width,
                      <float *>&left[start, 0], &depth, &zero, &products[0, 0], &width)
            else:
                dgemm(b"N", b"N", &width, &height, &depth, &one, &right[0, 0], &width,
                      <double *>&left[start, 0], &depth, &zero, &products[0, 0], &width)
            for i in range(height):
                keep_smallest(
                    &products[i, 0], &lengths[0], width,
                    &kept[start + i, 0], &places[start + i, 0], kept.shape[1],
                )
            start += height


cdef inline void keep_smallest(
    const floating *products, const floating *lengths, Py_ssize_t width,
    floating *kept, Py_ssize_t *places, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t first = 0, j, k
    cdef floating value, worst = INFINITY
    cdef int is_near
    while first < width:
        is_near = first + RUN > width
        if not is_near:
            for j in range(RUN):  # a loop with no branch becomes vector instructions
                is_near |= products[first + j] + lengths[first + j] < worst
        if is_near:
            for j in range(first, min(first + RUN, width)):
                value = products[j] + lengths[j]
                if value < worst:
                    k = count - 1
                    while k > 0 and kept[k - 1] > value:
                        kept[k], places[k] = kept[k - 1], places[k - 1]
                        k -= 1
                    kept[k], places[k] = value, j
                    worst = kept[count - 1]
        first += RUN
