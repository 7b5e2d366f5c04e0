"""Methods that test the spacings l_i - l_(i+1). A stage's threshold is l_(i+1) plus the limit."""

from typing import Any

import numpy as np

from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.checks import MOST_REPLICATES, check_between, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._spikes.result import SpikeCount
from spikefast._theory.discrete import PointMass
from spikefast.methods._rival import Rival


def passemier_yao(
    data: Any,
    *,
    alpha: float = 0.02,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    n_sim: int = 4000,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> SpikeCount:
    """Passemier and Yao (2014): stop at the first two spacings in a row that noise could give.

    Their limit is the noise variance times the 1 - alpha point of l_1 - l_2 in unit white noise.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    alpha
        The level of each test.
    center, transform, covariates, equalize, rng, workers, backend
        As for `count_spikes`.
    n_sim
        How many matrices of noise to simulate.

    Returns
    -------
    SpikeCount
        Its `noise` is white.

    References
    ----------
    Passemier and Yao (2014).

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.passemier_yao(data).n_spikes
    2
    """
    check_between("alpha", alpha, 0, 1)
    check_count("n_sim", n_sim, most=MOST_REPLICATES)
    context = Context.of(rng, workers, backend)
    settings = {"alpha": alpha, "n_sim": n_sim, **context.settings}
    rival = Rival(
        "Passemier-Yao",
        as_spectrum(data, context, Preparation(center, transform, covariates, equalize)),
        **settings,
    )
    rival.require(3)
    draw = context.kernels.null_sampler(PointMass(1.0), rival.n, rival.d, 2)
    top = draw(n_sim, context.key(), context.workers)
    means = rival.spectrum.bulk(np.arange(len(rival.values) + 1)).mean
    spacings = -np.diff(rival.values)
    limits = means[: len(spacings)] * np.quantile(top[:, 0] - top[:, 1], 1 - alpha)

    stops = np.flatnonzero(np.maximum(spacings[:-1], spacings[1:]) <= limits[:-1])
    count = int(stops[0]) if len(stops) else len(rival.values)
    shown = slice(count + 1)
    thresholds = (rival.values[1:] + limits)[shown]
    variances = means[: len(thresholds)]
    return rival.result(
        count, thresholds, PointMass(means[count]), at_limit=not len(stops), variance=variances
    )


def onatski(
    data: Any,
    *,
    max_spikes: int = 25,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
) -> SpikeCount:
    """Onatski (2010): the last spacing over twice the slope at the edge of the bulk.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    max_spikes
        The largest count. It is lowered if need be to half of the eigenvalues, and to leave five.
    center, transform, covariates, equalize
        As for `count_spikes`.

    Returns
    -------
    SpikeCount
        The rule has no noise law, so `noise` is the Gamma fitted after its count.

    References
    ----------
    Onatski (2010).

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.onatski(data).n_spikes
    2
    """
    check_count("max_spikes", max_spikes)
    rival = Rival(
        "Onatski",
        as_spectrum(data, Context.of(), Preparation(center, transform, covariates, equalize)),
        max_spikes=max_spikes,
    )
    rival.require(6)
    values = rival.values
    bound = min(max_spikes, min(rival.n, rival.d) // 2, len(values) - 5)
    spacings = -np.diff(values[: bound + 1])
    count, seen = bound, set()
    while count not in seen:  # it settles, or else it cycles
        seen.add(count)
        # Near the edge, l_j falls as (j - 1)^(2/3).
        x = np.arange(count, count + 5) ** (2 / 3)
        x -= x.mean()
        limit = 2 * abs(x @ values[count : count + 5]) / (x @ x)
        count = int(np.flatnonzero(np.r_[True, (spacings >= limit) & (spacings > 0)])[-1])
    return rival.result(count, values[1 : bound + 1] + limit, at_limit=count == bound)
