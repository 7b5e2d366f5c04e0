"""A cohort's reads over one gene's exons and introns, in which no sample has a change."""

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Ints
from spikefast._runtime.checks import check_between, check_count, check_dense_size
from spikefast._runtime.streams import Seed

READ_LENGTH = 75
INTRON_LENGTH = 200
UNSPLICED = 0.02  # the usual share of transcripts that still have their introns


def gene_coverage(
    n_samples: int = 100,
    n_exons: int = 10,
    *,
    depth: float = 150.0,
    degraded: float = 1 / 3,
    rng: Seed = None,
) -> tuple[NDArray[np.int64], Ints]:
    """Pile up spliced and unspliced reads over a gene, for samples of uneven depth.

    Parameters
    ----------
    n_samples, n_exons
        Exons have 100 to 400 bases, and introns 200.
    depth
        The median sample's depth. The others' vary about twofold either way.
    degraded
        The share of samples that have lost reads toward the 5' end, each to its own degree.
    rng
        Anything that `numpy.random.default_rng` takes.

    Returns
    -------
    depths : ndarray
        Samples x positions.
    exons : ndarray
        The (start, stop) columns of each exon.

    Examples
    --------
    >>> import spikefast as sf
    >>> depths, exons = sf.simulate.gene_coverage(30, n_exons=4, rng=0)
    >>> len(depths), exons.shape
    (30, (4, 2))
    """
    n, _ = check_dense_size(n_samples, 600 * check_count("n_exons", n_exons))
    check_between("depth", depth, 0, 1e9)
    check_between("degraded", degraded, 0, 1, closed=True)
    generator = np.random.default_rng(rng)

    lengths = generator.integers(100, 400, n_exons)
    stops = np.cumsum(lengths + INTRON_LENGTH) - INTRON_LENGTH
    exons = np.column_stack([stops - lengths, stops])
    levels = depth * generator.lognormal(0, 0.8, (n, 1))
    decay = generator.uniform(1, 3, (n, 1))
    is_degraded = generator.permutation(n) < degraded * n
    decay[~is_degraded] = 0

    def pile_up(size: int, share: float | NDArray[np.float64]) -> NDArray[np.int64]:
        n_starts = size - READ_LENGTH + 1
        rates = levels * share / READ_LENGTH * np.exp(decay * np.linspace(-0.75, 0.25, n_starts))
        starts = generator.poisson(rates * generator.gamma(2, 0.5, n_starts))  # primers' tastes
        so_far = np.cumsum(np.pad(starts, ((0, 0), (READ_LENGTH, READ_LENGTH - 1))), axis=1)
        return so_far[:, READ_LENGTH:] - so_far[:, :-READ_LENGTH]

    depths = pile_up(stops[-1], UNSPLICED * generator.lognormal(0, 0.5, (n, 1)))
    depths[:, np.concatenate([np.arange(*exon) for exon in exons])] += pile_up(lengths.sum(), 1.0)
    return depths, exons
