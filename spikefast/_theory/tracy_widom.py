"""The Tracy-Widom law for real matrices, from its Fredholm determinant."""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike
from scipy.special import airy

from spikefast._runtime.arrays import Floats

LOW, HIGH = -8.0, 16.0  # each tail beyond holds under 1e-11


class TracyWidom:
    """The limit of the centred and scaled top eigenvalue of white noise (beta = 1).

    References
    ----------
    Bornemann, for the quadrature of the Fredholm determinant.

    Examples
    --------
    >>> import spikefast as sf
    >>> print(sf.TracyWidom().ppf(0.99).round(2))
    2.02
    """

    def cdf(self, x: ArrayLike) -> Floats:
        """The distribution function."""
        return np.exp(-_hazard(x))

    def sf(self, x: ArrayLike) -> Floats:
        """1 - cdf, accurate far into the upper tail."""
        return -np.expm1(-_hazard(x))

    def pdf(self, x: ArrayLike) -> Floats:
        """The density."""
        inside = np.clip(x, LOW, HIGH)
        density = -_log_hazard().deriv()(inside) * _hazard(inside) * self.cdf(inside)
        return np.where(inside == x, density, 0.0)[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantiles, for q over 1e-11 and under 1."""
        shares = np.asarray(q, dtype=float)
        if not ((shares > 1e-11) & (shares < 1)).all():
            raise ValueError("q must be over 1e-11 and under 1")
        target, curve = np.log(-np.log(shares)), _log_hazard()
        slope, x = curve.deriv(), np.zeros_like(target)
        for _ in range(12):  # the curve is concave, so Newton's method cannot cycle
            x = np.clip(x - (curve(x) - target) / slope(x), LOW, HIGH)
        return x

    def mean(self) -> float:
        """The mean."""
        return self._expect(1)

    def var(self) -> float:
        """The variance."""
        return self._expect(2) - self._expect(1) ** 2

    def _expect(self, power: int) -> float:
        x, step = np.linspace(LOW, HIGH, 200, retstep=True)
        return float(np.sum(x**power * self.pdf(x)) * step)


def _hazard(x: ArrayLike) -> Floats:
    """-log F. Beyond the ends it goes as |x|^3 on the left, and exp(-2/3 x^1.5) on the right."""
    points = np.asarray(x, dtype=float)
    if np.isnan(points).any():
        raise ValueError("x must not be NaN")
    left, right = np.minimum(points, LOW) / LOW, np.maximum(points, HIGH)
    beyond = 3 * np.log(left) - 2 / 3 * (right**1.5 - HIGH**1.5) - 0.75 * np.log(right / HIGH)
    return np.exp(_log_hazard()(np.clip(points, LOW, HIGH)) + beyond)


@cache
def _log_hazard() -> Chebyshev:
    """F(s) = det(I - K) on (0, inf), with K(x, y) = Ai(x + y + s), by Bornemann's quadrature."""
    nodes, weights = leggauss(36)
    upper = np.triu_indices(len(nodes))

    def exact(s: float) -> float:
        half_length = (max(s, 0) ** 1.5 + 45) ** (2 / 3) / 2 - s / 2  # Ai has fallen by e^-30
        x, roots = half_length * (nodes + 1), np.sqrt(half_length * weights)
        kernel = np.zeros((len(x), len(x)))
        kernel[upper] = airy(np.add.outer(x, x)[upper] + s)[0] * np.outer(roots, roots)[upper]
        return np.log(-np.log1p(-np.linalg.eigvalsh(kernel, "U")).sum())

    return Chebyshev.interpolate(np.vectorize(exact), 72, domain=[LOW, HIGH])


def relative_scale(n: Any, d: Any) -> Any:
    """The law's scale over its centre, for the top eigenvalue of n x d white noise (Johnstone)."""
    return (n**-0.5 + d**-0.5) ** (1 / 3) / (n**0.5 + d**0.5)
