"""Products with a matrix in single precision, sixteen vectors at a time.

What is multiplied is S = Z G. Z holds the values with each feature divided by its own size, so that
none overflows or vanishes. The diagonal G, the gains, goes with the vectors. So operators that
differ only in their features' scales share one Z.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._data.spill import Spill
from spikefast._data.stores import DaskStore, Store
from spikefast._data.tiling import Tile, Tiling
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import LANES, Chunk, is_sparse
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans

DENSE_VALUES = 2**20  # in a tile. Between smaller ones, threads would wait for the interpreter.
NEGLIGIBLE = 1e-12  # of the largest in G. Smaller ones would make denormal numbers, which are slow.

Lanes = NDArray[np.float32]
"""Vectors in blocks of sixteen, as the kernels take them: blocks x length x LANES."""


class Float32Matrix:
    """convert(tile, out) gives a tile of Z. All are kept, in memory or on disk as the data are."""

    def __init__(
        self, tiling: Tiling, convert: Callable[[Tile, Any], Chunk], context: Context
    ) -> None:
        self.tiling = replace(tiling, dense_values=DENSE_VALUES)
        self.context = context
        self.read: Callable[[Tile], Chunk]
        if isinstance(tiling.values, DaskStore):
            self.read = lambda tile: convert(tile, None)
        elif isinstance(tiling.values, Store):
            spill = Spill()
            tiling.map(
                lambda tile: spill.write(tile.rows.start, convert(tile, None)), self.tiling.tiles
            )
            self.read = lambda tile: spill.read(tile.rows.start)
        else:
            kept = _convert_all(self.tiling, convert)
            self.read = lambda tile: kept[tile.rows.start]

    def times(self, vectors: Floats, gains: Floats) -> Floats:
        """S times columns over the features."""
        lanes, size = self._pack(vectors, gains)
        return _unpack(self._product(lanes, axis=0), vectors.shape[1], size)

    def transposed_times(self, vectors: Floats, gains: Floats) -> Floats:
        """S' times columns over the samples."""
        lanes, size = self._pack(vectors)
        return _unpack(self._product(lanes, axis=1), vectors.shape[1], size * gains[:, None])

    def group_sums(self, groups: Ints, weights: Floats, gains: Floats) -> Floats:
        """Features x groups: the weighted sum of each group's rows of S."""
        n_groups = groups.max() + 1

        def add(tile: Tile, outs: Floats) -> None:
            chunk, rows = self.read(tile), tile.rows
            self.context.loops.add_group_sums(chunk, groups[rows], weights[rows], outs[:, :, 0])

        sums = self.tiling.sum_by_rows(add, 1, lambda length: np.zeros((n_groups, length, 1)))
        return sums[:, :, 0].T * gains[:, None]

    def outer_times(self, vectors: Floats, gains: Floats) -> Floats:
        """S S' times columns over the samples."""
        lanes, size = self._pack(vectors)
        relative_gains, largest_gain = _relative(gains)
        images = self._product(lanes, axis=1)
        images *= np.square(relative_gains, dtype=np.float32)[:, None]
        product = self._product(images, axis=0)
        return _unpack(product, vectors.shape[1], size * largest_gain * largest_gain)

    def inner_times(self, vectors: Floats, gains: Floats, middle: Floats) -> Floats:
        """S' diag(middle) S times columns over the features. Each tile is read once for both."""
        lanes, size = self._pack(vectors, gains)
        factors = middle.astype(np.float32)[:, None]

        def add(tile: Tile, outs: Lanes) -> None:
            chunk = self.read(tile)
            images = self._zeros(len(lanes), chunk.height)
            for block, image, out in zip(lanes, images, outs, strict=True):
                self.context.loops.add_times(chunk, block, image)
                image *= factors[tile.rows]
                self.context.loops.add_transposed_times(chunk, image, out)

        product = self._sum(add, 1, len(lanes))
        return _unpack(product, vectors.shape[1], size * gains[:, None])

    def _product(self, lanes: Lanes, axis: int) -> Lanes:
        """Z times the lanes (axis 0), or Z' times them (axis 1)."""

        def add(tile: Tile, outs: Lanes) -> None:
            chunk = self.read(tile)
            for block, out in zip(lanes, outs, strict=True):
                if axis == 0:
                    self.context.loops.add_times(chunk, block[tile.columns], out)
                else:
                    self.context.loops.add_transposed_times(chunk, block[tile.rows], out)

        return self._sum(add, axis, len(lanes))

    def _sum(self, add: Callable[[Tile, Lanes], None], axis: int, n_blocks: int) -> Lanes:
        return self.tiling.sum_by_rows(add, axis, lambda length: self._zeros(n_blocks, length))

    def _zeros(self, n_blocks: int, length: int) -> Lanes:
        lanes = self.context.loops.empty_lanes(n_blocks * length).reshape(n_blocks, length, LANES)
        lanes.fill(0)
        return lanes

    def _pack(self, vectors: Floats, gains: Floats | None = None) -> tuple[Lanes, float]:
        """The vectors times any gains, over a size that brings them into range, and that size."""
        relative_gains, largest_gain = _relative(np.ones(1) if gains is None else gains)
        size = max(vectors.max(initial=0), -vectors.min(initial=0)) or 1.0
        factors = relative_gains[:, None] / size
        parts = spans(vectors.shape[1], LANES)
        lanes = self._zeros(len(parts), len(vectors))
        for block, part in zip(lanes, parts, strict=True):
            out = block[:, : part.stop - part.start]
            np.multiply(vectors[:, part], factors, out=out, casting="same_kind")
        return lanes, size * largest_gain


def _convert_all(tiling: Tiling, convert: Callable[[Tile, Any], Chunk]) -> dict[int, Chunk]:
    """Every tile of Z, by its first row."""
    n, d = tiling.values.shape
    starts = tiling.values.indptr if is_sparse(tiling.values) else np.arange(n + 1) * d
    room = np.empty(starts[-1], np.float32)  # one array gets huge pages

    def keep(tile: Tile) -> tuple[int, Chunk]:
        out = room[starts[tile.rows.start] : starts[tile.rows.stop]]
        return tile.rows.start, convert(tile, out)

    return dict(tiling.map(keep, tiling.tiles))


def _relative(gains: Floats) -> tuple[Floats, float]:
    """The gains over the largest, and the largest."""
    largest = float(gains.max()) or 1.0
    return np.where(gains > NEGLIGIBLE * largest, gains / largest, 0), largest


def _unpack(lanes: Lanes, width: int, factors: Floats | float) -> Floats:
    result = np.empty((lanes.shape[1], width))
    for block, part in zip(lanes, spans(width, LANES), strict=True):
        np.multiply(block[:, : part.stop - part.start], factors, out=result[:, part], dtype=float)
    return result
