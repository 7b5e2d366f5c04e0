"""Estimates of centre and scale that a few changed samples or bins hardly move."""

import numpy as np

from spikefast._runtime.arrays import Floats

HUBER_CUT = 2.5  # the cap on |z|, which about 1% of normal values pass
HUBER_CONSISTENCY = 0.9776  # E min(z^2, HUBER_CUT^2) for a standard normal z
SMALLEST_SCALE = 1e-4  # added, so that data with no noise can be divided by their scale


def robust_scale(values: Floats, axis: int) -> Floats:
    """sqrt(pi/2) mean|x|, which is the standard deviation of normal values about 0.

    The axis is kept, with length 1.
    """
    return np.sqrt(np.pi / 2) * abs(values).mean(axis, keepdims=True) + SMALLEST_SCALE


def row_medians(rows: Floats) -> Floats:
    """np.median(rows, axis=1), by a vectorised sort that is several times as fast."""
    ordered = np.sort(rows, axis=1)
    width = rows.shape[1]
    return (ordered[:, width // 2] + ordered[:, (width - 1) // 2]) / 2
