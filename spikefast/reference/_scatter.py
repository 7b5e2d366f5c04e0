"""The Gram matrix of the caller's own data."""

from typing import Any


def scatter(matrix: Any, center: bool = True, workers: int = 1) -> Any:
    """The smaller of XX' and X'X, for an array or a sparse matrix.

    Parameters
    ----------
    matrix
        Samples x features. It is checked, and never changed.
    center
        Whether to subtract each feature's mean.
    workers
        Threads.

    Returns
    -------
    object
        It has `trace`, `eigenvalues()`, `square_trace()` and `leading(k)`, which gives the k
        largest eigenvalues and their eigenvectors in columns. They may be used in any order.
    """
    from spikefast._linalg.decomposition import Decomposition

    return Decomposition.of(matrix, center, workers, "reference")
