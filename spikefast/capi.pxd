# spikefast for other Cython code: `from spikefast.capi cimport ...`.
# See docs/internals/backend.md.

from libc.stdint cimport uint64_t


# Fill `out` with top eigenvalues of n_samples x n_features noise from a law (Algorithm 1). It runs
# on the calling thread, and lets go of the GIL while it simulates.
cdef int top_eigenvalues(
    object law, int n_samples, int n_features, uint64_t key, double[::1] out
) except -1

# The maximum-likelihood negative-binomial dispersion of counts in ascending order. It takes the GIL
# only to raise ValueError, for counts that are out of order or that `nb_fit` would refuse.
cdef double nb_dispersion(const double[::1] sorted_counts) except -1 nogil
