"""Whether samples cluster more tightly than one Gaussian would (SigClust: Liu and others 2008).

In a replicated design a neighbourhood is larger than a group, so a graph cannot show the groups.
But the sum of squares within Ward's clusters collapses at just the number of groups.
"""

from typing import NamedTuple

import numpy as np

from spikefast._runtime.arrays import Floats, Records, records
from spikefast._runtime.context import Context

N_DRAWS = 40  # enough for a mean and a standard deviation
SIGNIFICANT = 3.0  # standard deviations, which allows for trying several numbers of clusters
# Real cohorts are far from Gaussian, and significantly tighter at nearly any number of clusters.
# But only in replicates does one more cluster cut the sum of squares this much more than there.
COLLAPSE = np.e


class Tightness(NamedTuple):
    """For 1, 2, ... clusters: the log of the share of the sum of squares that lies within them."""

    observed: Floats
    draws: Floats
    """Of Gaussians with the same variances."""

    @property
    def is_one_cloud(self) -> bool:
        gaps = self.draws.mean(axis=0) - self.observed
        return not (gaps > SIGNIFICANT * self.draws.std(axis=0)).any()

    def last_collapse(self, factor: float = COLLAPSE) -> int:
        """The largest number of clusters at which the sum collapses by this factor, or 0."""
        by_chance = SIGNIFICANT * np.diff(self.draws).std(axis=0)
        collapses = np.flatnonzero(self._falls > np.maximum(np.log(factor), by_chance))
        return int(collapses[-1]) + 2 if len(collapses) else 0

    def candidates(self) -> Records:
        scores = np.exp(np.append(0, self._falls))
        order = np.argsort(-scores, kind="stable")
        return records({"n_clusters": order + 1, "score": scores[order]})

    @property
    def _falls(self) -> Floats:
        """How much further the log falls than a Gaussian's, at 2, 3, ... clusters."""
        return np.diff(self.draws).mean(axis=0) - np.diff(self.observed)


def tightness(points: Floats, most: int, context: Context) -> Tightness:
    """For up to `most` clusters of these scores."""
    rng = np.random.default_rng(context.key())
    spreads = points.std(axis=0)
    draws = [_log_within(rng.standard_normal(points.shape) * spreads, most) for _ in range(N_DRAWS)]
    return Tightness(_log_within(points, most), np.array(draws))


def _log_within(points: Floats, most: int) -> Floats:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    within = np.cumsum(np.square(linkage(pdist(points), "ward")[:, 2]))[::-1]
    return np.log((within[:most] / within[0]).clip(1e-12))
