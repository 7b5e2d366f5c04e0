cdef double sorted_dispersion(const double[::1] counts) noexcept nogil
