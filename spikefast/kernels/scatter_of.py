"""Chooses the scatter that suits a matrix."""

from typing import Any

from spikefast._matrix.matrix import checked_sparse
from spikefast._runtime.blocks import as_blocks, is_sparse
from spikefast._runtime.scatter import Scatter
from spikefast.kernels.gram import DenseScatter
from spikefast.kernels.sparse_gram import SparseScatter


def scatter(matrix: Any, center: bool = True, workers: int = 1) -> Scatter:
    """The smaller of XX' and X'X, for an array, a sparse matrix or `Blocks`."""
    if is_sparse(matrix):
        return SparseScatter(checked_sparse(matrix), center, workers)
    return DenseScatter(as_blocks(matrix), center, workers)
