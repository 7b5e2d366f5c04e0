"""The functions that capi.pxd offers to other Cython code."""

from spikefast.kernels._nb_fit cimport sorted_dispersion

import numpy as np

from spikefast._runtime.kernel_checks import LARGEST_COUNT, check_nb_counts
from spikefast.kernels import null_sampler

cdef double largest_count = LARGEST_COUNT


cdef int top_eigenvalues(
    object law, int n_samples, int n_features, uint64_t key, double[::1] out
) except -1:
    if out is None:
        raise TypeError("out must be an array, not None")
    np.asarray(out)[:] = null_sampler(law, n_samples, n_features)(len(out), key)[:, 0]
    return 0


cdef double nb_dispersion(const double[::1] sorted_counts) except -1 nogil:
    cdef Py_ssize_t i, n = 0 if sorted_counts is None else sorted_counts.shape[0]
    cdef bint is_valid = n > 0 and sorted_counts[0] >= 0 and sorted_counts[n - 1] <= largest_count
    for i in range(1, n):
        is_valid &= sorted_counts[i - 1] <= sorted_counts[i]  # false for NaN too
    if not is_valid:
        with gil:
            check_nb_counts([np.asarray(sorted_counts) if n else []])
            raise ValueError("counts must be in ascending order")
    return sorted_dispersion(sorted_counts)
