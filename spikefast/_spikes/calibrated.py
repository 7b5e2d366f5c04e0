"""The default rule. docs/rule.md says where it departs from the paper, and why.

Stage m asks whether l_m stands further above the next few eigenvalues than the top of pure noise
does, the noise being fitted to l_(m+1) onward. The count is the last stage that says yes.
"""

import numpy as np

from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Context
from spikefast._spikes.bulk import Bulk, Family, effective_size
from spikefast._spikes.gap import FOLLOWERS, gaps
from spikefast._spikes.gap_null import GapNulls
from spikefast._spikes.search import FREE_REACH, last_rejection
from spikefast._spikes.stages import Verdict, stage_table
from spikefast._theory.discrete import PointMass
from spikefast._theory.gamma import dispersions

# A law with d x shape under this has its variance in a handful of features: spikes, not noise.
FEWEST_NOISY_FEATURES = 8
SETTLED = 2.5  # standard errors between a gap and its threshold


def count_calibrated(
    spectrum: Spectrum, family: Family, alpha: float, limit: int, n_sim: int, context: Context
) -> Verdict:
    """Half of the spectrum is left to show the noise. `limit` caps the count, not the search."""
    n, d = effective_size(spectrum)
    rank = min(spectrum.rank, n, d)
    values = spectrum.eigenvalues[:rank]
    if _has_no_noise(spectrum, min(n, d)):
        count = min(rank, limit)
        return _untested(values[:count], family, count < rank)
    if rank < min(n, d):  # dependent samples or features, which nobody named
        n, d = (rank, d) if n <= d else (n, rank)

    bulk = Bulk(spectrum, family, (n, d))
    most_skewed = dispersions(FEWEST_NOISY_FEATURES / d, family.quantile)
    np.minimum(bulk.dispersions, most_skewed, out=bulk.dispersions)
    followers = min(FOLLOWERS, rank - rank // 2)
    n_stages = min(rank // 2, len(values) - followers)
    if n_stages < 1:
        return Verdict(0, _untested(values[:0], family).stages, bulk.law(0), at_limit=True)

    observed = gaps(values[: n_stages + followers], followers)
    nulls = GapNulls(bulk, n_stages, followers, alpha, n_sim, context)
    while True:
        count, handicaps = last_rejection(values, observed, nulls.thresholds, alpha)
        # Only the last rejection and the stages after it can change the count.
        margins = abs(observed / handicaps - nulls.thresholds)
        close = np.flatnonzero(margins < SETTLED * nulls.errors).tolist()
        doubts = [m for m in close if m >= count - 1 and nulls.can_sharpen(m)]
        if not doubts:
            break
        nulls.sharpen(doubts[-1])

    n_shown = min(n_stages, max(count + FREE_REACH, max(nulls.own, default=0) + 1))
    shown = slice(n_shown)
    stages = stage_table(
        values[shown],
        (values[:n_stages] * np.exp(nulls.thresholds * handicaps - observed))[shown],
        pvalue=nulls.pvalues((observed / handicaps)[shown]),
        n_sim=nulls.n_sim[shown],
        **bulk.parameters(slice(1, n_shown + 1)),
    )
    at_limit = count >= min(limit, n_stages) or _has_a_cliff(values[n_stages:])
    count = min(count, limit)
    return Verdict(count, stages, bulk.law(count), at_limit, d)


def _has_a_cliff(untested: Floats) -> bool:
    """Whether one step is e-fold, and ten times the usual. The last few are uneven in any noise."""
    steps = gaps(untested, followers=1)[:-4]
    return len(steps) > 4 and bool(steps.max() > max(1, 10 * np.median(steps)))


def _has_no_noise(spectrum: Spectrum, order: int) -> bool:
    """Whether the spectrum drops to zero in its top third, rather than fading into rounding."""
    values, rank = spectrum.eigenvalues, spectrum.rank
    if rank == 0 or rank > order // 3:
        return rank == 0
    return bool(values[rank - 1] > 100 * spectrum.resolution * values[0])


def _untested(spikes: Floats, family: Family, at_limit: bool = False) -> Verdict:
    """Where there is no noise, every eigenvalue over zero is a spike."""
    zeros = np.zeros(len(spikes))
    stages = stage_table(spikes, 0.0, pvalue=0.0, n_sim=0, **family.parameters(zeros, zeros))
    return Verdict(len(spikes), stages, PointMass(0.0), at_limit)
