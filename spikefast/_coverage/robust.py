"""Estimates of centre and scale that a few changed samples or bins hardly move."""

import numpy as np

from spikefast._runtime.arrays import Floats

HUBER_CUT = 2.5  # the cap on |z|, which about 1% of normal values pass
HUBER_CONSISTENCY = 0.9776  # E min(z^2, HUBER_CUT^2) for a standard normal z
HUBER_STEPS = 2  # the start is near already, and each step is a pass over the data
SMALLEST_SCALE = 1e-4  # added, so that data with no noise can be divided by their scale


def huber_scale(values: Floats, axis: int) -> Floats:
    """Huber's standard deviation s about 0. The axis is kept, with length 1.

    It starts from sqrt(pi/2) mean|x|, which is right for normal values, and iterates

        s^2 = mean(min(x^2, HUBER_CUT^2 s^2)) / HUBER_CONSISTENCY
    """
    sizes = abs(values.astype(np.float32))
    variance = np.pi / 2 * sizes.mean(axis, keepdims=True) ** 2
    squares = np.square(sizes, out=sizes)
    for _ in range(HUBER_STEPS):
        capped = np.minimum(squares, HUBER_CUT**2 * variance)
        variance = capped.mean(axis, keepdims=True) / HUBER_CONSISTENCY
    return np.sqrt(variance, dtype=float) + SMALLEST_SCALE


def row_medians(rows: Floats) -> Floats:
    """np.median(rows, axis=1), by a vectorised sort that is several times as fast."""
    ordered = np.sort(rows, axis=1)
    width = rows.shape[1]
    return (ordered[:, width // 2] + ordered[:, (width - 1) // 2]) / 2
