"""The negative-binomial fit and the replicates of its test, as Jin and Zhang's slides give them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma

from spikefast._runtime.arrays import Floats
from spikefast._runtime.kernel_checks import check_nb_counts, check_nb_test
from spikefast._runtime.threads import checkpoint
from spikefast._theory.negative_binomial import nb_sample, pearson_residuals


def nb_fit(counts: ArrayLike) -> tuple[Floats, Floats]:
    """The mean and dispersion of each row. A variance at most the mean gives dispersion 0."""
    return _fit(check_nb_counts(counts))


def _fit(rows: Floats) -> tuple[Floats, Floats]:
    """Unchecked, since a replicate may exceed the largest count that data may have."""
    means, variances, dispersions = rows.mean(axis=1), rows.var(axis=1), np.zeros(len(rows))
    over = variances > means * (1 + 1e-12)
    y, mean = rows[over], means[over]
    # Bisection in log r, where r = 1/dispersion, around the moment estimate.
    guess = np.log(mean**2 / (variances[over] - mean))
    low, high = guess - 12, guess + 12
    for _ in range(32):
        checkpoint()
        middle = (low + high) / 2
        is_rising = _score(y, mean[:, None], np.exp(middle)[:, None]) > 0
        low, high = np.where(is_rising, middle, low), np.where(is_rising, high, middle)
    dispersions[over] = np.exp(-(low + high) / 2)
    return means, dispersions


def _score(y: Floats, mean: Floats, r: Floats) -> Floats:
    """sum(digamma(y + r) - digamma(r)) - n log(1 + mean/r). For large r its series cancels less."""
    direct = digamma(y + r) - digamma(r) - np.log1p(mean / r)
    e = (y - mean) / (mean + r)
    series = (
        np.log1p(np.maximum(e, 1e-16 - 1))
        - e
        + y / (2 * r * (y + r))
        + (r**-2 - (y + r) ** -2) / 12
    )
    return np.where(r < 100, direct, series).sum(axis=1)


def nb_residuals(counts: ArrayLike) -> Floats:
    """Each row's sorted Pearson residuals from its own fit. An all-zero row has residuals 0."""
    rows = np.sort(np.asarray(counts, float), axis=1)
    return pearson_residuals(rows, *_fit(rows))


def nb_distances(
    counts: ArrayLike,
    means: Floats,
    dispersions: Floats,
    n_sim: int,
    key: int,
    genes: ArrayLike,
    enough: int = 0,
) -> NDArray[Any]:
    """For each row of whole counts: its statistic D, and then those of `n_sim` replicates.

    `enough` allows a backend to stop early. This one never does.
    """
    rows, means, dispersions, n_sim, key, numbers, _ = check_nb_test(
        counts, means, dispersions, n_sim, key, genes, enough
    )
    result = np.empty((len(rows), 1 + n_sim))
    for out, y, mean, dispersion, gene in zip(
        result, rows, means, dispersions, numbers, strict=True
    ):
        replicates = nb_sample(
            np.random.default_rng([key, gene]), mean, dispersion, (n_sim, len(y))
        )
        residuals = nb_residuals(np.vstack([y, replicates]))
        out[:] = np.square(residuals - np.median(residuals[1:], axis=0)).sum(axis=1)
    return result
