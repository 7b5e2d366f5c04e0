"""Finds the last stage that rejects, moving each threshold to allow for the stages above it."""

from math import log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._runtime.arrays import Floats

FREE_REACH = 8  # stages past the last rejection, beyond which the handicap grows
ISOLATION = 4.0  # a far gap must be this many times the gaps after it
NEIGHBOURS = 12  # eigenvalues above a stage whose pull is added up
PULL = 0.65  # 1/2 to first order; the rest stands for the higher orders, and was set by simulation
LARGEST_PULL = log(3)
LATER_STAGES = log(2)  # all but the first are at half the level, as there are many
# The gap's null law is much the same for all noise: its median, and the scale of its exponential
# tail, are about these shares of its 99% point. Dividing a level by e adds TAIL to a threshold.
MEDIAN, TAIL = 0.4, 0.13


def last_rejection(
    values: Floats, observed: Floats, thresholds: Floats, alpha: float
) -> tuple[int, Floats]:
    """The count, and the factor by which each stage's threshold was moved.

    Equal spikes hide each other, so the search goes on past stages that do not reject. Each is one
    more chance of a false alarm, and deep in a skewed bulk the slope alone can pass for a gap. So
    the further it goes, the larger the gap it asks for: in the end twice the stage's own threshold,
    and several times the gaps after it.
    """
    usual = max(1 + TAIL * log(0.01 / alpha), 0.5)  # a threshold over the 99% point
    distances = np.arange(1, len(observed) + 1)
    log_level = _pull(values, observed, thresholds / usual) - LATER_STAGES * (distances > 1)
    eased = 1 - TAIL / usual * log_level
    factors = np.sqrt(distances / FREE_REACH).clip(1, 2)
    ramp = (distances / FREE_REACH - 1).clip(0, 1)
    isolated = ISOLATION * _median_of_next(observed) / thresholds

    def handicaps_from(start: int) -> Floats:
        ahead = slice(len(observed) - start)
        return np.maximum(eased[start:] * factors[ahead], isolated[start:] * ramp[ahead])

    handicaps, count = handicaps_from(0), 0
    for stage in np.flatnonzero(observed > thresholds * eased).tolist():
        if observed[stage] > thresholds[stage] * handicaps[stage]:
            count = stage + 1
            handicaps[count:] = handicaps_from(count)
    return count, handicaps


def _median_of_next(gaps: Floats) -> Floats:
    """Of the seven gaps after each. The last ones have none, and get the last seven."""
    starts = np.minimum(np.arange(1, len(gaps) + 1), len(gaps) - 7)
    return np.sort(gaps[(starts[:, None] + np.arange(7)).clip(0)], axis=1)[:, 3]


def _pull(values: Floats, observed: Floats, high_gaps: Floats) -> Floats:
    """The log of the factor by which spikes just above make a high noise eigenvalue less likely.

    A spike at l weighs a noise eigenvalue at x by sqrt(l - x). Between x at its median and at its
    99% point, that is about exp(-PULL/r), where r is l's height in units of that range. An
    eigenvalue under the 99% point may be noise itself, so its part fades out.
    """
    size = len(observed)
    above = sliding_window_view(np.r_[np.full(NEIGHBOURS, np.inf), values[: size - 1]], NEIGHBOURS)
    followers = values[:size] * np.exp(-observed)
    low, high = np.exp(MEDIAN * high_gaps), np.exp(high_gaps)
    r = np.clip((above / followers[:, None] - low[:, None]) / (high - low)[:, None], 1e-9, 1e9)
    return np.minimum(np.minimum(1 / r, r**12).sum(axis=1) * PULL, LARGEST_PULL)
