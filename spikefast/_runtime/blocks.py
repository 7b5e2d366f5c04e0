"""The matrices that the kernels take: arrays, sparse matrices, and those computed on demand."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spikefast._runtime.arrays import Floats

BLOCK_CELLS = 2**19  # 4 MiB of doubles


class Blocks(NamedTuple):
    """A matrix that is never held whole. read(samples, features, out) writes one block of it."""

    read: Callable[[slice, slice, Floats], object]
    shape: tuple[int, int]


def is_sparse(matrix: Any) -> bool:
    """Nobody has a sparse matrix without scipy.sparse, so there is no need to import it."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(matrix))


def as_blocks(matrix: Any) -> Blocks:
    if isinstance(matrix, Blocks):
        return matrix

    def read(samples: slice, features: slice, out: Floats) -> None:
        block = matrix[samples, features]
        np.copyto(out, block.toarray() if is_sparse(block) else block)

    return Blocks(read, matrix.shape)


def with_data(matrix: Any, data: Floats) -> Any:
    """A CSR or CSC matrix with new values in the same places. The indices are shared."""
    return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape, copy=False)


def per_entry(matrix: Any, values: Floats, axis: int) -> Floats:
    """For each stored entry of a CSR or CSC matrix, the value for its row (axis 0) or column."""
    is_major = (matrix.format == "csr") == (axis == 0)
    return np.repeat(values, np.diff(matrix.indptr)) if is_major else values[matrix.indices]
