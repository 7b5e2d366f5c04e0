"""Higher Criticism as a way to choose features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats, Mask, frozen
from spikefast._runtime.checks import check_count
from spikefast.hc._inputs import sorted_pvalues

NEAR_CAP = 0.95  # the curve is jagged, so one that is still rising peaks just short of the cap


@dataclass(frozen=True, eq=False)
class ThresholdSearch:
    """The result of `threshold_search`.

    Attributes
    ----------
    n_kept
        How many p-values are at or under the threshold.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.hc.threshold_search([0.0] * 10 + [1.0] * 990).n_kept
    10
    """

    threshold: float
    """Keep the p-values at or under this."""
    n_kept: int
    at_cap: bool
    """Whether the search ran to its end, at half of the p-values."""
    scores: Floats
    """The curve, for the j-th smallest p-value from j = 1 up to the cap."""
    eligible: Mask
    """Where the maximum was sought: past the guard, and at the end of each run of ties."""


def hc_threshold(pvalues: ArrayLike, n_samples: int | None = None) -> float:
    """The p-value at or under which features are kept. See `hc.threshold_search`.

    Parameters
    ----------
    pvalues
        One for each test, in any order.
    n_samples
        Give it for Jin and Wang's rule, or leave it out for Donoho and Jin's.

    Returns
    -------
    float
        The threshold.

    References
    ----------
    Jin and Wang (2016), for IF-PCA and its threshold.

    Donoho and Jin (2008), for Higher Criticism thresholding.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.hc_threshold([0.001] * 10 + [1.0] * 990)
    0.001
    """
    return threshold_search(pvalues, n_samples).threshold


def threshold_search(
    pvalues: ArrayLike, n_samples: int | None = None, *, shared_draws: int | None = None
) -> ThresholdSearch:
    """Maximise sqrt(N) (u - p_(j))/scale over j < N/2, for u = j/N.

    Given `n_samples`, this is Jin and Wang's rule for clustering: the scale is
    sqrt(u + max(sqrt(n_samples) (u - p_(j)), 0)), and p-values at or under log(N)/N are passed
    over. If that leaves none, the threshold is the last one under the cap. Without `n_samples` it
    is Donoho and Jin's rule of 2008, with the scale sqrt(u (1 - u)).

    If all the p-values come from the same `shared_draws` simulated values, peaks within that Monte
    Carlo error of the highest are ties. The last is taken, as a lost feature costs more than a
    spare.

    Parameters
    ----------
    pvalues
        One for each test, in any order.
    n_samples
        How many samples each p-value came from.
    shared_draws
        How many simulated values the p-values share, if they do.

    Returns
    -------
    ThresholdSearch
        The threshold, and the curve whose peak it is.

    References
    ----------
    Jin and Wang (2016), for IF-PCA and its threshold.

    Donoho and Jin (2008), for Higher Criticism thresholding.

    Examples
    --------
    >>> import spikefast as sf
    >>> search = sf.hc.threshold_search([0.001] * 10 + [1.0] * 990)
    >>> search.threshold, search.n_kept
    (0.001, 10)
    """
    ordered = sorted_pvalues(pvalues)
    n = len(ordered)
    p = ordered[: max(1, (n - 1) // 2)]
    u = np.arange(1, len(p) + 1) / n
    if n_samples is None:
        variance, eligible = np.maximum(u * (1 - u), 0.5 / n), np.ones(len(p), bool)
    else:
        variance = u + np.maximum(check_count("n_samples", n_samples) ** 0.5 * (u - p), 0)
        eligible = p > np.log(n) / n
    is_last_of_ties = np.append(p[:-1] < p[1:], True)
    eligible &= is_last_of_ties  # the score only rises along a run of ties
    # A run that crosses the cap would bring all of itself, which only small p-values deserve.
    is_open = n > 1 and p[-1] == ordered[len(p)] > u[-1] and p[0] < p[-1]
    if is_open:
        eligible[-1] = False
    scores = n**0.5 * (u - p) / np.sqrt(variance)
    last = int(np.searchsorted(p, p[-1])) - 1 if is_open else len(p) - 1
    best = int(np.argmax(np.where(eligible, scores, -np.inf))) if eligible.any() else last
    if shared_draws is not None and eligible.any():
        error = np.sqrt(n * p / (check_count("shared_draws", shared_draws) * variance))[best]
        best = int(np.flatnonzero(eligible & (scores >= scores[best] - error))[-1])
    n_kept = int(np.searchsorted(ordered, p[best], side="right"))
    at_cap = best + 1 >= NEAR_CAP * len(p)
    return ThresholdSearch(float(p[best]), n_kept, at_cap, frozen(scores), frozen(eligible))
