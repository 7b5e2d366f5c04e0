"""Print how often each method's count is exactly right. `make accuracy` runs this.

    python bench/accuracy.py [TRIALS [SEED]]

Every noise is crossed with every pattern of spikes, and all methods see the same matrices.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
from scipy import stats

import spikefast as sf


def autoregressive(correlation: float) -> sf.Discrete:
    """The covariance eigenvalues of features that are correlated with their neighbours."""
    angles = np.pi * (np.arange(500) + 0.5) / 500
    return sf.Discrete(
        (1 - correlation**2) / (1 + correlation**2 - 2 * correlation * np.cos(angles))
    )


# Samples, features and the law of the noise variances.
NOISES = {
    "usual": [
        (300, 2000, sf.TruncatedGamma(0.019, 1.4)),
        (120, 4000, sf.TruncatedGamma(0.008, 0.2)),
        (200, 600, sf.TruncatedGamma(0.2, 1.0)),
        (200, 400, sf.PointMass(1e-6)),
        (800, 100, sf.PointMass(1e4)),
        (200, 400, stats.uniform(0.2, 1.6)),
    ],
    "other": [
        (200, 400, sf.Discrete([1, 4], [0.7, 0.3])),
        (150, 1000, sf.Discrete([1, 10], [0.95, 0.05])),
        (100, 600, stats.beta(0.3, 1.5)),
        (40, 1000, stats.uniform(0.1, 1.9)),
        (60, 1500, sf.TruncatedGamma(0.05, 1.0)),
        (200, 500, sf.Discrete(stats.lognorm(0.8).ppf(np.linspace(0.001, 0.987, 500)))),
        (600, 150, sf.TruncatedGamma(1.0, 1.0)),
        (500, 120, stats.uniform(0.5, 1.0)),
        (150, 600, stats.loguniform(1e-3, 1)),
        (150, 400, stats.expon()),
        (150, 500, autoregressive(0.7)),
        (120, 1500, autoregressive(0.95)),
    ],
}
# Multiples of the noise's own 99% point.
STRENGTHS = {
    "none": [],
    "1 weak": [1.5],
    "1 dominant": [300.0],
    "5 equal": [2.0] * 5,
    "5 dominant": [30.0] * 5,
    "10 decaying": np.geomspace(300, 1.6, 10),
    "15 close": np.linspace(4, 2, 15),
    "1 faint": [1.15],
    "8 fading": np.linspace(2, 1.2, 8),
}
SHOWN = ("none", "1 faint", "8 fading")


def score(cell: tuple[str, int, str], trials: int, seed: list[int]) -> dict[str, float]:
    """Each method's share of exact counts."""
    group, index, pattern = cell
    n, d, law = NOISES[group][index]
    spikes = sf.simulate.spikes_of_strength(n, d, STRENGTHS[pattern], law)
    rng, hits = np.random.default_rng(seed), {}
    for _ in range(trials):
        data = sf.simulate.spiked_gaussian(n, d, spikes, law, rng=rng)
        for row in sf.methods.compare(data, workers=1).rows():
            hits.setdefault(row["method"], []).append(row["n_spikes"] == len(spikes))
    return {method: float(np.mean(right)) for method, right in hits.items()}


def main(trials: int = 10, seed: int = 0) -> None:
    cells = [(g, i, p) for g in NOISES for i, p in product(range(len(NOISES[g])), STRENGTHS)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [pool.submit(score, cell, trials, [seed, i]) for i, cell in enumerate(cells)]
        scores = [job.result() for job in jobs]
    columns = [*NOISES, *SHOWN]
    print("| method | " + " | ".join(columns) + " |\n|" + " --- |" * (1 + len(columns)))
    for method in scores[0]:
        means = [
            np.mean([s[method] for cell, s in zip(cells, scores, strict=True) if column in cell])
            for column in columns
        ]
        print(f"| {method} | " + " | ".join(f"{mean:.2f}" for mean in means) + " |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
