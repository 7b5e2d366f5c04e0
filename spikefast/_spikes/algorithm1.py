"""The law of the largest noise eigenvalue."""

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import MOST_REPLICATES, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.underflow import may_underflow
from spikefast._theory.law import NoiseLaw, check_law


@may_underflow
def simulate_top_eigenvalue(
    law: NoiseLaw,
    *,
    n_samples: int,
    n_features: int,
    n_sim: int = 1000,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Floats:
    """Draw `n_sim` largest eigenvalues of pure noise: Choi and Marron's Algorithm 1.

    Each replicate draws `n_features` variances from the law, and Gaussian data with those
    variances. Its covariance is not centred, and has the divisor `n_samples`.

    Parameters
    ----------
    law
        The law of the features' noise variances.
    n_samples, n_features
        The shape of the matrix.
    n_sim
        How many matrices of noise to simulate.
    rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    ndarray
        One eigenvalue for each replicate.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.simulate_top_eigenvalue(sf.PointMass(1.0), n_samples=30, n_features=60).shape
    (1000,)
    """
    return top_eigenvalues(
        Context.of(rng, workers, backend),
        check_law(law),
        check_count("n_samples", n_samples),
        check_count("n_features", n_features),
        check_count("n_sim", n_sim, most=MOST_REPLICATES),
    )


def top_eigenvalues(
    context: Context, law: NoiseLaw, n: int, d: int, n_sim: int, *purpose: int
) -> Floats:
    draw = context.kernels.null_sampler(law, n, d)
    top = draw(n_sim, context.key(*purpose), context.workers)[:, 0]
    if not np.isfinite(top).all():
        raise ValueError("the simulated eigenvalues overflow: give the law in smaller units")
    return top
