"""X, the data after a transform. It is never stored: each tile is transformed as it is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.tiling import Tile
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.chunk import Chunk

ONLY_DENSE = "only a dense array in memory may hold NaN (missing values)"

ValueMap = Callable[[Chunk, slice], Floats]
"""The transformed values of a chunk that lies in these rows. Zeros must stay zeros."""


class Moments(NamedTuple):
    """One entry for each feature."""

    means: Floats
    variances: Floats
    n_nonzero: Floats
    is_constant: Mask


@dataclass(frozen=True, eq=False)
class Transformed:
    data: Dataset
    value_map: ValueMap | None = None

    def select_features(self, features: Ints | Mask) -> "Transformed":
        return Transformed(self.data.select_features(features), self.value_map)

    def select_samples(self, samples: Ints) -> "Transformed":
        data, value_map = self.data.select_samples(samples), self.value_map
        if value_map is None:
            return Transformed(data)
        return Transformed(data, lambda chunk, rows: value_map(chunk, samples[rows]))  # type: ignore[arg-type]

    def read(self, rows: slice, columns: slice = slice(None)) -> Chunk:
        """Part of X, in double precision."""
        chunk = self.data.tiling.read(rows, columns)
        if self.value_map is None:
            return chunk.with_values(np.ascontiguousarray(chunk.values, float))
        return chunk.with_values(self.value_map(chunk, rows))

    def block(self, tile: Tile) -> Any:
        """A tile as the kernels take it: a Chunk if it is sparse, and else an array."""
        if self._is_readable_in_place:
            return self.data.values[tile]
        chunk = self.read(*tile)
        return chunk if self.data.is_sparse else chunk.as_matrix()

    @property
    def has_nan(self) -> bool:
        """Whether X has missing values. It costs nothing more than `moments`."""
        return self._complete_moments is None

    @cached_property
    def moments(self) -> Moments:
        """Each feature's mean and variance, over its observed values.

        This first pass refuses infinities, and NaN anywhere but in a dense array in memory.
        """
        return self._complete_moments or self._observed_moments()

    @cached_property
    def _complete_moments(self) -> Moments | None:
        """None if a value is missing."""
        n = self.data.shape[0]
        # Measuring from the first sample removes any offset, and makes a constant feature 0.
        first = self.read(slice(0, 1)).toarray()[0]

        def add(tile: Tile, sums: Floats) -> None:
            self.data.context.loops.add_moments(self.block(tile), first[tile.columns], sums)

        # The kernel sums x - first, its square, its size and 1, over the values that are not 0.
        sums, squares, sizes, n_nonzero = self.data.tiling.sum(add, axis=1, width=4).T
        n_zeros = n - n_nonzero
        with np.errstate(all="ignore"):
            shifts = (sums - n_zeros * first) / n
            squares = squares + n_zeros * first * first
            if not np.isfinite(4 * squares.sum()):
                if np.isnan(squares).any() and not (self.data.is_sparse or self.data.is_stored):
                    return None
                self.data.refuse_values(np.isnan, ONLY_DENSE)
                self._refuse_overflow()
            variances = np.maximum(squares - n * shifts * shifts, 0) / max(n - 1, 1)
        is_constant = (sizes == 0) & ((n_zeros == 0) | (first == 0))
        return Moments(first + shifts, variances, n_nonzero.copy(), is_constant)

    def _observed_moments(self) -> Moments:
        """A feature that was never seen is constant, at the median of the others' means."""
        n, d = self.data.shape
        highest = np.full(d, np.nan)
        for rows in self.data.tiling.bands:
            highest = np.fmax(highest, np.fmax.reduce(self.read(rows).as_matrix(), axis=0))

        def add(tile: Tile, out: Floats) -> None:
            values = self.read(*tile).as_matrix()
            with np.errstate(all="ignore"):
                drops = highest[tile.columns] - values
                np.fmax(drops, np.zeros(drops.shape[1]), out=drops)  # a gap becomes 0
                out[:, 0] += drops.sum(axis=0)
                out[:, 1] += np.einsum("ij,ij->j", drops, drops)
            out[:, 2] += np.isnan(values).sum(axis=0, dtype=np.int32)
            out[:, 3] += (values == 0).sum(axis=0, dtype=np.int32)

        sums, squares, n_missing, n_zeros = self.data.tiling.sum(add, axis=1, width=4).T
        n_seen = n - n_missing
        with np.errstate(over="ignore"):
            if np.isinf(highest).any() or not np.isfinite(4 * squares.sum()):
                self._refuse_overflow()
        shifts = sums / np.maximum(n_seen, 1)
        variances = np.maximum(squares - sums * shifts, 0) / np.maximum(n_seen - 1, 1)
        means = highest - shifts
        means[n_seen == 0] = np.median(means[n_seen > 0]) if n_seen.any() else 0
        return Moments(means, variances, n_seen - n_zeros, sums == 0)

    def _refuse_overflow(self) -> NoReturn:
        self.data.refuse_infinite()
        raise ValueError("the data's variance overflows: divide the data by a constant")

    def standardized_moments(self) -> Floats:
        """Features x 3: the mean of ((x - mean)/sd)^k, for k = 2, 3 and 4."""
        n = self.data.shape[0]
        means, variances, n_nonzero, _ = self.moments
        scales = np.where(variances > 0, variances, np.inf) ** -0.5

        def add(tile: Tile, out: Floats) -> None:
            chunk = self.read(*tile)
            block = chunk if self.data.is_sparse else chunk.as_matrix()
            z = np.empty(len(chunk.values))
            loops = self.data.context.loops
            loops.shift_and_scale(block, means[tile.columns], scales[tile.columns], z)
            power = z * (chunk.values != 0)
            for k in range(3):
                power *= z
                out[:, k] += chunk.column_sums(power)

        of_nonzero = self.data.tiling.sum(add, axis=1, width=3)
        of_zeros = (n - n_nonzero)[:, None] * (-means * scales)[:, None] ** [2, 3, 4]
        return (of_nonzero + of_zeros) / n

    @property
    def _is_readable_in_place(self) -> bool:
        """Whether the kernels can read the user's own array, with no copy."""
        values = self.data.values
        return (
            self.value_map is None
            and isinstance(values, np.ndarray)
            and values.dtype in (np.dtype(np.float32), np.dtype(float))
            and values.strides[1] == values.itemsize
            and values.flags.aligned
        )


def with_gaps_from(values: Floats, others: Floats, out: Floats | None = None) -> Floats:
    """The values, with the others where they are NaN. It is several times quicker than `where`."""
    return np.fmin(np.fmax(values, others), values, out=out)
