cdef double top_tridiagonal_eigenvalue(
    int order, const double *diagonal, const double *off_squares,
    double low, double high, double tolerance,
) noexcept nogil
