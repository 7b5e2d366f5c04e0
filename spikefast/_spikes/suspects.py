"""Spikes that are real, but may not be what the user is after."""

from dataclasses import replace

import numpy as np

from spikefast._decomposition.prepare import Prepared
from spikefast._matrix.kinds import some_samples
from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import Chunk
from spikefast._runtime.text import some_of
from spikefast._spikes.result import SpikeCount

MOSTLY = 0.5  # a spike is what holds or explains over half of it
MOST_EXAMINED = 64  # spikes: the vectors of a long run would cost more than its count


def with_suspects(result: SpikeCount, prepared: Prepared) -> SpikeCount:
    """Adds notes on spikes that are one feature, or that follow depth."""
    matrix, parts, count = (
        prepared.matrix,
        prepared.decomposition,
        min(result.n_spikes, MOST_EXAMINED),
    )
    if count == 0 or prepared.transform.name not in (None, "log10"):
        return result
    notes = []
    least = MOSTLY * parts.values(count, slack=1)[count - 1]
    (means, variances, *_), weights = matrix.moments, matrix.weigh(np.ones((matrix.shape[0], 1)))
    most = (variances + np.square(means - matrix.origin)) * len(weights) * weights.max() ** 2
    wide = np.flatnonzero(most > least)
    if matrix.shape[1] > 2 and len(wide):
        shares = np.square(parts.loadings(count, wide))
        lone = np.flatnonzero(shares.max(axis=0) > MOSTLY)
        if named := [f"{k + 1} ({matrix.feature(wide[shares[:, k].argmax()])})" for k in lone]:
            notes.append(
                f"Each of these spikes is mostly a single feature, in brackets: {some_of(named)}. "
                'If the features are in different units, use transform="standardize".'
            )
    if prepared.transform.name is None and (detected := _n_detected(matrix)) is not None:
        trend = matrix.residuals(matrix.weigh(np.log1p(detected)[:, None]))[:, 0]
        shares = np.square(trend @ parts.components(count).left) / (trend @ trend + 1e-12)
        if shares.max() > MOSTLY:
            notes.append(
                f"Spike {shares.argmax() + 1} follows depth: the number of features detected in "
                "each sample. If these are normalized counts, pass the raw counts instead."
            )
    return replace(result, remarks=tuple(notes))


def _n_detected(matrix: Matrix) -> Floats | None:
    """Cells over their sample's least value: a count of zero, under any normalization by sample."""

    def count(chunk: Chunk, _: slice) -> Floats:
        if chunk.columns is not None:
            return chunk.row_sums(chunk.values != 0)
        return np.count_nonzero(chunk.toarray() > chunk.toarray().min(axis=1)[:, None], axis=1)

    some = some_samples(matrix)
    n_least = np.count_nonzero(some == some.min(axis=1)[:, None], axis=1)
    has_zeros = n_least.mean() > 2 and len(np.unique(some[:2])) > 3
    return np.concatenate(matrix.tiling.map_bands(count)) if has_zeros else None
