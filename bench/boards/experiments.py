"""How often the count is right on simulated coverage, gene counts, small groups and hard noise."""

from collections.abc import Mapping
from functools import partial

import numpy as np

import spikefast as sf
from boards import falsealarms
from boards.counting import Case, Drawn, Rng, share_right
from boards.markdown import print_table, with_mean

TRIALS = 8


def coverage(n: int, d: int, n_spikes: int, rng: Rng) -> Drawn:
    return Drawn(sf.simulate.coverage(n, d, n_spikes, rng=rng), n_spikes)


def gene_counts(n: int, n_groups: int, rng: Rng) -> Drawn:
    n_informative = 300 if n_groups > 1 else 0
    table = sf.simulate.clustered_counts(
        n, 3000, n_groups, n_informative=n_informative, fold_change=4, depth_range=30, rng=rng
    )
    return Drawn(table.counts, n_groups - 1)


def small_groups(sizes: list[int], rng: Rng) -> Drawn:
    centres = np.repeat(rng.standard_normal((len(sizes), 3000)), sizes, axis=0)
    noise = rng.standard_normal(centres.shape) * rng.lognormal(0, 0.1, (len(centres), 1))
    return Drawn(centres + noise, len(sizes) - 1)


CASES: Mapping[str, Case] = {
    "coverage, 522 samples, no spike": partial(coverage, 522, 1978, 0),
    "coverage, 60 samples, no spike": partial(coverage, 60, 700, 0),
    "coverage, 522 samples, 3 spikes": partial(coverage, 522, 1978, 3),
    "coverage, 60 samples, 3 spikes": partial(coverage, 60, 700, 3),
    "coverage, 522 samples, 8 spikes": partial(coverage, 522, 1978, 8),
    "coverage, 60 samples, 8 spikes": partial(coverage, 60, 700, 8),
    "counts, 6 samples, 2 groups": partial(gene_counts, 6, 2),
    "counts, 12 samples, 1 group": partial(gene_counts, 12, 1),
    "counts, 30 samples, 3 groups": partial(gene_counts, 30, 3),
    "counts, 90 samples, 1 group": partial(gene_counts, 90, 1),
    "groups of 8, 4, 4, 4 and 4": partial(small_groups, [8, 4, 4, 4, 4]),
    "groups of 6, 3 and 3": partial(small_groups, [6, 3, 3]),
    **falsealarms.CASES,
}


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    shares = {name: [share_right(case, trials, rng)] for name, case in CASES.items()}
    print_table(["case", "right"], with_mean(shares))
