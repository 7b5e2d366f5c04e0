"""Principal components of the chosen genes."""

from typing import Literal, TypeAlias

import numpy as np

from spikefast._base.arrays import Floats, Ints
from spikefast._base.blas import serial_blas
from spikefast._base.table import BLOCK_CELLS, Table
from spikefast._base.threads import spans
from spikefast.clusters.ks_test import standardise

Embedding: TypeAlias = Literal["log", "standardized", "slides"]
EMBEDDINGS = ("log", "standardized", "slides")
EXTRA_COMPONENTS = 2


def embed(table: Table, genes: Ints, depths: Floats, kind: Embedding, n_clusters: int) -> Floats:
    """Samples x components, from the genes' values over the samples' relative depths.

    "log" is K + 2 principal component scores of log(1 + W). "standardized" (Jin and Wang) and
    "slides" (not even centred) are K - 1 singular vectors.
    """
    matrix = np.empty((len(genes), len(depths)))
    for part in spans(len(genes), BLOCK_CELLS // len(depths)):
        block = table.columns(genes[part]) / depths
        if kind == "log":
            block = np.log1p(block)
            block -= block.mean(axis=1, keepdims=True)
        matrix[part] = standardise(block) if kind == "standardized" else block
    wanted = n_clusters + EXTRA_COMPONENTS if kind == "log" else max(n_clusters - 1, 1)
    with serial_blas():
        scores = _principal_scores(matrix.T, min(wanted, *matrix.shape))
    lengths = np.linalg.norm(scores, axis=0)
    is_real = lengths > 1e-7 * lengths[0]
    scores *= is_real * np.sign(scores[abs(scores).argmax(axis=0), np.arange(len(lengths))])
    return scores if kind == "log" else scores / np.where(is_real, lengths, 1)


def _principal_scores(matrix: Floats, count: int) -> Floats:
    """The leading left singular vectors, times their singular values."""
    if min(matrix.shape) > max(500, 10 * count) and matrix.any():
        from scipy.sparse.linalg import svds

        start = np.random.default_rng(0).standard_normal(min(matrix.shape))
        vectors, values, _ = svds(matrix, count, v0=start, tol=1e-5, return_singular_vectors="u")
        return (vectors * values)[:, np.argsort(-values)]
    if matrix.shape[0] > matrix.shape[1]:
        return matrix @ np.linalg.eigh(matrix.T @ matrix)[1][:, : -count - 1 : -1]
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    return (vectors * np.sqrt(squares.clip(0)))[:, : -count - 1 : -1]
