"""Loops over the rows of a `Chunk`. A sparse one must be canonical."""

from libc.math cimport fabs
from libc.stdint cimport int64_t

from spikefast.kernels._simd cimport SF_LANES, aligned_rows, first_row, loops, sf_rows

ctypedef fused real:
    float
    double


def add_moments(chunk, const double[::1] origin, double[:, ::1] sums):
    """To each column's row of `sums`, add its stored cells' x - origin, its square, and its size.

    The fourth sum counts the cells that are not 0. Those that are 0 add to none.
    """
    cdef const double[::1] cells = chunk.cells
    cdef const int64_t[::1] starts = chunk.starts
    cdef const int[::1] columns = chunk.columns
    cdef bint is_dense = chunk.columns is None
    cdef Py_ssize_t i, k, j
    cdef double is_filled, step
    cdef double *own
    with nogil:
        for i in range(starts.shape[0] - 1):
            for k in range(starts[i], starts[i + 1]):
                j = k - starts[i] if is_dense else columns[k]
                is_filled = cells[k] != 0
                step = (cells[k] - origin[j]) * is_filled
                own = &sums[j, 0]
                own[0] += step
                own[1] += step * step
                own[2] += fabs(step)
                own[3] += is_filled


def shift_and_scale(chunk, const double[::1] origin, const double[::1] scales, real[::1] out):
    """out = (cell - origin) scale, with each column's own."""
    cdef const double[::1] cells = chunk.cells
    cdef const int64_t[::1] starts = chunk.starts
    cdef const int[::1] columns = chunk.columns
    cdef bint is_dense = chunk.columns is None
    cdef Py_ssize_t i, k, j
    with nogil:
        if is_dense:
            for i in range(starts.shape[0] - 1):
                k = starts[i]
                for j in range(starts[i + 1] - k):
                    out[k + j] = <real>((cells[k + j] - origin[j]) * scales[j])
        else:
            for k in range(cells.shape[0]):
                out[k] = <real>((cells[k] - origin[columns[k]]) * scales[columns[k]])


def empty_lanes(Py_ssize_t rows):
    """Room for SF_LANES vectors in single precision, with each row on a cache line."""
    return aligned_rows(rows)[:rows]


cdef sf_rows rows_of(chunk) except *:
    cdef const float[::1] values = chunk.cells
    cdef const int[::1] columns = chunk.columns
    cdef const int64_t[::1] starts = chunk.starts
    if len(values) == 0:
        return sf_rows(len(starts) - 1, &starts[0], NULL, NULL)
    return sf_rows(len(starts) - 1, &starts[0], &columns[0], &values[0])


cdef bint fits_lanes(chunk, vectors):
    return chunk.columns is not None and vectors.itemsize == 4 and vectors.shape[1] == SF_LANES


def add_times(chunk, vectors, out):
    """out += chunk @ vectors"""
    if not fits_lanes(chunk, vectors):
        out += chunk.as_matrix() @ vectors
        return
    cdef sf_rows rows = rows_of(chunk)
    cdef float[:, ::1] x = vectors, y = out
    with nogil:
        loops().add_sparse_times(&rows, first_row(x), first_row(y))


def add_transposed_times(chunk, vectors, out):
    """out += chunk' @ vectors"""
    if not fits_lanes(chunk, vectors):
        out += chunk.as_matrix().T @ vectors
        return
    cdef sf_rows rows = rows_of(chunk)
    cdef float[:, ::1] x = vectors, y = out
    with nogil:
        loops().add_sparse_transposed_times(&rows, first_row(x), first_row(y))


def add_gram_band(chunk, int first, double[:, ::1] out):
    """Add the lower triangle of a sparse chunk' chunk, from its row `first` on, to `out`."""
    cdef const double[::1] cells = chunk.cells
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
                factor, row = cells[k], &out[columns[k] - first, 0]
                for other in range(starts[i], k + 1):
                    row[columns[other]] += factor * cells[other]
