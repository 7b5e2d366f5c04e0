"""The functions that capi.pxd offers to other Cython code."""

from spikefast.kernels._nb_fit cimport sorted_dispersion

from spikefast._theory.law import check_law
from spikefast.kernels import null_sampler


cdef int top_eigenvalues(
    object law, int n_samples, int n_features, uint64_t key, double[::1] out
) except -1:
    cdef double[:] drawn = null_sampler(check_law(law), n_samples, n_features)(len(out), key)[:, 0]
    out[:] = drawn
    return 0


cdef double nb_dispersion(const double[::1] sorted_counts) noexcept nogil:
    return sorted_dispersion(sorted_counts)
