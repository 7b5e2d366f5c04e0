"""What the boards of spike counts share: the form of a case, and how it is scored."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import spikefast as sf

Rng = np.random.Generator


class Drawn(NamedTuple):
    """One matrix, and what a count of its spikes should be."""

    data: np.ndarray  # samples x features
    truth: int | range  # the right count, or the counts that will do
    options: Mapping[str, Any] = MappingProxyType({})  # for `count_spikes`

    def accepts(self, count: int) -> bool:
        return count in np.atleast_1d(self.truth)


Case = Callable[[Rng], Drawn]


def is_counted_right(drawn: Drawn) -> bool:
    """Whether the default count is right. To refuse the data is to be wrong."""
    try:
        result = sf.count_spikes(drawn.data, **drawn.options)
    except ValueError:
        return False
    return drawn.accepts(result.n_spikes)


def share_right(case: Case, trials: int, rng: Rng) -> float:
    return float(np.mean([is_counted_right(case(rng)) for _ in range(trials)]))


def print_summary(shares: Mapping[str, list[float]]) -> None:
    cells = list(shares.values())
    print(f"The mean is {np.mean(cells):.3f}, and the worst cell {np.min(cells):.2f}.\n")


def truncated_gamma(rng: Rng, shape: float, rate: float, size: int) -> np.ndarray:
    """Gamma draws, conditioned on lying under the 0.995 quantile."""
    draws = rng.standard_gamma(shape, size)
    limit = special.gammaincinv(shape, 0.995)
    while (is_over := draws > limit).any():
        draws[is_over] = rng.standard_gamma(shape, is_over.sum())
    return draws / rate


def random_factors(rng: Rng, shape: tuple[int, int], singular_values: np.ndarray) -> np.ndarray:
    """A matrix with these singular values, and random scores and loadings."""
    n, d = shape
    scores = np.linalg.qr(rng.standard_normal((n, len(singular_values)))).Q
    loadings = np.linalg.qr(rng.standard_normal((d, len(singular_values)))).Q
    return (scores * singular_values) @ loadings.T
