"""The default rule, as a function of a spectrum. docs/methods/counting-rule.md gives its steps.

Stage m asks whether l_m stands further above the next few eigenvalues than the top of pure noise
does, the noise being fitted to l_(m+1) onward. The count is the last stage that says yes.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._spikes.crowd import Crowd, find_crowd, find_undeniable
from spikefast._spikes.gap_null import GapNulls, GapProblem, gaps
from spikefast._spikes.options import CountOptions, Verdict
from spikefast._spikes.result import BORDERLINE, SpikeCount, stage_table
from spikefast._spikes.search import (
    FAR_FACTOR,
    FREE_REACH,
    Search,
    level_factors,
    median_later_gaps,
)
from spikefast._theory import gamma
from spikefast._theory.discrete import PointMass
from spikefast._theory.family import Family

FOLLOWERS = 3  # the eigenvalues to which a gap is measured
LOOK_AHEAD = FREE_REACH + FOLLOWERS
# A law with d x shape under this has its variance in a handful of features: spikes, not noise.
FEWEST_NOISY_FEATURES = 8
SETTLED = 2.5  # standard errors between a gap and its threshold
# Dropping a twentieth of real samples moves a gap by about a tenth. Unless the last gap is clear,
# it also takes away or frees the components that rest on a few samples.
LEEWAY, CLEAR, FRAGILE = 1.1, 3, 0.15
UNSEEN_ERROR = 0.02  # of the unseen eigenvalues' variance, at about two standard errors


def count_by_gaps(spectrum: Spectrum, family: Family, options: CountOptions, limit: int) -> Verdict:
    """The last stage whose gap rejects, or the size of a crowd if that is far larger.

    No eigenvalue under the spectrum's `noise_floor` counts. Half of the spectrum is left untested,
    to show the noise. `limit` caps the count, not the search.
    """
    n, d = spectrum.size
    rank = min(spectrum.rank, n, d)
    values = spectrum.eigenvalues[:rank]
    n_followers = min(FOLLOWERS, rank - rank // 2)
    n_stages = min(rank // 2, len(values) - n_followers)
    if spectrum.has_no_noise or n_stages < 1:
        return Verdict(_untested(spectrum, family, rank, limit), LOOK_AHEAD)

    # Entry m is the noise that is fitted without l_1 .. l_m. Stage m is tested against it.
    means, dispersions = spectrum.bulk(np.arange(n_stages + 1)).moments
    most_dispersed = gamma.dispersions(FEWEST_NOISY_FEATURES / d, family.quantile)
    dispersions = dispersions.clip(0, most_dispersed)
    problem = GapProblem(family, n, d, n_followers, options.context)
    nulls = GapNulls(
        problem, family.dispersion(dispersions[1:]), options.alpha, options.n_replicates
    )

    observed = gaps(values[: n_stages + n_followers], n_followers)
    search = _settled_search(values, observed, spectrum.noise_floor, nulls)
    count, required = search.last_rejection()
    thresholds = values[:n_stages] * np.exp(nulls.thresholds * required - observed)
    thresholds = np.maximum(thresholds, spectrum.noise_floor)
    alternatives = [search.last_rejection(factor)[0] for factor in (1 / LEEWAY, LEEWAY)]

    n_by_gaps, crowd = count, find_crowd(spectrum)
    if crowd.outnumbers(count) and crowd.size <= n_stages:
        count, alternatives = crowd.size, []
        thresholds[count - 1] = crowd.edge
    if count == 0 and (undeniable := find_undeniable(spectrum)).size:
        count = min(undeniable.size, n_stages)
        alternatives = [1]
        thresholds[count - 1] = undeniable.edge
    if count and search.gaps[count - 1] < CLEAR:
        alternatives += [count - round(FRAGILE * count), count + round(FRAGILE * count)]

    n_shown = min(n_stages, max(count + FREE_REACH, nulls.n_sharpened))
    pvalues = nulls.pvalues((search.gaps * nulls.thresholds / required)[:n_shown])
    # A spike that counts makes every larger eigenvalue count too. So each gets the last one's
    # threshold and p-value where those are lower. A count from the edge is no close call.
    if count:
        level = options.alpha if count == n_by_gaps else options.alpha / BORDERLINE
        pvalues[:count] = np.minimum(pvalues[:count], min(pvalues[count - 1], level))
        thresholds[:count] = np.minimum(thresholds[:count], thresholds[count - 1])
    stages = stage_table(
        values[:n_shown],
        thresholds[:n_shown],
        pvalue=pvalues,
        n_sim=nulls.n_sim[:n_shown],
        **family.parameters(means[1 : n_shown + 1], dispersions[1 : n_shown + 1]),
    )

    limit = min(limit, n_stages)
    at_limit = count >= limit or _has_a_cliff(values[n_stages:])
    count = min(count, limit)
    result = SpikeCount(
        count,
        family.law(means[count], dispersions[count]),
        stages,
        at_limit,
        spectrum,
        alternatives=tuple(min(other, limit) for other in alternatives),
        remarks=(_edge_note(n_by_gaps),) if count > n_by_gaps else (),
    )
    return _verdict(result, crowd)


def _edge_note(n_by_gaps: int) -> str:
    return (
        f"Gaps between the eigenvalues give a count of only {n_by_gaps}. The other spikes count "
        "because independent features could not make them, but noise that features share could."
    )


def _settled_search(values: Floats, observed: Floats, floor: float, nulls: GapNulls) -> Search:
    """Simulate more for each close call that could change the count, until none is left."""
    tested = np.where(values[: len(observed)] > floor, observed, 0)
    later = median_later_gaps(observed)
    while True:
        factors = level_factors(values, observed, nulls.thresholds, nulls.alpha)
        search = Search(tested / nulls.thresholds, later / nulls.thresholds, factors)
        count, required = search.last_rejection()
        is_close = abs(tested / required - nulls.thresholds) < SETTLED * nulls.errors
        # Only the last rejection and the stages after it can change the count.
        unsettled = [
            index
            for index in np.flatnonzero(is_close).tolist()
            if index + 1 >= count and nulls.can_sharpen(index)
        ]
        if not unsettled:
            return search
        nulls.sharpen(unsettled[-1])


def _untested(spectrum: Spectrum, family: Family, rank: int, limit: int) -> SpikeCount:
    """With no noise, every eigenvalue over zero is a spike. With only one, none can be tested."""
    count = min(rank, limit) if spectrum.has_no_noise else 0
    fits = family.parameters(np.zeros(count), np.zeros(count))
    stages = stage_table(spectrum.eigenvalues[:count], 0.0, pvalue=0.0, n_sim=0, **fits)
    noise = PointMass(0.0) if spectrum.has_no_noise else family.law(*spectrum.bulk().moments)
    return SpikeCount(count, noise, stages, count < rank, spectrum)


def _has_a_cliff(untested: Floats) -> bool:
    """Whether one step is e-fold, and ten times the usual. The last few are uneven in any noise."""
    steps = gaps(untested, n_followers=1)[:-4]
    return len(steps) > 4 and bool(steps.max() > max(1, 10 * np.median(steps)))


def _verdict(result: SpikeCount, crowd: Crowd) -> Verdict:
    """Adds what more eigenvalues, or better ones, could change."""
    spectrum, count = result.spectrum, result.n_spikes
    if spectrum.unseen is None:
        return Verdict(result, LOOK_AHEAD)
    suspected = []
    if crowd.outnumbers(count):
        suspected.append(crowd.size)
    if _ends_in_a_gap(spectrum, count):
        suspected.append(len(spectrum.eigenvalues))
    may_be_a_crowd = find_crowd(spectrum, UNSEEN_ERROR).outnumbers(count)
    errors = spectrum.unseen.errors
    return Verdict(
        result,
        LOOK_AHEAD,
        tuple(suspected),
        needs_all=may_be_a_crowd and not crowd.outnumbers(count),
        doubt=max(_gap_doubt(result, errors), crowd.doubt(spectrum.eigenvalues, errors, count)),
    )


def _ends_in_a_gap(spectrum: Spectrum, count: int) -> bool:
    """Whether there is a gap just where the known eigenvalues end, too late to be tested."""
    values, _ = spectrum.after(count)
    n_known = len(spectrum.eigenvalues) - count
    steps = gaps(values[: n_known + FOLLOWERS], FOLLOWERS)
    if len(steps) <= FREE_REACH:
        return False
    return bool(steps[-FOLLOWERS:].max() > FAR_FACTOR * steps[:-FOLLOWERS].max())


def _gap_doubt(result: SpikeCount, errors: Floats) -> float:
    """The largest of the eigenvalues' relative errors that could turn a stage that decides.

    An eigenvalue can only be too low, which narrows its own gap and widens those above it.
    """
    stages = result.stages
    in_each_gap = sliding_window_view(np.pad(errors, (0, FOLLOWERS)), 1 + FOLLOWERS)
    gap_errors = in_each_gap.max(axis=1)[: len(stages)]
    is_close = abs(stages.eigenvalue - stages.threshold) < gap_errors * stages.eigenvalue
    decides = stages.stage >= result.n_spikes
    return float(gap_errors[is_close & decides].max(initial=0))
