"""The negative binomial law, whose variance is mean + dispersion mean^2."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_cells


def nb_sample(
    rng: np.random.Generator, mean: ArrayLike, dispersion: ArrayLike, size: tuple[int, int]
) -> Floats:
    """Poisson counts whose means are Gamma."""
    check_cells(*size)
    spread = np.maximum(dispersion, 1e-30)
    return rng.poisson(rng.gamma(1 / spread, spread * np.asarray(mean, float), size)).astype(float)
