"""The scatter of a dense matrix, built a block at a time."""

from itertools import combinations_with_replacement

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.blocks import BLOCK_CELLS, Blocks
from spikefast._runtime.scatter import Scatter
from spikefast._runtime.threads import run_tasks, spans, team
from spikefast.kernels._lapack import add_gram_tile, symmetric_eigenvalues, symmetric_product

WIDEST_TILE = 724  # the largest Gram matrix of which two parts are affordable
FLOPS_UNIT = 3e6  # two parts from 8 times this, four from 64 times


class DenseScatter(Scatter):
    def __init__(self, matrix: Blocks, center: bool, workers: int) -> None:
        with serial_blas(), np.errstate(all="ignore"):
            self.gram = _lower_gram(matrix, center, workers)
            self.order, self.trace = len(self.gram), float(self.gram.trace())

    def lower(self) -> Floats:
        return self.gram

    def eigenvalues(self) -> Floats:
        return descending_eigenvalues(self.gram)

    def square_trace(self) -> float:
        bands = spans(self.order, BLOCK_CELLS // self.order)
        return sum(lower_square_sum(self.gram[rows, : rows.stop]) for rows in bands)

    def times(self, vector: Floats) -> Floats:
        return symmetric_product(self.gram, vector)


def descending_eigenvalues(lower: Floats) -> Floats:
    """From a lower triangle, which is overwritten."""
    # LAPACK squares the entries, so bring them near 1. A power of two costs no rounding.
    exponent = np.frexp(lower.diagonal().max())[1].clip(-1000)
    lower *= np.ldexp(1.0, -exponent)
    with serial_blas():
        return np.ldexp(symmetric_eigenvalues(lower), exponent)[::-1]


def lower_square_sum(band: Floats) -> float:
    """What some rows, cut after the last one's diagonal, add to a symmetric sum of squares."""
    left, corner = np.hsplit(band, [band.shape[1] - len(band)])
    under = np.einsum("ij,ij", left, left) + np.square(np.tril(corner, -1)).sum()
    return float(2 * under + np.square(corner.diagonal()).sum())


def _lower_gram(matrix: Blocks, center: bool, workers: int) -> Floats:
    """XX' or X'X. How the work is cut does not depend on the workers, so neither does the rounding.

    Centring subtracts the first sample from each block, and the mean of what is left from the Gram
    matrix. That takes one pass, removes any offset, and makes a constant feature exactly 0.
    """
    n, d = matrix.shape
    order, length = sorted(matrix.shape)
    origin = np.zeros((1, d))
    if center:
        matrix.read(slice(0, 1), slice(0, d), origin)
    # A small Gram matrix is summed from parts, which threads build with no waiting on each other.
    worthwhile = (order**2 * length / FLOPS_UNIT) ** (1 / 3)
    n_parts = 2 ** int(np.log2(max(min(2 * BLOCK_CELLS / order**2, worthwhile, 8), 1)))
    stripes, parts = spans(length, -(-length // n_parts)), {}

    def build(stripe: slice) -> None:
        with np.errstate(all="ignore"):
            parts[stripe.start] = _partial_gram(
                matrix, origin, stripe, n_parts, workers // n_parts or 1
            )

    with team(workers):
        run_tasks(build, stripes, workers)
    gram, sums = parts[0]
    for stripe in stripes[1:]:
        gram += parts[stripe.start][0]
        sums += parts[stripe.start][1]
    if center:
        _remove_means(gram, n, None if n <= d else sums)
    return gram


def _partial_gram(
    matrix: Blocks, origin: Floats, stripe: slice, n_parts: int, workers: int
) -> tuple[Floats, Floats]:
    """What a stripe of the longer side adds to the Gram matrix and to the features' sums."""
    read, (n, d) = matrix
    order, length = min(n, d), stripe.stop - stripe.start
    panels = spans(order, WIDEST_TILE)
    tiles = sorted(combinations_with_replacement(panels, 2), key=lambda pair: pair[0] == pair[1])
    stretches = spans(length, max(BLOCK_CELLS // n_parts // order, 256))
    gram, sums = np.zeros((order, order)), np.zeros(order)
    buffer = np.empty(order * -(-length // len(stretches)))
    workers = min(workers, len(tiles))

    def add_block(samples: slice, features: slice) -> Floats:
        height, width = samples.stop - samples.start, features.stop - features.start
        block = buffer[: height * width].reshape(height, width)

        def fill(rows: slice) -> None:
            with np.errstate(all="ignore"):
                read(_moved(rows, samples.start), features, block[rows])
                block[rows] -= origin[:, features]

        def multiply(tile: tuple[slice, slice]) -> None:
            across, down = tile
            add_gram_tile(block, n <= d, gram, down.start, down.stop, across.start, across.stop)

        run_tasks(fill, spans(height, -(-height // workers)), workers)
        run_tasks(multiply, tiles, workers)
        return block

    for stretch in stretches:
        if n <= d:
            add_block(slice(0, n), _moved(stretch, stripe.start))
        else:
            sums += add_block(_moved(stretch, stripe.start), slice(0, d)).sum(axis=0)
    return gram, sums


def _moved(part: slice, by: int) -> slice:
    return slice(part.start + by, part.stop + by)


def _remove_means(gram: Floats, n: int, feature_sums: Floats | None) -> None:
    """X'X - ss'/n given the sums s; else XX' - m1' - 1m' + mean(m), for its row means m."""
    if feature_sums is None:
        means = (gram.sum(axis=0) + gram.sum(axis=1) - gram.diagonal()) / n
        gram -= means
        gram -= (means - means.mean())[:, None]
    else:
        for rows in spans(len(gram), BLOCK_CELLS // len(gram)):
            gram[rows] -= np.outer(feature_sums[rows] / n, feature_sums)
