"""The scatter of a sparse matrix, centred implicitly."""

from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.blocks import BLOCK_CELLS, per_entry, with_data
from spikefast._runtime.scatter import Scatter
from spikefast._runtime.threads import run_tasks, spans
from spikefast.kernels._sparse import Rows
from spikefast.kernels.gram import descending_eigenvalues, lower_square_sum

ENTRIES_IN_A_TASK = 2**20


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
            features = Rows(by_feature)
            means = features.times(np.ones(n)) * center / n
            if n <= d:
                self.long = features
                self.a, self.b = np.ones(n), by_feature @ means - _dot(means, means) / 2
            else:
                self.long = Rows(matrix.tocsr())
                self.a, self.b = means * n, means / 2
            self.trace = max(_dot(by_feature.data, by_feature.data) - 2 * _dot(self.a, self.b), 0.0)

    def times(self, vector: Floats) -> Floats:
        parts = spans(self.length, -(-self.length // min(16, 1 + self.nnz // ENTRIES_IN_A_TASK)))
        shares = np.zeros((len(parts), self.order))

        def multiply(i: int) -> None:
            self.long.add_square_times(vector, parts[i].start, parts[i].stop, shares[i])

        run_tasks(multiply, range(len(parts)), self.workers)
        product = shares.sum(axis=0)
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
        return spans(self.order, min(2 * BLOCK_CELLS // self.order, int(2**25 / products_in_a_row)))

    def _fill(self, rows: slice, band: Floats) -> None:
        self.long.add_square_band(rows.start, band)
        width = band.shape[1]
        band -= self.a[rows, None] * self.b[:width]
        band -= self.b[rows, None] * self.a[:width]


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
