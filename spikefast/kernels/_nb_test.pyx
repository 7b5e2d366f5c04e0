"""The replicates of the negative-binomial test, sixteen at a time."""

from libc.stdint cimport uint64_t

from spikefast.kernels._nb_table cimport GeneTable
from spikefast.kernels._simd cimport (
    SF_LANES, aligned_rows, first_row, loops, seed, sf_lanes, sf_stream
)

import numpy as np

from spikefast._runtime.kernel_checks import check_nb_test
from spikefast._runtime.threads import checkpoint


cdef class Tester:
    """Holds one batch of residuals, by rank and then replicate. The first gives the medians."""

    cdef GeneTable table
    cdef int n, batch
    cdef size_t stride
    cdef float[:, ::1] counts, residuals
    cdef float[::1] medians
    cdef sf_stream stream

    def __init__(self, int n_samples, int n_sim):
        self.n = n_samples
        self.batch = min(n_sim, max(128, min(1024, 2**24 // n_samples // SF_LANES * SF_LANES)))
        self.stride = (self.batch // SF_LANES + 1) | 1  # odd, so that ranks share no cache set
        self.table = GeneTable(n_samples)
        self.counts = aligned_rows(n_samples)
        self.residuals = aligned_rows(n_samples * self.stride)
        self.medians = np.empty(n_samples, np.float32)

    cdef void start(
        self, double mean, double dispersion, uint64_t key, uint64_t gene
    ) noexcept nogil:
        seed(&self.stream, key, gene)
        self.table.prepare(mean, dispersion)

    cdef void simulate(self, int size) noexcept nogil:
        cdef sf_lanes *counts = first_row(self.counts)
        cdef sf_lanes *residuals = first_row(self.residuals)
        cdef int row
        for row in range((size + SF_LANES - 1) // SF_LANES):
            loops().nb_draw(&self.table.gene, &self.stream, counts)
            loops().nb_residuals(&self.table.gene, counts, residuals + row, self.stride)

    cdef void observe(self, const double[::1] ordered) noexcept nogil:
        """Refit the data just as a replicate, so that equal samples tie exactly."""
        cdef int i, lane
        for i in range(self.n):
            for lane in range(SF_LANES):
                self.counts[i, lane] = <float>(ordered[i] - self.table.base)
        loops().nb_residuals(
            &self.table.gene, first_row(self.counts), first_row(self.residuals), self.stride
        )

    cdef void measure(self, int size, bint takes_medians, float *distances) noexcept nogil:
        cdef sf_lanes *residuals = first_row(self.residuals)
        cdef int i
        for i in range(self.n):
            if takes_medians:
                self.medians[i] = loops().median(residuals[i * self.stride], size)
            loops().add_squares(residuals[i * self.stride], self.medians[i], size, distances)


def nb_distances(counts, means, dispersions, n_sim, key, genes, enough=0):
    """For each row of whole counts: its statistic D, and then those of `n_sim` replicates.

    Given `enough`, a row may end in zeros once it has 2 `enough` replicates, that many of them
    larger.
    """
    rows, means, dispersions, n_sim, key, genes, enough = check_nb_test(
        counts, means, dispersions, n_sim, key, genes, enough
    )
    result = simulate_distances(np.sort(rows), means, dispersions, n_sim, key, genes, enough)
    if not np.isfinite(result).all():
        raise ValueError("the counts are too far from their means for single precision")
    return result


cdef simulate_distances(
    const double[:, ::1] ordered, const double[::1] mean, const double[::1] dispersion,
    int n_sim, uint64_t key, const uint64_t[::1] unit, int enough,
):
    cdef Tester tester = Tester(ordered.shape[1], min(n_sim, 2 * enough or n_sim))
    result = np.zeros((ordered.shape[0], 1 + n_sim), np.float32)
    cdef float[:, ::1] distances = result
    cdef Py_ssize_t row, work = 0
    cdef int done, size, larger, i
    with nogil:
        for row in range(ordered.shape[0]):
            if not mean[row] > 0:
                continue
            tester.start(mean[row], dispersion[row], key, unit[row])
            done = larger = 0
            while done < n_sim and not (0 < enough <= larger and done >= 2 * enough):
                size = min(tester.batch, n_sim - done)
                tester.simulate(size)
                tester.measure(size, done == 0, &distances[row, 1 + done])
                if done == 0:
                    tester.observe(ordered[row])
                    tester.measure(1, False, &distances[row, 0])
                for i in range(1 + done, 1 + done + size):
                    larger += distances[row, i] >= distances[row, 0]
                done += size
                work += <Py_ssize_t>size * (tester.n + 16)
                if work > 2**24:
                    work = 0
                    with gil:
                        checkpoint()
    return result


def nb_replicates(int n_samples, double mean, double dispersion, int n_rows, uint64_t key):
    """Sorted counts as the test draws them, 16 n_rows samples in all, and their residuals."""
    cdef Tester tester = Tester(n_samples, 1)
    counts, residuals = np.empty((2, n_rows, SF_LANES, n_samples))
    tester.start(mean, dispersion, key, 0)
    for row in range(n_rows):
        tester.simulate(SF_LANES)
        counts[row] = np.asarray(tester.counts)[:n_samples].T
        residuals[row] = np.asarray(tester.residuals)[:n_samples * tester.stride:tester.stride].T
    return counts.reshape(-1, n_samples) + tester.table.base, residuals.reshape(-1, n_samples)
