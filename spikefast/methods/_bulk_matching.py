"""BEMA: bulk eigenvalue matching analysis."""

from typing import Any

import numpy as np

from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.checks import MOST_REPLICATES, check_between, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes.algorithm1 import top_eigenvalues
from spikefast._spikes.result import SpikeCount
from spikefast._theory.discrete import PointMass
from spikefast._theory.gamma import TruncatedGamma
from spikefast._theory.marchenko_pastur import MarchenkoPastur
from spikefast.methods._rival import Rival

MOST_QUANTILES = 33  # the others are interpolated
LARGEST_SHAPE = 1e4


@may_underflow
def bema(
    data: Any,
    *,
    alpha: float = 0.1,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    n_sim: int = 2000,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> SpikeCount:
    """Bulk eigenvalue matching (Ke, Ma and Lin): fit a Gamma to the spectrum's middle 60%.

    The authors simulate the expected eigenvalues. Here they are quantiles of the limiting law.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    alpha
        The threshold is the 1 - alpha point of the simulated top eigenvalue.
    center, transform, covariates, equalize, rng, workers, backend
        As for `count_spikes`.
    n_sim
        How many matrices of noise to simulate.

    Returns
    -------
    SpikeCount
        Its `noise` is the fitted, uncut Gamma.

    References
    ----------
    Ke, Ma and Lin, for bulk eigenvalue matching analysis.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.bema(data).n_spikes
    2
    """
    from scipy.optimize import minimize_scalar

    check_between("alpha", alpha, 0, 1)
    check_count("n_sim", n_sim, most=MOST_REPLICATES)
    context = Context.of(rng, workers, backend)
    settings = {"alpha": alpha, "n_sim": n_sim, **context.settings}
    rival = Rival(
        "BEMA",
        as_spectrum(data, context, Preparation(center, transform, covariates, equalize)),
        **settings,
    )
    rival.spectrum.require_whole("BEMA")
    rival.require(5)
    ranks = np.arange(round(0.2 * len(rival.values)), round(0.8 * len(rival.values)))
    unit = rival.values[ranks[0]]
    if unit == 0:
        return rival.count_over(0.0, PointMass(0.0))
    middle = rival.values[ranks] / unit
    slopes = {}

    def residual(log_shape: float) -> float:
        expected = _expected_eigenvalues(np.exp(log_shape), rival.n, rival.d, ranks)
        direction = expected / expected[0]
        along = (direction @ middle) / (direction @ direction)
        slopes[log_shape] = along / expected[0]
        return float(np.log(np.square(middle - along * direction).sum() + 1e-300))

    # Under the first bound, the middle of the spectrum would span dozens of powers of ten.
    bounds = np.log([0.02 * len(rival.values) / rival.d, LARGEST_SHAPE])
    best = minimize_scalar(residual, bounds=bounds, options={"xatol": 0.02}).x
    law = TruncatedGamma.from_mean(np.exp(best), slopes[best] * unit, quantile=1.0)
    top = top_eigenvalues(context, law, rival.n, rival.d, n_sim)
    return rival.count_over(float(np.quantile(top, 1 - alpha)), law)


def _expected_eigenvalues(shape: float, n: int, d: int, ranks: Ints) -> Floats:
    nodes = np.linspace(ranks[0], ranks[-1], min(len(ranks), MOST_QUANTILES))
    limit = MarchenkoPastur(TruncatedGamma(shape, shape, quantile=1.0), d / n)
    return np.exp(np.interp(ranks, nodes, np.log(limit.ppf(1 - (nodes + 0.5) / d))))
