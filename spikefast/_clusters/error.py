"""How far a clustering is from the truth."""

import numpy as np
from numpy.typing import ArrayLike

MOST_CLASSES = 5000


def clustering_error(labels: ArrayLike, truth: ArrayLike) -> float:
    """The share of samples that are misplaced, under the best matching of clusters to classes.

    Parameters
    ----------
    labels, truth
        Each sample's cluster, and its known class.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import spikefast as sf
    >>> print(sf.clustering_error([0, 0, 1, 1], ["b", "b", "a", "b"]))
    0.25
    """
    from scipy.optimize import linear_sum_assignment

    found, known = np.asarray(labels), np.asarray(truth)
    if found.ndim != 1 or found.shape != known.shape or len(found) == 0:
        raise ValueError(
            f"labels and truth must be lists of one length: {found.shape}, {known.shape}"
        )
    if (found != found).any() or (known != known).any():
        raise ValueError("labels and truth must not hold NaN")
    rows, columns = (np.unique(names, return_inverse=True)[1] for names in (found, known))
    if max(rows.max(), columns.max()) >= MOST_CLASSES:
        raise ValueError(f"labels and truth may have at most {MOST_CLASSES} distinct values")
    together = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(together, (rows, columns), 1)
    return float(len(found) - together[linear_sum_assignment(-together)].sum()) / len(found)
