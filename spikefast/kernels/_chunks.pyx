"""Loops over the rows of a `Chunk`. A sparse one must be canonical.

The loops that make a first pass over dense values take an array instead, so that they can read a
block of the user's own. Each of its rows must be contiguous.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t

import numpy as np

from spikefast.kernels._simd cimport SF_LANES, aligned_rows, first_row, loops, sf_lanes, sf_rows

ctypedef fused real:
    float
    double

ctypedef fused given:
    float
    double


def add_moments(chunk, const double[::1] origin, double[:, ::1] sums):
    """To each column's row of `sums`, add its stored values' x - origin, its square, and its size.

    The fourth sum counts the values that are not 0. Those that are 0 add to none.
    """
    if isinstance(chunk, np.ndarray):
        np.add(sums, _dense_moments(chunk, origin).T, out=np.asarray(sums))
        return
    cdef const double[::1] values = chunk.values
    cdef const int[::1] columns = chunk.columns
    cdef Py_ssize_t k
    cdef double is_filled, step
    cdef double *own
    with nogil:
        for k in range(values.shape[0]):
            is_filled = values[k] != 0
            step = (values[k] - origin[columns[k]]) * is_filled
            own = &sums[columns[k], 0]
            own[0] += step
            own[1] += step * step
            own[2] += fabs(step)
            own[3] += is_filled


def _dense_moments(const given[:, :] block, const double[::1] origin):
    result = np.zeros((4, block.shape[1]))
    cdef double[:, ::1] sums = result
    with nogil:
        loops().add_dense_moments(
            &block[0, 0], block.strides[0], given is float, block.shape[0], block.shape[1],
            &origin[0], &sums[0, 0],
        )
    return result


def shift_and_scale(chunk, origin, scales, out):
    """out = (value - origin) scale, with each column's own."""
    if isinstance(chunk, np.ndarray):
        _shift_dense(chunk, origin, scales, out)
    else:
        _shift_sparse(chunk.values, chunk.columns, origin, scales, out)


def _shift_dense(
    const given[:, :] block, const double[::1] origin, const double[::1] scales, real[::1] out
):
    cdef const given *row
    cdef Py_ssize_t i, j, width = block.shape[1]
    with nogil:
        for i in range(block.shape[0]):
            row = &block[i, 0]
            for j in range(width):
                out[i * width + j] = <real>((row[j] - origin[j]) * scales[j])


def _shift_sparse(
    const double[::1] values,
    const int[::1] columns,
    const double[::1] origin,
    const double[::1] scales,
    real[::1] out,
):
    cdef Py_ssize_t k
    with nogil:
        for k in range(values.shape[0]):
            out[k] = <real>((values[k] - origin[columns[k]]) * scales[columns[k]])


def add_row_squares(chunk, factors, out):
    """To each row's `out`, add the sum of its squared values times their columns' factors."""
    if chunk.columns is None:
        _dense_squares(chunk.as_matrix(), factors, out)
    else:
        _sparse_squares(chunk.values, chunk.starts, chunk.columns, factors, out)


def _dense_squares(const given[:, ::1] block, const double[::1] factors, double[:] out):
    cdef Py_ssize_t i, j, k, width = block.shape[1], whole = width - width % 8
    cdef double sums[8]  # so that no addition waits for the last
    with nogil:
        for i in range(block.shape[0]):
            for k in range(8):
                sums[k] = 0
            for j in range(0, whole, 8):
                for k in range(8):
                    sums[k] += factors[j + k] * block[i, j + k] * block[i, j + k]
            for j in range(whole, width):
                sums[0] += factors[j] * block[i, j] * block[i, j]
            for k in range(8):
                out[i] += sums[k]


def _sparse_squares(
    const given[::1] values,
    const int64_t[::1] starts,
    const int[::1] columns,
    const double[::1] factors,
    double[:] out,
):
    cdef Py_ssize_t i, k
    cdef double total
    with nogil:
        for i in range(out.shape[0]):
            total = 0
            for k in range(starts[i], starts[i + 1]):
                total += factors[columns[k]] * values[k] * values[k]
            out[i] += total


def add_group_sums(
    chunk, const Py_ssize_t[::1] groups, const double[::1] weights, double[:, ::1] out
):
    """Add each row, times its weight, to its group's row of `out`. It is in single precision."""
    cdef const float[::1] values = chunk.values
    cdef const int64_t[::1] starts = chunk.starts
    cdef const int[::1] columns = chunk.columns
    cdef bint is_dense = chunk.columns is None
    cdef const Py_ssize_t[::1] order = np.argsort(groups, kind="stable")  # to stay in cache
    cdef Py_ssize_t place, i, k
    cdef double *sums
    cdef double weight
    with nogil:
        for place in range(order.shape[0]):
            i = order[place]
            sums, weight = &out[groups[i], 0], weights[i]
            if is_dense:
                for k in range(out.shape[1]):
                    sums[k] += weight * values[starts[i] + k]
            else:
                for k in range(starts[i], starts[i + 1]):
                    sums[columns[k]] += weight * values[k]


def empty_lanes(Py_ssize_t rows):
    """Room for SF_LANES vectors in single precision, with each row on a cache line."""
    return aligned_rows(rows)[:rows]


cdef sf_rows rows_of(chunk) except *:
    cdef const float[::1] values = chunk.values
    cdef const int[::1] columns = chunk.columns
    cdef const int64_t[::1] starts = chunk.starts
    if len(values) == 0:
        return sf_rows(len(starts) - 1, &starts[0], NULL, NULL)
    return sf_rows(len(starts) - 1, &starts[0], &columns[0], &values[0])


cdef bint fits_lanes(chunk, vectors):
    return chunk.values.itemsize == vectors.itemsize == 4 and vectors.shape[1] == SF_LANES


cdef add_lanes(chunk, bint is_transposed, sf_lanes *x, sf_lanes *out):
    cdef const float[::1] values = chunk.values
    cdef size_t height = chunk.height, width = chunk.width
    cdef sf_rows rows
    if chunk.columns is None:
        dense = loops().add_dense_transposed_times if is_transposed else loops().add_dense_times
        with nogil:
            dense(&values[0], height, width, x, out)
    else:
        rows = rows_of(chunk)
        sparse = loops().add_sparse_transposed_times if is_transposed else loops().add_sparse_times
        with nogil:
            sparse(&rows, x, out)


def add_times(chunk, vectors, out):
    """out += chunk @ vectors"""
    if fits_lanes(chunk, vectors):
        add_lanes(chunk, False, first_row(vectors), first_row(out))
    else:
        out += chunk.as_matrix() @ vectors


def add_transposed_times(chunk, vectors, out):
    """out += chunk' @ vectors"""
    if fits_lanes(chunk, vectors):
        add_lanes(chunk, True, first_row(vectors), first_row(out))
    else:
        out += chunk.as_matrix().T @ vectors


def add_gram_band(chunk, int first, double[:, ::1] out):
    """Add the lower triangle of a sparse chunk' chunk, from its row `first` on, to `out`."""
    cdef const double[::1] values = chunk.values
    cdef const int64_t[::1] starts = chunk.starts
    cdef const int[::1] columns = chunk.columns
    cdef int stop = first + out.shape[0]
    cdef int64_t i, k, other, low, high
    cdef double factor
    cdef double *row
    with nogil:
        for i in range(starts.shape[0] - 1):
            low, high = starts[i], starts[i + 1]
            while low < high:  # find the first entry in the band
                k = (low + high) // 2
                if columns[k] < first:
                    low = k + 1
                else:
                    high = k
            for k in range(low, starts[i + 1]):
                if columns[k] >= stop:
                    break
                factor, row = values[k], &out[columns[k] - first, 0]
                for other in range(starts[i], k + 1):
                    row[columns[other]] += factor * values[other]
