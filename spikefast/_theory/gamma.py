"""The paper's noise law: a Gamma distribution cut at an upper quantile."""

from dataclasses import dataclass
from functools import lru_cache
from math import exp, log

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_between, check_count, check_positive
from spikefast._runtime.underflow import may_underflow
from spikefast._theory.discrete import PointMass
from spikefast._theory.gamma_quantile import log_gamma_ppf

PAPER_QUANTILE = 0.995
WHITE_DISPERSION = 1e-8  # variances that differ by under 0.01% are taken as equal


@dataclass(frozen=True, init=False, repr=False)
class TruncatedGamma:
    """Gamma(shape, rate) variances, given that they lie under their `quantile`.

    With the shapes of real data the rate can underflow, so its logarithm is what is held. Such a
    law is best described by its shape and `upper` bound.

    Parameters
    ----------
    shape, rate
        Those of the Gamma before it is cut. A smaller shape gives more uneven variances.
    quantile
        Where it is cut. 1 leaves it whole.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> round(sf.TruncatedGamma.from_mean(shape=0.02, mean=3.0).moment(1), 6)
    3.0
    """

    shape: float
    log_rate: float
    quantile: float

    def __init__(self, shape: float, rate: float, quantile: float = PAPER_QUANTILE) -> None:
        self._hold(shape, log(check_positive("rate", rate)), quantile)

    def _hold(self, shape: float, log_rate: float, quantile: float) -> None:
        object.__setattr__(self, "shape", check_positive("shape", shape))
        object.__setattr__(self, "log_rate", log_rate)
        object.__setattr__(self, "quantile", _check_quantile(quantile))

    @classmethod
    def from_mean(
        cls, shape: float, mean: float, quantile: float = PAPER_QUANTILE
    ) -> "TruncatedGamma":
        """The law with this shape and mean variance, whatever its rate comes to."""
        law = cls(shape, 1.0, quantile)
        log_rate = log_rates(law.shape, check_positive("mean", mean), law.quantile)
        law._hold(shape, float(log_rate), quantile)
        return law

    @classmethod
    def from_moments(
        cls, mean: float, dispersion: float, quantile: float = PAPER_QUANTILE
    ) -> "TruncatedGamma | PointMass":
        """The method-of-moments fit, given the variances' mean and dispersion, variance/mean^2.

        No dispersion, or a negative estimate of it, gives the limit of white noise.
        """
        if dispersion <= WHITE_DISPERSION or mean == 0:
            return PointMass(mean)
        shape = fit_shapes(check_positive("dispersion", dispersion), _check_quantile(quantile))
        return cls.from_mean(float(shape), mean, quantile)

    @property
    def rate(self) -> float:
        return exp(self.log_rate)

    @property
    def upper(self) -> float:
        """The largest variance; infinite if `quantile` is 1."""
        return float(self.ppf(1.0))

    @may_underflow
    def ppf(self, q: ArrayLike, /) -> Floats:
        """The variance under which a share q of the features lie."""
        return np.exp(
            log_gamma_ppf(self.shape, self.quantile * np.asarray(q, float)) - self.log_rate
        )

    def moment(self, order: int) -> float:
        """The mean of variance**order."""
        order = check_count("order", order, most=1000)
        return exp(_log_moments(self.shape, self.quantile, order)[0] - order * self.log_rate)

    def __repr__(self) -> str:
        if self.log_rate > -700:
            call = f"(shape={self.shape:.6g}, rate={self.rate:.6g}"
        else:
            call = f".from_mean(shape={self.shape:.6g}, mean={self.moment(1):.6g}"
        return f"TruncatedGamma{call}, quantile={self.quantile:g})"


def dispersions(shape: ArrayLike, quantile: float = PAPER_QUANTILE) -> Floats:
    """Variance over squared mean, which does not depend on the rate."""
    first, second = _log_moments(shape, quantile, 1, 2)
    return np.expm1(second - 2 * first)


def fit_shapes(dispersion: ArrayLike, quantile: float = PAPER_QUANTILE) -> Floats:
    """The inverse of `dispersions`, to 1e-6: read from a table, and then one step of Newton's."""
    target = np.log(dispersion)
    known, log_products, slopes = _shape_table(quantile)
    guess = np.interp(target, known, log_products) - target
    miss = np.log(dispersions(np.exp(guess), quantile)) - target
    return np.exp(guess - miss * np.interp(target, known, slopes))


@lru_cache(maxsize=16)
def _shape_table(quantile: float) -> tuple[Floats, Floats, Floats]:
    """Against log dispersion: log(shape x dispersion), which is flat at both ends, and a slope."""
    log_shapes = np.linspace(12, -16, 400)
    known = np.log(dispersions(np.exp(log_shapes), quantile))
    return known, log_shapes + known, np.gradient(log_shapes, known)


def log_rates(shape: ArrayLike, mean: ArrayLike, quantile: float = PAPER_QUANTILE) -> Floats:
    """The log of the rate that gives this shape this mean."""
    return _log_moments(shape, quantile, 1)[0] - np.log(mean)


def _check_quantile(quantile: float) -> float:
    return check_between("quantile", quantile, 0, 1, closed=True)


def _log_moments(shape: ArrayLike, quantile: float, *orders: int) -> list[Floats]:
    """log b_r at rate 1, where b_r = shape (shape + 1) .. (shape + r - 1) P(shape + r, cut)/q."""
    log_cut = log_gamma_ppf(shape, quantile)
    cut, result = np.exp(log_cut), []
    for order in orders:
        raised = np.add(shape, order)
        log_rising = np.log(np.add.outer(shape, np.arange(order))).sum(axis=-1)
        share = special.gammainc(raised, cut)
        log_share = np.log(np.maximum(share, 1e-300))
        if (underflows := share < 1e-250).any():  # P(a, u) = u^a e^-u M(1, a + 1, u)/Gamma(a + 1)
            series = special.hyp1f1(1, raised + 1, np.where(underflows, cut, 0))
            exact = raised * log_cut - cut + np.log(series) - special.gammaln(raised + 1)
            log_share = np.where(underflows, exact, log_share)
        result.append(log_rising + log_share - log(quantile))
    return result
