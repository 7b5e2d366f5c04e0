"""What the kernels need of BLAS and LAPACK. Callers see C order; Fortran order stays in here."""

from _blas_int cimport blas_int
from libc.float cimport DBL_MIN
from libc.math cimport NAN
from scipy.linalg.cython_blas cimport dgemm, dsyrk
from scipy.linalg.cython_lapack cimport dlarrk, dormtr, dstedc, dstein, dsterf, dsytrd

import numpy as np

cdef object BLAS_INT = np.dtype(f"i{sizeof(blas_int)}")


cdef double top_tridiagonal_eigenvalue(
    int order, const double *diagonal, const double *off_squares,
    double low, double high, double tolerance,
) noexcept nogil:
    """The largest eigenvalue, known to lie in [low, high], by bisection; NaN on failure."""
    cdef blas_int size = order, info
    cdef double least_pivot = DBL_MIN * max(1.0, high * high), value, error
    dlarrk(&size, &size, &low, &high, <double *>diagonal, <double *>off_squares,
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
    cdef blas_int height = bottom - top, width = right - left
    cdef blas_int depth = block.shape[1 if by_rows else 0], stride = block.shape[1]
    cdef blas_int order = gram.shape[0]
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


cdef check(blas_int info, str wanted):
    if info != 0:
        raise np.linalg.LinAlgError(f"LAPACK found no {wanted} (info = {info})")


cdef class Eigensystem:
    """All eigenvalues of a symmetric matrix, and as many eigenvectors as are later asked for.

    The matrix is reduced once, to Q T Q' with T tridiagonal. Only its lower triangle is read.
    """

    cdef readonly object values
    """Largest first."""
    cdef blas_int order
    cdef double[:, ::1] reflectors
    cdef double[::1] diagonal, off_diagonal, scales, ascending

    def __init__(self, matrix):
        cdef blas_int order = len(matrix), work_size = 32 * order, info
        # LAPACK squares the entries, so bring them near 1. A power of two costs no rounding.
        exponent = np.frexp(matrix.diagonal().max())[1].clip(-1000)
        self.reflectors = np.multiply(matrix, np.ldexp(1.0, -exponent), order="C")
        self.order = order
        self.diagonal, self.off_diagonal, self.scales, self.ascending = np.zeros((4, order))
        cdef double[::1] work = np.empty(work_size)
        with nogil:
            dsytrd(b"U", &order, &self.reflectors[0, 0], &order, &self.diagonal[0],
                   &self.off_diagonal[0], &self.scales[0], &work[0], &work_size, &info)
            if info == 0:
                self.ascending[:] = self.diagonal
                work[:order] = self.off_diagonal
                dsterf(&order, &self.ascending[0], &work[0], &info)
        check(info, "eigenvalues")
        self.values = np.ldexp(self.ascending, exponent)[::-1]

    def vectors(self, blas_int count):
        """The leading eigenvectors, in columns."""
        cdef blas_int order = self.order, work_size = 64 * count + 4160, info
        result = self.by_inverse_iteration(count) if 4 * count < order else None
        if result is None:
            result = self.by_divide_and_conquer()[order - count:]
        cdef double[:, ::1] rows = result
        cdef double[::1] work = np.empty(work_size)
        # dormtr borrows values of the reflectors while it runs, so the GIL is kept.
        dormtr(b"L", b"U", b"N", &order, &count, &self.reflectors[0, 0], &order, &self.scales[0],
               &rows[0, 0], &order, &work[0], &work_size, &info)
        check(info, "eigenvectors")
        return result[::-1].T

    cdef by_inverse_iteration(self, blas_int count):
        """T's last eigenvectors in rows, or None where repeated eigenvalues defeat the method."""
        cdef blas_int order = self.order, info
        result = np.empty((count, order))
        cdef double[:, ::1] rows = result
        cdef double[::1] work = np.empty(5 * order)
        cdef blas_int[::1] blocks = np.ones(order, BLAS_INT), ends = np.full(order, order, BLAS_INT)
        cdef blas_int[::1] spare = np.empty(order, BLAS_INT), failures = np.empty(count, BLAS_INT)
        with nogil:
            dstein(&order, &self.diagonal[0], &self.off_diagonal[0], &count,
                   &self.ascending[order - count], &blocks[0], &ends[0], &rows[0, 0], &order,
                   &work[0], &spare[0], &failures[0], &info)
        return result if info == 0 and np.isfinite(result).all() else None

    cdef by_divide_and_conquer(self):
        """All of T's eigenvectors, in rows."""
        cdef blas_int order = self.order, info
        cdef blas_int work_size = 1 + order * (order + 4), spare_size = 3 + 5 * order
        result = np.empty((order, order))
        cdef double[:, ::1] rows = result
        cdef double[::1] diagonal = self.diagonal.copy(), off_diagonal = self.off_diagonal.copy()
        cdef double[::1] work = np.empty(work_size)
        cdef blas_int[::1] spare = np.empty(spare_size, BLAS_INT)
        with nogil:
            dstedc(b"I", &order, &diagonal[0], &off_diagonal[0], &rows[0, 0], &order, &work[0],
                   &work_size, &spare[0], &spare_size, &info)
        check(info, "eigenvectors")
        return result
