from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "spikefast.h" nogil:
    enum:
        SF_LANES
        SF_CELL_BITS
        SF_FIRST_OCTAVE
        SF_CELLS

    ctypedef float sf_lanes[SF_LANES]

    ctypedef struct sf_stream:
        uint32_t state[4][SF_LANES]

    ctypedef struct sf_lanczos:
        int n_samples
        int n_singles
        int n_groups
        int steps
        const int *group_size
        sf_lanes *group_variance
        sf_lanes *variance
        sf_lanes *image
        sf_lanes *basis
        sf_lanes *diagonal
        sf_lanes *off_diagonal

    ctypedef struct sf_gene:
        int n_samples
        int n_blocks
        float base
        float unit
        const float *shares
        const float *lines
        const int *block_ends
        sf_lanes *nodes
        sf_lanes *weights

    ctypedef struct sf_rows:
        int n_rows
        const int64_t *starts
        const int *columns
        const float *values

    ctypedef struct sf_variant:
        const char *name
        void (*bits)(sf_stream *, uint32_t *) noexcept nogil
        void (*exponentials)(sf_stream *, sf_lanes *, int) noexcept nogil
        void (*normals)(sf_stream *, sf_lanes *, int) noexcept nogil
        void (*chis)(sf_stream *, float *, int) noexcept nogil
        void (*lanczos_start)(sf_lanczos *, sf_stream *) noexcept nogil
        void (*lanczos_step)(sf_lanczos *, sf_stream *) noexcept nogil
        int (*ritz_bracket)(const sf_lanczos *, int, float, float, float *, float *) noexcept nogil
        void (*nb_draw)(const sf_gene *, sf_stream *, sf_lanes *) noexcept nogil
        void (*nb_residuals)(const sf_gene *, sf_lanes *, sf_lanes *, size_t) noexcept nogil
        float (*median)(const float *, int) noexcept nogil
        void (*add_squares)(const float *, float, int, float *) noexcept nogil
        void (*add_dense_moments)(
            const void *, ptrdiff_t, int, ptrdiff_t, size_t, const double *, double *
        ) noexcept nogil
        void (*add_dense_times)(
            const float *, size_t, size_t, sf_lanes *, sf_lanes *
        ) noexcept nogil
        void (*add_dense_transposed_times)(
            const float *, size_t, size_t, sf_lanes *, sf_lanes *
        ) noexcept nogil
        void (*add_sparse_times)(const sf_rows *, sf_lanes *, sf_lanes *) noexcept nogil
        void (*add_sparse_transposed_times)(const sf_rows *, sf_lanes *, sf_lanes *) noexcept nogil

    size_t sf_basis_offset(size_t n_singles, size_t n_groups, size_t j)


cdef const sf_variant *loops() noexcept nogil
cdef void seed(sf_stream *stream, uint64_t key, uint64_t unit) noexcept nogil
cdef aligned_rows(size_t rows)
cdef sf_lanes *first_row(float[:, ::1] rows) noexcept nogil
