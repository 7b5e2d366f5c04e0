"""Prepares one gene's fitted law for the loops in csrc/nb_draw.h and csrc/nb_refit.h."""

from libc.math cimport floor, log, pow, sqrt

from spikefast.kernels._simd cimport (
    SF_CELL_BITS, SF_CELLS, SF_FIRST_OCTAVE, aligned_rows, first_row
)

import numpy as np

cdef enum:
    MOST_KNOTS = 4096  # about 1500 are reached, at the largest means and dispersions
    MOST_BLOCKS = 160
    KNOTS_PER_SCALE = 24


def cell_edges():
    octave, step = np.divmod(np.arange(SF_CELLS + 1), 1 << SF_CELL_BITS)
    return np.ldexp(1 + step / (1 << SF_CELL_BITS), octave + SF_FIRST_OCTAVE)


cdef const double[::1] EDGES = cell_edges()


cdef class GeneTable:
    def __init__(self, int n_samples):
        self.survival_at_cell = np.exp(-np.asarray(EDGES))
        self.knots, self.survival = np.empty((2, MOST_KNOTS + 1))
        self.lines = np.empty(2 * SF_CELLS, np.float32)
        self.block_ends = np.empty(MOST_BLOCKS, np.intc)
        self.nodes = aligned_rows(4 * MOST_BLOCKS + 2)
        self.gene.n_samples = n_samples
        self.shares = (1 / np.arange(n_samples, 0, -1)).astype(np.float32)
        self.gene.shares = &self.shares[0]
        self.gene.lines = &self.lines[0]
        self.gene.block_ends = &self.block_ends[0]
        self.gene.nodes = first_row(self.nodes)
        self.gene.weights = self.gene.nodes + 2 * MOST_BLOCKS + 1

    cdef void prepare(self, double mean, double dispersion) noexcept nogil:
        cdef int n_knots = self.march(mean, dispersion)
        self.gene.base = <float>self.base
        self.gene.unit = <float>sqrt(mean * (1 + mean * dispersion))
        self.draw_lines(n_knots)
        self.cut_blocks(n_knots, dispersion)

    cdef int march(self, double mean, double dispersion) noexcept nogil:
        """Tabulate survival[j] = P(y >= base + knots[j]), and return the index of the last knot.

        It follows p(k + 1)/p(k) = mean (1 + k phi)/((1 + mean phi) (k + 1)). The steps are 1, and
        so exact, until the law is smooth over many counts; then they are a small part of its scale.
        """
        cdef double deviation = sqrt(mean * (1 + mean * dispersion))
        cdef double longest = max(deviation, mean * dispersion) / KNOTS_PER_SCALE
        cdef double factor = mean / (1 + mean * dispersion)
        cdef double k, height = 1, width = 1, next_width, between, ratio, total = 0
        cdef int j = 0, last
        # Seven deviations down, by Wilson and Hilferty's cube.
        k = self.base = floor(mean * max(0.0, 1 - 7 * deviation / (3 * mean)) ** 3)
        width = max(1.0, floor(min(k / KNOTS_PER_SCALE, longest)))
        while j < MOST_KNOTS and (k <= mean or height * width > 1e-14 * total):
            self.knots[j] = k - self.base
            self.survival[j] = height * width
            total += height * width
            next_width = max(1.0, floor(min((k + width) / KNOTS_PER_SCALE, longest)))
            between = k + (3 * width + next_width) / 4 - 1  # halfway from this middle to the next
            ratio = factor * (1 + between * dispersion) / (between + 1)
            height *= ratio if next_width == 1 else pow(ratio, (width + next_width) / 2)
            k, width, j = k + width, next_width, j + 1
        last = j
        self.knots[last], self.survival[last] = k - self.base, 0
        for j in range(last - 1, -1, -1):
            self.survival[j] = self.survival[j + 1] + self.survival[j] / total
        return last

    cdef void draw_lines(self, int n_knots) noexcept nogil:
        """In each cell, the line whose floor is the count: the quantile function, smoothed."""
        cdef int cell, j = 0, j_before = 0
        cdef double share, within, here, before = 0, crossing
        for cell in range(SF_CELLS + 1):
            share = self.survival_at_cell[cell]
            while j < n_knots - 1 and self.survival[j + 1] >= share:
                j += 1
            within = (self.survival[j] - share) / (self.survival[j] - self.survival[j + 1])
            # The margin keeps a value just under a whole count from rounding up to it.
            here = self.knots[j] + within * (self.knots[j + 1] - self.knots[j] - 1e-4)
            if cell > 0:
                self.lines[2 * cell - 2] = <float>before
                self.lines[2 * cell - 1] = <float>(here - before)
                if self.knots[j] - self.knots[j_before] == 1:  # just one step: place it exactly
                    crossing = -log(self.survival[j]) - EDGES[cell - 1]
                    crossing /= EDGES[cell] - EDGES[cell - 1]
                    self.lines[2 * cell - 2] = <float>(self.knots[j] - 0.5 * crossing)
                    self.lines[2 * cell - 1] = 0.5
            before, j_before = here, j

    cdef void cut_blocks(self, int n_knots, double dispersion) noexcept nogil:
        """Blocks of ranks over which y + 1/phi should at most double, and short at the ends."""
        cdef int n = self.gene.n_samples, start = 0, end, j = 0, count = 0
        cdef double shift = self.base + 1 / max(dispersion, 1e-300), limit
        while start < n:
            while j < n_knots - 1 and self.survival[j + 1] * n >= n - start - 0.5:
                j += 1
            limit = 2 * (max(self.knots[j], 1.0) + shift) - shift
            while j < n_knots and self.knots[j] <= limit:
                j += 1
            end = min(<int>(n * (1 - self.survival[j])), start + n // 2, 8 * start)
            end = min(end, n - max(2, (n - start) // 8))
            end = min(max(end, start + 2), n) if count < MOST_BLOCKS - 1 else n
            self.block_ends[count] = end
            start, count = end, count + 1
            while j > 0 and self.survival[j] * n < n - start - 0.5:
                j -= 1
        self.gene.n_blocks = count
