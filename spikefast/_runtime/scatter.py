"""What `kernels.scatter` and `reference.scatter` return. Each passes its own loops."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.checks import check_count, check_flag
from spikefast._runtime.chunk import BLOCK_VALUES, is_sparse
from spikefast._runtime.matrix_checks import (
    SMALLEST_SUM_OF_SQUARES,
    check_shorter_side,
    checked_matrix,
)
from spikefast._runtime.threads import resolve_workers, spans

ROUNDING = 32 * np.finfo(float).eps  # an eigenvalue under this share of the sum of squares is 0


class Scatter:
    """The Gram matrix G, the smaller of XX' and X'X, where X may first be centred.

    `loops` has a backend's `dense_gram`, `sparse_gram` and `Eigensystem`.
    """

    def __init__(self, matrix: Any, center: bool, workers: int, loops: Any) -> None:
        workers = resolve_workers(workers)
        center = check_flag("center", center)
        values = checked_matrix(matrix, fewest_samples=1)
        check_shorter_side(values.shape)
        _refuse_non_finite(values)

        form_gram = _sparse_gram if is_sparse(values) else _dense_gram
        with serial_blas(), np.errstate(all="ignore"):
            self._gram, self._sum_of_squares = form_gram(values, center, workers, loops)
        self._loops = loops
        if not np.isfinite(4 * self._sum_of_squares):  # LAPACK's sums need this much room
            raise ValueError("the data's variance overflows: divide the data by a constant")
        if self._sum_of_squares < SMALLEST_SUM_OF_SQUARES and not _is_zero(values, center):
            raise ValueError("the data's variance underflows: multiply the data by a constant")

    @property
    def trace(self) -> float:
        """The sum of the eigenvalues."""
        return float(self._gram.diagonal().clip(min=0).sum())

    def square_trace(self) -> float:
        """The sum of the squared eigenvalues, which is that of G's squared entries."""
        return float(np.einsum("ij,ij", self._gram, self._gram))

    def eigenvalues(self) -> Floats:
        """All of them, largest first."""
        values = self._eigensystem.values
        return np.where(values > ROUNDING * self._sum_of_squares, values, 0.0)

    def leading(self, k: int) -> tuple[Floats, Floats]:
        """The k largest eigenvalues, or all if there are fewer, and their vectors in columns."""
        k = min(check_count("k", k), len(self._gram))
        with serial_blas():
            return self.eigenvalues()[:k], self._eigensystem.vectors(k)

    @cached_property
    def _eigensystem(self) -> Any:
        with serial_blas(), np.errstate(under="ignore"):
            return self._loops.Eigensystem(self._gram)


def _dense_gram(
    values: NDArray[Any], center: bool, workers: int, loops: Any
) -> tuple[Floats, float]:
    """G and its trace. Each block is centred as it is read.

    The first sample is subtracted, and then the mean of what is left. So a large offset costs no
    precision, and a constant feature becomes exactly 0.
    """
    n, d = values.shape
    first = values[0].astype(float)
    mean_offsets = np.zeros(d)
    if center:
        for rows in spans(n, BLOCK_VALUES // d):
            mean_offsets += (values[rows] - first).sum(axis=0) / n

    def read(rows: slice, columns: slice, out: Floats) -> None:
        with np.errstate(all="ignore"):  # each thread has its own state
            out[:] = values[rows, columns]
            if center:
                out -= first[columns]
                out -= mean_offsets[columns]

    gram = loops.dense_gram(read, values.shape, workers)
    return gram, float(gram.trace())


def _sparse_gram(values: Any, center: bool, workers: int, loops: Any) -> tuple[Floats, float]:
    """G, and its trace before the correction that centres it, which its rounding follows.

    Subtracting the means m would fill the matrix, so G is corrected instead: X'X becomes
    X'X - n m m', and XX' loses the means of its rows and of its columns.
    """
    n, d = values.shape
    values = values.astype(float, copy=True)
    if center:
        _center_full_columns(values)
    gram = loops.sparse_gram(values, workers)
    sum_of_squares = float(gram.trace())
    if center and n <= d:
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
    elif center:
        means = np.bincount(values.indices, values.data, d) / n
        for rows in spans(d, BLOCK_VALUES // d):
            gram[rows] -= n * np.outer(means[rows], means)
    return gram, sum_of_squares


def _center_full_columns(values: Any) -> None:
    """Centre, in place, the columns of a CSR matrix that are stored in every row.

    Only these can have a mean so far over their spread that correcting G would cancel its digits.
    The two steps are those of `_dense_gram`.
    """
    n, d = values.shape
    is_full = np.bincount(values.indices, minlength=d) == n
    first = values[:1].toarray()[0]
    values.data -= np.where(is_full, first, 0.0)[values.indices]
    mean_offsets = np.bincount(values.indices, values.data, d) / n
    values.data -= np.where(is_full, mean_offsets, 0.0)[values.indices]


def _refuse_non_finite(values: Any) -> None:
    stored = values.data if is_sparse(values) else values
    extremes = [stored.min(initial=0), stored.max(initial=0)]  # NaN if any value is
    if np.isnan(extremes).any():
        raise ValueError("the data must not hold NaN (missing values)")
    if np.isinf(extremes).any():
        raise ValueError("the data must not hold infinite values (infinity)")


def _is_zero(values: Any, center: bool) -> bool:
    """Whether X is exactly 0: every feature is constant if it is centred, and else 0."""
    lows, highs = values.min(axis=0), values.max(axis=0)
    if is_sparse(values):
        lows, highs = lows.toarray(), highs.toarray()
    if center:
        return bool((lows == highs).all())
    return not (lows.any() or highs.any())
