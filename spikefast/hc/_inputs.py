"""The checks that Higher Criticism's functions share."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats, real_vector
from spikefast._runtime.checks import check_between


def sorted_pvalues(pvalues: ArrayLike) -> Floats:
    values = real_vector("p-values", pvalues)
    if np.isnan(values).any():
        raise ValueError("p-values must not be NaN")
    if values.min() < 0 or values.max() > 1:
        raise ValueError("p-values must be from 0 to 1")
    return np.sort(values)


def n_searched(n_tests: int, fraction: float) -> int:
    """How many of the smallest p-values the maximum runs over: at least one."""
    return max(1, int(n_tests * check_between("fraction", fraction, 0, 1, closed=True) + 1e-9))
