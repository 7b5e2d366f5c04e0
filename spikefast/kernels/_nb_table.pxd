from spikefast.kernels._simd cimport sf_gene


cdef class GeneTable:
    cdef sf_gene gene
    cdef double base
    cdef double[::1] survival_at_cell, knots, survival
    cdef float[::1] shares, lines
    cdef int[::1] block_ends
    cdef float[:, ::1] nodes

    cdef void prepare(self, double mean, double dispersion) noexcept nogil
    cdef int march(self, double mean, double dispersion) noexcept nogil
    cdef void draw_lines(self, int n_knots) noexcept nogil
    cdef void cut_blocks(self, int n_knots, double dispersion) noexcept nogil
