"""The sample companion Stieltjes transform, s(u) = mean(1/(l - u)) over n eigenvalues.

The eigenvalues given are those that may be positive; zeros make up the rest of the n.
"""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats, Mask
from spikefast._runtime.kernel_checks import (
    check_psi,
    check_roots,
    check_stieltjes,
    check_transform,
)


def sample_stieltjes(eigenvalues: ArrayLike, n_samples: int, points: ArrayLike) -> Floats:
    """s at each point, which is infinite at an eigenvalue."""
    return check_transform(_transform(*check_stieltjes(eigenvalues, n_samples, points)))


def _transform(values: Floats, n: int, u: Floats) -> Floats:
    with np.errstate(all="ignore"):
        zeros = (n - len(values)) / (0 - u) if n > len(values) else 0
        return (zeros + (1 / (values - u[:, None])).sum(axis=1)) / n


def sample_psi(
    eigenvalues: ArrayLike, n_samples: int, alphas: ArrayLike, upper: bool = True
) -> Floats:
    """The u with s(u) = -1/alpha, over all the eigenvalues or else under the positive ones.

    It is NaN where that side has none. s rises between its poles, so bisection finds it.
    """
    with np.errstate(all="ignore"):
        roots, exists = _bisect(*check_psi(eigenvalues, n_samples, alphas, upper))
    check_roots(roots[exists])
    return np.where(exists, roots, np.nan)


def _bisect(values: Floats, n: int, alpha: Floats, upper: bool) -> tuple[Floats, Mask]:
    has_zeros = len(values) < n
    if upper:
        exists = alpha > 0
        low = np.full(len(alpha), values.max(initial=0))
        high = low + alpha
    else:
        exists = (alpha < 0) | ((alpha > 0) & has_zeros & (len(values) > 0))
        least = values.min() if len(values) else 0.0
        high = np.where((alpha < 0) & has_zeros, 0, least)
        low = np.where(alpha < 0, high + alpha, 0)
    for _ in range(100):
        middle = (low + high) / 2
        is_past = _transform(values, n, middle) > -1 / np.where(exists, alpha, 1)
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return (low + high) / 2, exists
