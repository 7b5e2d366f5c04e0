"""The one wrapper over BLAS and LAPACK. Callers see C order; Fortran order stays in here."""

from libc.float cimport DBL_MIN
from libc.math cimport NAN
from scipy.linalg.cython_blas cimport dgemm, dsymv, dsyrk
from scipy.linalg.cython_lapack cimport dlarrk, dsterf, dsytrd

import numpy as np


cdef double top_tridiagonal_eigenvalue(
    int order, const double *diagonal, const double *off_squares,
    double low, double high, double tolerance,
) noexcept nogil:
    """The largest eigenvalue, known to lie in [low, high], by bisection; NaN on failure."""
    cdef int info
    cdef double least_pivot = DBL_MIN * max(1.0, high * high), value, error
    dlarrk(&order, &order, &low, &high, <double *>diagonal, <double *>off_squares,
           &least_pivot, &tolerance, &value, &error, &info)
    return value if info == 0 else NAN


def add_gram_tile(
    const double[:, ::1] block, bint by_rows, double[:, ::1] gram,
    int top, int bottom, int left, int right,
):
    """gram[top:bottom, left:right] += V[top:bottom] V[left:right]'.

    V is the block if `by_rows`, and else its transpose. A tile on the diagonal gets only its lower
    triangle.
    """
    cdef int height = bottom - top, width = right - left
    cdef int depth = block.shape[1 if by_rows else 0], stride = block.shape[1]
    cdef int order = gram.shape[0]
    cdef double one = 1
    cdef double *rows = <double *>(&block[top, 0] if by_rows else &block[0, top])
    cdef double *columns = <double *>(&block[left, 0] if by_rows else &block[0, left])
    cdef char *first = b"T"
    cdef char *second = b"N"
    if not by_rows:
        first, second = second, first
    with nogil:
        if top == left:
            dsyrk(b"U", first, &height, &depth, &one, rows, &stride, &one, &gram[top, left], &order)
        else:
            dgemm(first, second, &width, &height, &depth, &one, columns, &stride, rows, &stride,
                  &one, &gram[top, left], &order)


def symmetric_product(const double[:, ::1] lower, const double[::1] vector):
    """The symmetric matrix with this lower triangle, times the vector."""
    cdef int order = lower.shape[0], step = 1
    cdef double one = 1, zero = 0
    result = np.zeros(order)
    cdef double[::1] out = result
    with nogil:
        dsymv(b"U", &order, &one, <double *>&lower[0, 0], &order, <double *>&vector[0], &step,
              &zero, &out[0], &step)
    return result


def symmetric_eigenvalues(double[:, ::1] matrix):
    """Ascending eigenvalues from the lower triangle of a finite matrix, which is overwritten."""
    cdef int order = matrix.shape[0], work_size = 32 * order, info
    values = np.empty(order)
    cdef double[::1] diagonal = values, off_diagonal = np.empty(order)
    cdef double[::1] reflectors = np.empty(order), work = np.empty(work_size)
    with nogil:
        dsytrd(b"U", &order, &matrix[0, 0], &order, &diagonal[0], &off_diagonal[0],
               &reflectors[0], &work[0], &work_size, &info)
        if info == 0:
            dsterf(&order, &diagonal[0], &off_diagonal[0], &info)
    if info != 0:
        raise np.linalg.LinAlgError(f"LAPACK found no eigenvalues (info = {info})")
    return values
