"""Spectra of noise, by forming each matrix."""

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.checks import check_cells
from spikefast._runtime.streams import Sampler, SpectrumSampler
from spikefast._runtime.threads import run_tasks
from spikefast._theory.law import NoiseLaw, quantiles
from spikefast.reference.gram import PlainScatter


def null_sampler(law: NoiseLaw, n_samples: int, n_features: int, n_leading: int = 1) -> Sampler:
    """Prepare to draw the top eigenvalues of Z'TZ/n: Choi and Marron's Algorithm 1."""

    def sample(n_sim: int, key: int, workers: int = 1) -> Floats:
        leading = np.zeros((n_sim, n_leading))

        def simulate(index: int) -> None:
            spectrum = _replicate(law, n_samples, n_features, np.empty(0), [key, index])
            leading[index, : len(spectrum)] = spectrum[:n_leading]

        with serial_blas():
            run_tasks(simulate, range(n_sim), workers)
        return leading

    return sample


def spectrum_sampler(
    law: NoiseLaw, n_samples: int, n_features: int, spikes: Floats
) -> SpectrumSampler:
    """Prepare to draw spectra of `n_features` variances from the law, and the spikes besides."""

    def sample(n_sim: int, key: int, workers: int = 1) -> list[tuple[Floats, float]]:
        result = [(np.empty(0), 0.0)] * n_sim

        def simulate(index: int) -> None:
            result[index] = _replicate(law, n_samples, n_features, spikes, [key, index]), 0.0

        with serial_blas():
            run_tasks(simulate, range(n_sim), workers)
        return result

    return sample


def _replicate(law: NoiseLaw, n: int, d: int, spikes: Floats, seed: list[int]) -> Floats:
    check_cells(n, d)
    rng = np.random.default_rng(seed)
    variances = np.r_[spikes, quantiles(law, rng.random(d))]
    data = rng.standard_normal((n, len(variances))) * np.sqrt(variances)
    unit = np.sqrt(variances.max()) or 1.0
    return np.maximum(PlainScatter(data / unit).eigenvalues(), 0) / n * unit**2
