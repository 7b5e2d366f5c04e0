"""Whether samples cluster more tightly than one Gaussian would (SigClust: Liu and others 2008).

In a replicated design a neighbourhood is larger than a group, so a graph cannot show the groups.
"""

from typing import NamedTuple

import numpy as np

from spikefast._runtime.arrays import Floats, Records, records
from spikefast._runtime.context import Context

N_DRAWS = 40  # enough for a mean and a standard deviation
SIGNIFICANT = 3.0  # standard deviations, which allows for trying several numbers of clusters
# Real cohorts are far from Gaussian, and significantly tighter at nearly any number of clusters.
# But only replicates are this many times tighter.
TIGHT = 4.0


class Tightness(NamedTuple):
    """For 1, 2, ... clusters: of the sum of squares within Ward's clusters."""

    ratios: Floats
    """That of a Gaussian with the same variances, over the samples'."""
    z: Floats
    """The log of that ratio, in standard deviations of the Gaussian's."""

    @property
    def is_one_cloud(self) -> bool:
        return not (self.z > SIGNIFICANT).any()

    @property
    def n_replicated(self) -> int:
        """The number of groups of replicates, or 0 if the samples are not that tight."""
        best = int(self.ratios.argmax())
        return best + 1 if self.ratios[best] > TIGHT and self.z[best] > SIGNIFICANT else 0

    def candidates(self) -> Records:
        order = np.argsort(-self.ratios, kind="stable")
        return records({"n_clusters": order + 1, "score": self.ratios[order]})


def tightness(points: Floats, most: int, context: Context) -> Tightness:
    """For up to `most` clusters of the samples' scores on the spikes."""
    rng = np.random.default_rng(context.key())
    spreads = points.std(axis=0)
    draws = np.array(
        [_log_within(rng.standard_normal(points.shape) * spreads, most) for _ in range(N_DRAWS)]
    )
    log_ratios = draws.mean(axis=0) - _log_within(points, most)
    return Tightness(np.exp(log_ratios), log_ratios / draws.std(axis=0).clip(1e-9))


def _log_within(points: Floats, most: int) -> Floats:
    """The log of the share of the sum of squares that lies within 1, 2, ... `most` clusters."""
    from scipy.cluster.hierarchy import linkage

    within = np.cumsum(np.square(linkage(points, "ward")[:, 2]))[::-1]
    return np.log((within[:most] / within[0]).clip(1e-12))
