"""How often a large matrix's leading eigenvalues give the same count as its whole spectrum.

The hard cases are long runs of modest spikes, whose gap lies among eigenvalues not yet computed.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

import spikefast as sf
from boards.counting import Rng, random_factors
from boards.markdown import print_table, with_mean

TRIALS = 35


def run_of_spikes(n: int, d: int, n_spikes: int, rng: Rng) -> np.ndarray:
    """White noise, and equal factors whose singular value is 1 to 2 times the noise's largest."""
    noise_top = np.sqrt(n) + np.sqrt(d)
    singular_values = np.full(n_spikes, rng.uniform(1, 2) * noise_top)
    return rng.standard_normal((n, d)) + random_factors(rng, (n, d), singular_values)


CASES: Mapping[str, Callable[[Rng], np.ndarray]] = {
    f"{n} x {d}, {n_spikes} spikes": partial(run_of_spikes, n, d, n_spikes)
    for n, d in [(1000, 1300), (900, 3000)]
    for n_spikes in [3, 14, 40, 100, 200, 330]
}


def counts_agree(data: np.ndarray) -> bool:
    from_leading = sf.pca(data).count
    from_whole = sf.count_spikes(sf.spectrum(data))
    return from_leading.n_spikes == from_whole.n_spikes


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    shares = {
        name: [np.mean([counts_agree(case(rng)) for _ in range(trials)])]
        for name, case in CASES.items()
    }
    print_table(["matrix", "same count"], with_mean(shares))
