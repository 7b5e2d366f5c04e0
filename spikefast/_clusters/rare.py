"""Components of rare types, which are too weak to be spikes among all the samples.

A few cells of their own type are unlike the rest, so they pass for noisy. Among the noisiest
samples alone they are many times less rare, and do make a spike.
"""

import numpy as np

from spikefast._linalg.decomposition import DIRECT_ORDER, Decomposition
from spikefast._linalg.design import Design
from spikefast._linalg.edge import MARGIN, noise_edge
from spikefast._linalg.operator import Operator
from spikefast._linalg.spectrum import NoiseProfile
from spikefast._runtime.arrays import Floats, Ints

NOISIEST = 0.1  # of the samples, and no more than the direct solver takes quickly
MOST_RARE = 5  # components


def unusual_samples(sample_noise: Floats, depths: Floats) -> Ints:
    """Those that are noisiest for their depth, by a cubic in the logs."""
    count = min(int(NOISIEST * len(sample_noise)), DIRECT_ORDER)
    logs = np.log(sample_noise.clip(1e-9))
    powers = np.vander(np.log(depths), 4)
    excess = logs - powers @ np.linalg.lstsq(powers, logs, rcond=None)[0]
    return np.sort(np.argsort(-excess)[:count])


def rare_loadings(operator: Operator, samples: Ints, scores: Floats) -> Floats:
    """Features x the spikes that these samples have beyond the design and the known scores."""
    columns = np.hstack([operator.design.columns, scores])[samples]
    if 2 * columns.shape[1] > len(samples):
        return np.empty((operator.shape[1], 0))
    design = Design(columns, operator.design.weights[samples])
    some = Operator.of(operator.transformed.select_samples(samples), True, operator.scales, design)
    squares = some.feature_squares[~some.is_zero]
    if len(squares) <= 2 * columns.shape[1]:
        return np.empty((operator.shape[1], 0))
    decomposition = Decomposition(some)
    n = len(samples) - design.rank
    edge = noise_edge(NoiseProfile.of(squares), n, len(squares), 2 * MARGIN) * squares.mean()
    count = np.count_nonzero(decomposition.all_eigenvalues() > edge)
    return decomposition.components(min(int(count), MOST_RARE)).right
