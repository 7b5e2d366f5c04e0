"""The user's matrix: checked, never altered, and read a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.blocks import BLOCK_CELLS, is_sparse, with_data
from spikefast._runtime.checks import LARGEST_SIZE
from spikefast._runtime.threads import spans


@dataclass(frozen=True)
class Table:
    """A samples x features array, or CSR or CSC matrix, with its names if it had any."""

    values: Any
    sample_names: Any = None
    feature_names: Any = None

    def sample(self, i: int) -> Any:
        """A sample's name, or else its position."""
        return int(i) if self.sample_names is None else self.sample_names[i]

    def feature(self, j: int) -> Any:
        return int(j) if self.feature_names is None else self.feature_names[j]

    @property
    def stored(self) -> NDArray[Any]:
        """The cells, less the zeros that a sparse matrix leaves out."""
        return self.values.data if is_sparse(self.values) else self.values

    def by_columns(self) -> "Table":
        """The same table, held so that `columns` is quick."""
        return replace(self, values=self.values.tocsc()) if is_sparse(self.values) else self

    def totals(self, axis: int) -> Floats:
        """Each feature's sum (axis 0), or each sample's (axis 1)."""
        return np.asarray(self.values.sum(axis=axis, dtype=float)).ravel()

    def column_ranges(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each feature's least and greatest value."""
        values = self.by_columns().values
        low, high = values.min(axis=0), values.max(axis=0)
        return (low.toarray().ravel(), high.toarray().ravel()) if is_sparse(low) else (low, high)

    def columns(self, features: slice | Ints) -> Floats:
        """A new array with these features as its rows."""
        block = self.values[:, features].T
        return np.array(block.toarray() if is_sparse(block) else block, dtype=float, order="C")

    def refuse_cells(self, is_bad: Callable[[NDArray[Any]], Any], complaint: str) -> None:
        """Raise an error that gives the place of the first bad cell, if any. Zero is never bad."""
        cells = self.stored
        for part in spans(len(cells), BLOCK_CELLS * len(cells) // max(cells.size, 1)):
            if (bad := is_bad(cells[part])).any():
                first, *others = map(int, np.unravel_index(np.argmax(bad), bad.shape))
                place = (part.start + first, *others)
                i, j = self._place_of_entry(place[0]) if is_sparse(self.values) else place
                raise ValueError(
                    f"{complaint}: found {cells[place]} "
                    f"at sample {self.sample(i)!r}, feature {self.feature(j)!r}"
                )

    def refuse_non_finite(self) -> None:
        if self.values.dtype.kind == "f":
            self.refuse_cells(np.isnan, "the data must not hold NaN (missing values)")
            self.refuse_cells(np.isinf, "the data must not hold infinite values (infinity)")

    def _place_of_entry(self, entry: int) -> tuple[int, int]:
        major = int(np.searchsorted(self.values.indptr, entry, side="right")) - 1
        minor = int(self.values.indices[entry])
        return (major, minor) if self.values.format == "csr" else (minor, major)


def as_table(data: Any) -> Table:
    """Check the type and shape of a matrix, DataFrame or AnnData, but not yet its cells."""
    if isinstance(data, Table):
        return data
    if hasattr(data, "obs_names") and hasattr(data, "X"):
        return named_table(data.X, data.obs_names, data.var_names)
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        return named_table(_frame_values(data), data.index, data.columns)
    return named_table(data)


def named_table(matrix: Any, sample_names: Any = None, feature_names: Any = None) -> Table:
    if isinstance(matrix, str | bytes) or hasattr(matrix, "__fspath__"):
        raise TypeError(
            "the data must be a matrix of numbers, not text or a file name: see io.read_matrix"
        )
    if hasattr(matrix, "to_memory"):  # the sparse matrix of an AnnData on disk
        matrix = matrix.to_memory()
    values = matrix if is_sparse(matrix) else _dense_values(matrix)
    if values.ndim == 0 and values.dtype == object:
        raise TypeError(f"the data must be a matrix of numbers, not {type(matrix).__name__}")
    if values.ndim != 2:
        raise ValueError(
            f"the data must have 2 dimensions, samples x features, not {values.ndim} "
            f"(got {type(matrix).__name__} of shape {values.shape})"
        )
    if values.dtype.kind not in "biuf":
        kind = "text" if values.dtype.kind in "OUST" else values.dtype.name
        raise TypeError(f"the data must be numeric, with real numbers only, not {kind}")
    n, d = values.shape
    if n < 2:
        raise ValueError(f"the data must have at least 2 samples (rows), not {n}")
    if d == 0:
        raise ValueError("the data have no features (columns)")
    if max(n, d) > LARGEST_SIZE:
        raise ValueError(f"a matrix may have at most {LARGEST_SIZE:,} samples or features")
    return Table(
        checked_sparse(values) if is_sparse(values) else values, sample_names, feature_names
    )


def checked_sparse(matrix: Any) -> Any:
    """CSR or CSC, with sorted, distinct and valid indices: compiled loops will trust them."""
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    # A new object over the same arrays, since scipy's checks alter the one that they are run on.
    matrix = with_data(matrix, matrix.data)
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"the sparse matrix is corrupt: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.astype(float, copy=True)
        matrix.sum_duplicates()
    return matrix


def _dense_values(matrix: Any) -> NDArray[Any]:
    if np.ma.is_masked(matrix):
        raise ValueError("the data must not hold masked (missing) values")
    try:
        values = np.asarray(matrix)
    except ValueError as error:
        raise ValueError(f"the data must be a rectangular matrix of numbers: {error}") from None
    is_boxed = values.dtype == object and values.ndim == 2
    if is_boxed and not any(isinstance(cell, str | bytes) for cell in values.flat):
        return values.astype(float)
    return values


def _frame_values(frame: Any) -> NDArray[Any]:
    values = frame.to_numpy()
    if values.dtype != object:
        return values
    for name, column in frame.items():
        if any(isinstance(cell, str) for cell in column):
            raise TypeError(f"the data must be numeric, but column {name!r} holds text")
    return frame.to_numpy(dtype=float, na_value=np.nan)
