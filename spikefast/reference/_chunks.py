"""What is done to the rows of a `Chunk`, on a dense copy of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import LANES, Chunk


def add_moments(chunk: Chunk | Floats, origin: Floats, sums: Floats) -> None:
    values = chunk.toarray() if isinstance(chunk, Chunk) else chunk
    with np.errstate(all="ignore"):
        steps = np.where(values != 0, values - origin, 0.0)
        sums += np.sum([steps, steps**2, abs(steps), values != 0], axis=1).T


def shift_and_scale(
    chunk: Chunk | Floats, origin: Floats, scales: Floats, out: NDArray[Any]
) -> None:
    if isinstance(chunk, Chunk):
        out[:] = (chunk.values - origin[chunk.columns]) * scales[chunk.columns]
    else:
        out[:] = ((chunk - origin) * scales).ravel()


def add_row_squares(chunk: Chunk, factors: Floats, out: Floats) -> None:
    out += np.square(chunk.toarray(), dtype=float) @ factors


def add_group_sums(chunk: Chunk, groups: Ints, weights: Floats, out: Floats) -> None:
    np.add.at(out, groups, chunk.toarray() * weights[:, None])


def empty_lanes(rows: int) -> NDArray[Any]:
    return np.empty((rows, LANES), np.float32)


def add_times(chunk: Chunk, vectors: NDArray[Any], out: NDArray[Any]) -> None:
    out += chunk.toarray() @ vectors


def add_transposed_times(chunk: Chunk, vectors: NDArray[Any], out: NDArray[Any]) -> None:
    out += chunk.toarray().T @ vectors
