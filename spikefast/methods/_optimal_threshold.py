"""ScreeNOT (Donoho, Gavish and Romanov): the best rank for denoising, whatever the noise."""

from typing import Any

import numpy as np

from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Context
from spikefast._spikes.result import SpikeCount
from spikefast.methods._rival import Rival


def screenot(
    data: Any,
    *,
    max_spikes: int = 20,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
) -> SpikeCount:
    """Count the singular values worth keeping for denoising. That is fewer than all the spikes.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    max_spikes
        A bound on the rank of the signal. It is lowered if need be to under half of the
        eigenvalues.
    center, transform, covariates, equalize
        As for `count_spikes`.

    Returns
    -------
    SpikeCount
        The rule has no noise law, so `noise` is the Gamma fitted after its count.

    References
    ----------
    Donoho, Gavish and Romanov, for ScreeNOT.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.screenot(data).n_spikes
    2
    """
    check_count("max_spikes", max_spikes)
    rival = Rival(
        "ScreeNOT",
        as_spectrum(data, Context.of(), Preparation(center, transform, covariates, equalize)),
        max_spikes=max_spikes,
    )
    rival.spectrum.require_whole("ScreeNOT")
    rival.require(3)
    short, long = sorted((rival.n + rival.spectrum.centered, rival.d))
    singular = np.sqrt(np.r_[rival.values, np.zeros(short - len(rival.values))])
    k = min(max_spikes, (len(rival.values) - 1) // 2)
    # Replace the top k by what the edge of a bulk would look like.
    rise = (1 - (np.arange(k) / k) ** (2 / 3)) / (2 ** (2 / 3) - 1)
    noise = np.r_[singular[k] + (singular[k] - singular[2 * k]) * rise, singular[k:]]
    threshold = (noise[0] * _threshold(noise / noise[0], short / long)) ** 2 if noise[0] else 0.0
    count = int(np.count_nonzero(rival.values > threshold))
    return rival.result(count, threshold, at_limit=count == k)


def _threshold(z: Floats, aspect: float) -> float:
    """The x > 1 = max(z) with x D'/D = -4; D = f (b f + (1 - b)/x), f = mean(x/(x^2 - z^2))."""
    low, high = 1.0, 2.0  # even with every z at 1, x D'/D is over -4 at 2
    while high - low > 1e-10:
        x = (low + high) / 2
        inverse = 1 / (x * x - z * z)
        f, f_slope = x * inverse.mean(), -((x * x + z * z) * inverse**2).mean()
        g, g_slope = aspect * f + (1 - aspect) / x, aspect * f_slope - (1 - aspect) / x**2
        low, high = (x, high) if x * (f_slope / f + g_slope / g) < -4 else (low, x)
    return high
