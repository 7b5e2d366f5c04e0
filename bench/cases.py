"""The problems that the benchmarks share."""

import numpy as np

import spikefast as sf

# Samples, features and noise: two rows of Choi and Marron's Table 1, and a mild law.
CASES = {
    "CDKN2A": (522, 1978, sf.TruncatedGamma(0.019, 1.399)),
    "FAT1": (522, 15232, sf.TruncatedGamma(0.008, 3.781)),
    "MILD": (522, 1978, sf.TruncatedGamma(2.0, 1.0)),
    "TALL": (2000, 300, sf.TruncatedGamma(2.0, 1.0)),
    "SMALL": (50, 200, sf.TruncatedGamma(2.0, 1.0)),
}


def spiked_matrix(case: str) -> np.ndarray:
    """Eleven spikes, from dominant down to modest."""
    n, d, law = CASES[case]
    spikes = sf.simulate.spikes_of_strength(n, d, np.geomspace(300, 3, 11), law)
    return sf.simulate.spiked_gaussian(n, d, spikes, law, rng=0)


def replicates(case: str, n_sim: int, backend: str = "fast") -> np.ndarray:
    n, d, law = CASES[case]
    return sf.simulate_top_eigenvalue(law, n_samples=n, n_features=d, n_sim=n_sim, backend=backend)
