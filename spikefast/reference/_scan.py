"""The scan for the window in which each sample is furthest from the cohort."""

import numpy as np

from spikefast._runtime.arrays import Floats, Ints


def scan_windows(
    residuals: Floats,
    weights: Floats,
    links: Floats,
    windows: Ints,
    smallest: float,
    cut: float,
    kept: float,
) -> Floats:
    """Fit a step up and down over each window, by generalised least squares.

    `residuals` (bins x samples) have been multiplied by `weights`, so that they follow
    e[j] = links[j] e[j-1] + N(0, 1). Each run of equal links is stationary, so the precision Q has
    1 + links[j] links[j+1] on its diagonal and -links beside it. If w is the weights inside a
    window and 0 outside, the change is w'Qe/w'Qw and z is w'Qe/sqrt(w'Qw). Where the cohort's z
    has a variance over 1 (Huber's, with squares capped at `cut`, which keeps a share `kept` of a
    normal one), z is scaled down by it.

    The rows returned are each sample's largest |z|, and then the |z| and number of its best
    window whose change is at least `smallest`.
    """
    found = np.zeros((3, residuals.shape[1]))
    diagonal, ties = 1 + links[:-1, None] * links[1:, None], links[1:-1, None]
    whitened = diagonal * residuals
    whitened[1:] -= ties * residuals[:-1]
    whitened[:-1] -= ties * residuals[1:]
    for j, (a, b) in enumerate(windows):
        w = weights[a:b]
        precision = (diagonal[a:b] * w * w).sum(0) - 2 * (ties[a : b - 1] * w[1:] * w[:-1]).sum(0)
        change = (w * whitened[a:b]).sum(0) / precision
        z, variance = abs(change) * np.sqrt(precision), 1.0
        for _ in range(3):
            variance = max(np.minimum(z * z, cut * cut * variance).mean() / kept, 1)
        z /= np.sqrt(variance)
        found[0] = np.maximum(found[0], z)
        is_best = (z > found[1]) & (abs(change) >= smallest)
        found[1:, is_best] = np.array([z, np.full(len(z), j)])[:, is_best]
    return found
