"""The law of the Higher Criticism statistic when all N p-values are independent and uniform.

HC <= h exactly when each order statistic U_(i) is at least a bound b_i. Take the points as a
Poisson process, and follow the law of their count up the bounds, dropping the paths that cross.
"""

import numpy as np
from scipy.special import gammaln, logit, xlogy

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_between, check_count
from spikefast._runtime.underflow import may_underflow
from spikefast.hc._inputs import n_searched

EXACT_STEPS = 16_384
MOST_UNDER_ONE = 100  # HC+: more points than this under 1/N have a chance under 1e-158
CERTAIN = -8.0  # HC is over this but for a chance under 1e-15


@may_underflow
def null_pvalue(
    statistic: float, n_tests: int, *, plus: bool = False, fraction: float = 0.5
) -> float:
    """P(HC > statistic), or the same for HC+.

    It is exact while the maximum runs over at most 16,384 p-values. Further up, the crossings come
    at a steady rate in logit(i/N), as for an Ornstein-Uhlenbeck process, and that rate is carried
    on.

    Parameters
    ----------
    statistic
        A value of Higher Criticism.
    n_tests
        N, the number of p-values.
    plus, fraction
        As for `higher_criticism`.

    Returns
    -------
    float
        The chance of a larger value among independent, uniform p-values.

    References
    ----------
    Donoho and Jin (2004), for Higher Criticism.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.hc.null_pvalue(20.0, n_tests=200) < 0.01
    True
    """
    n = check_count("n_tests", n_tests, most=10**15)
    n_steps = n_searched(n, fraction)
    if np.isnan(statistic):
        raise ValueError("the statistic must not be NaN")
    if statistic < CERTAIN or statistic > 1e150:
        return float(statistic < 0)
    exact = min(n_steps, EXACT_STEPS)
    crossed = np.minimum(np.cumsum(_first_crossings(statistic, n, exact, plus)), 1)
    if exact == n_steps or crossed[-1] == 1:
        return float(crossed[-1])
    times = logit(np.array([exact // 2, exact, n_steps]) / (n + 1))
    hazards = -np.log1p(-crossed[[exact // 2 - 1, -1]])
    rate = (hazards[1] - hazards[0]) / (times[1] - times[0])
    return float(-np.expm1(-hazards[1] - rate * (times[2] - times[1])))


def critical_value(
    alpha: float, n_tests: int, *, plus: bool = False, fraction: float = 0.5
) -> float:
    """The h with P(HC > h) = alpha. It is well over the asymptotic sqrt(2 log log N).

    Parameters
    ----------
    alpha
        The level of the test.
    n_tests
        N, the number of p-values.
    plus, fraction
        As for `higher_criticism`.

    Returns
    -------
    float
        The value h.

    References
    ----------
    Donoho and Jin (2004), for Higher Criticism.

    Examples
    --------
    >>> import spikefast as sf
    >>> round(sf.hc.null_pvalue(sf.hc.critical_value(0.05, 200), 200), 3)
    0.05
    """
    from scipy.optimize import brentq

    check_between("alpha", alpha, 1e-100, 1)

    def excess(x: float) -> float:
        pvalue = null_pvalue(np.sinh(x), n_tests, plus=plus, fraction=fraction)
        return float(np.log(max(pvalue, 1e-300) / alpha))

    low, high = np.arcsinh([CERTAIN - 1, 10 + 10 / alpha**0.5])
    return float(np.sinh(brentq(excess, low, high, xtol=1e-9)))


def _bounds(h: float, n: int, n_steps: int) -> Floats:
    """N b_i, where b_i solves sqrt(N) (u - b) = h sqrt(b (1 - b)) for u = i/N."""
    u, a = np.arange(1, n_steps + 1) / n, h * h / n
    upper_root = (u + a / 2 + np.sqrt(a) * np.sqrt(a + 4 * u * (1 - u)) / 2) / (1 + a)
    return n * np.minimum(u * u / (1 + a) / upper_root if h > 0 else upper_root, 1)


def _poisson(k: Floats | float, mean: Floats | float) -> Floats:
    return np.exp(xlogy(k, mean) - mean - gammaln(k + 1))


def _first_crossings(h: float, n: int, n_steps: int, plus: bool) -> Floats:
    """The chance that U_(i) is the first to fall under its bound, for each i."""
    floor = 1.0 if plus else 0.0
    bounds = np.maximum(_bounds(h, n, n_steps), floor)
    rises = np.diff(bounds, prepend=floor).clip(0)
    jumps = np.arange(int(rises.max() + 10 * rises.max() ** 0.5) + 20.0)
    kernels = _poisson(jumps, rises[:, None])
    crossing = np.zeros((n_steps, len(jumps)))

    paths = np.array([0.0 if plus else 1.0])  # the chances of the counts up to i - 1
    for i in range(n_steps):
        moved = np.convolve(paths, kernels[i])
        top = len(paths) if i > 0 else 0  # where the count i stands, which is the last one allowed
        if plus and i < MOST_UNDER_ONE:  # HC+ starts to watch the paths with i points under 1/N
            joining = _poisson(i, 1.0) * _poisson(jumps, bounds[i] - 1)
            moved = np.append(moved, 0.0)
            moved[top : top + len(jumps)] += joining
        over = moved[top + 1 :]
        crossing[i, : len(over)] = over
        if top >= len(moved):
            moved = np.append(moved, 0.0)
        paths = moved[: top + 1]
        if i % 32 == 31 and i > MOST_UNDER_ONE:  # drop the low counts that have died out
            paths = paths[np.argmax(paths > 1e-25 * paths.max()) :]

    # Condition on N points in all: the rest must fall above the bound.
    left = n - (np.arange(1, n_steps + 1)[:, None] + jumps)
    return (crossing * _fills_up(left, n - bounds[:, None], n)).sum(axis=1)


def _fills_up(count: Floats, mean: Floats, n: int) -> Floats:
    """Poisson(count; mean)/Poisson(n; n), by Stirling's series where the counts are large."""
    if n < 10**6:
        return np.where(count >= 0, _poisson(count.clip(0), mean), 0) / _poisson(n, n)
    excess = count - mean
    return np.sqrt(n / count) * np.exp(excess - count * np.log1p(excess / mean))
