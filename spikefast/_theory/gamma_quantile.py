"""The logarithm of the Gamma law's quantiles, which for a small shape underflow or come slowly."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from spikefast._runtime.arrays import Floats

_ORDERS = np.arange(1.0, 27.0)  # enough terms for x up to 3


def log_gamma_ppf(shape: ArrayLike, p: ArrayLike) -> Floats:
    """At rate 1. For tiny x, p is just x^shape/Gamma(shape + 1)."""
    with np.errstate(divide="ignore"):
        result = np.array((np.log(p) + special.gammaln(np.add(shape, 1))) / shape)
    left = ~(result <= -37)
    shapes, shares = np.broadcast_arrays(shape, p)
    # scipy takes 5 us a point at small shapes, and such tables are much of a count's time.
    if np.ndim(shape) == 0 and result.size > 32 and (a := float(shapes.flat[0])) < 0.3:
        quick = left & (1 - shares > 0.02 * a)  # then x < 3
        result[quick] = _by_series(a, result[quick])
        left &= ~quick
    result[left] = np.log(special.gammaincinv(shapes[left], shares[left]))
    return result


def _by_series(a: float, leading: Floats) -> Floats:
    """Halley's method on log x + log(1 + a S)/a = leading, with S = sum((-x)^k/(k! (a + k)))."""
    coefficients = 1 / ((a + _ORDERS) * np.cumprod(-_ORDERS))
    log_x = leading + np.exp(leading)
    for _ in range(10):
        x = np.exp(log_x)
        series = a * (np.vander(x, len(_ORDERS), increasing=True) @ coefficients) * x
        slope = np.exp(-x) / (1 + series)
        step = (leading - log_x - np.log1p(series) / a) / slope
        log_x += step / np.maximum(1 - step * (x + a * (slope - 1)) / 2, 0.5)
        if abs(step).max(initial=0) < 1e-5:  # the next would be its cube
            break
    return log_x
