"""Notes on spikes that are real, but may not be what the user is after."""

from dataclasses import replace

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._linalg.edge import SPHERICITY_ERRORS, noise_edge
from spikefast._linalg.spectrum import NoiseProfile
from spikefast._prepare.prepare import Prepared
from spikefast._runtime.arrays import Floats, Mask
from spikefast._runtime.chunk import Chunk
from spikefast._runtime.text import some_of
from spikefast._spikes.result import SpikeCount

MOSTLY = 0.5  # a spike is what holds or explains over half of it
MOST_EXAMINED = 64  # spikes: the vectors of a long run would cost more than its count
UNEVEN = 0.25  # the noise variances' standard deviation is then half of their mean
FEW_FEATURES = 20


def with_artefact_notes(result: SpikeCount, prepared: Prepared) -> SpikeCount:
    """Adds notes on what the spikes may be instead of biology, and on where the rule can fail."""
    count = min(result.n_spikes, MOST_EXAMINED)
    notes = [*result.remarks, _removed_spike_note(result, prepared)]
    if prepared.profile is None and prepared.transform.scales is None and count:
        notes.append(_single_feature_note(prepared, count) or _unshared_note(result, prepared))
    if prepared.profile is None or not count:
        notes.append(_uneven_note(result))
    else:
        notes.append(_few_features_note(result))
    if count and prepared.transform.name is None:
        notes.append(_depth_note(prepared, count))
    if count and prepared.gaps is not None:
        notes.append(_missing_note(prepared, count, prepared.gaps.is_seen))
    return replace(result, remarks=tuple(filter(None, notes)))


def _removed_spike_note(result: SpikeCount, prepared: Prepared) -> str:
    """Says so if the covariates took a direction that would have stood out from the noise."""
    if not prepared.n_covariates or result.n_spikes >= len(result.stages):
        return ""
    first = int(prepared.preparation.center)
    fit = prepared.operator.fit(prepared.decomposition.float32)
    removed = fit[:, first : first + prepared.n_covariates]
    variances = np.linalg.eigvalsh(removed.T @ removed) / prepared.degrees_of_freedom
    if not variances[-1] > result.stages.threshold[result.n_spikes]:
        return ""
    share = variances.sum() / (variances.sum() + result.spectrum.total)
    return (
        f"The covariates explain {share:.1%} of the variance, which is more than noise could. "
        "Any biology that coincides with them cannot be told from them, and was removed too."
    )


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


def _unshared_note(result: SpikeCount, prepared: Prepared) -> str:
    """Says so if independent features with these variances would give the first spike."""
    variances = prepared.operator.feature_variances[~prepared.operator.is_zero]
    edge = noise_edge(NoiseProfile.of(variances), *result.spectrum.size) * variances.mean()
    if prepared.operator.design.is_weighted or result.eigenvalues[0] > edge:
        return ""
    return (
        "The spikes are no larger than the noisiest features would make on their own, so they need "
        'not be shared by any. To count only what is shared, use transform="standardize".'
    )


def _uneven_note(result: SpikeCount) -> str:
    """Says so if the noise variances differ widely, beyond chance and any known profile."""
    if result.spectrum.has_no_noise:
        return ""
    bulk = result.spectrum.bulk(result.n_spikes)
    profile = result.spectrum.profile or NoiseProfile.white()
    excess = (1 + bulk.dispersion) / profile.second_moment - 1
    if not excess > max(UNEVEN, SPHERICITY_ERRORS * 2 / bulk.n):
        return ""
    return (
        "The noise is uneven, so a faint spike or a long run of them can be missed, or the top of "
        "the noise counted."
    )


def _few_features_note(result: SpikeCount) -> str:
    """For features that were scaled. Says so if too few are left to show the noise well."""
    _, d = result.spectrum.size
    if d >= FEW_FEATURES:
        return ""
    return "With so few features, noise is hard to tell from signal: the last spike may be noise."


def _depth_note(prepared: Prepared, count: int) -> str:
    """Names a spike that explains most of the log of the number of features detected."""
    if not _has_undetected(prepared.data):
        return ""
    depths = np.log1p(np.concatenate(prepared.data.tiling.map_bands(_n_detected)))
    shares = _explained_shares(prepared, count, depths)
    if not shares.max() > MOSTLY:
        return ""
    return (
        f"Spike {shares.argmax() + 1} follows depth: the number of features detected in "
        "each sample. If these are normalized counts, pass the raw counts instead."
    )


def _missing_note(prepared: Prepared, count: int, is_seen: Mask) -> str:
    """Names a spike that explains most of the share of each sample that is missing."""
    shares = _explained_shares(
        prepared, count, 1 - is_seen.sum(axis=1, dtype=np.int32) / is_seen.shape[1]
    )
    if not shares.max() > MOSTLY:
        return ""
    return (
        f"Spike {shares.argmax() + 1} follows the share of each sample that is missing. "
        "That may be biology, or the quality of the samples."
    )


def _explained_shares(prepared: Prepared, count: int, variable: Floats) -> Floats:
    """Each spike's squared correlation with a variable of the samples, after the design."""
    design = prepared.operator.design
    trend = design.residuals(design.weigh(variable[:, None]))[:, 0]
    left = prepared.decomposition.components(count).left
    return np.square(trend @ left) / (trend @ trend + 1e-12)


def _has_undetected(data: Dataset) -> bool:
    """Whether samples have several values at their least, and are not just a few levels."""
    some = data.preview
    n_at_least_value = np.count_nonzero(some == np.nanmin(some, axis=1)[:, None], axis=1)
    return bool(n_at_least_value.mean() > 2 and len(np.unique(some[:2][~np.isnan(some[:2])])) > 3)


def _n_detected(chunk: Chunk, _: slice) -> Floats:
    """Values over their sample's least, which is a count of 0 under any normalization by sample."""
    if chunk.columns is not None:
        return chunk.row_sums(chunk.values != 0)
    values = chunk.toarray()
    return np.count_nonzero(values > np.nanmin(values, axis=1)[:, None], axis=1)
