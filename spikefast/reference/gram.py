"""The scatter of a matrix, from a dense, centred copy of it."""

from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.blocks import as_blocks
from spikefast._runtime.checks import check_cells
from spikefast._runtime.scatter import Scatter


class PlainScatter(Scatter):
    def __init__(self, data: Floats) -> None:
        self.gram = data @ data.T if data.shape[0] <= data.shape[1] else data.T @ data
        self.order, self.trace = len(self.gram), float(self.gram.trace())

    def lower(self) -> Floats:
        return self.gram

    def eigenvalues(self) -> Floats:
        with serial_blas():
            return np.linalg.eigvalsh(self.gram)[::-1].astype(float)

    def square_trace(self) -> float:
        return float(np.square(self.gram).sum())

    def times(self, vector: Floats) -> Floats:
        return self.gram @ vector


def scatter(matrix: Any, center: bool = True, workers: int = 1) -> Scatter:
    """The smaller of XX' and X'X, for an array, a sparse matrix or `Blocks`."""
    read, (n, d) = as_blocks(matrix)
    data = np.empty(check_cells(n, d))
    with serial_blas(), np.errstate(all="ignore"):
        read(slice(0, n), slice(0, d), data)
        if center:
            data -= data[0].copy()  # so that a constant feature is exactly 0
            data -= data.mean(axis=0)
        return PlainScatter(data)
