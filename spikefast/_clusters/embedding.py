"""The papers' embeddings of the chosen genes."""

import numpy as np

from spikefast._clusters.options import Embedding
from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.decomposition import Decomposition
from spikefast._linalg.operator import Operator
from spikefast._prepare.transforms import unit_scales
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import Chunk

EXTRA_COMPONENTS = 2


def embed(data: Dataset, genes: Ints, depths: Floats, kind: Embedding, n_clusters: int) -> Floats:
    """Samples x components, from the genes' values W over the samples' relative depths.

    "log" is K + 2 principal component scores of log(1 + W). "standardized" (Jin and Wang) and
    "slides" (not even centred) are K - 1 singular vectors.
    """

    def calibrate(chunk: Chunk, rows: slice) -> Floats:
        values = chunk.values / np.repeat(depths[rows], np.diff(chunk.starts))
        return np.log1p(values) if kind == "log" else values

    calibrated = Transformed(data.select_features(genes), calibrate)
    scales = unit_scales(calibrated) if kind == "standardized" else None
    chosen = Operator.of(calibrated, centered=kind != "slides", scales=scales)
    wanted = n_clusters + EXTRA_COMPONENTS if kind == "log" else max(n_clusters - 1, 1)
    squares, left, _ = Decomposition(chosen).components(min(wanted, *chosen.shape))
    return left * np.sqrt(squares) if kind == "log" else left
