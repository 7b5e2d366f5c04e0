"""Products with a matrix in single precision, sixteen vectors at a time.

What is multiplied is S = Z G, where Z holds the values with each feature in a unit of its own, and
the diagonal G goes with the vectors. So views that differ only in their scales share one Z.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._matrix.stores import Store
from spikefast._matrix.tiling import Tile, Tiling
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import LANES, Chunk, is_sparse
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans

DENSE_VALUES = 2**20  # in a tile. Between smaller ones, threads would wait for the interpreter.
NEGLIGIBLE = 1e-12  # of the largest in G. Smaller ones would make denormal numbers, which are slow.

Lanes = NDArray[np.float32]
"""Blocks x rows x LANES."""


class Singles:
    """convert(tile, out) gives a tile of Z. A matrix in memory keeps them all."""

    def __init__(
        self, tiling: Tiling, convert: Callable[[Tile, Any], Chunk], context: Context
    ) -> None:
        self.tiling = tiling = replace(tiling, dense_values=DENSE_VALUES)
        self.context, values = context, tiling.values
        if isinstance(values, Store):
            self._chunk: Callable[[Tile], Chunk] = lambda tile: convert(tile, None)
            return
        n, d = values.shape
        starts = values.indptr if is_sparse(values) else np.arange(n + 1) * d
        values = np.empty(starts[-1], np.float32)  # one array gets huge pages

        def keep(tile: Tile) -> tuple[int, Chunk]:
            first, stop = tile.rows.start, tile.rows.stop
            return first, convert(tile, values[starts[first] : starts[stop]])

        kept = dict(tiling.map(keep, [tile for part in tiling.row_parts for tile in part]))
        self._chunk = lambda tile: kept[tile.rows.start]

    def times(self, vectors: Floats, gains: Floats) -> Floats:
        """S times columns over the features."""
        lanes, size = self._packed(vectors, gains)
        return _unpacked(self._product(lanes, 0), vectors.shape[1], size)

    def transposed_times(self, vectors: Floats, gains: Floats) -> Floats:
        """S' times columns over the samples."""
        lanes, size = self._packed(vectors)
        return _unpacked(self._product(lanes, 1), vectors.shape[1], size * gains[:, None])

    def outer_times(self, vectors: Floats, gains: Floats) -> Floats:
        """S S' times columns over the samples."""
        (lanes, size), (shares, top) = self._packed(vectors), _relative(gains)
        images = self._product(lanes, 1)
        images *= np.square(shares, dtype=np.float32)[:, None]
        return _unpacked(self._product(images, 0), vectors.shape[1], size * top * top)

    def inner_times(self, vectors: Floats, gains: Floats, middle: Floats) -> Floats:
        """S' diag(middle) S times columns over the features. Each tile is read once for both."""
        (lanes, size), factors = self._packed(vectors, gains), middle.astype(np.float32)

        def add(tile: Tile, outs: Lanes) -> None:
            chunk, loops = self._chunk(tile), self.context.loops
            for block, images, out in zip(
                lanes, self._zeros(len(lanes), chunk.height), outs, strict=True
            ):
                loops.add_times(chunk, block, images)
                images *= factors[tile.rows]
                loops.add_transposed_times(chunk, images, out)

        return _unpacked(self._sum(add, 1, len(lanes)), vectors.shape[1], size * gains[:, None])

    def row_squares(self, gains: Floats) -> Floats:
        """The diagonal of S S', as a column."""
        squares = np.square(gains)

        def add(tile: Tile, out: Floats) -> None:
            self.context.loops.add_row_squares(self._chunk(tile), squares, out[:, 0])

        return self.tiling.sum_by_rows(add, 0, lambda length: np.zeros((length, 1)))

    def _product(self, lanes: Lanes, axis: int) -> Lanes:
        """Z times the lanes (axis 0), or Z' times them."""

        def add(tile: Tile, outs: Lanes) -> None:
            chunk, loops = self._chunk(tile), self.context.loops
            multiply = loops.add_transposed_times if axis else loops.add_times
            for block, out in zip(lanes, outs, strict=True):
                multiply(chunk, block[tile[1 - axis]], out)

        return self._sum(add, axis, len(lanes))

    def _sum(self, add: Callable[[Tile, Lanes], None], axis: int, n_blocks: int) -> Lanes:
        return self.tiling.sum_by_rows(add, axis, lambda length: self._zeros(n_blocks, length))

    def _zeros(self, n_blocks: int, length: int) -> Lanes:
        lanes = self.context.loops.empty_lanes(n_blocks * length).reshape(n_blocks, length, LANES)
        lanes.fill(0)
        return lanes

    def _packed(self, vectors: Floats, gains: Floats | None = None) -> tuple[Lanes, float]:
        """The vectors times any gains, over a size that brings them into range, and that size."""
        shares, top = (np.ones(1), 1.0) if gains is None else _relative(gains)
        size = max(vectors.max(initial=0), -vectors.min(initial=0)) or 1.0
        lanes = self._zeros(-(-vectors.shape[1] // LANES), len(vectors))
        for block, part in zip(lanes, spans(vectors.shape[1], LANES), strict=True):
            out = block[:, : part.stop - part.start]
            np.multiply(vectors[:, part], shares[:, None] / size, out=out, casting="same_kind")
        return lanes, size * top


def _relative(gains: Floats) -> tuple[Floats, float]:
    top = float(gains.max()) or 1.0
    return np.where(gains > NEGLIGIBLE * top, gains / top, 0), top


def _unpacked(lanes: Lanes, width: int, factors: Floats | float) -> Floats:
    result = np.empty((lanes.shape[1], width))
    for block, part in zip(lanes, spans(width, LANES), strict=True):
        np.multiply(block[:, : part.stop - part.start], factors, out=result[:, part], dtype=float)
    return result
