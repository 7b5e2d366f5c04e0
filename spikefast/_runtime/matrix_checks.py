"""Checks of a data matrix's type and shape, which the kernels and the analyses share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.checks import LARGEST_SIZE
from spikefast._runtime.chunk import canonical_rows, is_sparse

LARGEST_ORDER = 30_000  # of a Gram matrix, which then takes 7 GB
SMALLEST_SUM_OF_SQUARES = 1e-280  # under it, the smaller eigenvalues would underflow


def checked_matrix(matrix: Any, fewest_samples: int = 2) -> Any:
    """A real array of two dimensions, or a canonical CSR matrix. It may be the caller's own."""
    if isinstance(matrix, str | bytes) or hasattr(matrix, "__fspath__"):
        raise TypeError(
            "the data must be a matrix of numbers, not text or a file name: see io.read_matrix"
        )
    values = matrix if is_sparse(matrix) else _dense_values(matrix)
    check_type_and_shape(values, fewest_samples, given_as=type(matrix))
    return canonical_rows(values) if is_sparse(values) else values


def check_type_and_shape(values: Any, fewest_samples: int, given_as: type) -> None:
    """Of anything with `ndim`, `shape` and `dtype`. The messages name the type `given_as`."""
    if values.ndim == 0 and values.dtype == object:
        raise TypeError(f"the data must be a matrix of numbers, not {given_as.__name__}")
    if values.ndim != 2:
        raise ValueError(
            f"the data must have 2 dimensions, samples x features, not {values.ndim} "
            f"(got {given_as.__name__} of shape {values.shape})"
        )
    if values.dtype.kind not in "biuf":
        kind = "text" if values.dtype.kind in "OUST" else values.dtype.name
        raise TypeError(f"the data must be numeric, with real numbers only, not {kind}")
    n, d = values.shape
    if n < fewest_samples:
        raise ValueError(f"the data must have at least {fewest_samples} samples (rows), not {n}")
    if d == 0:
        raise ValueError("the data have no features (columns)")
    if max(n, d) > LARGEST_SIZE:
        raise ValueError(f"a matrix may have at most {LARGEST_SIZE:,} samples or features")


def check_shorter_side(shape: tuple[int, int], largest: int = LARGEST_ORDER) -> None:
    if min(shape) > largest:
        raise ValueError(
            f"a {shape[0]:,} x {shape[1]:,} matrix is too large for this: "
            f"its shorter side may be at most {largest:,}"
        )


def _dense_values(matrix: Any) -> NDArray[Any]:
    """Masked values and pandas' NA become NaN."""
    if np.ma.is_masked(matrix) and matrix.dtype.kind in "biufO":
        matrix = np.where(matrix.mask, np.nan, matrix.data)
    try:
        values = np.asarray(matrix)
    except ValueError as error:
        raise ValueError(f"the data must be a rectangular matrix of numbers: {error}") from None
    if values.dtype != object or values.ndim != 2:
        return values
    if any(isinstance(value, np.datetime64 | np.timedelta64) for value in values.flat):
        raise TypeError("the data must be numeric, not dates or times")
    if any(isinstance(value, str | bytes) for value in values.flat):
        return values
    is_na = [type(value).__name__ == "NAType" for value in values.flat]  # pandas may be absent
    return np.where(np.reshape(is_na, values.shape), np.nan, values).astype(float)
