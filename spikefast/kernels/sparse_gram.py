"""The scatter of a sparse matrix, centred implicitly."""

from typing import Any

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.blocks import BLOCK_CELLS, per_entry, with_data
from spikefast._base.scatter import Scatter
from spikefast._base.threads import run_tasks, spans
from spikefast.kernels._sparse import Rows
from spikefast.kernels.gram import descending_eigenvalues, lower_square_sum

ENTRIES_IN_A_TASK = 2**21


class SparseScatter(Scatter):
    """With V the matrix laid so that it has fewer rows, centring makes VV' into VV' - ab' - ba'."""

    def __init__(self, matrix: Any, center: bool, workers: int) -> None:
        n, d = matrix.shape
        self.order, self.length, self.workers = min(n, d), max(n, d), workers
        self.nnz = matrix.nnz
        with np.errstate(all="ignore"):
            by_feature = matrix.tocsc()
            by_feature = with_data(by_feature, by_feature.data.astype(float, copy=False))
            if center and (shifted := _without_offsets(by_feature)) is not None:
                matrix = by_feature = shifted
            samples, features = Rows(matrix.tocsr()), Rows(by_feature)
            self.short, self.long = (samples, features) if n <= d else (features, samples)
            means = self._product(features, np.ones(n), d) * center / n
            if n <= d:
                self.a, self.b = (
                    np.ones(n),
                    self._product(samples, means, n) - _dot(means, means) / 2,
                )
            else:
                self.a, self.b = means * n, means / 2
            self.trace = max(_dot(by_feature.data, by_feature.data) - 2 * _dot(self.a, self.b), 0.0)

    def times(self, vector: Floats) -> Floats:
        across = self._product(self.long, vector, self.length)
        product = self._product(self.short, across, self.order)
        return product - self.a * _dot(self.b, vector) - self.b * _dot(self.a, vector)

    def lower(self) -> Floats:
        gram = np.zeros((self.order, self.order))
        run_tasks(lambda rows: self._fill(rows, gram[rows]), self._bands(), self.workers)
        return gram

    def eigenvalues(self) -> Floats:
        return descending_eigenvalues(self.lower())

    def square_trace(self) -> float:
        totals = {}

        def add_up(rows: slice) -> None:
            band = np.zeros((rows.stop - rows.start, rows.stop))
            self._fill(rows, band)
            totals[rows.start] = lower_square_sum(band)

        run_tasks(add_up, self._bands(), self.workers)
        return sum(total for _, total in sorted(totals.items()))

    def _bands(self) -> list[slice]:
        products_in_a_row = (self.nnz / self.order) * (self.nnz / self.length) + 1
        return spans(
            self.order, min(BLOCK_CELLS // 4 // self.order, int(2**24 / products_in_a_row))
        )

    def _fill(self, rows: slice, band: Floats) -> None:
        self.short.add_gram_rows(self.long, rows.start, band)
        width = band.shape[1]
        band -= self.a[rows, None] * self.b[:width]
        band -= self.b[rows, None] * self.a[:width]

    def _product(self, rows: Rows, vector: Floats, size: int) -> Floats:
        out = np.empty(size)
        parts = spans(size, size * ENTRIES_IN_A_TASK // max(self.nnz, 1) // 2)
        run_tasks(
            lambda part: rows.multiply(vector, out, part.start, part.stop), parts, self.workers
        )
        return out


def _dot(x: Floats, y: Floats) -> float:
    return float(np.einsum("i,i", x, y))  # no BLAS, so no threads to change the rounding


def _without_offsets(by_feature: Any) -> Any:
    """Subtract its first value from each feature with no gaps, lest an offset cost precision."""
    is_full = np.diff(by_feature.indptr) == by_feature.shape[0]
    if not is_full.any():
        return None
    offsets = np.zeros(len(is_full))
    offsets[is_full] = by_feature.data[by_feature.indptr[:-1][is_full]]
    return with_data(by_feature, by_feature.data - per_entry(by_feature, offsets, axis=1))
