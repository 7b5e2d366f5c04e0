"""Which gaps count: the level of each stage's test, and the search for the last that rejects."""

from dataclasses import dataclass
from math import log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._runtime.arrays import Floats

FREE_REACH = 8  # stages past the last rejection, beyond which the gap must grow ...
FAR_FACTOR = 2.0  # ... to this many times the threshold ...
ISOLATION = 4.0  # ... and to this many times the median of so many gaps after it
N_LATER_GAPS = 7
LATER_STAGES = log(3)  # all but the first are at a third of the level, as there are many
MOST_REPULSION = log(5)  # spikes just above may raise a level by this factor at most
N_ABOVE = 11  # spikes further up than this repel too little to matter
# The gap's null law is much the same for all noise: its median, and the scale of its exponential
# tail, are about these shares of its 99% point. Dividing a level by e adds TAIL to a threshold.
MEDIAN, TAIL = 0.4, 0.13


@dataclass(frozen=True, eq=False)
class Search:
    """Each array has an entry for each stage, in units of that stage's simulated threshold."""

    gaps: Floats
    """The gaps that are tested. One is 0 if its eigenvalue is under the noise's floor."""
    later_gaps: Floats
    """The median of the gaps after each."""
    level_factors: Floats
    """What moves the threshold from `alpha` to the stage's own level."""

    def last_rejection(self, gap_factor: float = 1.0) -> tuple[int, Floats]:
        """The count, and what each gap had to exceed, were all gaps multiplied by this factor.

        Equal spikes hide each other, so the search goes on past stages that do not reject. Each is
        one more chance of a false alarm, and deep in a skewed bulk the slope alone can pass for a
        gap. So the further it goes, the larger the gap it asks for.
        """
        gaps = self.gaps * gap_factor
        count = 0
        required = self._required_after(count)
        for stage in np.flatnonzero(gaps > self.level_factors).tolist():
            if gaps[stage] > required[stage]:
                count = stage + 1
                required[count:] = self._required_after(count)
        return count, required

    def _required_after(self, count: int) -> Floats:
        """What each later gap must exceed, if the last rejection so far is at stage `count`."""
        distances = np.arange(1, len(self.gaps) - count + 1) / FREE_REACH
        by_level = self.level_factors[count:] * np.sqrt(distances).clip(1, FAR_FACTOR)
        by_isolation = self.later_gaps[count:] * (ISOLATION * (distances - 1).clip(0, 1))
        return np.maximum(by_level, by_isolation)


def median_later_gaps(gaps: Floats) -> Floats:
    """The median of the N_LATER_GAPS after each gap. The last few all get the last ones."""
    starts = np.minimum(np.arange(1, len(gaps) + 1), len(gaps) - N_LATER_GAPS)
    windows = gaps[(starts[:, None] + np.arange(N_LATER_GAPS)).clip(0)]
    return np.sort(windows, axis=1)[:, N_LATER_GAPS // 2]


def level_factors(eigenvalues: Floats, gaps: Floats, thresholds: Floats, alpha: float) -> Floats:
    """The factor on each threshold that moves it from `alpha` to its own stage's level.

    With an exponential tail, the threshold at the level a is t(0.01) (1 + TAIL log(0.01/a)). So
    t(a)/t(alpha) = 1 - TAIL log(a/alpha)/r, where r = t(alpha)/t(0.01).
    """
    r = max(1 + TAIL * log(0.01 / alpha), 0.5)
    log_level_ratios = _repulsion(eigenvalues, gaps, thresholds / r)
    log_level_ratios[1:] -= LATER_STAGES
    return 1 - TAIL / r * log_level_ratios


def _repulsion(eigenvalues: Floats, gaps: Floats, gaps_at_99: Floats) -> Floats:
    """The log of the factor by which spikes just above make a high noise eigenvalue less likely.

    Eigenvalues repel: a spike at l weighs a noise eigenvalue at x by sqrt(l - x). Between x at its
    median and at its 99% point, that is sqrt(1 - 1/r), where r is l's height in units of that
    range. An eigenvalue under the 99% point may be noise itself, so its part fades out as r^6.
    """
    n_stages = len(gaps)
    padded = np.append(np.full(N_ABOVE, np.inf), eigenvalues[: n_stages - 1])
    above = sliding_window_view(padded, N_ABOVE)  # stages x the eigenvalues just above each
    followers = (eigenvalues[:n_stages] * np.exp(-gaps))[:, None]  # their geometric mean
    median = np.exp(MEDIAN * gaps_at_99)[:, None]
    high = np.exp(gaps_at_99)[:, None]
    heights = np.clip((above / followers - median) / (high - median), 1e-9, 1e9)
    log_factors = -np.log1p(-1 / heights.clip(1 + 1e-9)) / 2
    log_factors = np.minimum(log_factors, LATER_STAGES) * heights.clip(0, 1) ** 6
    return np.minimum(log_factors.sum(axis=1), MOST_REPULSION)
