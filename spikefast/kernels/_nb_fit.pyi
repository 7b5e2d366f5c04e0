from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats

def nb_fit(counts: ArrayLike) -> tuple[Floats, Floats]:
    """Fit a negative binomial to each row, by maximum likelihood.

    Parameters
    ----------
    counts
        Genes x samples: each row is one gene.

    Returns
    -------
    means, dispersions : ndarray
        One of each for each row. The fitted variance is mean + dispersion mean^2.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.kernels.nb_fit([[1, 9, 2, 20]])[0]
    array([8.])
    """
