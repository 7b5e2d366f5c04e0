"""Principal components of the chosen genes."""

from typing import Any, Literal, TypeAlias

import numpy as np

from spikefast._matrix.matrix import Table
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.blocks import BLOCK_CELLS, Blocks, is_sparse, per_entry, with_data
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans

Embedding: TypeAlias = Literal["log", "standardized", "slides"]
EMBEDDINGS = ("log", "standardized", "slides")
EXTRA_COMPONENTS = 2


def embed(
    table: Table, genes: Ints, depths: Floats, kind: Embedding, n_clusters: int, context: Context
) -> Floats:
    """Samples x components, from the genes' values over the samples' relative depths.

    "log" is K + 2 principal component scores of log(1 + W). "standardized" (Jin and Wang) and
    "slides" (not even centred) are K - 1 singular vectors.
    """
    matrix = _calibrated(table, genes, depths, kind)
    n, center = len(depths), kind != "slides"
    wanted = n_clusters + EXTRA_COMPONENTS if kind == "log" else max(n_clusters - 1, 1)
    scatter = context.kernels.scatter(matrix, center, context.workers)
    if not np.isfinite(scatter.trace):
        raise ValueError("the data's variance overflows: divide the data by a constant")
    squares, vectors = scatter.leading(min(wanted, scatter.order))
    if n <= len(genes):
        scores = vectors * np.sqrt(squares)
    else:
        scores = _product(matrix, vectors)
        scores -= center * scores.mean(axis=0)
    is_real = squares > 1e-12 * squares[0]
    scores *= is_real * np.sign(scores[abs(scores).argmax(axis=0), np.arange(len(squares))])
    return scores if kind == "log" else scores / np.sqrt(np.where(is_real, squares, 1))


def _calibrated(table: Table, genes: Ints, depths: Floats, kind: Embedding) -> Any:
    """A sparse matrix, or else blocks that are computed as they are read."""
    values, spreads = table.values, np.ones(len(genes))
    if kind == "standardized":
        for part in spans(len(genes), BLOCK_CELLS // len(depths)):
            block = table.columns(genes[part]) / depths
            reach = abs(block).max(axis=1)
            spreads[part] = reach * (block / reach[:, None]).std(axis=1)
        spreads[spreads == 0] = 1

    def read(samples: slice, features: slice, out: Floats) -> None:
        np.divide(values[samples, genes[features]], depths[samples, None], out=out)
        if kind == "log":
            np.log1p(out, out=out)
        else:
            out /= spreads[features]

    if not is_sparse(values):
        return Blocks(read, (len(depths), len(genes)))
    chosen = values[:, genes]
    data = chosen.data / per_entry(chosen, depths, axis=0) / per_entry(chosen, spreads, axis=1)
    return with_data(chosen, np.log1p(data) if kind == "log" else data)


def _product(matrix: Any, vectors: Floats) -> Floats:
    if is_sparse(matrix):
        return matrix @ vectors
    n, d = matrix.shape
    result = np.empty((n, vectors.shape[1]))
    with serial_blas():
        for rows in spans(n, BLOCK_CELLS // d):
            block = np.empty((rows.stop - rows.start, d))
            matrix.read(rows, slice(0, d), block)
            result[rows] = block @ vectors
    return result
