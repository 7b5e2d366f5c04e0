"""Replicates of the spectrum: as far as it can be seen from above, or whole."""

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_flag
from spikefast._runtime.kernel_checks import (
    MOST_SPECTRA,
    check_draw,
    check_shape,
    check_simulated,
    check_size,
    check_spikes,
)
from spikefast._runtime.streams import SpectrumSampler
from spikefast._runtime.threads import run_tasks
from spikefast._theory.law import NoiseLaw, check_law, quantiles
from spikefast.kernels._lapack import Eigensystem, add_gram_tile
from spikefast.kernels._reduction import reduce_law
from spikefast.kernels._variances import Variances

EIGENVALUES_MATCHED = 12


def spectrum_sampler(
    law: NoiseLaw, n_samples: int, n_features: int, spikes: Floats, whole: bool = False
) -> SpectrumSampler:
    """Prepare to draw spectra of `n_features` variances from the law, and the spikes besides.

    Small variances are folded into groups and a shift. That keeps the leading eigenvalues and the
    Stieltjes transform above them, but not the bottom of the spectrum.

    Parameters
    ----------
    law
        The law of the features' noise variances.
    n_samples, n_features
        The shape of the noise.
    spikes
        The variances of the spikes, which may be none.
    whole
        Whether to draw every variance instead, which keeps the whole spectrum, with no shift, and
        is far slower for wide data.

    Returns
    -------
    callable
        `sample(n_sim, key, workers=1)` gives a list with each replicate's eigenvalues and the shift
        to add to them.

    Examples
    --------
    >>> import numpy as np
    >>> import spikefast as sf
    >>> sample = sf.kernels.spectrum_sampler(sf.PointMass(1.0), 30, 60, np.array([20.0]))
    >>> len(sample(5, key=1))
    5
    """
    n, d = check_shape(n_samples, n_features)
    law, spikes = check_law(law), check_spikes(spikes)
    plan = None if check_flag("whole", whole) else reduce_law(law, n, d, EIGENVALUES_MATCHED)
    sizes = plan.group_size.tolist() if plan else []
    rows = len(spikes) + (plan.most_singles if plan else d) + sum(min(size, n) for size in sizes)
    check_size("a replicate of n_samples by n_features", rows * min(rows, n))

    def sample(n_sim: int, key: int, workers: int = 1) -> list[tuple[Floats, float]]:
        width = max(min(rows, n), plan.most_singles if plan else 0)
        n_sim, key, workers = check_draw(n_sim, key, workers, width, MOST_SPECTRA)
        if plan:
            with np.errstate(all="ignore"):
                reduced = [check_simulated(part) for part in Variances(plan).sample(n_sim, key)]
        result = [(np.empty(0), 0.0)] * n_sim

        def simulate(index: int) -> None:
            rng = np.random.default_rng([key, index])
            if plan:
                individual, groups, shift = (part[index] for part in reduced)
            else:
                individual, groups, shift = quantiles(law, rng.random(d)), np.empty(0), 0.0
            variances = np.concatenate([spikes, individual[individual > 0]])
            data = _scaled_rows(rng, variances, groups, sizes, n)
            result[index] = _eigenvalues(data) / n, float(shift) / n

        run_tasks(simulate, range(n_sim), workers)
        return result

    return sample


def _scaled_rows(
    rng: np.random.Generator, individual: Floats, groups: Floats, sizes: list[int], n: int
) -> Floats:
    """A matrix with the singular values of T^(1/2) Z, and no side longer than need be."""
    if len(individual) + sum(sizes) < n:
        variances = np.concatenate([individual, np.repeat(groups, sizes)])
        return np.sqrt(variances)[:, None] * _root(rng, n, len(variances)).T
    blocks = [np.sqrt(individual)[:, None] * rng.standard_normal((len(individual), n))]
    blocks += [np.sqrt(t) * _root(rng, size, n) for t, size in zip(groups, sizes, strict=True)]
    return np.concatenate(blocks)


def _root(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    """R where R'R has the law of Z'Z for a rows x columns Gaussian Z (Bartlett)."""
    order = min(rows, columns)
    root = np.triu(rng.standard_normal((order, columns)))
    np.fill_diagonal(root, np.sqrt(rng.chisquare(rows - np.arange(order))))
    return root


def _eigenvalues(data: Floats) -> Floats:
    order = min(data.shape)
    if order == 0:
        return np.empty(0)
    gram = np.zeros((order, order))
    add_gram_tile(np.ascontiguousarray(data), len(data) == order, gram, 0, order, 0, order)
    with np.errstate(over="ignore"):  # twice the trace bounds every sum that LAPACK forms
        check_simulated(2 * gram.trace())
    return np.maximum(Eigensystem(gram).values, 0)
