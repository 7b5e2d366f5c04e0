"""Places new samples that have too few reads to be brought to the fitted depth.

Reads can be dropped but not added. A shallow sample's logs are too small, most of all in faint
genes, and that alone would move its scores. So it is left at its own depth, and some of the fitted
samples are thinned to that depth. How their projections shift and shrink is then undone.
"""

from dataclasses import dataclass

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.operator import Operator
from spikefast._prepare.log_normalize import LogNormalize
from spikefast._runtime.arrays import Floats

N_ANCHORS = 64  # fitted samples that are kept. Thinning moves all alike, so few will do.
N_DEPTHS = 16  # at which they are thinned. Between these, the shift is interpolated.


@dataclass(frozen=True, eq=False)
class DepthCalibration:
    transform: LogNormalize
    anchors: Dataset

    @classmethod
    def fit(cls, transform: LogNormalize, data: Dataset) -> "DepthCalibration":
        filled = np.flatnonzero(data.totals)
        places = np.linspace(0, len(filled) - 1, min(len(filled), N_ANCHORS)).astype(int)
        return cls(transform, Dataset(data.values[filled[places]], data.context))

    def project(self, data: Dataset, loadings: Floats) -> Floats:
        """X times the loadings, for X as it would be were each sample deep enough."""
        logs = self.transform.apply(data)
        projections = self._times(logs, loadings)
        totals = self.transform.log_totals(logs)
        is_shallow = totals < (1 - 1e-6) * self.transform.log_total
        if not is_shallow.any():
            return projections

        depths = np.geomspace(totals.min(), self.transform.log_total, N_DEPTHS)
        anchors = [self.transform.at_log_total(self.anchors, depth) for depth in depths]
        thinned = [self._times(at_depth, loadings) for at_depth in anchors]
        means = np.mean(thinned, axis=1)  # depths x components
        spreads = np.std(thinned, axis=1)
        for k in range(loadings.shape[1]):
            mean = np.interp(totals[is_shallow], depths, means[:, k])
            spread = np.interp(totals[is_shallow], depths, spreads[:, k])
            gain = np.divide(spreads[-1, k], spread, out=np.ones(len(spread)), where=spread > 0)
            projections[is_shallow, k] = means[-1, k] + gain * (projections[is_shallow, k] - mean)
        return projections

    def _times(self, logs: Transformed, loadings: Floats) -> Floats:
        """X times the loadings. A missing value has its gene's usual part of the sample's sum."""
        if not logs.data.has_nan:
            return Operator.of(logs, centered=False).times(loadings)
        parts = np.nan_to_num(self.transform.mean_logs) / np.nansum(self.transform.mean_logs)
        usual = np.outer(self.transform.log_totals(logs), parts)
        values = logs.read(slice(None)).toarray()
        return np.where(np.isnan(values), usual, values) @ loadings
