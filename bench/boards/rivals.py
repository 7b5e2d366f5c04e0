"""How often each way to count is exactly right.

Every noise is crossed with every pattern of spikes, and all methods see the same matrices.
"""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import spikefast as sf
from boards.counting import Case, Drawn, Rng
from boards.markdown import print_table
from boards.scoreboard import STRENGTHS

TRIALS = 10
SHOWN_PATTERNS = ("none", "1 faint", "8 fading")


class Cell(NamedTuple):
    group: str  # a key of NOISES
    noise: int  # a place in that group
    pattern: str  # a key of STRENGTHS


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


def draw(n: int, d: int, law: Any, pattern: str, rng: Rng) -> Drawn:
    spikes = sf.simulate.spikes_of_strength(n, d, STRENGTHS[pattern], law)
    return Drawn(sf.simulate.spiked_gaussian(n, d, spikes, law, rng=rng), len(spikes))


CASES: Mapping[Cell, Case] = {
    Cell(group, index, pattern): partial(draw, *noise, pattern)
    for group, noises in NOISES.items()
    for index, noise in enumerate(noises)
    for pattern in STRENGTHS
}


def score(cell: Cell, trials: int, seed: list[int]) -> dict[str, float]:
    """Each method's share of exact counts."""
    rng = np.random.default_rng(seed)
    verdicts = defaultdict(list)
    for _ in range(trials):
        drawn = CASES[cell](rng)
        for row in sf.methods.compare(drawn.data, workers=1).rows():
            verdicts[row["method"]].append(row["n_spikes"] == drawn.truth)
    return {method: float(np.mean(is_right)) for method, is_right in verdicts.items()}


def main(trials: int, seed: int) -> None:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = {cell: pool.submit(score, cell, trials, [seed, i]) for i, cell in enumerate(CASES)}
        scores = {cell: job.result() for cell, job in jobs.items()}

    columns = [*NOISES, *SHOWN_PATTERNS]
    rows = defaultdict(list)
    for column in columns:
        chosen = [scores[cell] for cell in CASES if column in (cell.group, cell.pattern)]
        for method in chosen[0]:
            rows[method].append(np.mean([shares[method] for shares in chosen]))
    print_table(["method", *columns], rows)
