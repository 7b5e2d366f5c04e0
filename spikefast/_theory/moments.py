"""Lemma 3.1, in both directions: the moments of the noise law, and those of its limiting spectrum.

Times y = d/n, the first are the free cumulants of the second. The lemma's sum over partitions is
then the recursion m_j = sum_s k_s [x^(j - s)] M(x)^s, with M(x) = 1 + m_1 x + m_2 x^2 + ...
"""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_positive
from spikefast._theory.gamma import TruncatedGamma
from spikefast._theory.law import NoiseLaw, quadrature


def law_moments(law: NoiseLaw, count: int) -> Floats:
    """The means of t, t^2 .. t^count."""
    if isinstance(law, TruncatedGamma):
        return np.array([law.moment(order) for order in range(1, count + 1)])
    variances, weights = quadrature(law)
    return variances ** np.arange(1, count + 1)[:, None] @ weights


def spectral_moments(noise_moments: ArrayLike, ratio: float) -> Floats:
    """From the law's first moments to as many of the limiting spectrum's, for ratio = d/n.

    Parameters
    ----------
    noise_moments
        The means of t, t^2 and so on, for a noise variance t.
    ratio
        The number of features over the number of samples.

    Returns
    -------
    ndarray
        The same moments of the eigenvalues, zeros included.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.spectral_moments([1, 1], ratio=0.5)
    array([1. , 1.5])
    """
    return _convert(noise_moments, ratio, to_spectrum=True)


def noise_moments(spectral_moments: ArrayLike, ratio: float) -> Floats:
    """From the spectrum's first moments, zeros included, to as many of the law's.

    Parameters
    ----------
    spectral_moments
        The means of x, x^2 and so on, for an eigenvalue x.
    ratio
        The number of features over the number of samples.

    Returns
    -------
    ndarray
        The same moments of the noise variances.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.noise_moments([1, 1.5], ratio=0.5)
    array([1., 1.])
    """
    return _convert(spectral_moments, ratio, to_spectrum=False)


def _convert(given: ArrayLike, ratio: float, *, to_spectrum: bool) -> Floats:
    known = check_positive("ratio", ratio) * np.asarray(given, dtype=float)
    if known.ndim != 1 or not np.isfinite(known).all():
        raise ValueError("the moments must be a list of finite numbers, from the first on")
    size = len(known)
    cumulants, moments = np.zeros((2, size + 1))
    moments[0] = 1
    powers = np.zeros((size + 1, size + 1))  # [s, i] is the coefficient of x^i in M(x)^s
    powers[:, 0] = 1
    for j in range(1, size + 1):
        for s in range(1, j):
            powers[s, j - s] = powers[s - 1, : j - s + 1] @ moments[j - s :: -1]
        lower = sum(cumulants[s] * powers[s, j - s] for s in range(1, j))
        cumulants[j] = known[j - 1] if to_spectrum else known[j - 1] - lower
        moments[j] = cumulants[j] + lower
    return (moments if to_spectrum else cumulants)[1:] / ratio
