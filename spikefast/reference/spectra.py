"""Spectra of data and of noise, by forming each matrix."""

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.blas import serial_blas
from spikefast._base.law import NoiseLaw, quantiles
from spikefast._base.streams import Sampler
from spikefast._base.table import BlockReader
from spikefast._base.threads import run_tasks


def scatter_eigenvalues(
    read: BlockReader, shape: tuple[int, int], center: bool, workers: int = 1
) -> Floats:
    """The min(shape) eigenvalues of X'X, largest first; NaN if X is not finite or overflows."""
    data = np.empty(shape)
    with serial_blas(), np.errstate(all="ignore"):
        read(slice(0, shape[0]), slice(0, shape[1]), data)
        if center:
            data -= data[0].copy()  # so that a constant feature is exactly 0
            data -= data.mean(axis=0)
        return _eigenvalues(data)


def null_sampler(law: NoiseLaw, n_samples: int, n_features: int, n_leading: int = 1) -> Sampler:
    """Prepare to draw spectra of T^(1/2) Z Z' T^(1/2)/n: Choi and Marron's Algorithm 1."""

    def sample(n_sim: int, key: int, workers: int = 1) -> Floats:
        leading = np.zeros((n_sim, n_leading))

        def simulate(index: int) -> None:
            rng = np.random.default_rng([key, index])
            variances = quantiles(law, rng.random(n_features))
            data = rng.standard_normal((n_samples, n_features)) * np.sqrt(variances)
            spectrum = np.maximum(_eigenvalues(data), 0) / n_samples
            leading[index, : len(spectrum)] = spectrum[:n_leading]

        with serial_blas():
            run_tasks(simulate, range(n_sim), workers)
        return leading

    return sample


def _eigenvalues(data: Floats) -> Floats:
    gram = data @ data.T if data.shape[0] <= data.shape[1] else data.T @ data
    if not np.isfinite(gram.trace()):
        return np.full(len(gram), np.nan)
    return np.linalg.eigvalsh(gram)[::-1].astype(float)
