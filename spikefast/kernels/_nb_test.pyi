from typing import Any

from numpy.typing import ArrayLike, NDArray

from spikefast._runtime.arrays import Floats

def nb_distances(
    counts: ArrayLike,
    means: Floats,
    dispersions: Floats,
    n_sim: int,
    key: int,
    genes: ArrayLike,
    enough: int = 0,
) -> NDArray[Any]:
    """Measure how badly a negative binomial fits each row, and each of its simulated replicates.

    Parameters
    ----------
    counts
        Genes x samples, in whole numbers.
    means, dispersions
        The law to simulate for each row, as from `nb_fit`.
    n_sim
        How many replicates.
    key, genes
        A whole number for the call and one for each row, which choose its random stream.
    enough
        If not 0, a row may end in zeros once it has twice this many replicates, and this many of
        them are larger than its own statistic.

    Returns
    -------
    ndarray
        For each row, its statistic D and then those of its replicates.

    References
    ----------
    Jin and Zhang, "Clustering by IF-PCA for sequencing data".

    Examples
    --------
    >>> import spikefast as sf
    >>> counts = [[1, 9, 2, 20]]
    >>> sf.kernels.nb_distances(counts, *sf.kernels.nb_fit(counts), 99, key=1, genes=[0]).shape
    (1, 100)
    """

def nb_replicates(
    n_samples: int, mean: float, dispersion: float, n_rows: int, key: int
) -> tuple[Floats, Floats]: ...
