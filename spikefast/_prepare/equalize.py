"""Equal noise for the features as well as the samples. docs/guides/preparing.md gives the method.

A feature's noise is at first taken to be all that the design leaves of it, and then what the other
features cannot predict of that. Each round scales the features, and weights the samples.
"""

from typing import NamedTuple

import numpy as np

from spikefast._linalg.decomposition import Decomposition, rough_scores
from spikefast._linalg.edge import MARGIN, Remainder, find_remainder, noise_edge
from spikefast._linalg.lanczos import RESOLVING_STEPS
from spikefast._linalg.operator import Operator
from spikefast._linalg.spectrum import NoiseProfile
from spikefast._prepare.sample_noise import MAX_ITER, QUIETEST, equalize_samples, guess_from_squares
from spikefast._runtime.arrays import Floats

MOST_REMOVED = 64  # components: any more are the weakest, and their vectors are dear
# Shares of the second moment of a wide matrix's spectrum. New scales that would change it by less
# than the first are not worth a round, and no scales could explain an excess over the second.
SLIGHT, FAR = 0.1, 1.0


class Equalized(NamedTuple):
    decomposition: Decomposition
    sample_noise: Floats
    """Each sample's noise, as a standard deviation over the median sample's."""
    profile: NoiseProfile | None = None
    """Of what is left of the features' differences in noise, if they were scaled."""


def samples_only(operator: Operator, wanted: bool = True) -> Equalized:
    """The samples' noise is measured even if weights are not `wanted`."""
    return Equalized(*equalize_samples(Decomposition(operator), wanted))


def both_sides(operator: Operator) -> Equalized:
    """For features such as genes, of which none is signal just by being noisy."""
    return _equalize_both(operator)[0]


def both_sides_if_independent(operator: Operator, needs_a_spike: bool) -> Equalized:
    """For unknown features. They are scaled if that leaves independent noise under any spikes.

    In Choi and Marron's model a spike may lie along one feature, and scaling would remove it. So
    with `needs_a_spike`, they are scaled only if they share one.
    """
    plain = samples_only(operator)
    if not _has_noise(plain.decomposition):
        return plain
    as_white = _remainder(plain.decomposition, NoiseProfile.white())
    if as_white.is_independent(leeway=-as_white.by_chance / 2):  # clearly so
        return plain
    if _is_beyond_scaling(plain.decomposition, as_white):
        return plain
    if needs_a_spike and not _features_share_a_spike(plain.decomposition.operator):
        return plain
    scaled, remainder = _equalize_both(operator)
    if remainder is None or not remainder.is_independent(SLIGHT):
        return plain
    return plain if needs_a_spike and remainder.n_over == 0 else scaled


def _equalize_both(operator: Operator) -> tuple[Equalized, Remainder | None]:
    n, d = operator.shape
    noise = operator.feature_squares * ~operator.is_zero
    factors = _equalizing_factors(noise, n, d)
    guess = None
    for _ in range(MAX_ITER):
        plain = Decomposition(operator.with_scales(operator.scales * factors))
        if guess is None:
            guess = guess_from_squares(plain)
        scaled = Equalized(*equalize_samples(plain, True, guess))
        decomposition = scaled.decomposition
        if guess is not None:
            guess = np.square(scaled.sample_noise)
        profile = NoiseProfile.of(noise * factors**2)
        if not _has_noise(decomposition):
            return scaled._replace(profile=profile), None
        remainder = _remainder(decomposition, profile)
        if operator.is_wide and remainder.excess > FAR:
            break

        is_known = remainder.has_settled and operator.is_wide  # a tall matrix has vectors to spare
        count = remainder.n_over if is_known else decomposition.max_rank // 2
        left = _feature_noise(decomposition, min(count, MOST_REMOVED))
        profile = NoiseProfile.of(left)
        remainder = _remainder(decomposition, profile)
        noise = left / factors**2
        old_factors, factors = factors, _equalizing_factors(noise, n, d)
        change = _squared_variation(np.square(factors / old_factors), left)
        # Another round must matter, or be able to explain the excess. The spectrum of a tall
        # matrix is narrow, so smaller changes show in it.
        unexplained = remainder.excess - remainder.by_chance
        if change < (unexplained if unexplained > 0 else SLIGHT) * min(d / n, 1):
            break
    return scaled._replace(profile=profile), remainder


def _equalizing_factors(noise: Floats, n: int, d: int) -> Floats:
    """What brings each feature's noise variance to the median.

    A quiet feature makes no spike, and may be quiet only for having few reads. So it is raised only
    in a tall matrix, as far as the spectrum is narrow.
    """
    if not (noise > 0).any():
        return np.ones(d)
    median = np.median(noise[noise > 0])
    least = np.clip((d / n) ** 0.5, QUIETEST, 1) * median
    return np.sqrt(median / np.maximum(noise, least))


def _has_noise(decomposition: Decomposition) -> bool:
    """Whether the lower half of the spectrum is more than rounding."""
    values, weights = _eigenvalues(decomposition)
    return bool(2 * weights[values > 1e-9 * values[0]].sum() > weights.sum() > 1)


def _eigenvalues(decomposition: Decomposition) -> tuple[Floats, Floats]:
    """All of them or an estimate, largest first, and how many each value stands for."""
    known = decomposition.eigenvalues(1, n_steps=RESOLVING_STEPS)[: decomposition.max_rank]
    nodes, weights = decomposition.remainder(len(known))
    return np.append(known, nodes), np.append(np.ones(len(known)), weights)


def _size(operator: Operator) -> tuple[int, int]:
    """The degrees of freedom, and the features that vary."""
    return operator.shape[0] - operator.design.rank, int(np.count_nonzero(~operator.is_zero))


def _remainder(decomposition: Decomposition, profile: NoiseProfile) -> Remainder:
    values, weights = _eigenvalues(decomposition)
    return find_remainder(values, weights, _size(decomposition.operator), profile)


def _feature_noise(decomposition: Decomposition, count: int) -> Floats:
    """What ridge regression on the other features leaves of each, in an arbitrary unit.

    That is h/(1 - h), for the leverage h = sum(v^2 l/(l + r)) over the eigenvalues l and the
    feature's loadings v (Landa and Kluger's Dyson equalizer). The ridge r is the mean eigenvalue of
    the noise. Only `count` terms are taken one by one, and the others are taken to be alike.
    """
    operator = decomposition.operator
    squares = operator.feature_squares * ~operator.is_zero
    if count == 0:
        return squares
    values, vectors = decomposition.rough_eigenpairs(count)
    if operator.is_wide:
        vectors = operator.transposed_times(vectors, decomposition.float32) / np.sqrt(values)
    shares = np.square(vectors)
    nodes, weights = decomposition.remainder(count)
    ridge = np.average(nodes, weights=weights)
    n_rest = max(np.count_nonzero(squares) - count, weights.sum())
    mean_leverage = weights @ (nodes / (nodes + ridge)) / n_rest
    mean_squares = weights @ nodes / n_rest

    # On the other eigenvectors, a feature's odds h/(1 - h) are in proportion to its squares.
    rest_shares = (1 - shares.sum(axis=1)).clip(1e-9)
    rest_squares = (squares - shares @ values).clip(0) / rest_shares
    odds = mean_leverage / (1 - mean_leverage) * rest_squares / mean_squares
    leverages = shares @ (values / (values + ridge)) + rest_shares * odds / (1 + odds)
    return leverages / (1 - leverages).clip(1e-9) * ~operator.is_zero


def _is_beyond_scaling(decomposition: Decomposition, as_white: Remainder) -> bool:
    """Whether the spectrum is far too wide, and the features' own noise explains under half of it.

    Most of the noise is then shared among features, and a second decomposition would be wasted.
    """
    if as_white.excess < FAR:
        return False
    noise = _feature_noise(decomposition, min(as_white.n_over, MOST_REMOVED))
    return _remainder(decomposition, NoiseProfile.of(noise)).excess > as_white.excess / 2


def _features_share_a_spike(operator: Operator) -> bool:
    """Whether one stands over the edge once the features are scaled, by a quick look.

    The margin is doubled, since a false yes would lose every spike that is a single feature.
    """
    squares = operator.feature_squares * ~operator.is_zero
    factors = _equalizing_factors(squares, *operator.shape)
    scaled = operator.with_scales(operator.scales * factors)
    top = np.square(rough_scores(scaled, 1)).sum()
    squares = (squares * factors**2)[~operator.is_zero]
    edge = noise_edge(NoiseProfile.of(squares), *_size(operator), margin=2 * MARGIN)
    return bool(top > edge * squares.mean())


def _squared_variation(values: Floats, weights: Floats) -> float:
    """The weighted variance over the squared mean."""
    mean = np.average(values, weights=weights)
    return float(np.average(np.square(values / mean - 1), weights=weights))
