"""The transform for intensities, as from mass spectrometry: log2, less each sample's loading."""

from functools import partial

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed
from spikefast._prepare.folds import FoldRule, log2_difference
from spikefast._prepare.kinds import INTENSITIES
from spikefast._prepare.transforms import Transform, observed_means
from spikefast._runtime.arrays import Floats, Mask
from spikefast._runtime.chunk import Chunk

NEARLY_ALWAYS = 0.9  # of the samples. A feature seen in fewer is seen only when it is high.
FEWEST_STEADY = 20  # features: the median of fewer would add noise of its own


class LogIntensity(Transform):
    """log2(x), less the sample's median log ratio to the features' means. Zero is missing.

    The ratios are those of the features that are nearly always seen, masked or not. The logs are
    measured from those features' median, so they are the same in any unit.
    """

    name = "log-intensity"
    action = "log2 was taken, with any zero as missing, and each sample was centred"
    kind = INTENSITIES
    measures_genes = True

    def __init__(self) -> None:
        super().__init__()
        self.means = np.empty(0)
        """Each feature's mean of the centred logs, or NaN if it was never seen."""
        self.is_steady: Mask = np.empty(0, bool)
        """The features that the samples are centred by."""

    def fit(self, data: Dataset) -> Transformed:
        whole = data.with_all_features
        _check_intensities(whole)
        n, d = whole.shape
        self.means, n_seen = observed_means(_logs(whole, np.zeros(n)))
        enough = np.sort(n_seen)[-min(FEWEST_STEADY, d)]
        self.is_steady = n_seen >= max(min(NEARLY_ALWAYS * n, enough), 1)
        # A faint feature is seen in the most heavily loaded samples, so its first mean is too high.
        self.means, _ = observed_means(_logs(whole, self._loadings(whole)))
        if self.is_steady.any():
            self.means -= np.median(self.means[self.is_steady])
        return self.apply(data)

    def apply(self, data: Dataset) -> Transformed:
        whole = data.with_all_features
        _check_intensities(whole)
        return _logs(data, self._loadings(whole))

    def fold_rule(self, data: Dataset) -> FoldRule:
        return FoldRule(log2_difference)

    def _loadings(self, data: Dataset) -> Floats:
        """Each sample's median log ratio: over the steady features, or if it has none over all."""
        medians = partial(_median_ratios, self.means, self.is_steady)
        return np.concatenate(data.tiling.map_bands(medians))


def _median_ratios(means: Floats, is_steady: Mask, chunk: Chunk, _: slice) -> Floats:
    ratios = _log2(chunk) - means
    is_seen = ~np.isnan(ratios)
    has_steady = (is_seen & is_steady).any(axis=1)
    ratios[np.ix_(has_steady, ~is_steady)] = np.nan
    ratios[~is_seen.any(axis=1)] = 0
    return np.nanmedian(ratios, axis=1)


def _logs(data: Dataset, loadings: Floats) -> Transformed:
    return Transformed(data, partial(_centred_logs, loadings))


def _centred_logs(loadings: Floats, chunk: Chunk, rows: slice) -> Floats:
    return (_log2(chunk) - loadings[rows, None]).ravel()


def _log2(chunk: Chunk) -> Floats:
    values = chunk.as_matrix()
    return np.log2(values, out=np.full(values.shape, np.nan), where=values > 0, dtype=float)


def _check_intensities(data: Dataset) -> None:
    if data.is_sparse:
        raise ValueError(
            'transform="log-intensity" takes each zero as missing, so it needs a dense array '
            "that is not nearly all zeros. Pass data.toarray(), with NaN for the missing values"
        )
    data.refuse_negative(
        "intensities must not be negative. If these are already logged, pass transform=None"
    )
