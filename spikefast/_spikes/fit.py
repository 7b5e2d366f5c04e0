"""Bai's method of moments, for any family of noise laws."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from spikefast._linalg.spectrum import Spectrum
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Context
from spikefast._runtime.underflow import may_underflow
from spikefast._theory.discrete import Discrete
from spikefast._theory.family import Family, check_noise
from spikefast._theory.gamma import PAPER_QUANTILE
from spikefast._theory.law import NoiseLaw, check_law
from spikefast._theory.moments import law_moments, noise_moments

MOST_ATOMS = 6  # moments past the eleventh are all noise


@may_underflow
def fit_noise(
    data: Any,
    family: Literal["gamma", "white"] | int | Callable[..., NoiseLaw] = "gamma",
    *,
    start: Sequence[float] = (),
    n_spikes: int = 0,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    quantile: float = PAPER_QUANTILE,
) -> NoiseLaw:
    """Fit a noise law to the eigenvalues after the first `n_spikes`, by matching moments.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    family
        "gamma", "white", a number of point masses up to 6, or a function from parameters to a law.
        A function gets as many moments as it has parameters.
    start
        For a function, a first guess at its parameters. Those that start positive stay positive.
    n_spikes
        How many eigenvalues to set aside.
    center, transform, covariates, equalize, quantile
        As for `count_spikes`.

    Returns
    -------
    NoiseLaw
        It has fewer point masses than were asked for if the moments allow no more.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> print(round(sf.fit_noise(data, "white", n_spikes=2).variance, 1))
    1.0
    """
    spectrum = as_spectrum(data, Context.of(), Preparation(center, transform, covariates, equalize))
    check_count("n_spikes", n_spikes, least=0, most=spectrum.rank - 1)
    if isinstance(family, str):
        named = check_noise(family, quantile)
        assert isinstance(named, Family)
        return named.law(*spectrum.bulk(n_spikes).moments)
    if not callable(family):
        n_atoms = check_count("family", family, most=MOST_ATOMS)
        unit, moments = _estimated_moments(spectrum, n_spikes, 2 * n_atoms - 1)
        law = Discrete.from_moments(moments)
        return Discrete(law.values * unit, law.weights)
    if len(start) == 0:
        raise ValueError("a family given as a function needs start, a guess at its parameters")
    return _match_moments(
        family, np.asarray(start, float), *_estimated_moments(spectrum, n_spikes, len(start))
    )


def _estimated_moments(spectrum: Spectrum, n_spikes: int, count: int) -> tuple[float, Floats]:
    """The law's mean, and its first moments in that unit."""
    spectrum.require_whole("a fit to higher moments")
    n, d, scale, unit, _ = spectrum.bulk(n_spikes)
    rest = spectrum.eigenvalues[n_spikes:] * scale
    sample_moments = ((rest / unit) ** np.arange(1, count + 1)[:, None]).sum(axis=1) / d
    return unit, noise_moments(sample_moments, d / n)


def _match_moments(
    family: Callable[..., NoiseLaw], start: Floats, unit: float, moments: Floats
) -> NoiseLaw:
    from scipy.optimize import least_squares

    if not (moments > 0).all():
        raise ValueError(f"too few eigenvalues to estimate {len(moments)} moments of the noise")
    targets = np.log(moments) + np.log(unit) * np.arange(1, len(moments) + 1)

    def law_at(x: Floats) -> NoiseLaw:
        return check_law(family(*np.where(start > 0, start * np.exp(x), start + x * unit)))

    fit = least_squares(
        lambda x: np.log(law_moments(law_at(x), len(x))) - targets, np.zeros(len(start)), gtol=1e-12
    )
    if not fit.success:
        raise ValueError(f"the moment fit did not converge from start={start.tolist()}")
    return law_at(fit.x)
