"""Kritchman and Nadler (2008): sequential Tracy-Widom tests against white noise."""

from typing import Any

import numpy as np

from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_between
from spikefast._runtime.context import Context
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes.result import SpikeCount
from spikefast._theory.discrete import PointMass
from spikefast._theory.tracy_widom import TracyWidom
from spikefast.methods._rival import Rival


@may_underflow
def kritchman_nadler(
    data: Any,
    *,
    alpha: float = 0.005,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
) -> SpikeCount:
    """Count while l_k is over the Tracy-Widom threshold for the noise estimated after it.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    alpha
        The level of each test. Its quantile is that of `TracyWidom`, not an approximation.
    center, transform, covariates, equalize
        As for `count_spikes`.

    Returns
    -------
    SpikeCount
        Its `noise` is white, and its stages have p-values.

    References
    ----------
    Kritchman and Nadler (2008).

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.kritchman_nadler(data).n_spikes
    2
    """
    law = TracyWidom()
    quantile = float(law.ppf(1 - check_between("alpha", alpha, 1e-12, 1)))
    rival = Rival(
        "Kritchman-Nadler",
        as_spectrum(data, Context.of(), Preparation(center, transform, covariates, equalize)),
        alpha=alpha,
    )
    rival.require(2)
    values, n, d = rival.values, rival.n, rival.d
    rests = np.cumsum(np.r_[(rival.spectrum.rest_sum or 0) * rival.scale, values[::-1]])[::-1]
    limit = min(rival.spectrum.rank, len(values) - 1)

    ranks = np.arange(1, limit + 1)
    a, c = np.sqrt(n - 0.5), np.sqrt(d - ranks - 0.5)
    centres, scales = (a + c) ** 2 / n, (a + c) * (1 / a + 1 / c) ** (1 / 3) / n
    variances, count = [rests[0] / d], 0
    for k in ranks.tolist():
        variances.append(_noise_variance(values[:k], rests[k], n, d))
        if not values[k - 1] > variances[k] * (centres[k - 1] + quantile * scales[k - 1]):
            break
        count = k

    tested, fitted = slice(len(variances) - 1), np.array(variances[1:])
    with np.errstate(divide="ignore"):
        scores = (values[tested] / fitted - centres[tested]) / scales[tested]
    return rival.result(
        count,
        fitted * (centres + quantile * scales)[tested],
        PointMass(variances[count]),
        at_limit=count == len(values) - 1,
        pvalue=law.sf(scores),
        variance=fitted,
    )


def _noise_variance(spikes: Floats, rest: float, n: int, d: int) -> float:
    """Give back to the noise what each spike l took from it: l less its population value r.

    r is the larger root of r^2 - r (l + v - v (d - k)/n) + l v = 0.
    """
    k = len(spikes)
    variance = rest / ((d - k) * (1 - k / n))
    for _ in range(100 if rest else 0):
        scaled = spikes / variance
        half = (scaled + 1 - (d - k) / n) / 2
        discriminant = half**2 - scaled
        if discriminant.min() < 0 or half.min() < 0:
            break
        # The roots sum to 2 half and multiply to l, which gives l - r without cancellation.
        taken = scaled / (half + np.sqrt(discriminant)) - 1 + (d - k) / n
        before, variance = variance, (rest + variance * taken.sum()) / (d - k)
        if abs(variance - before) <= 1e-8 * variance:
            break
    return float(variance)
