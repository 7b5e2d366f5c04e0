"""How a pass over a matrix is cut into tiles, and shared among threads or Dask's workers.

The cuts depend on the matrix alone, so the number of workers never changes a result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spikefast._data.stores import DaskStore, Store, sparse_bands
from spikefast._runtime.chunk import BLOCK_VALUES, Chunk, is_sparse
from spikefast._runtime.progress import report_pass
from spikefast._runtime.threads import checkpoint, run_tasks, spans

TILE_VALUES = BLOCK_VALUES // 4
WIDEST_ROWS = 8192  # a few dozen longer ones would not stay in cache, so columns are cut instead
MOST_PARTS = 8  # sums of tiles, each made by one thread

_Result = TypeVar("_Result")


class Tile(NamedTuple):
    rows: slice
    columns: slice


@dataclass(frozen=True, eq=False)
class Tiling:
    values: Any
    workers: int
    dense_values: int = TILE_VALUES
    """In a tile of whole rows of an array."""

    @cached_property
    def bands(self) -> list[slice]:
        """Runs of whole rows, each with about a tile's worth of stored values."""
        if isinstance(self.values, Store):
            return self.values.bands()
        if is_sparse(self.values):
            return sparse_bands(self.values.indptr, 2 * TILE_VALUES)
        n, d = self.values.shape
        return spans(n, TILE_VALUES // d)

    def read(self, rows: slice, columns: slice = slice(None)) -> Chunk:
        """Only a dense matrix in memory is ever cut into columns."""
        if isinstance(self.values, Store):
            return Chunk.of(self.values[rows])
        return Chunk.of(self.values if is_sparse(self.values) else self.values[:, columns], rows)

    def map_bands(self, job: Callable[[Chunk, slice], _Result]) -> list[_Result]:
        """job(chunk, rows) of every band."""
        parts = self.map(
            lambda bands: [job(self.read(rows), rows) for rows in bands],
            self.values.blocks() if self._is_remote else [[rows] for rows in self.bands],
        )
        return [result for part in parts for result in part]

    def sum(self, add: Callable[[Tile, Any], object], axis: int, width: int) -> NDArray[Any]:
        """Let each tile add to its own rows (axis 0) or columns, so many numbers for each."""
        n, d = self.values.shape
        is_very_wide = isinstance(self.values, np.ndarray) and d > max(n, WIDEST_ROWS)
        cut_axis = 1 if is_very_wide else 0
        return self._sum(add, axis, lambda length: np.zeros((length, width)), cut_axis)

    def sum_by_rows(
        self, add: Callable[[Tile, Any], object], axis: int, zeros: Callable[[int], NDArray[Any]]
    ) -> NDArray[Any]:
        """Likewise over `row_parts`, into arrays of zeros(length) x anything, or stacks of them."""
        return self._sum(add, axis, zeros, cut_axis=0)

    def map(self, job: Callable[[Any], _Result], tasks: list[Any]) -> list[_Result]:
        """One pass over the values."""
        report_pass()
        if self._is_remote:
            return self.values.map_blocks(job, tasks)
        return run_tasks(job, tasks, self.workers)

    @cached_property
    def row_parts(self) -> list[list[Tile]]:
        """Runs of tiles that hold whole rows."""
        n, d = self.values.shape
        if self._is_remote:
            return [[Tile(rows, slice(0, d)) for rows in block] for block in self.values.blocks()]
        is_array = isinstance(self.values, np.ndarray)
        bands = spans(n, max(self.dense_values // d, 48)) if is_array else self.bands
        return _runs([Tile(rows, slice(0, d)) for rows in bands])

    @property
    def tiles(self) -> list[Tile]:
        """All those of `row_parts`."""
        return [tile for part in self.row_parts for tile in part]

    @cached_property
    def _column_parts(self) -> list[list[Tile]]:
        n, d = self.values.shape
        return _runs([Tile(slice(0, n), part) for part in spans(d, max(TILE_VALUES // n, 128))])

    @property
    def _is_remote(self) -> bool:
        return isinstance(self.values, DaskStore)

    def _sum(
        self,
        add: Callable[[Tile, Any], object],
        axis: int,
        zeros: Callable[[int], NDArray[Any]],
        cut_axis: int,
    ) -> NDArray[Any]:
        """Each run of tiles has a sum of its own. These are added, or joined end to end."""

        def add_part(tiles: list[Tile]) -> NDArray[Any]:
            first = tiles[0][axis].start
            out = zeros(tiles[-1][axis].stop - first)
            for tile in tiles:
                checkpoint()
                add(tile, out[..., tile[axis].start - first : tile[axis].stop - first, :])
            return out

        parts = self._column_parts if cut_axis == 1 else self.row_parts
        total, *others = self.map(add_part, parts)
        if axis == cut_axis:
            return np.concatenate([total, *others], axis=-2)
        total = total.copy() if self._is_remote else total  # what Dask returns may be read-only
        for other in others:
            total += other
        return total


def _runs(tiles: list[Tile]) -> list[list[Tile]]:
    """A power of two of runs, so that threads share them evenly, with four or more tiles each."""
    count = min(2 ** int(np.log2(max(len(tiles) // 4, 2))), MOST_PARTS, len(tiles))
    return [tiles[len(tiles) * i // count : len(tiles) * (i + 1) // count] for i in range(count)]
