"""Some rows of a matrix, dense or sparse: what the kernels are handed."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BLOCK_VALUES = 2**19  # 4 MiB of doubles
LANES = 16  # vectors in a product in single precision: SF_LANES in csrc/


def is_sparse(matrix: Any) -> bool:
    """Nobody has a sparse matrix without scipy.sparse, so there is no need to import it."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(matrix))


def canonical_rows(matrix: Any) -> Any:
    """CSR with sorted, distinct and valid indices: compiled loops will trust them."""
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    # A new object over the same arrays, since scipy's checks alter the one that they are run on.
    matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"the sparse matrix is corrupt: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.astype(float, copy=True)
        matrix.sum_duplicates()
    return matrix.tocsr()


class Chunk(NamedTuple):
    """Row i is values[starts[i]:starts[i + 1]], in these `columns` or, if dense, in all."""

    values: NDArray[Any]
    starts: NDArray[np.int64]
    columns: NDArray[np.intc] | None
    width: int

    @classmethod
    def of(cls, matrix: Any, rows: slice = slice(None)) -> "Chunk":
        """Rows of an array or of a canonical CSR matrix. The values may be the caller's own."""
        start, stop, _ = rows.indices(matrix.shape[0])
        width = matrix.shape[1]
        if not is_sparse(matrix):
            return cls(np.ravel(matrix[rows]), np.arange(stop - start + 1) * width, None, width)
        starts = matrix.indptr[start : stop + 1].astype(np.int64)
        stored = slice(starts[0], starts[-1])
        columns = np.ascontiguousarray(matrix.indices[stored], np.intc)
        return cls(matrix.data[stored], starts - starts[0], columns, width)

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def with_values(self, values: NDArray[Any]) -> "Chunk":
        return self._replace(values=values)

    def as_matrix(self) -> Any:
        """An array or a CSR matrix over the same values."""
        if self.columns is None:
            return self.values.reshape(self.height, self.width)
        from scipy.sparse import csr_array

        starts = self.starts.astype(np.intc) if self.starts[-1] < 2**31 else self.starts
        return csr_array((self.values, self.columns, starts), shape=(self.height, self.width))

    def toarray(self) -> NDArray[Any]:
        return self.as_matrix() if self.columns is None else self.as_matrix().toarray()

    def scale_rows(self, factors: NDArray[np.float64]) -> None:
        """In place."""
        if self.columns is None:
            self.as_matrix()[:] *= factors[:, None]
        else:
            self.values[:] *= np.repeat(factors, np.diff(self.starts))

    def row_sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Of any numbers that are laid out as the stored values are."""
        sums, is_filled = np.zeros(self.height), np.diff(self.starts) > 0
        sums[is_filled] = np.add.reduceat(values, self.starts[:-1][is_filled], dtype=float)
        return sums

    def column_sums(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.columns is None:
            return values.reshape(self.height, self.width).sum(axis=0)
        return np.bincount(self.columns, values, self.width)
