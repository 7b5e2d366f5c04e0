"""The negative binomial law, whose variance is mean + dispersion mean^2."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_dense_size


def nb_sample(
    rng: np.random.Generator, mean: ArrayLike, dispersion: ArrayLike, size: tuple[int, int]
) -> Floats:
    """Poisson counts whose means are Gamma."""
    check_dense_size(*size)
    spread = np.maximum(dispersion, 1e-30)
    return rng.poisson(rng.gamma(1 / spread, spread * np.asarray(mean, float), size)).astype(float)


def pearson_residuals(rows: Floats, means: Floats, dispersions: Floats) -> Floats:
    """(count - mean)/deviation, with each row's own law. An all-zero row has residuals 0."""
    deviations = np.sqrt(np.where(means > 0, means * (1 + means * dispersions), 1))
    return (rows - means[:, None]) / deviations[:, None]
