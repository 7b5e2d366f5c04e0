"""Gene counts from samples that fall into clusters."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Ints, Mask
from spikefast._runtime.checks import check_between, check_count, check_dense_size
from spikefast._runtime.streams import Seed


class ClusteredCounts(NamedTuple):
    """The result of `clustered_counts`, which unpacks as a tuple.

    Attributes
    ----------
    labels
        Each sample's true cluster, from 0.

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, labels, informative = sf.simulate.clustered_counts(20, 100, rng=0)
    >>> print(counts.shape, informative.sum())
    (20, 100) 5
    """

    counts: NDArray[np.int64]
    """Samples x genes."""
    labels: Ints
    informative: Mask
    """The genes whose mean depends on the cluster."""


def clustered_counts(
    n_samples: int = 100,
    n_genes: int = 2000,
    n_clusters: int = 2,
    *,
    n_informative: int | None = None,
    fold_change: float = 10.0,
    depth_range: float = 3.0,
    rng: Seed = None,
) -> ClusteredCounts:
    """Negative-binomial counts with the uneven means and dispersions of bulk RNA-seq.

    Parameters
    ----------
    n_samples, n_genes
        The shape of the table.
    n_clusters
        How many groups, of sizes as equal as can be.
    n_informative
        How many genes differ between the groups: one in twenty by default.
    fold_change
        How many times higher or lower each of those is in one cluster.
    depth_range
        The factor that the library sizes span.
    rng
        Anything that `numpy.random.default_rng` takes. None draws afresh.

    Returns
    -------
    ClusteredCounts
        The counts, the true labels and a mask of the informative genes.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.simulate.clustered_counts(30, 500, n_clusters=3, rng=0).counts.shape
    (30, 500)
    """
    check_count("n_clusters", n_clusters, most=check_count("n_samples", n_samples))
    check_dense_size(n_samples, check_count("n_genes", n_genes))
    n_informative = n_genes // 20 if n_informative is None else n_informative
    check_count("n_informative", n_informative, least=0, most=n_genes)
    check_between("fold_change", fold_change, 0, 1e6)
    check_between("depth_range", depth_range, 0, 1e6)
    generator = np.random.default_rng(rng)

    labels = generator.permutation(np.arange(n_samples) % n_clusters)
    means = generator.lognormal(np.log(60), 1.6, n_genes)
    dispersions = (0.06 + 1 / (1 + means)) * generator.lognormal(0, 0.4, n_genes)
    chosen = generator.choice(n_genes, n_informative, replace=False)
    changes = np.ones((n_clusters, n_genes))
    directions = generator.choice([-1.0, 1.0], n_informative)
    changes[generator.integers(n_clusters, size=n_informative), chosen] = fold_change**directions

    rates = generator.standard_gamma(1 / dispersions, (n_samples, n_genes))
    rates *= (changes * means * dispersions)[labels]
    rates *= depth_range ** generator.uniform(-0.5, 0.5, (n_samples, 1))
    return ClusteredCounts(generator.poisson(rates), labels, np.isin(np.arange(n_genes), chosen))
