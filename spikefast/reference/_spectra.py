"""Spectra of noise, by forming each matrix."""

from collections.abc import Callable

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_dense_size, check_flag
from spikefast._runtime.kernel_checks import (
    MOST_SPECTRA,
    check_draw,
    check_leading,
    check_shape,
    check_simulated,
    check_spikes,
)
from spikefast._runtime.streams import Sampler, SpectrumSampler
from spikefast._runtime.threads import checkpoint, run_tasks, spans
from spikefast._theory.law import NoiseLaw, check_law, quantiles
from spikefast.reference._gram import smaller_gram


def null_sampler(
    law: NoiseLaw, n_samples: int, n_features: int, n_leading: int = 1, *, rough: bool = False
) -> Sampler:
    """Prepare to draw the top eigenvalues of Z'TZ/n: Choi and Marron's Algorithm 1."""
    n, d = check_dense_size(n_samples, n_features)
    law, n_leading = check_law(law), check_leading(n_leading)
    check_flag("rough", rough)  # these draws are always exact

    def sample(n_sim: int, key: int, workers: int = 1) -> Floats:
        n_sim, key, workers = check_draw(n_sim, key, workers, n_leading)
        leading = np.zeros((n_sim, n_leading))

        def simulate(index: int) -> None:
            spectrum = _replicate(law, n, d, np.empty(0), [key, index])
            leading[index, : len(spectrum)] = spectrum[:n_leading]

        _repeat(simulate, n_sim, workers)
        return leading

    return sample


def spectrum_sampler(
    law: NoiseLaw, n_samples: int, n_features: int, spikes: Floats, whole: bool = False
) -> SpectrumSampler:
    """Prepare to draw spectra of `n_features` variances from the law, and the spikes besides.

    `whole` makes a backend keep the bottom of the spectrum too. This one always does.
    """
    check_flag("whole", whole)
    n, d = check_shape(n_samples, n_features)
    law, spikes = check_law(law), check_spikes(spikes)
    order = min(check_dense_size(n, d + len(spikes)))

    def sample(n_sim: int, key: int, workers: int = 1) -> list[tuple[Floats, float]]:
        n_sim, key, workers = check_draw(n_sim, key, workers, order, MOST_SPECTRA)
        result = [(np.empty(0), 0.0)] * n_sim

        def simulate(index: int) -> None:
            result[index] = _replicate(law, n, d, spikes, [key, index]), 0.0

        _repeat(simulate, n_sim, workers)
        return result

    return sample


def _repeat(simulate: Callable[[int], None], n_sim: int, workers: int) -> None:
    """In runs, since a queue with a task for each replicate could fill the memory."""

    def run(part: slice) -> None:
        for index in range(n_sim)[part]:
            checkpoint()
            simulate(index)

    run_tasks(run, spans(n_sim, n_sim // 1024), workers)


def _replicate(law: NoiseLaw, n: int, d: int, spikes: Floats, seed: list[int]) -> Floats:
    rng = np.random.default_rng(seed)
    variances = np.concatenate([spikes, quantiles(law, rng.random(d))])
    data = rng.standard_normal((n, len(variances))) * np.sqrt(variances)
    unit = np.sqrt(variances.max()) or 1.0
    values = np.linalg.eigvalsh(smaller_gram(data / unit))[::-1]
    with np.errstate(over="ignore"):
        return check_simulated(np.maximum(values, 0) / n * unit**2)
