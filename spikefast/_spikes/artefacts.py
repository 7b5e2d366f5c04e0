"""Notes on spikes that are real, but may not be what the user is after."""

from dataclasses import replace

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._prepare.prepare import Prepared
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import Chunk
from spikefast._runtime.text import some_of
from spikefast._spikes.result import SpikeCount

MOSTLY = 0.5  # a spike is what holds or explains over half of it
MOST_EXAMINED = 64  # spikes: the vectors of a long run would cost more than its count


def with_artefact_notes(result: SpikeCount, prepared: Prepared) -> SpikeCount:
    """Adds notes on spikes that are one feature, or that follow depth."""
    count = min(result.n_spikes, MOST_EXAMINED)
    if count == 0 or prepared.transform.scales is not None:
        return result
    notes = [_single_feature_note(prepared, count)]
    if prepared.transform.name is None:
        notes.append(_depth_note(prepared, count))
    return replace(result, remarks=tuple(filter(None, notes)))


def _single_feature_note(prepared: Prepared, count: int) -> str:
    """Names the spikes whose squared loading on one feature is over a half."""
    operator, decomposition = prepared.operator, prepared.decomposition
    n, d = operator.shape
    # Only a feature with half of the last spike's sum of squares can be most of any spike.
    last_spike = decomposition.eigenvalues(count, slack=1)[count - 1]
    most_squares = n * np.square(operator.scaled.gains * operator.design.weights.max())
    candidates = np.flatnonzero(most_squares > MOSTLY * last_spike)
    if d <= 2 or not len(candidates):
        return ""
    shares = np.square(decomposition.loadings(count, candidates))
    named = [
        f"{k + 1} ({operator.data.feature(candidates[shares[:, k].argmax()])})"
        for k in np.flatnonzero(shares.max(axis=0) > MOSTLY)
    ]
    if not named:
        return ""
    return (
        f"Each of these spikes is mostly a single feature, in brackets: {some_of(named)}. "
        'If the features are in different units, use transform="standardize".'
    )


def _depth_note(prepared: Prepared, count: int) -> str:
    """Names a spike that explains most of the log of the number of features detected."""
    if not _has_undetected(prepared.data):
        return ""
    design = prepared.operator.design
    depths = np.log1p(np.concatenate(prepared.data.tiling.map_bands(_n_detected)))
    trend = design.residuals(design.weigh(depths[:, None]))[:, 0]
    left = prepared.decomposition.components(count).left
    shares = np.square(trend @ left) / (trend @ trend + 1e-12)
    if not shares.max() > MOSTLY:
        return ""
    return (
        f"Spike {shares.argmax() + 1} follows depth: the number of features detected in "
        "each sample. If these are normalized counts, pass the raw counts instead."
    )


def _has_undetected(data: Dataset) -> bool:
    """Whether samples have several values at their least, and are not just a few levels."""
    some = data.preview
    n_at_least_value = np.count_nonzero(some == some.min(axis=1)[:, None], axis=1)
    return bool(n_at_least_value.mean() > 2 and len(np.unique(some[:2])) > 3)


def _n_detected(chunk: Chunk, _: slice) -> Floats:
    """Values over their sample's least, which is a count of 0 under any normalization by sample."""
    if chunk.columns is not None:
        return chunk.row_sums(chunk.values != 0)
    values = chunk.toarray()
    return np.count_nonzero(values > values.min(axis=1)[:, None], axis=1)
