"""The Gram matrix of the caller's own data."""

from typing import Any

from spikefast._runtime.scatter import Scatter
from spikefast.kernels import _loops


def scatter(matrix: Any, center: bool = True, workers: int = 1) -> Scatter:
    """The smaller of XX' and X'X, for an array or a sparse matrix.

    Parameters
    ----------
    matrix
        Samples x features, with a shorter side of at most 30,000. It is checked, and never changed.
    center
        Whether to subtract each feature's mean.
    workers
        Threads.

    Returns
    -------
    object
        It has `trace`, `eigenvalues()`, `square_trace()` and `leading(k)`, which gives the k
        largest eigenvalues and their eigenvectors in columns. They may be used in any order.

    Examples
    --------
    >>> import numpy as np
    >>> import spikefast as sf
    >>> print(sf.kernels.scatter(np.eye(3), center=False).trace)
    3.0
    """
    return Scatter(matrix, center, workers, _loops)
