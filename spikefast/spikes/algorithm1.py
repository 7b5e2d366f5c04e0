"""The law of the largest noise eigenvalue."""

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.checks import check_count
from spikefast._base.law import NoiseLaw, check_law
from spikefast._base.streams import Seed
from spikefast._base.underflow import may_underflow
from spikefast._engine import MOST_REPLICATES, Backend, Engine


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
    """
    return top_eigenvalues(
        Engine(rng, workers, backend),
        check_law(law),
        check_count("n_samples", n_samples),
        check_count("n_features", n_features),
        check_count("n_sim", n_sim, most=MOST_REPLICATES),
    )


def top_eigenvalues(
    engine: Engine, law: NoiseLaw, n: int, d: int, n_sim: int, *purpose: int
) -> Floats:
    top = engine.draw(engine.kernels.null_sampler(law, n, d), n_sim, *purpose)[:, 0]
    if not np.isfinite(top).all():
        raise ValueError("the simulated eigenvalues overflow: give the law in smaller units")
    return top
