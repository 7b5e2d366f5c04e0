"""The Higher Criticism statistics of Tukey, and of Donoho and Jin (2004)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_between
from spikefast.hc._inputs import n_searched, sorted_pvalues
from spikefast.hc._null import null_pvalue


@dataclass(frozen=True)
class HigherCriticism:
    """The result of `higher_criticism`.

    Attributes
    ----------
    statistic
        The largest standardized excess of small p-values.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.higher_criticism([1e-6, 1e-5, 0.3, 0.8]).pvalue < 0.01
    True
    """

    statistic: float
    pvalue: float
    """The chance of a larger statistic, were the p-values independent and uniform."""


def higher_criticism(
    pvalues: ArrayLike, *, plus: bool = False, fraction: float = 0.5
) -> HigherCriticism:
    """Test whether there are more small p-values than chance would give.

    The statistic is the largest sqrt(N) (i/N - p_(i))/sqrt(p_(i) (1 - p_(i))).

    Parameters
    ----------
    pvalues
        One for each test, in any order.
    plus
        Whether to give HC+, which skips p-values at or under 1/N so that one alone cannot decide
        it. If that leaves none, the statistic is minus infinity.
    fraction
        The share of the p-values, from the smallest, that is searched.

    Returns
    -------
    HigherCriticism
        The statistic and its p-value.

    References
    ----------
    Donoho and Jin (2004), for Higher Criticism.

    Examples
    --------
    >>> import spikefast as sf
    >>> round(sf.higher_criticism([0.01, 0.4, 0.6, 0.9]).statistic, 2)
    4.82
    """
    ordered = sorted_pvalues(pvalues)
    n = len(ordered)
    p = ordered[: n_searched(n, fraction)]
    excess = np.arange(1, len(p) + 1) / n - p
    with np.errstate(divide="ignore"):
        scores = n**0.5 * excess / np.where(excess == 0, 1, np.sqrt(p * (1 - p)))
    statistic = float(scores.max(initial=-np.inf, where=p > 1 / n if plus else True))
    return HigherCriticism(statistic, null_pvalue(statistic, n, plus=plus, fraction=fraction))


def tukey(pvalues: ArrayLike, alpha: float = 0.05) -> float:
    """By how many standard deviations the share of p-values at or under `alpha` exceeds it.

    Parameters
    ----------
    pvalues
        One for each test, in any order.
    alpha
        The level at which the p-values are counted.

    Returns
    -------
    float
        About standard normal if nothing is going on.

    References
    ----------
    Donoho and Jin (2004), for Higher Criticism.

    Examples
    --------
    >>> import spikefast as sf
    >>> round(sf.hc.tukey([0.01] * 11 + [0.5] * 239), 2)
    -0.44
    """
    ordered, alpha = sorted_pvalues(pvalues), check_between("alpha", alpha, 0, 1)
    return float(
        (np.mean(ordered <= alpha) - alpha) * (len(ordered) / (alpha * (1 - alpha))) ** 0.5
    )


def detection_boundary(beta: ArrayLike) -> Floats:
    """The r over which N^(1 - beta) means of sqrt(2 r log N) among N can be detected.

    Parameters
    ----------
    beta
        The sparsity, from 0.5 to 1.

    Returns
    -------
    ndarray
        r, in the shape of `beta`.

    References
    ----------
    Donoho and Jin (2004), for Higher Criticism.

    Examples
    --------
    >>> import spikefast as sf
    >>> print(sf.hc.detection_boundary(0.75))
    0.25
    """
    sparsity = np.asarray(beta, dtype=float)
    if not ((sparsity >= 0.5) & (sparsity <= 1)).all():
        raise ValueError("beta must be from 0.5 to 1")
    return np.where(sparsity <= 0.75, sparsity - 0.5, (1 - np.sqrt(1 - sparsity)) ** 2)[()]
