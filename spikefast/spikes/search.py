"""Finds the last stage that rejects, moving each threshold to allow for the stages above it."""

from math import log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._base.arrays import Floats

FREE_REACH = 8  # stages past the last rejection, beyond which the handicap grows
ISOLATION = 4.0
NEIGHBOURS = 12
LARGEST_PULL = log(3)
LOOKING_AHEAD = log(2)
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
    and several times the gaps around it.
    """
    usual = max(1 + TAIL * log(0.01 / alpha), 0.5)  # a threshold over the 99% point
    eased = 1 - TAIL / usual * _pull(values, observed, thresholds / usual)
    distances = np.arange(1, len(observed) + 1)
    factors = np.sqrt(distances / FREE_REACH).clip(1, 2)
    wary = TAIL / usual * LOOKING_AHEAD * (distances > 1)
    isolated = ISOLATION * _local_median(observed) / thresholds

    def handicaps_from(start: int) -> Floats:
        ahead = slice(len(observed) - start)
        near = (eased[start:] + wary[ahead]) * factors[ahead]
        return np.maximum(near, (factors[ahead] - 1) * isolated[start:])

    handicaps, count = handicaps_from(0), 0
    for stage in np.flatnonzero(observed > thresholds * eased).tolist():
        if observed[stage] > thresholds[stage] * handicaps[stage]:
            count = stage + 1
            handicaps[count:] = handicaps_from(count)
    return count, handicaps


def _local_median(gaps: Floats) -> Floats:
    half = NEIGHBOURS // 2
    places = np.arange(len(gaps))[:, None] + np.arange(-half, half + 1)
    return np.sort(gaps[places.clip(0, len(gaps) - 1)], axis=1)[:, half]


def _pull(values: Floats, observed: Floats, high_gaps: Floats) -> Floats:
    """The log of the factor by which spikes just above make a high noise eigenvalue less likely.

    A spike at l weighs a noise eigenvalue at x by sqrt(l - x). Between x at its median and at its
    99% point, that is about exp(-1/(2r)), where r is l's height in units of that range. An
    eigenvalue under the 99% point may be noise itself, so its part fades out.
    """
    size = len(observed)
    above = sliding_window_view(np.r_[np.full(NEIGHBOURS, np.inf), values[: size - 1]], NEIGHBOURS)
    followers = values[:size] * np.exp(-observed)
    low, high = np.exp(MEDIAN * high_gaps), np.exp(high_gaps)
    r = np.clip((above / followers[:, None] - low[:, None]) / (high - low)[:, None], 1e-9, 1e9)
    return np.minimum(np.minimum(1 / r, r**12).sum(axis=1) / 2, LARGEST_PULL)
