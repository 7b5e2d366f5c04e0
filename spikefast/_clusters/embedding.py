"""The papers' embeddings of the chosen genes."""

from typing import Literal, TypeAlias

import numpy as np

from spikefast._decomposition.decomposition import Decomposition
from spikefast._matrix.matrix import Matrix
from spikefast._matrix.transforms import FittedTransform
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import Chunk

Embedding: TypeAlias = Literal["pca", "log", "standardized", "slides"]
EMBEDDINGS = ("pca", "log", "standardized", "slides")
EXTRA_COMPONENTS = 2


def embed(matrix: Matrix, genes: Ints, depths: Floats, kind: Embedding, n_clusters: int) -> Floats:
    """Samples x components, from the genes' values W over the samples' relative depths.

    "log" is K + 2 principal component scores of log(1 + W). "standardized" (Jin and Wang) and
    "slides" (not even centred) are K - 1 singular vectors.
    """

    def calibrate(chunk: Chunk, rows: slice) -> Floats:
        values = chunk.values / np.repeat(depths[rows], np.diff(chunk.starts))
        return np.log1p(values) if kind == "log" else values

    chosen = matrix.select(genes).view(value_map=calibrate)
    if kind == "standardized":
        chosen = FittedTransform.fit(chosen, "standardize")[1]
    if kind != "slides":
        chosen = chosen.view(design=np.ones((len(depths), 1)), centered=True)
    wanted = n_clusters + EXTRA_COMPONENTS if kind == "log" else max(n_clusters - 1, 1)
    squares, left, _ = Decomposition(chosen).components(min(wanted, *chosen.shape))
    return left * np.sqrt(squares) if kind == "log" else left
