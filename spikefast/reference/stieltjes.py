"""The sample companion Stieltjes transform, s(u) = mean(1/(l - u)) over n eigenvalues.

The eigenvalues given are those that may be positive; zeros make up the rest of the n.
"""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats


def sample_stieltjes(eigenvalues: ArrayLike, n_samples: int, points: ArrayLike) -> Floats:
    """s at each point, which is infinite at an eigenvalue."""
    values, u = np.asarray(eigenvalues, float), np.asarray(points, float)
    with np.errstate(divide="ignore"):
        zeros = (n_samples - len(values)) / (0 - u) if n_samples > len(values) else 0
        return (zeros + (1 / (values - u[:, None])).sum(axis=1)) / n_samples


def sample_psi(
    eigenvalues: ArrayLike, n_samples: int, alphas: ArrayLike, upper: bool = True
) -> Floats:
    """The u with s(u) = -1/alpha, over all the eigenvalues or else under the positive ones.

    It is NaN where that side has none. s rises between its poles, so bisection finds it.
    """
    values, alpha = np.asarray(eigenvalues, float), np.asarray(alphas, float)
    values = values[values > 0]
    has_zeros = len(values) < n_samples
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
        is_past = sample_stieltjes(values, n_samples, middle) > -1 / np.where(exists, alpha, 1)
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return np.where(exists, (low + high) / 2, np.nan)
