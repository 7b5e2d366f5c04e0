"""The default rule. docs/methods/counting-rule.md gives its steps, and what each earns.

Stage m asks whether l_m stands further above the next few eigenvalues than the top of pure noise
does, the noise being fitted to l_(m+1) onward. The count is the last stage that says yes.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._decomposition.spectrum import Spectrum, noise_dispersion
from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Context
from spikefast._spikes.gap_null import GapNulls, GapProblem, gaps
from spikefast._spikes.result import SpikeCount, stage_table
from spikefast._theory import gamma
from spikefast._theory.discrete import PointMass
from spikefast._theory.family import Family
from spikefast._theory.psi import Psi
from spikefast._theory.tracy_widom import relative_scale

FOLLOWERS = 3
FREE_REACH = 8  # stages past the last rejection, beyond which the gap must grow ...
FAR_FACTOR = 2.0  # ... to this many times the threshold ...
ISOLATION = 4.0  # ... and to this many times the gaps after it
LOOK_AHEAD = FREE_REACH + FOLLOWERS
LATER_STAGES = log(3)  # all but the first are at a third of the level, as there are many
LARGEST_PULL = log(5)  # spikes just above may ease a level by this factor at most
# The gap's null law is much the same for all noise: its median, and the scale of its exponential
# tail, are about these shares of its 99% point. Dividing a level by e adds TAIL to a threshold.
MEDIAN, TAIL = 0.4, 0.13
# A law with d x shape under this has its variance in a handful of features: spikes, not noise.
FEWEST_NOISY_FEATURES = 8
SETTLED = 2.5  # standard errors between a gap and its threshold
CROWD = 6  # fewer spikes than this would have shown a gap
# What spikes under the edge may add to the dispersion. Each adds at most 1/n, so in a tall matrix
# it is less: there, so much would let the top of slightly uneven noise pass for a crowd.
HIDDEN = 0.02
# No features are quite independent, which shows once samples are many. In 150,000 droplets of pure
# noise, eigenvalues lie up to half this share over the edge that the genes' own variances give.
EDGE_ERROR = 0.03
# Dropping a twentieth of real samples moves a gap by about a tenth. Unless the last gap is clear,
# it also takes away or frees the components that rest on a few samples.
LEEWAY, CLEAR, FRAGILE = 1.1, 3, 0.15


class Crowd(NamedTuple):
    size: int
    edge: float


NO_CROWD = Crowd(0, np.inf)


def count_calibrated(
    spectrum: Spectrum, family: Family, alpha: float, limit: int, n_sim: int, context: Context
) -> tuple[SpikeCount, Crowd]:
    """Half of the spectrum is left to show the noise. `limit` caps the count, not the search."""
    (n, d), rank = spectrum.size, min(spectrum.rank, *spectrum.size)
    values, floor = spectrum.eigenvalues[:rank], spectrum.noise_floor
    followers = min(FOLLOWERS, rank - rank // 2)
    n_stages = min(rank // 2, len(values) - followers)
    if spectrum.has_no_noise or n_stages < 1:
        return _untested(spectrum, family, rank, limit), NO_CROWD

    # Stage m is tested against the fit that leaves l_1 .. l_m out.
    means, dispersions = spectrum.bulk(np.arange(n_stages + 1)).moments
    dispersions = dispersions.clip(0, gamma.dispersions(FEWEST_NOISY_FEATURES / d, family.quantile))
    whole = GapProblem(family, 0, n, d, followers, context, (0, 0))
    nulls = GapNulls(whole, family.dispersion(dispersions[1:]), alpha, n_sim)
    observed = gaps(values[: n_stages + followers], followers)
    tested = np.where(values[:n_stages] > floor, observed, 0)
    following = _median_of_next(observed)
    while True:
        eased = _easing(values, observed, nulls.thresholds, alpha)
        count, handicaps = _last_rejection(
            tested / nulls.thresholds, eased, following / nulls.thresholds
        )
        # Only the last rejection and the stages after it can change the count.
        margins = abs(tested / handicaps - nulls.thresholds)
        close = np.flatnonzero(margins < SETTLED * nulls.errors).tolist()
        if not (doubts := [m for m in close if m >= count - 1 and nulls.can_sharpen(m)]):
            break
        nulls.sharpen(doubts[-1])
    relative = tested / nulls.thresholds
    others = [
        _last_rejection(relative * factor, eased, following / nulls.thresholds)[0]
        for factor in (1 / LEEWAY, LEEWAY)
    ]
    thresholds = np.maximum(
        values[:n_stages] * np.exp(nulls.thresholds * handicaps - observed), floor
    )

    n_over, edge = crowd = find_crowd(spectrum)
    if count + CROWD <= n_over <= n_stages:
        count, others, thresholds[n_over - 1] = n_over, [], edge
    if count and relative[count - 1] < CLEAR:
        others += [count + sign * round(FRAGILE * count) for sign in (-1, 1)]

    n_shown = min(n_stages, max(count + FREE_REACH, max(nulls.own, default=0) + 1))
    pvalues = nulls.pvalues((tested / handicaps)[:n_shown])
    if count:  # a spike that counts makes every larger eigenvalue count too
        pvalues[count - 1] = min(pvalues[count - 1], alpha)
        for column in pvalues, thresholds:
            column[:count] = np.minimum(column[:count], column[count - 1])
    stages = stage_table(
        values[:n_shown],
        thresholds[:n_shown],
        pvalue=pvalues,
        n_sim=nulls.n_sim[:n_shown],
        **family.parameters(means[1 : n_shown + 1], dispersions[1 : n_shown + 1]),
    )
    at_limit = count >= min(limit, n_stages) or _has_a_cliff(values[n_stages:])
    count, *others = (min(k, limit, n_stages) for k in (count, *others))
    noise = family.law(means[count], dispersions[count])
    result = SpikeCount(count, noise, stages, at_limit, spectrum, alternatives=tuple(others))
    return result, crowd


def _untested(spectrum: Spectrum, family: Family, rank: int, limit: int) -> SpikeCount:
    """With no noise, every eigenvalue over zero is a spike. With only one, none can be tested."""
    count = min(rank, limit) * spectrum.has_no_noise
    fits = family.parameters(np.zeros(count), np.zeros(count))
    stages = stage_table(spectrum.eigenvalues[:count], 0.0, pvalue=0.0, n_sim=0, **fits)
    noise = PointMass(0.0) if spectrum.has_no_noise else family.law(*spectrum.bulk().moments)
    return SpikeCount(count, noise, stages, count < rank, spectrum)


def _last_rejection(relative: Floats, eased: Floats, following: Floats) -> tuple[int, Floats]:
    """From each gap over its threshold: the count, and the factor that each had to beat.

    Equal spikes hide each other, so the search goes on past stages that do not reject. Each is one
    more chance of a false alarm, and deep in a skewed bulk the slope alone can pass for a gap. So
    the further it goes, the larger the gap it asks for.
    """
    distances = np.arange(1, len(relative) + 1) / FREE_REACH
    factors, isolation = (
        np.sqrt(distances).clip(1, FAR_FACTOR),
        ISOLATION * (distances - 1).clip(0, 1),
    )

    def handicaps_from(start: int) -> Floats:
        ahead = slice(len(relative) - start)
        return np.maximum(eased[start:] * factors[ahead], following[start:] * isolation[ahead])

    handicaps, count = handicaps_from(0), 0
    for stage in np.flatnonzero(relative > eased).tolist():
        if relative[stage] > handicaps[stage]:
            count = stage + 1
            handicaps[count:] = handicaps_from(count)
    return count, handicaps


def _median_of_next(steps: Floats) -> Floats:
    """Of the seven gaps after each. The last ones have none, and get the last seven."""
    starts = np.minimum(np.arange(1, len(steps) + 1), len(steps) - 7)
    return np.sort(steps[(starts[:, None] + np.arange(7)).clip(0)], axis=1)[:, 3]


def _easing(values: Floats, observed: Floats, thresholds: Floats, alpha: float) -> Floats:
    """The factor on each threshold that moves it to its own stage's level."""
    usual = max(1 + TAIL * log(0.01 / alpha), 0.5)  # a threshold over the 99% point
    log_levels = _pull(values, observed, thresholds / usual)
    log_levels[1:] -= LATER_STAGES
    return 1 - TAIL / usual * log_levels


def _pull(values: Floats, observed: Floats, high_gaps: Floats) -> Floats:
    """The log of the factor by which spikes just above make a high noise eigenvalue less likely.

    A spike at l weighs a noise eigenvalue at x by sqrt(l - x). Between x at its median and at its
    99% point, that is sqrt(1 - 1/r), where r is l's height in units of that range. An eigenvalue
    under the 99% point may be noise itself, so its part fades out, by half at r = 0.9.
    """
    size = len(observed)
    above = sliding_window_view(np.r_[np.full(LOOK_AHEAD, np.inf), values[: size - 1]], LOOK_AHEAD)
    followers = values[:size] * np.exp(-observed)
    low, high = np.exp(MEDIAN * high_gaps), np.exp(high_gaps)
    r = np.clip((above / followers[:, None] - low[:, None]) / (high - low)[:, None], 1e-9, 1e9)
    pulls = np.minimum(-np.log1p(-1 / r.clip(1 + 1e-9)) / 2, LATER_STAGES) * r.clip(0, 1) ** 6
    return np.minimum(pulls.sum(axis=1), LARGEST_PULL)


def find_crowd(spectrum: Spectrum, error: float = 0.0) -> Crowd:
    """The eigenvalues that lie over the edge of independent features.

    Many modest spikes can fade into the noise with no gap. But if all that lies under the edge
    spreads no more than independent features would, there is nothing else that they can be.
    """
    if spectrum.rest_sum and spectrum.unseen is None:
        return NO_CROWD
    (n, d), unit, (values, weights) = spectrum.size, spectrum.eigenvalues[0], spectrum.after(0)
    values, removed = values / unit, np.cumsum(np.r_[0, weights])
    sums, squares = (np.cumsum((weights * values**power)[::-1])[::-1] for power in (1, 2))
    white = np.ones(1), np.ones(1)
    for levels, counts in filter(None, [white, None if error else spectrum.feature_variances]):
        shares, first, over = counts / counts.sum(), -1, 0
        levels = levels / (shares @ levels)
        while first < over < len(values) and 4 * removed[over] <= min(n, d):
            first, rows, columns = over, n - removed[over], d - removed[over]
            # The edge, and twice the Tracy-Widom scale for its scatter.
            dependence = EDGE_ERROR * min(n / d, 1) * (len(levels) > 1)
            allowed = max(2 * relative_scale(rows, columns), dependence)
            edge = Psi(levels, shares * (columns / rows)).edge * (1 + allowed)
            edge *= sums[first] / columns
            over = int(np.count_nonzero(values > edge))
        # The features' own variances describe the noise only if most of them is noise.
        is_valid = len(levels) == 1 or 2 * sums[first] > sums[0]
        if over <= first and is_valid and edge * unit > spectrum.noise_floor:
            # John's test of sphericity has the standard error 2/n, and signal can make the
            # features' own variances look more uneven than they are.
            found = 1 + noise_dispersion(sums[first], squares[first], rows, columns)
            slack = 6 / rows + HIDDEN * min(2 * columns / rows, 1) + error * columns / rows
            if 0.9 - slack < found / (shares @ levels**2) < 1 + slack:
                return Crowd(round(removed[over]), float(edge * unit))
    return NO_CROWD


def _has_a_cliff(untested: Floats) -> bool:
    """Whether one step is e-fold, and ten times the usual. The last few are uneven in any noise."""
    steps = gaps(untested, followers=1)[:-4]
    return len(steps) > 4 and bool(steps.max() > max(1, 10 * np.median(steps)))
