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

    def multiply(self, const double[::1] vector, double[::1] out, int first, int stop):
        """out[first:stop] = rows[first:stop] @ vector"""
        cdef int i
        cdef int64_t k, end
        cdef double even, odd
        with nogil:
            for i in range(first, stop):
                k, end, even, odd = self.starts[i], self.starts[i + 1], 0, 0
                while k + 1 < end:  # two sums, so that an addition need not wait for the last
                    even += self.data[k] * vector[self.indices[k]]
                    odd += self.data[k + 1] * vector[self.indices[k + 1]]
                    k += 2
                if k < end:
                    even += self.data[k] * vector[self.indices[k]]
                out[i] = even + odd

    def add_gram_rows(self, Rows transpose, int first, double[:, ::1] out):
        """Add the lower triangle of rows @ rows', from row `first` on, to `out`."""
        cdef int i, column
        cdef int64_t k, j, end
        cdef double value
        cdef double *row
        with nogil:
            for i in range(first, first + out.shape[0]):
                row = &out[i - first, 0]
                for k in range(self.starts[i], self.starts[i + 1]):
                    value, column = self.data[k], self.indices[k]
                    j, end = transpose.starts[column], transpose.starts[column + 1]
                    while j < end and transpose.indices[j] <= i:
                        row[transpose.indices[j]] += value * transpose.data[j]
                        j += 1
