"""The problems and clocks that the benchmarks share."""

from collections.abc import Callable
from statistics import median
from timeit import repeat

import numpy as np
from threadpoolctl import threadpool_limits

import spikefast as sf

# Samples, features and noise: two rows of Choi and Marron's Table 1, and a mild law.
CASES = {
    "CDKN2A": (522, 1978, sf.TruncatedGamma(0.019, 1.399)),
    "FAT1": (522, 15232, sf.TruncatedGamma(0.008, 3.781)),
    "MILD": (522, 1978, sf.TruncatedGamma(2.0, 1.0)),
    "TALL": (2000, 300, sf.TruncatedGamma(2.0, 1.0)),
    "LARGE": (2000, 5000, sf.TruncatedGamma(0.3, 1.0)),
    "LONG": (20_000, 2000, sf.PointMass(1.0)),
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


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The median, after one call to warm up."""
    return median(repeat(job, number=1, repeat=repeats + 1)[1:])


def cell(time: float | None) -> str:
    if time is None:
        return ""
    scale, unit = (1, "s") if time >= 1 else (1e3, "ms") if time >= 1e-3 else (1e6, "us")
    return f"{time * scale:.3g} {unit}"


def peer_seconds(job: Callable[[], object]) -> float:
    """The better of one BLAS thread and all of them."""
    with threadpool_limits(1):
        serial = seconds(job, 3)
    return min(serial, seconds(job, 3))
