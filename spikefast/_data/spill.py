"""Tiles in single precision, in a temporary file that the call removes however it ends.

A matrix on disk is so checked and transformed once, and not at each of some dozens of passes.
"""

import mmap
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from spikefast._runtime.chunk import Chunk
from spikefast._runtime.context import close_with_call


class _Place(NamedTuple):
    offset: int
    length: int
    starts: np.ndarray
    width: int
    column_type: np.dtype | None
    """None if the tile is dense."""


class Spill:
    """Each tile is stored under a key, as its values and then its columns."""

    def __init__(self) -> None:
        with _explained():
            self._file = tempfile.TemporaryFile(buffering=0, prefix="spikefast")  # noqa: SIM115
        close_with_call(self._file)
        self._places: dict[int, _Place] = {}
        self._end = 0
        self._lock = threading.Lock()

    def write(self, key: int, chunk: Chunk) -> None:
        parts, column_type = [chunk.values], None
        if chunk.columns is not None:
            column_type = np.min_scalar_type(chunk.width)
            parts.append(chunk.columns.astype(column_type))
        length = sum(part.nbytes for part in parts)
        with self._lock, _explained():
            self._places[key] = _Place(self._end, length, chunk.starts, chunk.width, column_type)
            self._file.seek(self._end)
            self._end += length + -length % mmap.ALLOCATIONGRANULARITY
            for part in parts:
                left = part.data.cast("B")
                while left:  # a nearly full disk takes only some, and then fails
                    left = left[self._file.write(left) :]

    def read(self, key: int) -> Chunk:
        """Only the tiles in use are mapped, so that the process stays small."""
        place = self._places[key]
        content: mmap.mmap | bytes = b""
        if place.length:
            content = mmap.mmap(
                self._file.fileno(), place.length, access=mmap.ACCESS_READ, offset=place.offset
            )
        values = np.frombuffer(content, np.float32, place.starts[-1])
        if place.column_type is None:
            return Chunk(values, place.starts, None, place.width)
        columns = np.frombuffer(content, place.column_type, len(values), values.nbytes)
        return Chunk(values, place.starts, columns.astype(np.intc), place.width)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"{error.strerror}: a matrix on disk needs a temporary copy, of up to 8 bytes for each "
            f"stored value. Make room in {tempfile.gettempdir()}, or set TMPDIR to another folder",
        ) from error
