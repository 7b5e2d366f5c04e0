"""How far a component's reliability is from the truth, and how well `denoised()` does.

The last two columns are the squared error of `denoised()` over that of plain truncation: at the
true rank, and at ScreeNOT's. Under 1 is better.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

import spikefast as sf
from boards.counting import Rng
from boards.markdown import print_table, with_mean

TRIALS = 4
N_FACTORS = 3


class Factors(NamedTuple):
    data: np.ndarray
    signal: np.ndarray  # the data without their noise
    scores: np.ndarray  # the true ones


def draw(n: int, d: int, noise_kind: str, rng: Rng) -> Factors:
    """Three factors, a few times stronger than the weakest that could be seen."""
    if noise_kind == "white":
        variances = np.ones(d)
        spikes = np.sqrt(d / n) * np.array([8, 5, 3.2])
    else:
        variances = sf.TruncatedGamma(0.2, 1.0).ppf(rng.random(d))
        weakest = np.sqrt(np.sum(variances**2) / n) + variances.max()
        spikes = weakest * np.array([8, 6, 4.5])
    noise = rng.standard_normal((n, d)) * np.sqrt(variances)
    scores = rng.standard_normal((n, N_FACTORS))
    scores -= scores.mean(axis=0)
    loadings = np.linalg.qr(rng.standard_normal((d, N_FACTORS))).Q
    signal = (scores * np.sqrt(spikes)) @ loadings.T
    return Factors(signal + noise, signal, scores)


CASES: Mapping[str, Callable[[Rng], Factors]] = {
    f"{n} x {d}, {noise_kind}": partial(draw, n, d, noise_kind)
    for n, d in [(150, 900), (600, 200), (750, 1500)]
    for noise_kind in ["white", "skewed"]
}


def score(drawn: Factors) -> list[float]:
    """The mean error of the reliabilities, and the two ratios of squared errors."""
    data, signal, scores = drawn
    result = sf.pca(data)
    left, singular_values, right = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)

    k = min(result.n_components, N_FACTORS)  # a false alarm has no true scores
    true_space = np.linalg.qr(scores).Q
    true_reliability = np.square(true_space.T @ left[:, :k]).sum(axis=0)
    figures = [np.mean(abs(result.reliability[:k] - true_reliability))]

    denoised_error = np.square(result.denoised() - result.mean - signal).sum()
    for rank in N_FACTORS, sf.methods.screenot(data).n_spikes:
        truncated = (left[:, :rank] * singular_values[:rank]) @ right[:rank]
        figures.append(denoised_error / np.square(truncated - signal).sum())
    return figures


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows = {
        name: np.mean([score(case(rng)) for _ in range(trials)], axis=0)
        for name, case in CASES.items()
    }
    header = ["matrix", "error of reliability", "over truncation", "over ScreeNOT"]
    print_table(header, with_mean(rows), ".3f")
