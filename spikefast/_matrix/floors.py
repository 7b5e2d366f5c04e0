"""How large an eigenvalue two kinds of noise can make, whose gaps would pass for spikes."""

import numpy as np

from spikefast._matrix.matrix import Matrix
from spikefast._matrix.tiling import TILE_VALUES
from spikefast._runtime.arrays import Floats
from spikefast._theory.psi import Psi

FEW_EVENTS = 100  # with more, a variance is known to a tenth
FEWEST_FEATURES, MOST_FEATURES = 32, 8192  # the steps of a longer staircase are too low to count
GLANCE, MOST_SAMPLES = 16, 128  # samples that clear most data, and that measure the rest
SMOOTH = 0.2  # the differences' variance is under this share of the values'
DIP = 0.05  # a correlation under this in size is none. Reads with no other noise give -0.5.


def noise_floor(matrix: Matrix) -> float:
    """What a spike of the covariance must exceed, or 0 if the data have no such noise."""
    return max(_rare_events_edge(matrix), _overlap_edge(matrix))


def _rare_events_edge(matrix: Matrix) -> float:
    """The variance of a feature with a few events scatters far more than a Gaussian one's.

    So the edge is that of the variances as they fell, leaving out any over every such feature's.
    """
    n, variances = matrix.shape[0], matrix.feature_variances
    is_rare = matrix.moments.n_filled < min(n / 10, FEW_EVENTS)
    if not variances[is_rare].sum() > variances.sum() / 2:
        return 0.0
    variances = matrix.feature_squares / n
    levels = np.minimum(variances, variances[is_rare].max())
    return Psi(np.sort(levels), np.full(len(levels), 1 / n)).edge if levels.any() else 0.0


def _overlap_edge(matrix: Matrix) -> float:
    """Noise that carries over from each feature to the next makes a staircase of eigenvalues.

    It shows in the differences between neighbours, which smooth signal hardly moves. A read that
    adds to one difference takes from the one a read's length R later, so their correlation dips
    at that lag, and the covariance is a triangle of width R. In a first-order autoregression the
    differences are all but uncorrelated at every lag.
    """
    n, d = matrix.shape
    if not FEWEST_FEATURES <= d <= MOST_FEATURES or matrix.scales is not None:
        return 0.0
    for n_samples in GLANCE, min(MOST_SAMPLES, TILE_VALUES // d):
        curves = _smooth_part(matrix, min(n, n_samples))
        steps = np.diff(curves, axis=1)
        variances, step_variances = np.square(curves).mean(axis=0), np.square(steps).mean(axis=0)
        # Medians, since a few wide features would make all the others look smooth.
        variance, step_variance = variances.mean(), np.median(step_variances)
        if not 0 < step_variance < SMOOTH * np.median(variances):
            return 0.0
    correlations = _correlations(steps / np.sqrt(np.maximum(step_variances, step_variance)))
    lags, least = np.arange(len(correlations)), DIP + 5 / steps.size**0.5

    swing = 1.48 * np.median(abs(correlations[2 : d // 2]))  # a few waves make dips at many lags

    if correlations[2:].min() < -max(least, 5 * swing):
        length = int(np.argmin(correlations[2:])) + 2
        share = -2 * correlations[length - 1 : length + 2].clip(None, 0).sum()
        covariances = share * step_variance / 2 * (length - lags).clip(0)
    elif abs(correlations[1:]).max() < least:
        # The variogram's slope decays as the covariance does. That is the rougher estimate of the
        # rate, but a spike that lifts whole samples cannot lower it.
        rate, half = step_variance / (2 * variance), slice(int(variance / step_variance) + 2)
        slopes = 2 * np.cumsum(correlations[half][: d // 4]) - 1
        rate = max(rate, (1 - slopes.mean()) / len(slopes), 0.25 / d)
        covariances = step_variance / (2 * rate) * np.exp(-rate * lags)
    else:
        return 0.0
    # The mean row sum is near the top eigenvalue, and sampling spreads those near it upward.
    top = 2 * covariances @ (1 - lags / d) - covariances[0]
    return float(top * (1 + (d * covariances[0] / top / n) ** 0.5) ** 2 * (1 + (2 / n) ** 0.5))


def _smooth_part(matrix: Matrix, n_samples: int) -> Floats:
    """Combinations of the first samples that are free of the mean, and of any rough spike."""
    weights = matrix.weigh(np.ones((matrix.shape[0], 1)))[:n_samples]
    curves = (matrix.transformed(slice(0, n_samples)).toarray() - matrix.moments.means) * weights
    steps = np.diff(curves, axis=1)
    steps /= abs(steps).max() or 1.0
    squares, mixes = np.linalg.eigh(steps @ steps.T)
    noise_top = np.median(squares) * (1 + (n_samples / steps.shape[1]) ** 0.5) ** 2
    return mixes[:, squares <= 2 * noise_top].T @ curves


def _correlations(steps: Floats) -> Floats:
    """Along the rows, at every lag. Those past half of their length are taken as 0."""
    from scipy import fft

    d = steps.shape[1]
    size = fft.next_fast_len(d + d // 2, real=True)
    products = fft.irfft(np.square(abs(fft.rfft(steps, size))).sum(axis=0), size)[: d // 2]
    return np.r_[products / products[0] * d / (d - np.arange(d // 2)), np.zeros(d - d // 2)]
