"""Read depths along one gene, as RNA-seq gives them."""

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_between, check_count, check_dense_size
from spikefast._runtime.streams import Seed

SHORTEST_EXON = 30
BUMPINESS = 0.2  # the scatter of a sample's depth about its expected curve, as a share of it


def coverage(
    n_samples: int = 200,
    n_positions: int = 2000,
    n_spikes: int = 4,
    *,
    depth: float = 300.0,
    rng: Seed = None,
) -> NDArray[np.int64]:
    """Samples x positions read depths whose log10(r + 1) has `n_spikes` spikes.

    The spikes are the level of expression, a bias toward the 3' end, and then the use of one exon
    each. Overlapping reads tie neighbouring positions together, which skews the noise spectrum as
    in real genes. At a `depth` under about 30, the + 1 bends the logarithm and may add a spike.

    Parameters
    ----------
    n_samples, n_positions
        The shape of the matrix. There must be at least 240 positions.
    n_spikes
        How many patterns the samples vary along.
    depth
        The typical number of reads over a position.
    rng
        Anything that `numpy.random.default_rng` takes. None draws afresh.

    Returns
    -------
    ndarray
        Whole numbers.

    Examples
    --------
    >>> import spikefast as sf
    >>> depths = sf.simulate.coverage(60, 600, n_spikes=2, rng=0)
    >>> sf.count_spikes(depths).n_spikes
    2
    """
    check_count("n_positions", n_positions, least=8 * SHORTEST_EXON)
    check_dense_size(n_samples, n_positions)
    check_count("n_spikes", n_spikes, least=0, most=n_positions // SHORTEST_EXON - 2)
    check_between("depth", depth, 0, 1e9)
    generator = np.random.default_rng(rng)

    n_exons = max(8, n_spikes + 2)
    lengths = generator.uniform(0.7, 1.3, n_exons)
    place = (np.arange(n_positions) + 0.5) / n_positions
    exon = np.searchsorted(np.cumsum(lengths) / lengths.sum(), place)
    # Reads thin out toward both ends of a transcript.
    profile = generator.lognormal(0, 0.25, n_exons)[exon] * (0.2 + np.sin(np.pi * place) ** 0.5)

    inner_exons = 1 + generator.permutation(n_exons - 2)
    patterns = [np.full(n_positions, 0.5), 1.2 * (place - 0.5)]
    for chosen in inner_exons:
        effect = generator.uniform(0.5, 0.8)
        patterns.append(np.where(exon == chosen, effect, 0.0))
    log_effects = generator.standard_normal((n_samples, n_spikes)) @ np.array(patterns)[:n_spikes]

    read_length = min(75, n_positions // (4 * n_exons))
    bumps = _overlapping_reads(generator, n_samples, n_positions, read_length)
    return generator.poisson(depth * profile * np.exp(log_effects) * bumps)


def _overlapping_reads(rng: np.random.Generator, n: int, d: int, read_length: int) -> Floats:
    """Moving sums, with mean 1, of uneven amounts of reads that start at each position."""
    shape = 1 / (BUMPINESS**2 * read_length)
    started = np.cumsum(rng.gamma(shape, BUMPINESS**2, (n, d + read_length)), axis=1)
    return started[:, read_length:] - started[:, :-read_length]
