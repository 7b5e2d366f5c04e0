"""Gaussian data from the generalized spike model."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_dense_size
from spikefast._runtime.streams import Seed
from spikefast._spikes.algorithm1 import simulate_top_eigenvalue
from spikefast._theory.discrete import PointMass
from spikefast._theory.law import NoiseLaw, check_law, quantiles
from spikefast._theory.psi import population_spikes

_UNIT_NOISE = PointMass(1.0)


def spiked_gaussian(
    n_samples: int,
    n_features: int,
    spikes: ArrayLike = (),
    noise: NoiseLaw = _UNIT_NOISE,
    *,
    rotate: bool = True,
    rng: Seed = None,
) -> Floats:
    """A samples x features matrix whose covariance has the eigenvalues `spikes`, and then noise.

    Parameters
    ----------
    n_samples, n_features
        The shape of the matrix.
    spikes
        The variances of the components that are signal.
    noise
        The law from which the other eigenvalues are drawn.
    rotate
        Whether every component is spread over all the features. If not, the features are
        independent and the spikes come first.
    rng
        Anything that `numpy.random.default_rng` takes. None draws afresh.

    Returns
    -------
    ndarray
        Gaussian, with mean 0.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0).shape
    (60, 120)
    """
    from scipy.fft import dct

    shape = check_dense_size(n_samples, n_features)
    sizes = _positive_list("spikes", spikes, n_features)
    generator = np.random.default_rng(rng)
    noise_variances = quantiles(check_law(noise), generator.random(n_features - len(sizes)))
    variances = np.concatenate([sizes, noise_variances])
    data = generator.standard_normal(shape)
    data *= np.sqrt(generator.permutation(variances) if rotate else variances)
    return dct(data, norm="ortho", overwrite_x=True) if rotate else data


def spikes_of_strength(
    n_samples: int, n_features: int, strengths: ArrayLike, noise: NoiseLaw = _UNIT_NOISE
) -> Floats:
    """The spikes whose sample eigenvalues fall near these multiples of the noise's 99% point.

    A strength of 1.15 is faint, 2 is clear, and 300 is dominant, whatever the noise.

    Parameters
    ----------
    n_samples, n_features
        The shape of the matrix.
    strengths
        The multiples.
    noise
        The law of the features' noise variances.

    Returns
    -------
    ndarray
        Variances to pass to `spiked_gaussian`.

    Examples
    --------
    >>> import spikefast as sf
    >>> spikes = sf.simulate.spikes_of_strength(60, 120, [10, 3])
    >>> sf.count_spikes(sf.simulate.spiked_gaussian(60, 120, spikes, rng=0)).n_spikes
    2
    """
    top = simulate_top_eigenvalue(noise, n_samples=n_samples, n_features=n_features, n_sim=4000)
    targets = _positive_list("strengths", strengths, n_features) * np.quantile(top, 0.99)
    return population_spikes(noise, n_samples, n_features, targets)


def _positive_list(name: str, values: ArrayLike, n_features: int) -> Floats:
    array = np.atleast_1d(np.asarray(values, dtype=float))
    if array.ndim != 1 or len(array) > n_features or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(f"{name} must be a list of at most n_features positive, finite numbers")
    return array
