"""Draws the noise variances of a row of replicates, as planned by `reduction.reduce_law`."""

from libc.math cimport exp, expf, sqrt
from libc.stdint cimport uint64_t

from spikefast.kernels._simd cimport aligned_rows, first_row, loops, seed

import numpy as np

# A variance under exp(-16) of the largest is lost in single precision, and would breed denormals.
cdef double NEGLIGIBLE = -16


cdef class Variances:
    def __init__(self, plan):
        self.n_features = plan.n_features
        self.most_singles = plan.most_singles
        self.n_groups = len(plan.group_size)
        self.cut = plan.cut
        self.log_unit = plan.log_unit
        self.log_cut_variance = plan.log_cut_variance
        self.inverse_pole = plan.inverse_pole
        self.depths = plan.depths
        self.log_variances = plan.log_variances
        self.rest_mean = plan.rest_mean
        self.rest_loadings = plan.rest_loadings
        self.group_size = plan.group_size
        self.noise = aligned_rows(self.most_singles + self.rest_mean.shape[0])

    def sample(self, int n_sim, uint64_t key):
        """Each replicate's singles (padded with zeros), group variances and shift."""
        cdef sf_stream stream
        cdef int row, n_rows = (n_sim + SF_LANES - 1) // SF_LANES
        drawn = aligned_rows(self.most_singles + self.n_groups)
        cdef sf_lanes *singles = first_row(drawn)
        result = np.empty((n_rows, SF_LANES, len(drawn)))
        for row in range(n_rows):
            drawn[:] = 0
            seed(&stream, key, row)
            self.draw(&stream, singles, singles + self.most_singles)
            result[row] = drawn.T
            result[row, :, len(drawn) - 1] = self.shift
            result[row] *= np.array(self.unit)[:, None]
        result = result.reshape(n_rows * SF_LANES, len(drawn))[:n_sim]
        *parts, shifts = np.split(result, [self.most_singles, len(drawn) - 1], axis=1)
        return *parts, shifts[:, 0]

    cdef void draw(self, sf_stream *stream, sf_lanes *singles, sf_lanes *groups) noexcept nogil:
        cdef int lane, i
        cdef int counts[SF_LANES]
        cdef double log_top
        cdef sf_lanes *noise = first_row(self.noise)
        loops().exponentials(stream, noise, self.most_singles)
        loops().normals(stream, noise + self.most_singles, self.rest_mean.shape[0])
        self.n_singles = 0
        for lane in range(SF_LANES):
            counts[lane] = self.draw_singles(lane, singles, &log_top)
            self.n_singles = max(self.n_singles, counts[lane])
            self.unit[lane] = exp(log_top + self.log_unit)
            self.draw_rest(
                lane, self.n_features - counts[lane], exp(self.log_cut_variance - log_top), groups
            )
        for lane in range(SF_LANES):
            for i in range(counts[lane], self.n_singles):
                singles[i][lane] = 0

    cdef int draw_singles(self, int lane, sf_lanes *singles, double *log_top) noexcept nogil:
        """The variances above the cut, largest first, and how many they are.

        A variance's depth, -log(cdf), is exponential. So the i-th smallest depth is the one before
        it plus an exponential over d - i (Renyi 1953).
        """
        cdef int i = 0, cell = 0, step
        cdef int last_cell = self.depths.shape[0] - 2
        cdef double depth = 0, share, log_variance
        log_top[0] = self.log_cut_variance
        while i < self.most_singles:
            depth += self.noise[i, lane] / (self.n_features - i)
            if depth >= self.cut:
                break
            step = 1
            while cell + step <= last_cell and self.depths[cell + step] <= depth:
                cell += step
                step *= 2
            while step > 1:
                step //= 2
                if cell + step <= last_cell and self.depths[cell + step] <= depth:
                    cell += step
            share = (depth - self.depths[cell]) / (self.depths[cell + 1] - self.depths[cell])
            log_variance = self.log_variances[cell] + share * (
                self.log_variances[cell + 1] - self.log_variances[cell]
            )
            if i == 0:
                log_top[0] = log_variance
            log_variance -= log_top[0]
            singles[i][lane] = expf(<float>log_variance) if log_variance > NEGLIGIBLE else 0
            i += 1
        return i

    cdef void draw_rest(self, int lane, int count, double scale, sf_lanes *groups) noexcept nogil:
        """Fold `count` variances under the cut into the groups and a shift.

        With s = t/(1 - t/pole), their sum of s and each group's sum of s^2 are normal by the
        central limit theorem. A group takes the variance that matches its sum of s^2, and the
        shift makes up the sum of s.
        """
        cdef int i, k
        cdef double total, s, variance, root = sqrt(count)
        for i in range(1 + self.n_groups):
            total = count * self.rest_mean[i]
            for k in range(i + 1):
                total += root * self.rest_loadings[i, k] * self.noise[self.most_singles + k, lane]
            total = max(total, 0.0)
            if i == 0:
                self.shift[lane] = scale * total
                continue
            s = sqrt(total / self.group_size[i - 1])
            variance = scale * s / (1 + s * self.inverse_pole)
            groups[i - 1][lane] = <float>variance if variance > 1e-7 else 0
            self.shift[lane] -= scale * s * self.group_size[i - 1]
