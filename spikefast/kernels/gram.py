"""Eigenvalues of a sample covariance, from the smaller Gram matrix built a block at a time."""

from itertools import combinations_with_replacement

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.blas import serial_blas
from spikefast._base.table import BLOCK_CELLS, BlockReader
from spikefast._base.threads import run_tasks, spans
from spikefast.kernels._lapack import add_gram_tile, symmetric_eigenvalues

WIDEST_TILE = 512
FLOPS_WORTH_A_THREAD = 2e7


def scatter_eigenvalues(
    read: BlockReader, shape: tuple[int, int], center: bool, workers: int = 1
) -> Floats:
    """The min(shape) eigenvalues of X'X, largest first; NaN if X is not finite or overflows."""
    with serial_blas(), np.errstate(all="ignore"):
        gram = _lower_gram(read, shape, center, workers)
        if not np.isfinite(gram.trace()):
            return np.full(len(gram), np.nan)
        # LAPACK squares the entries, so bring them near 1. A power of two costs no rounding.
        exponent = np.frexp(gram.diagonal().max())[1]
        return np.ldexp(symmetric_eigenvalues(np.ldexp(gram, -exponent, out=gram)), exponent)[::-1]


def _lower_gram(read: BlockReader, shape: tuple[int, int], center: bool, workers: int) -> Floats:
    """XX' or X'X. The tiles do not depend on the workers, so neither does the rounding.

    Centring subtracts the first sample from each block, and the mean of what is left from the Gram
    matrix. That takes one pass, removes any offset, and makes a constant feature exactly 0.
    """
    n, d = shape
    is_wide = n <= d
    order, length = sorted(shape)
    is_small = order * order * length < FLOPS_WORTH_A_THREAD
    workers = 1 if is_small else workers
    panels = spans(order, order if is_small else min(WIDEST_TILE, -(-order // 2)))
    tiles = sorted(combinations_with_replacement(panels, 2), key=lambda pair: pair[0] == pair[1])
    stretches = spans(length, max(BLOCK_CELLS // order, 128))

    gram, sums = np.zeros((order, order)), np.zeros(order)
    buffer = np.empty(order * -(-length // len(stretches)))
    origin = np.zeros((1, d))
    if center:
        read(slice(0, 1), slice(0, d), origin)

    def add_block(samples: slice, features: slice) -> Floats:
        height, width = samples.stop - samples.start, features.stop - features.start
        block = buffer[: height * width].reshape(height, width)

        def fill(rows: slice) -> None:
            with np.errstate(all="ignore"):
                start = samples.start
                read(slice(start + rows.start, start + rows.stop), features, block[rows])
                block[rows] -= origin[:, features]

        def multiply(tile: tuple[slice, slice]) -> None:
            across, down = tile
            add_gram_tile(block, is_wide, gram, down.start, down.stop, across.start, across.stop)

        run_tasks(fill, spans(height, -(-height // workers)), workers)
        run_tasks(multiply, tiles, workers)
        return block

    for stretch in stretches:
        if is_wide:
            add_block(slice(0, n), stretch)
        else:
            sums += add_block(stretch, slice(0, d)).sum(axis=0)

    if center:
        _remove_means(gram, n, None if is_wide else sums)
    return gram


def _remove_means(gram: Floats, n: int, feature_sums: Floats | None) -> None:
    """X'X - ss'/n given the sums s; else XX' - m1' - 1m' + mean(m), for its row means m."""
    if feature_sums is None:
        means = (gram.sum(axis=0) + gram.sum(axis=1) - gram.diagonal()) / n
        gram -= means
        gram -= (means - means.mean())[:, None]
    else:
        for rows in spans(len(gram), BLOCK_CELLS // len(gram)):
            gram[rows] -= np.outer(feature_sums[rows] / n, feature_sums)
