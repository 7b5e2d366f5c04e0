"""Weights that give every sample the same noise. docs/guides/preparing.md gives the method.

With G = sum(l u u') the samples' Gram matrix, G_ii = sum(l u_i^2) holds both signal and noise. A
sample's noise level is that sum with each leading l put back to the size of the noise's own.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._linalg.decomposition import DIRECT_ORDER, Decomposition, Sketch
from spikefast._linalg.design import Design
from spikefast._linalg.operator import Operator
from spikefast._linalg.spectrum import PRINTED_ROUNDING
from spikefast._runtime.arrays import Floats, Mask

MAX_ITER = 6
LEVEL = 1e-3  # of each test that the samples' noise differs
OWN_LEVEL = 0.03  # that a true component lies mostly on one sample, which then loses some weight
LEAST_RATIO = 4  # to the Gaussian scatter of the levels: long-tailed entries alone give up to this
HARMLESS = 1 / 20  # of the spectrum's spread: levels that add less to it need no more refining
PLAINLY_UNEVEN = 0.25  # of their mean: chance moves a sum over hundreds of genes by a tenth
FEW_SAMPLES = 12
FEWEST_FEATURES = 16  # with fewer, a sample's noise cannot be told from its values
OWN_SHARE = 2 / 3  # components that hold more of one sample are its noise. A pair has a half.
EDGE = 2.5  # standard deviations of the spectrum: a semicircle ends at 2
QUIETEST = 0.1  # of the median variance: an empty or copied sample must not get all the weight
NULL_CLIFF = 100  # a fall by this factor, low in the spectrum, ends the noise


class NoiseLevels(NamedTuple):
    variances: Floats
    """Of each sample's noise, relative to their median."""
    differ: bool = False
    """By more than chance."""
    matter: bool = False
    """Enough to make a spike, or to widen the spectrum."""


def equalize_samples(
    plain: Decomposition, wanted: bool, guess: Floats | None = None
) -> tuple[Decomposition, Floats]:
    """The decomposition, weighted if need be, and each sample's noise relative to the median.

    A sample's weight is one over the standard deviation of its noise. Each round measures the
    noise of the weighted samples, and corrects the weights by it. A `guess` at their variances,
    which are then known to differ, saves the first measurement.
    """
    current = plain
    columns = plain.operator.design.columns
    if guess is None:
        levels = plain.while_reducing(partial(_noise_levels, plain))
    else:
        levels = NoiseLevels(guess, differ=True)
    if wanted and levels.differ:
        null_space = _null_space(plain)
        if null_space.size:
            columns = np.hstack([columns, null_space])
            current = plain.with_design(Design(columns))
            levels = _noise_levels(current)
    if not (wanted and levels.differ):
        return plain, np.sqrt(levels.variances)

    # Quiet samples make no spike, and need raising only as far as the spectrum is narrow.
    n, d = plain.operator.shape
    least = np.clip((n / d) ** 0.5, QUIETEST, 0.5)
    variances = levels.variances
    for _ in range(MAX_ITER):
        used = np.maximum(variances, least)
        current = current.with_design(Design(columns, used**-0.5))
        levels = _noise_levels(current, is_left_quiet=variances < least)
        variances = used * levels.variances
        variances /= np.median(used * np.maximum(levels.variances, QUIETEST))
        if not levels.matter:
            break
    return current, np.sqrt(variances)


def guess_from_squares(plain: Decomposition) -> Floats | None:
    """The variances of a large matrix's samples, if they plainly differ and are nearly all noise.

    They are in data that are mostly zeros, as droplets are.
    """
    operator = plain.operator
    n, d = operator.shape
    if plain.order <= DIRECT_ORDER or 2 * operator.transformed.moments.n_nonzero.sum() > n * d:
        return None
    squares = plain.sample_squares
    if not squares.std() > PLAINLY_UNEVEN * squares.mean():
        return None
    return squares / max(np.median(squares), QUIETEST * squares.mean())


def _noise_levels(decomposition: Decomposition, is_left_quiet: Mask | None = None) -> NoiseLevels:
    """Each sample's noise variance, and whether they differ. Quiet ones may be left out of that."""
    operator = decomposition.operator
    n = operator.shape[0]
    n_features = int(np.count_nonzero(~operator.is_zero))
    if _n_off_diagonal(operator) < 2 or n_features < FEWEST_FEATURES or decomposition.max_rank < 2:
        return NoiseLevels(np.ones(n))
    sketch = decomposition.sketch()
    if not sketch.weights @ sketch.nodes > 1e-9 * decomposition.trace:  # there is no noise
        return NoiseLevels(np.ones(n))
    noise = _noise_gram(decomposition, sketch, n_features)
    variances = np.ones(n)
    known = noise.variances[noise.is_known]
    variances[noise.is_known] = known.clip(0) / max(np.median(known), QUIETEST * known.mean())
    is_tested = noise.is_known if is_left_quiet is None else noise.is_known & ~is_left_quiet
    return NoiseLevels(variances, *_test_levels(noise, is_tested, operator))


class _NoiseGram(NamedTuple):
    """G with its signal taken out, in an arbitrary unit."""

    diagonal: Floats
    variances: Floats
    """The diagonal, but with a component that is one sample's own kept as that sample's noise."""
    is_known: Mask
    """False for a sample that the design fits exactly."""
    eigenvalues: Floats
    multiplicities: Floats


def _noise_gram(decomposition: Decomposition, sketch: Sketch, n_features: int) -> _NoiseGram:
    design = decomposition.operator.design
    df = len(design.columns) - design.rank
    unit = sketch.leading[-1]
    sketch = sketch._replace(leading=sketch.leading / unit, nodes=sketch.nodes / unit)

    # The design takes its leverage from each sample.
    left_over = 1 - np.square(design.basis).sum(axis=1)
    is_known = left_over > 1e-6
    left_over[~is_known] = 1
    whole = decomposition.sample_squares / unit / left_over

    # Only the eigenvalues with signal matter, unless a sample is large enough to make one alone.
    leading = _without_signal(sketch, df, n_features)
    n_used = len(leading)
    if whole.max() < OWN_SHARE * sketch.leading[-1]:
        n_used = int(np.count_nonzero(sketch.leading > leading))
    used = sketch.leading[:n_used]
    shares = np.square(sketch.vectors(n_used))
    shares /= left_over[:, None]

    diagonal = whole - shares @ (used - leading[:n_used])
    variances = diagonal.copy()
    for sample, own_size in _own_components(shares, used, df):
        variances[sample] = whole[sample] - shares[sample] @ (used - own_size).clip(0)
    n_zeros = df - decomposition.max_rank
    eigenvalues = np.concatenate([leading, sketch.nodes, [0]])
    multiplicities = np.concatenate([np.ones(len(leading)), sketch.weights, [n_zeros]])
    return _NoiseGram(diagonal, variances, is_known, eigenvalues, multiplicities)


def _test_levels(noise: _NoiseGram, is_tested: Mask, operator: Operator) -> tuple[bool, bool]:
    """Whether the samples' noise differs by more than chance, and whether by enough to matter.

    Were the samples alike, G would be the same in law under any rotation. Its diagonal would then
    scatter as its other entries do, and their sum of squares is that of the eigenvalues about their
    mean, less the diagonal's.
    """
    n = operator.shape[0]
    df = n - operator.design.rank
    mean = noise.multiplicities @ noise.eigenvalues / df
    spread = noise.multiplicities @ np.square(noise.eigenvalues - mean)
    off_diagonal = max(spread - np.square(noise.diagonal[noise.is_known] - mean).sum(), 1e-24 * df)
    by_chance = off_diagonal / _n_off_diagonal(operator)
    if df < FEW_SAMPLES:  # too few entries to judge by, so ask what independent features would give
        feature_shares = operator.feature_variances / operator.feature_variances.sum()
        by_chance = min(by_chance, 2 * mean**2 * (feature_shares @ feature_shares))
    scatter = noise.diagonal[is_tested].var(ddof=1) if is_tested.sum() > 1 else 0.0

    # One sample makes a spike once its excess nears the spectrum's standard deviation.
    significant_excess = -special.stdtrit(_n_off_diagonal(operator), LEVEL / n) * by_chance**0.5
    largest_excess = noise.variances[noise.is_known].max() - mean
    if largest_excess > max(significant_excess, (off_diagonal / df) ** 0.5):
        return True, True
    return bool(scatter > LEAST_RATIO * by_chance), bool(n * scatter > HARMLESS * off_diagonal)


def _n_off_diagonal(operator: Operator) -> int:
    """The free entries of G, beyond its diagonal."""
    n = operator.shape[0]
    df = n - operator.design.rank
    return df * (df + 1) // 2 - n


def _own_components(shares: Floats, leading: Floats, df: int) -> list[tuple[int, float]]:
    """The samples that make a component by themselves, each with that component's eigenvalue.

    By chance, the share of a sample that lies in the first k components is Beta(k/2, (df - k)/2).
    """
    ranks = np.arange(1, len(leading) + 1)
    by_chance = special.betainccinv(ranks / 2, (df - ranks) / 2, OWN_LEVEL / len(shares))
    limits = np.maximum(by_chance, OWN_SHARE)
    found = []
    for sample in np.flatnonzero(shares.sum(axis=1) > OWN_SHARE).tolist():
        is_over = np.cumsum(shares[sample]) > limits
        if is_over.any():
            found.append((sample, leading[is_over.argmax()]))
    return found


def _without_signal(sketch: Sketch, df: int, d: int) -> Floats:
    """The leading eigenvalues as they are up to the noise's edge, and past it fading to the mean.

    The edge is judged from the lower half of the spectrum, which signal does not reach.
    """
    leading = sketch.leading
    values = np.append(leading, sketch.nodes)
    counts = np.append(np.ones(len(leading)), sketch.weights)
    is_lower = np.cumsum(counts) >= counts.sum() / 2
    median = values[is_lower][0]
    spread = median - np.average(values[is_lower], weights=counts[is_lower])
    aspect = min(df, d) / max(df, d)
    white_edge = median * (1 + EDGE / 2 * aspect**0.5) ** 2  # Marchenko and Pastur
    edge = max(leading[-1], median + EDGE * spread, white_edge)
    mean = counts @ np.minimum(values, edge) / df
    # Weights from d features stretch the spectrum by 2/d, so a quicker fade would make a gap.
    fade_width = max(edge - median, 8 / d * edge)
    fade = np.exp(-np.square((leading - edge).clip(0) / fade_width))
    return np.where(leading > edge, mean + (edge - mean) * fade, leading)


def _null_space(decomposition: Decomposition) -> Floats:
    """Combinations of the samples that are zero: covariates removed beforehand, or copies.

    They make some samples look quiet, and weights must not bring them back. In a large matrix
    they are too small a part to matter.
    """
    if not decomposition.operator.is_wide or decomposition.order > DIRECT_ORDER:
        return np.empty(0)
    values = decomposition.all_eigenvalues()[: decomposition.max_rank]
    falls = np.flatnonzero(values[:-1] > NULL_CLIFF * values[1:])
    if not len(falls):
        return np.empty(0)
    last = falls[-1]
    is_low_in_spectrum = 2 * last > len(values)
    falls_to_rounding = values[-1] == 0 or values[last + 1] < PRINTED_ROUNDING * values[last]
    if not (is_low_in_spectrum or falls_to_rounding):
        return np.empty(0)
    _, vectors = decomposition.eigenpairs(last + 1)
    spanned = np.hstack([vectors, decomposition.operator.design.basis])
    return np.linalg.qr(spanned, mode="complete")[0][:, spanned.shape[1] :]
