"""How large an eigenvalue two kinds of noise can make, whose gaps would pass for spikes."""

import numpy as np

from spikefast._data.tiling import TILE_VALUES
from spikefast._linalg.operator import Operator
from spikefast._runtime.arrays import Floats
from spikefast._theory.psi import Psi

RARE_SHARE, FEW_EVENTS = 0.1, 100  # of the samples; with more events, a variance is good to a tenth
FEWEST_FEATURES, MOST_FEATURES = 32, 8192  # the steps of a longer staircase are too low to count
FIRST_SAMPLES, MOST_SAMPLES = 16, 128  # the first clear most data, and the second measure the rest
SMOOTH = 0.2  # the differences' variance is under this share of the values'
DIP = 0.05  # a correlation under this in size is none. Reads with no other noise give -0.5.
SURE = 5  # standard errors, since there is a correlation for every lag
MAD_TO_SD = 1.48


def noise_floor(operator: Operator) -> float:
    """What a spike of the covariance must exceed, or 0 if the data have no such noise."""
    return max(_rare_events_edge(operator), _overlap_edge(operator))


def _rare_events_edge(operator: Operator) -> float:
    """The largest noise eigenvalue if features that are seldom nonzero hold most of the variance.

    The variance of such a feature scatters far more than a Gaussian one's. So this is the edge for
    the variances as they fell, with none taken as over the largest rare feature's.
    """
    n = operator.shape[0]
    is_rare = operator.transformed.moments.n_nonzero < min(RARE_SHARE * n, FEW_EVENTS)
    variances = operator.feature_variances
    if not variances[is_rare].sum() > variances.sum() / 2:
        return 0.0
    variances = operator.feature_squares / n
    levels = np.minimum(variances, variances[is_rare].max())
    if not levels.any():
        return 0.0
    return Psi(np.sort(levels), np.full(len(levels), 1 / n)).edge


def _overlap_edge(operator: Operator) -> float:
    """The largest eigenvalue of noise that carries over from each feature to the next, or 0.

    Such noise makes a staircase of eigenvalues. It shows in the differences between neighbouring
    features, which smooth signal hardly moves. Features that were scaled are not looked at.
    """
    n, d = operator.shape
    if not FEWEST_FEATURES <= d <= MOST_FEATURES or (operator.scales != 1).any():
        return 0.0
    for n_samples in FIRST_SAMPLES, min(MOST_SAMPLES, TILE_VALUES // d):
        n_samples_read = min(n, n_samples)
        curves = _without_rough_spikes(operator, n_samples_read)
        if not _is_smooth(curves):
            return 0.0
    covariances = _autocovariances(curves)
    if covariances is None:
        return 0.0
    # The covariance matrix's mean row sum is near its top eigenvalue. Sampling spreads the
    # eigenvalues near that upward, as Marchenko and Pastur's law does. It scatters by chance, and
    # so does this estimate of it, which rests on fewer samples.
    top = 2 * covariances @ (1 - np.arange(len(covariances)) / d) - covariances[0]
    n_near_top = d * covariances[0] / top
    spread = (1 + (n_near_top / n) ** 0.5) ** 2
    scatter = (2 / n_samples_read) ** 0.5
    return float(top * spread * (1 + scatter))


def _is_smooth(curves: Floats) -> bool:
    # Medians, since a few wide features would make all the others look smooth.
    variance = np.median(np.square(curves).mean(axis=0))
    step_variance = np.median(np.square(np.diff(curves)).mean(axis=0))
    return bool(0 < step_variance < SMOOTH * variance)


def _autocovariances(curves: Floats) -> Floats | None:
    """The noise's covariance at each lag, if it is that of reads or of an autoregression.

    A read that adds to one difference takes from the one a read's length R later, so their
    correlation dips at that lag, and the covariance is a triangle of width R. In a first-order
    autoregression the differences are all but uncorrelated at every lag.
    """
    d = curves.shape[1]
    steps = np.diff(curves)
    step_variances = np.square(steps).mean(axis=0)
    step_variance = np.median(step_variances)
    correlations = _correlations(steps / np.sqrt(np.maximum(step_variances, step_variance)))
    lags = np.arange(len(correlations))
    negligible = DIP + SURE / steps.size**0.5
    # A few waves make dips at many lags, so a dip must also stand out from the others.
    scatter = MAD_TO_SD * np.median(abs(correlations[2 : d // 2]))

    if correlations[2:].min() < -max(negligible, SURE * scatter):
        read_length = int(np.argmin(correlations[2:])) + 2
        dip = correlations[read_length - 1 : read_length + 2].clip(None, 0).sum()
        return -dip * step_variance * (read_length - lags).clip(0)
    if abs(correlations[1:]).max() >= negligible:
        return None
    # The covariance is exp(-rate lag) times step_variance/(2 rate), which gives the rate.
    variance = np.square(curves).mean()
    rate = step_variance / (2 * variance)
    # The variogram's slope decays as the covariance does. That is the rougher estimate of the
    # rate, but a spike that lifts whole samples cannot lower it.
    n_lags = min(int(variance / step_variance) + 2, d // 4)
    slopes = 2 * np.cumsum(correlations[:n_lags]) - 1
    rate = max(rate, (1 - slopes.mean()) / n_lags, 0.25 / d)
    return step_variance / (2 * rate) * np.exp(-rate * lags)


def _without_rough_spikes(operator: Operator, n_samples: int) -> Floats:
    """Combinations of the first samples that are free of the mean, and of any rough spike."""
    transformed = operator.transformed
    curves = transformed.read(slice(0, n_samples)).toarray() - transformed.moments.means
    curves *= operator.design.weights[:n_samples, None]
    steps = np.diff(curves)
    steps /= abs(steps).max() or 1.0
    squares, combinations = np.linalg.eigh(steps @ steps.T)
    noise_edge = np.median(squares) * (1 + (n_samples / steps.shape[1]) ** 0.5) ** 2
    return combinations[:, squares <= 2 * noise_edge].T @ curves


def _correlations(steps: Floats) -> Floats:
    """Along the rows, at every lag. Those past half of their length are taken as 0."""
    from scipy import fft

    d = steps.shape[1]
    size = fft.next_fast_len(d + d // 2, real=True)
    power = np.square(abs(fft.rfft(steps, size))).sum(axis=0)
    products = fft.irfft(power, size)[: d // 2]
    n_pairs = d - np.arange(d // 2)
    return np.pad(products / products[0] * d / n_pairs, (0, d - d // 2))
