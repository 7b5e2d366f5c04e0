"""A law as a sum of atoms that stays accurate right up to the real axis.

The Stieltjes transform needs E[t/(a - t)] for a just above the law's support, where real nodes
would show as ripples. By Cauchy's theorem the integral may run below the axis instead, clear of the
pole. So a continuous law becomes atoms with complex places and weights.
"""

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from scipy.special import expit

from spikefast._runtime.arrays import Complexes, Floats
from spikefast._theory.law import NoiseLaw, atoms, quadrature, quantiles

STEP = 0.22  # in logit(q) + log(t)/2, which resolves both the law's mass and its range
DEPTH = 2.5  # steps below the axis: the trapezoid rule errs by exp(-2 pi DEPTH)
HALF_STENCIL = 5
SMALLEST = 1e-280  # of the largest variance


def fine_atoms(law: NoiseLaw, unit: float) -> tuple[Complexes, Complexes, Floats, Floats]:
    """Places and weights below the axis, then on it, in the given unit and by ascending size.

    Zero variances are left out. The real atoms serve for any real a outside the support.
    """
    variances, shares = quadrature(law)
    if atoms(law) is not None:
        places, weights = variances[variances > 0] / unit, shares[variances > 0]
        return places.astype(complex), weights.astype(complex), places, weights
    logits = _even_logits(law, unit)
    logs = np.log(quantiles(law, expit(logits)) / unit)
    below, real = _continued(logits, logs, DEPTH), _continued(logits, logs, 0)
    mean = below[0] @ below[1] * unit
    if not abs(mean / (variances @ shares) - 1) < 1e-3 or below[0].imag.max() > 1e-7:
        raise ValueError("this needs a law whose ppf is smooth: use Discrete for one with jumps")
    return *below, real[0].real, real[1].real


def _continued(logits: Floats, logs: Floats, depth: float) -> tuple[Complexes, Complexes]:
    """Continue both sequences below the axis by Lagrange's formula; there dq = q (1 - q) dv."""
    offsets = np.arange(-HALF_STENCIL, HALF_STENCIL + 1)
    powers = np.linalg.inv(np.vander(offsets, increasing=True))

    def at(sequence: Floats, point: complex, derivative: int = 0) -> Complexes:
        taps = np.asarray(polyval(point, polyder(powers, derivative)))
        return np.convolve(sequence, taps[::-1], "valid")

    weights = at(logits, -1j * depth, 1) / (2 + 2 * np.cosh(at(logits, -1j * depth)))
    # At d = n the smallest eigenvalues feel any error in the total. Only a large remainder is real.
    left_out = 1 / (1 + np.exp(-at(logits, -0.5 - 1j * depth)[0]))
    weights *= (1 - left_out * (abs(left_out) > 1e-8)) / weights.sum()
    return np.exp(at(logs, -1j * depth)), weights


def _even_logits(law: NoiseLaw, unit: float) -> Floats:
    """Values of v = logit(q) at even steps of v + log(t)/2."""
    coarse = np.arange(-24.0, 32.0)  # beyond, q is too coarsely rounded to be smooth
    variances = quantiles(law, expit(coarse)) / unit
    # Stop where the share of the mean that lies above is negligible.
    share_above = np.cumsum((variances * expit(coarse) * expit(-coarse))[::-1])[::-1]
    top = coarse[share_above > 1e-10 * share_above[0]][-1]
    bottom = coarse[max(int(np.searchsorted(variances, SMALLEST)) - 1, 0)]

    logits = np.linspace(bottom, top, 150)
    for _ in range(4):  # each pass starts from more even steps, and so ends smoother
        variances = quantiles(law, expit(logits)) / unit
        logits, variances = logits[variances > SMALLEST], variances[variances > SMALLEST]
        progress = logits + np.log(variances) / 2
        logits = np.interp(np.arange(progress[0], progress[-1], STEP), progress, logits)
    return logits
