from spikefast.kernels._simd cimport SF_LANES, sf_lanes, sf_stream


cdef class Variances:
    # The plan: see reduction.Reduction.
    cdef int n_features, most_singles, n_groups
    cdef double cut, log_unit, log_cut_variance, inverse_pole
    cdef const double[::1] depths, log_variances, rest_mean
    cdef const double[:, ::1] rest_loadings
    cdef const int[::1] group_size
    cdef float[:, ::1] noise

    # The last draw. Each lane is in a unit of its own: its largest variance.
    cdef int n_singles
    cdef double unit[SF_LANES]
    cdef double shift[SF_LANES]

    cdef void draw(self, sf_stream *stream, sf_lanes *singles, sf_lanes *groups) noexcept nogil
    cdef int draw_singles(self, int lane, sf_lanes *singles, double *log_top) noexcept nogil
    cdef void draw_rest(self, int lane, int count, double scale, sf_lanes *groups) noexcept nogil
