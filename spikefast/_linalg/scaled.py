"""The features' side of the operator: S = (X - origin) C, for the diagonal C of their scales."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from spikefast._data.tiling import Tile
from spikefast._data.transformed import Transformed
from spikefast._linalg.float32 import Float32Matrix
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import Chunk

SMALLEST_SIZE = 1e-155  # the square of a smaller one underflows, so no variance shows


@dataclass(frozen=True, eq=False)
class Shifted:
    """X - origin. The origin only keeps a large mean from costing precision; the design centres.

    It is the mean, except in a sparse feature with zeros, which must stay zeros.
    """

    transformed: Transformed
    centered: bool

    @cached_property
    def origin(self) -> Floats:
        data, moments = self.transformed.data, self.transformed.moments
        if not self.centered:
            return np.zeros(data.shape[1])
        if data.is_sparse:
            return np.where(moments.n_nonzero == data.shape[0], moments.means, 0)
        return moments.means

    @cached_property
    def sizes(self) -> Floats:
        """Each feature's typical distance from the origin."""
        moments = self.transformed.moments
        return np.hypot(np.sqrt(moments.variances), moments.means - self.origin)

    def read(self, tile: Tile, out: Any, scales: Floats, dtype: Any = float) -> Chunk:
        """A tile of (X - origin) times the scales, in `out` or else in a new array."""
        data, block = self.transformed.data, self.transformed.block(tile)
        if out is None:
            out = np.empty(block.values.size if data.is_sparse else block.size, dtype)
        origin = self.origin[tile.columns]
        data.context.loops.shift_and_scale(block, origin, scales[tile.columns], out)
        return block.with_values(out) if data.is_sparse else Chunk.of(out.reshape(block.shape))

    @cached_property
    def float32(self) -> Float32Matrix:
        """(X - origin) over the sizes, in single precision."""
        data = self.transformed.data
        scales = 1 / np.where(self.sizes > SMALLEST_SIZE, self.sizes, np.inf)
        # A copy of `self` reads, for a reference cycle would let the matrix outlive the call.
        reader = Shifted(self.transformed, self.centered)
        convert = partial(reader.read, scales=scales, dtype=np.float32)
        return Float32Matrix(data.tiling, convert, data.context)


@dataclass(frozen=True, eq=False)
class Scaled:
    """S. Any number of these share one `Shifted`, and so one copy in single precision."""

    shifted: Shifted
    scales: Floats
    _row_squares: dict[bool, Floats] = field(default_factory=dict, repr=False)

    @cached_property
    def gains(self) -> Floats:
        """What turns `shifted.float32` into S."""
        return self.shifted.sizes * self.scales

    def read(self, tile: Tile, out: Any = None) -> Chunk:
        return self.shifted.read(tile, out, self.scales)

    def times(self, vectors: Floats, float32: bool = False) -> Floats:
        """S times columns over the features."""
        if float32:
            return self.shifted.float32.times(vectors, self.gains)
        data = self.shifted.transformed.data

        def add(tile: Tile, out: Floats) -> None:
            data.context.loops.add_times(self.read(tile), vectors[tile.columns], out)

        return data.tiling.sum(add, axis=0, width=vectors.shape[1])

    def transposed_times(self, vectors: Floats, float32: bool = False) -> Floats:
        """S' times columns over the samples."""
        if float32:
            return self.shifted.float32.transposed_times(vectors, self.gains)
        data = self.shifted.transformed.data

        def add(tile: Tile, out: Floats) -> None:
            data.context.loops.add_transposed_times(self.read(tile), vectors[tile.rows], out)

        return data.tiling.sum(add, axis=1, width=vectors.shape[1])

    def row_squares(self, float32: bool = False) -> Floats:
        """The diagonal of S S'."""
        if float32 not in self._row_squares:
            self._row_squares[float32] = self._add_up_row_squares(float32)
        return self._row_squares[float32]

    @cached_property
    def sum_of_squares(self) -> float:
        """The trace of S S', from the features' moments."""
        n = self.shifted.transformed.data.shape[0]
        moments = self.shifted.transformed.moments
        with np.errstate(over="ignore"):
            offsets = (moments.means - self.shifted.origin) * self.scales
            about_means = (n - 1) * (moments.variances * self.scales) @ self.scales
            return float(about_means + n * offsets @ offsets)

    def _add_up_row_squares(self, float32: bool) -> Floats:
        data = self.shifted.transformed.data
        if float32:
            tiling, read = self.shifted.float32.tiling, self.shifted.float32.read
            factors = np.square(self.gains)
        else:
            tiling, read = data.tiling, self.read
            factors = np.ones(data.shape[1])

        def add(tile: Tile, out: Floats) -> None:
            data.context.loops.add_row_squares(read(tile), factors[tile.columns], out[:, 0])

        if float32:  # its tiles are whole rows
            return tiling.sum_by_rows(add, 0, lambda length: np.zeros((length, 1)))[:, 0]
        return tiling.sum(add, axis=0, width=1)[:, 0]
