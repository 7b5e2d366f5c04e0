"""How often the count is exactly right when all samples have the same noise: the board "alike".

Every noise is crossed with every pattern of spikes. A spike of strength 2 has a sample eigenvalue
near twice the largest that the noise reaches, which is taken as its 99% point. The features are
rotated, so only the spectrum tells a spike from noise. No draw uses spikefast's own simulators.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import fft, optimize

from boards.counting import Case, Drawn, Rng, print_summary, share_right, truncated_gamma
from boards.markdown import print_table

TRIALS = 100


class Noise(NamedTuple):
    n_samples: int
    n_features: int
    variances: Callable[[Rng, int], np.ndarray]  # draws so many features' noise variances


NOISES = {
    "coverage": Noise(300, 2000, lambda rng, d: truncated_gamma(rng, 0.019, 1.4, d)),
    "few samples": Noise(120, 4000, lambda rng, d: truncated_gamma(rng, 0.008, 0.2, d)),
    "gamma 0.2": Noise(200, 600, lambda rng, d: truncated_gamma(rng, 0.2, 1.0, d)),
    "white": Noise(200, 400, lambda rng, d: np.full(d, 1e-6)),
    "white, tall": Noise(800, 100, lambda rng, d: np.full(d, 1e4)),
    "uniform": Noise(200, 400, lambda rng, d: rng.uniform(0.2, 1.8, d)),
}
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


def top_eigenvalue(noise: Noise, rng: Rng) -> float:
    """The largest eigenvalue of the covariance of one matrix of pure noise."""
    n, d, variances = noise
    data = rng.standard_normal((n, d)) * np.sqrt(variances(rng, d))
    gram = data @ data.T if n <= d else data.T @ data
    return np.linalg.eigvalsh(gram / n)[-1]


@cache
def spike_of_strength(noise: Noise) -> Callable[[float], float]:
    """The map from a strength to the population eigenvalue that has it."""
    n, d, variances = noise
    rng = np.random.default_rng(0)
    tops = [top_eigenvalue(noise, rng) for _ in range(60)]
    top = np.mean(tops) + 2.4 * np.std(tops)  # the 99% point
    law = variances(rng, 100_000)

    def psi(spike: float) -> float:
        """The sample eigenvalue that a population spike gives."""
        return spike + d / n * spike * float(np.mean(law / (spike - law)))

    # psi rises from its minimum, which is at the weakest spike that can be seen.
    minimum = optimize.minimize_scalar(lambda ratio: psi(ratio * law.max()), bounds=(1.001, 20))
    weakest = minimum.x * law.max()

    @cache
    def solve(strength: float) -> float:
        return optimize.brentq(
            lambda spike: psi(spike) / top - strength, weakest, 1e3 * top, xtol=1e-9 * top
        )

    return solve


def draw(noise: Noise, pattern: str, rng: Rng) -> Drawn:
    n, d, noise_variances = noise
    spikes = [spike_of_strength(noise)(strength) for strength in STRENGTHS[pattern]]
    variances = rng.permutation(np.r_[spikes, noise_variances(rng, d - len(spikes))])
    data = (rng.standard_normal((n, d)) + 3.0) * np.sqrt(variances)
    rotated = fft.dct(data, norm="ortho")
    return Drawn(rotated, len(spikes))


CASES: Mapping[tuple[str, str], Case] = {
    (name, pattern): partial(draw, noise, pattern)
    for name, noise in NOISES.items()
    for pattern in STRENGTHS
}


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    shares = {
        name: [share_right(CASES[name, pattern], trials, rng) for pattern in STRENGTHS]
        for name in NOISES
    }
    print_table(["noise", *STRENGTHS], shares)
    print_summary(shares)
