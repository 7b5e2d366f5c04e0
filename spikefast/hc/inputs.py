"""The checks that Higher Criticism's functions share."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._base.arrays import Floats
from spikefast._base.checks import check_between


def sorted_pvalues(pvalues: ArrayLike) -> Floats:
    values = np.asarray(pvalues)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"p-values must be numbers, not text or {values.dtype.name}")
    if values.ndim != 1 or len(values) == 0:
        raise ValueError(f"p-values must be one-dimensional and not empty: got {values.shape}")
    if np.isnan(values).any():
        raise ValueError("p-values must not be NaN")
    if values.min() < 0 or values.max() > 1:
        raise ValueError("p-values must be from 0 to 1")
    return np.sort(values.astype(float))


def n_searched(n_tests: int, fraction: float) -> int:
    """How many of the smallest p-values the maximum runs over: at least one."""
    return max(1, int(n_tests * check_between("fraction", fraction, 0, 1, closed=True) + 1e-9))
