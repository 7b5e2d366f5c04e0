"""Loops over compressed sparse rows."""

from libc.stdint cimport int64_t

import numpy as np


cdef class Rows:
    """The rows of a CSR matrix, or the columns of a CSC one. It must be canonical."""

    cdef const double[::1] data
    cdef const int[::1] indices
    cdef const int64_t[::1] starts

    def __init__(self, matrix):
        self.data = np.ascontiguousarray(matrix.data, float)
        self.indices = np.ascontiguousarray(matrix.indices, np.intc)
        self.starts = np.ascontiguousarray(matrix.indptr, np.int64)

    cdef inline double dot(self, int i, const double *vector) noexcept nogil:
        """Four sums, so that an addition need not wait for the last."""
        cdef int64_t k = self.starts[i], end = self.starts[i + 1]
        cdef double a = 0, b = 0, c = 0, d = 0
        while k + 3 < end:
            a += self.data[k] * vector[self.indices[k]]
            b += self.data[k + 1] * vector[self.indices[k + 1]]
            c += self.data[k + 2] * vector[self.indices[k + 2]]
            d += self.data[k + 3] * vector[self.indices[k + 3]]
            k += 4
        for k in range(k, end):
            a += self.data[k] * vector[self.indices[k]]
        return (a + b) + (c + d)

    cdef inline void add(
        self, int64_t first, int64_t stop, double factor, double *out
    ) noexcept nogil:
        """Add a multiple of some entries of one row to a dense vector."""
        cdef const double *data = &self.data[0] if first < stop else NULL
        cdef const int *indices = &self.indices[0] if first < stop else NULL
        cdef int64_t k = first
        while k + 3 < stop:
            out[indices[k]] += factor * data[k]
            out[indices[k + 1]] += factor * data[k + 1]
            out[indices[k + 2]] += factor * data[k + 2]
            out[indices[k + 3]] += factor * data[k + 3]
            k += 4
        for k in range(k, stop):
            out[indices[k]] += factor * data[k]

    def times(self, const double[::1] vector):
        """rows @ vector"""
        result = np.empty(self.starts.shape[0] - 1)
        cdef double[::1] out = result
        cdef int i
        with nogil:
            for i in range(out.shape[0]):
                out[i] = self.dot(i, &vector[0])
        return result

    def add_square_times(self, const double[::1] vector, int first, int stop, double[::1] out):
        """out += R'R vector, for R = rows[first:stop], in one pass over memory."""
        cdef int i
        with nogil:
            for i in range(first, stop):
                self.add(self.starts[i], self.starts[i + 1], self.dot(i, &vector[0]), &out[0])

    def add_square_band(self, int first, double[:, ::1] out):
        """Add the lower triangle of rows' rows, from its row `first` on, to `out`."""
        cdef int i, stop = first + out.shape[0]
        cdef int64_t k, low, high
        with nogil:
            for i in range(self.starts.shape[0] - 1):
                low, high = self.starts[i], self.starts[i + 1]
                while low < high:  # find the first entry in the band
                    k = (low + high) // 2
                    if self.indices[k] < first:
                        low = k + 1
                    else:
                        high = k
                for k in range(low, self.starts[i + 1]):
                    if self.indices[k] >= stop:
                        break
                    self.add(self.starts[i], k + 1, self.data[k], &out[self.indices[k] - first, 0])
