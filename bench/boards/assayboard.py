"""How often the count is right on other assays, and when features differ in noise.

As on noiseboard, each case is drawn without groups and with them. `count_spikes` gets no options.
Without groups, a table of plain numbers has nothing but its loudest features to count, so those
cases are drawn with one factor instead.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special
from scipy.cluster import hierarchy

from boards.counting import Drawn, Rng, random_factors
from boards.noiseboard import GroupedCase, gene_counts, print_board

TRIALS = 30


def factors(n: int, d: int, spread: float, strengths: np.ndarray, level: float = 0) -> GroupedCase:
    """Lognormal feature variances, and factors at these multiples of the noise's top eigenvalue.

    A tenth of the factors may be missed.
    """

    def draw(rng: Rng, grouped: bool) -> Drawn:
        noise = rng.standard_normal((n, d)) * rng.lognormal(0, spread / 2, d)
        planted = strengths if grouped else [3.0]
        signal = random_factors(rng, (n, d), np.linalg.norm(noise, 2) * np.sqrt(planted))
        means = level * rng.lognormal(0, 0.2, d)
        k = len(planted)
        return Drawn(noise + signal + means, range(k - k // 10, k + 1))

    return draw


def intensities(
    n: int, d: int, n_groups: int, censored: float, lost: float, logged: bool = False
) -> GroupedCase:
    """Mass spectrometry. The faintest share `censored` go unseen, and `lost` go at random."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        is_changed = rng.random((n_groups, d)) < 0.1
        effects = is_changed * rng.choice([-1.5, 1.5], (n_groups, d))
        logs = np.tile(rng.normal(24, 2, d), (n, 1))
        if grouped:
            logs += effects[np.arange(n) % n_groups]
        logs += rng.standard_normal((n, d)) * rng.lognormal(-1, 0.4, d)
        amounts_loaded = rng.normal(0, 0.4, (n, 1))
        if not logged:  # a table of logs comes with these already removed
            logs += amounts_loaded

        chance_unseen = 0.0
        if censored:
            chance_unseen = special.ndtr((np.quantile(logs, censored) - logs) / 0.7)
        is_unseen = rng.random((n, d)) < chance_unseen
        is_lost = rng.random((n, d)) < lost
        logs[is_unseen | is_lost] = np.nan
        return Drawn(logs if logged else np.exp2(logs), n_groups - 1 if grouped else 0)

    return draw


def panel(n: int, d: int, n_groups: int) -> GroupedCase:
    """A few antibodies or probes, two of them high in each group."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        profiles = np.tile(rng.lognormal(3, 0.7, d), (n_groups, 1))
        markers = rng.permutation(d)[: 2 * n_groups]
        if grouped:
            profiles[np.arange(n_groups).repeat(2), markers] *= 20
        means = profiles[np.arange(n) % n_groups] * rng.lognormal(0, 0.3, (n, 1))
        counts = rng.poisson(means * rng.gamma(8, 1 / 8, means.shape))
        return Drawn(counts, range(n_groups - 1, n_groups + 1) if grouped else 0)

    return draw


def peaks(n: int, d: int, n_groups: int) -> GroupedCase:
    """Open chromatin, saved as 0 or 1."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        profiles = np.tile(rng.lognormal(-3.5, 1, d), (n_groups, 1))
        is_opened = rng.random((n_groups, d)) < 0.08
        if grouped:
            profiles[is_opened] *= 5
        reads = rng.poisson(profiles[np.arange(n) % n_groups] * rng.lognormal(0, 0.5, (n, 1)))
        return Drawn((reads > 0).astype(np.int8), n_groups - 1 if grouped else 0)

    return draw


def rewritten(case: GroupedCase, change: Callable[[np.ndarray], np.ndarray]) -> GroupedCase:
    """The same data, in another form."""

    def draw(rng: Rng, grouped: bool) -> Drawn:
        drawn = case(rng, grouped)
        return drawn._replace(data=change(drawn.data))

    return draw


def zeros_for_missing(values: np.ndarray) -> np.ndarray:
    """As MaxQuant writes intensities."""
    return np.rint(np.nan_to_num(values))


def proportions(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True)


def in_heatmap_order(counts: np.ndarray) -> np.ndarray:
    logs = np.log1p(counts / counts.mean(axis=1, keepdims=True) * counts.mean())
    return counts[:, hierarchy.leaves_list(hierarchy.linkage(logs.T, "ward"))]


def with_empty_genes(counts: np.ndarray) -> np.ndarray:
    return np.pad(counts, [(0, 0), (0, 1500)])


KIDNEY = gene_counts("counts/kidney1000", 90, n_groups=3, fold=3)
PROTEINS = intensities(24, 1500, 3, censored=0.15, lost=0.02)
CASES: Mapping[str, GroupedCase] = {
    "40 fading, mild spread": factors(200, 1000, 0.3, np.geomspace(10, 0.4, 40)),
    "40 fading from 100 times": factors(200, 1000, 0.5, np.geomspace(100, 0.3, 40)),
    "20 fading, wide spread": factors(200, 1000, 1.0, np.geomspace(4, 0.5, 20)),
    "60 fading, large": factors(800, 1500, 0.6, np.geomspace(30, 0.5, 60)),
    "logged, uneven noise": factors(150, 3000, 1.2, np.geomspace(6, 1.5, 5), level=12),
    "proteins, NaN": intensities(24, 2000, 4, censored=0.25, lost=0.05),
    "proteins, zeros": rewritten(PROTEINS, zeros_for_missing),
    "proteins, 12 samples": intensities(12, 2000, 3, censored=0.4, lost=0.02),
    "metabolites, complete": intensities(80, 150, 3, censored=0, lost=0),
    "logs, 30% lost at random": intensities(100, 600, 5, censored=0, lost=0.3, logged=True),
    "logs, censored": intensities(100, 600, 5, censored=0.3, lost=0.05, logged=True),
    "14 antibodies": panel(1000, 14, n_groups=5),
    "40 probes": panel(150, 40, n_groups=3),
    "0/1 peaks": peaks(600, 6000, n_groups=4),
    "proportions": rewritten(KIDNEY, proportions),
    "genes in heatmap order": rewritten(KIDNEY, in_heatmap_order),
    "many empty genes last": rewritten(KIDNEY, with_empty_genes),
    "3 against 3": gene_counts("counts/mouse", 6, n_groups=2, fold=3),
}


def main(trials: int, seed: int) -> None:
    print_board(CASES, trials, seed)
