"""Weights that give every sample the same noise. docs/guides/preparing.md gives the method.

With G = sum(l u u') the samples' Gram matrix, G_ii = sum(l u_i^2) holds both signal and noise. A
sample's noise level is that sum with each leading l put back to the size of the noise's own.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._decomposition.decomposition import DIRECT_ORDER, Decomposition
from spikefast._runtime.arrays import Floats, Mask

MAX_ITER = 6
LEVEL = 1e-3  # of each test that the samples' noise differs
OWN_LEVEL = 0.03  # that a true component lies mostly on one sample, which then loses some weight
LEAST_RATIO = 4  # to the Gaussian scatter of the levels: long-tailed entries alone give up to this
FEW_SAMPLES = 12
FEWEST_FEATURES = 16  # with fewer, a sample's noise cannot be told from its values
OWN_SHARE = 2 / 3  # components that hold more of one sample are its noise. A pair has a half.
EDGE = 2.5  # standard deviations of the spectrum: a semicircle ends at 2
QUIETEST = 0.1  # of the median variance: an empty or copied sample must not get all the weight
NULL_CLIFF = 100  # a fall by this factor, low in the spectrum, ends the noise


class _Levels(NamedTuple):
    variances: Floats
    """Relative to their median."""
    differ: bool
    """By more than chance."""
    matter: bool
    """Enough to make a spike, or to widen the spectrum."""


def equalize(plain: Decomposition, wanted: bool) -> tuple[Decomposition, Floats]:
    """The decomposition, weighted if need be, and each sample's noise relative to the median."""
    current, levels = plain, plain.beside_eigenvalues(partial(_noise_levels, plain))
    if wanted and levels.differ and (null := _null_space(plain)).size:
        design = null if plain.matrix.design is None else np.c_[plain.matrix.design, null]
        current = plain.reweighted(None, design)
        levels = _noise_levels(current)
    if not (wanted and levels.differ):
        return plain, np.sqrt(levels.variances)
    # Quiet samples make no spike, and need raising only as far as the spectrum is narrow.
    n, d = plain.matrix.shape
    variances, least = levels.variances, np.clip((n / d) ** 0.5, QUIETEST, 0.5)
    for _ in range(MAX_ITER):
        used = np.maximum(variances, least)
        current = current.reweighted(used**-0.5, current.matrix.design)
        levels = _noise_levels(current, variances < least)
        variances = used * levels.variances / np.median(used * levels.variances)
        if not levels.matter:
            break
    return current, np.sqrt(variances)


def _noise_levels(parts: Decomposition, is_capped: Mask | bool = False) -> _Levels:
    n, basis = parts.matrix.shape[0], parts.matrix.basis
    m = n - basis.shape[1]
    n_free = m * (m + 1) // 2 - n  # of G's entries, beyond its diagonal
    n_features = int(np.count_nonzero(~parts.is_idle))
    if n_free < 2 or n_features < FEWEST_FEATURES or parts.max_rank < 2:
        return _Levels(np.ones(n), False, False)
    leading, vectors, nodes, weights = parts.sketch()
    if not (weights @ nodes > 1e-9 * parts.trace):  # there is no noise
        return _Levels(np.ones(n), False, False)
    top = leading[-1]
    leading, nodes, squares = leading / top, nodes / top, parts.sample_squares / top

    kept = _without_signal(leading, nodes, weights, m, n_features)
    room = 1 - np.square(basis).sum(axis=1)  # what the design leaves of each sample
    is_known = room > 1e-6
    room[~is_known] = 1
    shares = np.square(vectors, out=vectors)
    shares /= room[:, None]
    squares /= room
    shared = squares - shares @ (leading - kept)

    # Where leading components hold more of one sample than chance allows, it keeps their size.
    ranks, levels = np.arange(1, len(leading) + 1), shared.copy()
    limits = np.maximum(special.betainccinv(ranks / 2, (m - ranks) / 2, OWN_LEVEL / n), OWN_SHARE)
    for i in np.flatnonzero(shares.sum(axis=1) > OWN_SHARE):
        if len(past := np.flatnonzero(np.cumsum(shares[i]) > limits)):
            levels[i] = squares[i] - shares[i] @ (leading - leading[past[0]]).clip(0)
    shared, levels = shared[is_known], levels[is_known]

    # Were the samples alike, G would be the same in law under any rotation. Its diagonal would
    # then scatter as its other entries do, which the spread of the eigenvalues gives: an F test.
    nodes, weights = np.r_[kept, nodes, 0], np.r_[np.ones(len(kept)), weights, m - parts.max_rank]
    mean = weights @ nodes / m
    is_tested = ~np.broadcast_to(is_capped, n)[is_known]
    on_diagonal = np.square(shared - mean)
    elsewhere = max(weights @ np.square(nodes - mean) - on_diagonal.sum(), 1e-24 * m)
    chance, scatter = (
        elsewhere / n_free,
        shared[is_tested].var(ddof=1) if is_tested.sum() > 1 else 0.0,
    )
    if m < FEW_SAMPLES:  # too few entries to judge by, so ask what independent features would give
        spread = parts.matrix.feature_variances / parts.matrix.feature_variances.sum()
        chance = min(chance, 2 * mean**2 * (spread @ spread))
    # One sample makes a spike once its excess nears the spectrum's standard deviation.
    outlying = max(-special.stdtrit(n_free, LEVEL / n) * chance**0.5, (elsewhere / m) ** 0.5)
    has_outlier = levels.max() - mean > outlying

    variances = np.ones(n)
    variances[is_known] = levels.clip(0) / max(np.median(levels), QUIETEST * levels.mean())
    return _Levels(
        variances,
        bool(has_outlier or scatter > LEAST_RATIO * chance),
        bool(has_outlier or n * scatter > elsewhere / 20),
    )


def _without_signal(leading: Floats, nodes: Floats, weights: Floats, m: int, d: int) -> Floats:
    """The leading eigenvalues as they are up to the noise's edge, and past it fading to the mean.

    The edge is judged from the lower half of the spectrum, which signal does not reach.
    """
    values, counts = np.r_[leading, nodes], np.r_[np.ones(len(leading)), weights]
    lower = np.cumsum(counts) >= counts.sum() / 2
    median = values[lower][0]
    spread = median - np.average(values[lower], weights=counts[lower])
    white = median * (1 + EDGE / 2 * (min(m, d) / max(m, d)) ** 0.5) ** 2  # Marchenko and Pastur
    edge = max(leading[-1], median + EDGE * spread, white)
    mean = counts @ np.minimum(values, edge) / m
    # Weights from d features stretch the spectrum by 2/d, so a quicker fade would make a gap.
    fade = np.exp(-np.square((leading - edge).clip(0) / max(edge - median, 8 / d * edge)))
    return mean + (np.minimum(leading, edge) - mean) * fade


def _null_space(parts: Decomposition) -> Floats:
    """Combinations of the samples that are zero: covariates removed beforehand, or copies.

    They make some samples look quiet, and weights must not bring them back. In a large matrix
    they are too small a part to matter.
    """
    if parts.is_wide and parts.order <= DIRECT_ORDER:
        values = parts.eigenvalues()[: parts.max_rank]
        falls = np.flatnonzero(values[:-1] > NULL_CLIFF * values[1:])
        if len(falls) and (
            values[-1] == 0
            or 2 * falls[-1] > len(values)
            or values[falls[-1]] > 1e7 * values[falls[-1] + 1]
        ):
            rank = falls[-1] + 1
            spanned = np.c_[parts.leading(rank)[1], parts.matrix.basis]
            return np.linalg.qr(spanned, mode="complete")[0][:, spanned.shape[1] :]
    return np.empty(0)
