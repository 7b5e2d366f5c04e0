"""The smaller of XX' and X'X. How the work is cut does not depend on the workers."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import BLOCK_VALUES, Chunk
from spikefast._runtime.threads import run_tasks, spans, team
from spikefast.kernels._chunks import add_gram_band
from spikefast.kernels._lapack import add_gram_tile

WIDEST_TILE = 724  # the largest Gram matrix of which two parts are affordable
FLOPS_UNIT = 3e6  # two parts from 8 times this, four from 64 times

Reader = Callable[[slice, slice, Floats], object]


def dense_gram(read: Reader, shape: tuple[int, int], workers: int) -> Floats:
    """For a matrix that is never held whole: read(samples, features, out) writes a block of it."""
    order, length = sorted(shape)
    # A small Gram matrix is summed from parts, which threads build with no waiting on each other.
    worthwhile = (order**2 * length / FLOPS_UNIT) ** (1 / 3)
    n_parts = 2 ** int(np.log2(max(min(2 * BLOCK_VALUES / order**2, worthwhile, 8), 1)))
    stripes = spans(length, -(-length // n_parts))
    stretch = max(BLOCK_VALUES // n_parts // order, 256)
    # Each part's sum, and under it room for a block. One array gets huge pages.
    rooms = np.zeros((len(stripes), order + min(stretch, length), order))

    def build(k: int) -> None:
        _add_stripe(read, shape, stripes[k], rooms[k], workers // n_parts or 1)

    with team(workers):
        run_tasks(build, range(len(stripes)), workers)
    return _mirrored(rooms[:, :order].sum(axis=0) if len(rooms) > 1 else rooms[0, :order])


def sparse_gram(matrix: Any, workers: int) -> Floats:
    """For a canonical CSR matrix of doubles."""
    long = Chunk.of(matrix.T.tocsr() if matrix.shape[0] <= matrix.shape[1] else matrix)
    gram = np.zeros((long.width, long.width))
    products_in_a_row = (matrix.nnz / long.width) * (matrix.nnz / long.height) + 1
    bands = spans(long.width, min(BLOCK_VALUES // 4 // long.width, int(2**24 / products_in_a_row)))
    run_tasks(lambda rows: add_gram_band(long, rows.start, gram[rows]), bands[::-1], workers)
    return _mirrored(gram)


def _add_stripe(
    read: Reader, shape: tuple[int, int], stripe: slice, room: Floats, workers: int
) -> None:
    """Add what a stripe of the longer side gives to the lower triangle."""
    (n, d), order, length = shape, min(shape), stripe.stop - stripe.start
    panels = spans(order, WIDEST_TILE)
    tiles = sorted(combinations_with_replacement(panels, 2), key=lambda pair: pair[0] == pair[1])
    gram, buffer = room[:order], room[order:].reshape(-1)
    workers = min(workers, len(tiles))

    def add_block(samples: slice, features: slice) -> None:
        height, width = samples.stop - samples.start, features.stop - features.start
        block = buffer[: height * width].reshape(height, width)

        def fill(rows: slice) -> None:
            read(_moved(rows, samples.start), features, block[rows])

        def multiply(tile: tuple[slice, slice]) -> None:
            across, down = tile
            add_gram_tile(block, n <= d, gram, down.start, down.stop, across.start, across.stop)

        run_tasks(fill, spans(height, -(-height // workers)), workers)
        run_tasks(multiply, tiles, workers)

    for stretch in spans(length, len(room) - order):
        part = _moved(stretch, stripe.start)
        add_block(*((slice(0, n), part) if n <= d else (part, slice(0, d))))


def _moved(part: slice, by: int) -> slice:
    return slice(part.start + by, part.stop + by)


def _mirrored(lower: Floats) -> Floats:
    for rows in spans(len(lower), 128):
        lower[: rows.start, rows] = lower[rows, : rows.start].T
        lower[rows, rows] += np.tril(lower[rows, rows], -1).T
    return lower
