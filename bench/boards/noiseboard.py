"""How often the count is exactly right when samples differ in depth and noise: the board "unlike".

Each case is drawn without groups, when the count is 0, and with them, when K groups give K - 1.
`count_spikes` gets no options but those that the case names.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np

from boards.counting import Drawn, Rng, print_summary, random_factors, share_right, truncated_gamma
from boards.data import margins, print_source_of_margins
from boards.markdown import print_table

TRIALS = 50
MOST_GENES = 8000


class GroupedCase(Protocol):
    def __call__(self, rng: Rng, grouped: bool) -> Drawn: ...


def gene_counts(table: str, n: int, n_groups: int, fold: float, **options: Any) -> GroupedCase:
    """Negative binomial, with a table's gene means and depths. The groups differ in depth too."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        shares, depths = margins(table)
        shares = rng.permutation(shares)[:MOST_GENES]
        means = np.outer(rng.choice(depths, n), shares)
        if grouped:
            is_changed = rng.random((n_groups, len(shares))) < 0.05
            directions = rng.choice([-1.0, 1.0], is_changed.shape)
            group_depths = np.linspace(1, 1.5, n_groups)
            effects = fold ** (is_changed * directions) * group_depths[:, None]
            means *= effects[np.arange(n) % n_groups]
        dispersions = rng.lognormal(np.log(0.12), 0.7, len(shares))
        counts = rng.poisson(means * rng.gamma(1 / dispersions, dispersions, means.shape))
        return Drawn(counts, n_groups - 1 if grouped else 0, options)

    return draw


def with_factors(rng: Rng, noise: np.ndarray, grouped: bool) -> Drawn:
    """If grouped, add three factors, at 8, 4 and 2 times the noise's largest eigenvalue."""
    if not grouped:
        return Drawn(noise, 0)
    top = np.linalg.norm(noise - noise.mean(axis=0), 2) ** 2
    singular_values = np.sqrt(top * np.array([8, 4, 2]))
    return Drawn(noise + random_factors(rng, noise.shape, singular_values), 3)


def uneven(n: int, d: int, shape: float, scales: Callable[[Rng], np.ndarray]) -> GroupedCase:
    """Normal noise whose variance follows a Gamma over features, times each sample's scale."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        noise = rng.standard_normal((n, d)) * np.sqrt(truncated_gamma(rng, shape, 1.0, d))
        noise *= scales(rng)[:, None]
        return with_factors(rng, noise, grouped)

    return draw


def adjusted(n: int, d: int, n_covariates: int, told: bool) -> GroupedCase:
    """Strong known covariates: either passed in, or regressed out beforehand and not mentioned."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        covariates = rng.standard_normal((n, n_covariates))
        noise = rng.standard_normal((n, d)) * np.sqrt(rng.gamma(2, size=d))
        data, truth, _ = with_factors(rng, noise, grouped)
        if told:
            effects = covariates @ rng.standard_normal((n_covariates, d))
            return Drawn(data + effects, truth, {"covariates": covariates})
        basis = np.linalg.qr(np.c_[np.ones(n), covariates]).Q
        return Drawn(data - basis @ (basis.T @ data), truth)

    return draw


def reads(n: int, length: int, read_length: int) -> GroupedCase:
    """Coverage of a short gene, smooth since reads overlap. A fifth of samples skip a stretch."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        rates = np.ones((n, length + read_length))
        if grouped:
            rates[: n // 5, length // 3 : length // 2 + read_length] = 0.2
        started = rng.poisson(rates).cumsum(axis=1)
        depths = started[:, read_length:] - started[:, :-read_length]
        return Drawn(depths, 1 if grouped else 0, {"transform": "log10"})

    return draw


def crowded(n: int, d: int, n_groups: int, size: float) -> GroupedCase:
    """Many modest groups in white noise. The last few fade into it, so three quarters will do."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        centres = size * rng.standard_normal((n_groups, d))
        noise = rng.standard_normal((n, d))
        if not grouped:
            return Drawn(noise, 0)
        return Drawn(noise + centres[np.arange(n) % n_groups], range(3 * n_groups // 4, n_groups))

    return draw


LOG = {"transform": "log-normalize"}
CASES: Mapping[str, GroupedCase] = {
    "bulk, 8 samples": gene_counts("counts/mouse", 8, n_groups=2, fold=3, **LOG),
    "bulk, 16 samples": gene_counts("counts/mouse", 16, n_groups=2, fold=2, **LOG),
    "bulk, 120 samples": gene_counts("counts/mont", 120, n_groups=4, fold=2, **LOG),
    "bulk, no transform named": gene_counts("counts/mont", 60, n_groups=3, fold=2),
    "panel of 1000 genes": gene_counts("counts/kidney1000", 130, n_groups=3, fold=2, **LOG),
    "plates": gene_counts("counts/cellbench", 240, n_groups=4, fold=3, **LOG),
    "full-length cells": gene_counts("cells/deng", 130, n_groups=5, fold=2, **LOG),
    "droplets": gene_counts("cells/pbmc", 600, n_groups=4, fold=6, **LOG),
    "droplets, no transform named": gene_counts("cells/baron", 400, n_groups=4, fold=4),
    "sample noise within 10%": uneven(50, 10000, 20, lambda rng: rng.lognormal(0, 0.1, 50)),
    "sample noise within 30%": uneven(150, 3000, 0.3, lambda rng: rng.lognormal(0, 0.3, 150)),
    "a noisier batch": uneven(100, 5000, 2, lambda rng: np.repeat([1.3, 1], [25, 75])),
    "one noisy sample": uneven(100, 5000, 2, lambda rng: np.repeat([1.5, 1], [1, 99])),
    "tall, uneven samples": uneven(1000, 200, 2, lambda rng: rng.lognormal(0, 0.5, 1000)),
    "20 covariates, passed": adjusted(80, 3000, n_covariates=20, told=True),
    "28 covariates of 40, removed": adjusted(40, 3000, n_covariates=28, told=False),
    "600 bases, reads of 100": reads(111, length=600, read_length=100),
    "1000 bases, reads of 100": reads(400, length=1000, read_length=100),
    "40 close groups": crowded(400, 1000, n_groups=40, size=0.42),
}


def print_board(cases: Mapping[str, GroupedCase], trials: int, seed: int) -> None:
    """Print each case's share of right counts, without groups and with them."""
    print_source_of_margins()
    rng = np.random.default_rng(seed)
    shares = {}
    for name, case in cases.items():
        without_groups = share_right(partial(case, grouped=False), trials, rng)
        with_groups = share_right(partial(case, grouped=True), trials, rng)
        shares[name] = [without_groups, with_groups]
    print_table(["case", "no groups", "groups"], shares)
    print_summary(shares)


def main(trials: int, seed: int) -> None:
    print_board(CASES, trials, seed)
