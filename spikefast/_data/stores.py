"""Matrices that stay on disk or on a Dask cluster, and are read by bands of rows."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np

from spikefast._runtime.chunk import canonical_rows, is_sparse
from spikefast._runtime.extras import require
from spikefast._runtime.threads import spans

BAND_VALUES = 2**20  # large enough to hide a read's overhead, small enough for Ctrl-C
_block: ContextVar[tuple[int, Any] | None] = ContextVar("block", default=None)


class Store:
    """A dense HDF5 or zarr array. Indexing rows reads them, and indexing columns is lazy."""

    is_sparse = False

    def __init__(self, source: Any) -> None:
        self.source, self.shape, self.dtype = source, tuple(source.shape), np.dtype(source.dtype)
        self.ndim = len(self.shape)
        self.features: Any = None

    def bands(self) -> list[slice]:
        n, d = self.source.shape
        # A band is whole chunks of the file, so that each is unpacked once, unless they are huge.
        chunk_height = self.source.chunks[0] if self.source.chunks else 1
        chunk_height = min(chunk_height, max(32 * BAND_VALUES // d, 1))
        height = chunk_height * max(BAND_VALUES // d // chunk_height, 1)
        return [slice(i, min(i + height, n)) for i in range(0, n, height)]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            narrowed = copy(self)
            features = np.arange(self.shape[1])[key[1]]
            narrowed.features = features if self.features is None else self.features[features]
            narrowed.shape = self.shape[0], len(features)
            return narrowed
        if isinstance(key, slice):
            return self._checked(self._read(slice(*key.indices(self.shape[0])[:2])))
        distinct, places = np.unique(key, return_inverse=True)
        return self._checked(self._read(distinct))[places]

    def _read(self, rows: Any) -> Any:
        with _unpacking():
            return self.source[rows]

    def _checked(self, block: Any) -> Any:
        block = canonical_rows(block) if self.is_sparse else np.asarray(block)
        if self.features is None:
            return block
        return (
            canonical_rows(block[:, self.features]) if self.is_sparse else block[:, self.features]
        )


class SparseStore(Store):
    """A CSR matrix in HDF5 or zarr, as AnnData saves it. Only the rows' starts are held."""

    is_sparse = True

    def __init__(self, group: Any, shape: tuple[int, ...]) -> None:
        self._values, self._columns = group["data"], group["indices"]
        super().__init__(self._values)
        self.shape, self.ndim, self._width = tuple(shape), 2, shape[1]
        with _unpacking():
            self._starts = np.asarray(group["indptr"][:], np.int64)
        n_stored = min(self._values.shape[0], self._columns.shape[0])
        is_whole = len(self._starts) == shape[0] + 1 and self._starts[-1] <= n_stored
        if not (is_whole and self._starts[0] == 0 and (np.diff(self._starts) >= 0).all()):
            raise ValueError("the sparse matrix is corrupt: its rows do not fit its values")

    def bands(self) -> list[slice]:
        return sparse_bands(self._starts, BAND_VALUES)

    def _read(self, rows: Any) -> Any:
        from scipy.sparse import csr_array, vstack

        if not isinstance(rows, slice):
            runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
            bands = [slice(run[0], run[-1] + 1) if len(run) else slice(0, 0) for run in runs]
            return vstack([self._read(band) for band in bands], format="csr")
        starts = self._starts[rows.start : rows.stop + 1]
        stored = slice(int(starts[0]), int(starts[-1]))
        with _unpacking():
            values, columns = self._values[stored], self._columns[stored]
        parts = (values, columns, (starts - starts[0]).astype(np.result_type(columns, np.intc)))
        return csr_array(parts, shape=(len(starts) - 1, self._width))


@contextmanager
def _unpacking() -> Iterator[None]:
    """Damage shows only when its part is read, and each codec has its own error for it."""
    try:
        yield
    except (OSError, RuntimeError, EOFError, zlib.error) as error:
        if getattr(error, "errno", None):  # the system's complaint, not one about the content
            raise
        raise ValueError(f"the matrix on disk is truncated or damaged ({error})") from error


class DaskStore(Store):
    """Work on a block of rows is sent to the block, through whichever scheduler Dask is using."""

    def __init__(self, source: Any) -> None:
        if np.isnan(source.shape).any():
            raise ValueError("the Dask array's shape is unknown: call its compute_chunk_sizes()")
        array = source.rechunk({1: -1}) if source.ndim == 2 else source
        super().__init__(array)
        self.source = _NotSent(array)
        self.is_sparse = is_sparse(array._meta)
        self._edges = np.cumsum([0, *array.chunks[0]]).tolist() if array.ndim else []

    def bands(self) -> list[slice]:
        return [band for block in self.blocks() for band in block]

    def blocks(self) -> list[list[slice]]:
        """The bands of each block that has any rows."""
        height = BAND_VALUES * (16 if self.is_sparse else 1) // self.shape[1]
        return [
            [slice(start + band.start, start + band.stop) for band in spans(stop - start, height)]
            for start, stop in pairwise(self._edges)
            if stop > start
        ]

    def map_blocks(self, job: Callable[[Any], Any], tasks: list[Any]) -> list[Any]:
        """job(task) for each of `blocks`, where that block is."""
        dask = require("dask", extra="dask")
        shared = dask.delayed(_Opaque(job), traverse=False)
        blocks = zip(self.source.value.to_delayed().ravel(), pairwise(self._edges), strict=True)
        held = [(block, start) for block, (start, stop) in blocks if stop > start]
        calls = [
            dask.delayed(_run_beside)(shared, _Opaque(task), block, start)
            for task, (block, start) in zip(tasks, held, strict=True)
        ]
        return list(dask.compute(*calls))

    def _read(self, rows: Any) -> Any:
        if (held := _block.get()) is None:
            return self.source.value[rows].compute()
        start, block = held
        return block[rows.start - start : rows.stop - start]


class _Opaque:
    """Keeps Dask from reading a value as part of its graph."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _NotSent(_Opaque):
    """A value that a task leaves behind: a worker has its block, and needs no graph."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _NotSent, (None,)


def _run_beside(job: _Opaque, task: _Opaque, block: Any, start: int) -> Any:
    token = _block.set((start, block.tocsr() if is_sparse(block) else block))
    try:
        with np.errstate(over="ignore", under="ignore"):
            return job.value(task.value)
    finally:
        _block.reset(token)


def as_store(matrix: Any) -> Any:
    """A Store if the matrix is not in memory, and else the matrix."""
    if hasattr(matrix, "to_delayed") and hasattr(matrix, "rechunk"):
        return DaskStore(matrix)
    if hasattr(matrix, "to_memory") and hasattr(matrix, "group"):
        # A file that is stored by columns has every band of rows spread all over it.
        return (
            SparseStore(matrix.group, matrix.shape)
            if matrix.format == "csr"
            else matrix.to_memory()
        )
    if type(matrix).__module__.startswith(("h5py", "zarr")) and hasattr(matrix, "chunks"):
        return Store(matrix)
    return matrix


def sparse_bands(starts: Any, size: int) -> list[slice]:
    """Runs of whole rows with about so many stored values: one, or an even number of like size."""
    count = -(-int(starts[-1]) // size)
    if count > 1:
        count += count % 2
    cuts = np.searchsorted(starts, np.linspace(0, starts[-1], count, endpoint=False))
    return [slice(*ends) for ends in pairwise(np.unique([0, *cuts, len(starts) - 1]).tolist())]
