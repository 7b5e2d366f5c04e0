"""The samples' depths, for the negative-binomial screen."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats, Ints


def relative_depths(matrix: Matrix, size_factors: ArrayLike | None) -> Floats:
    """Each sample's depth over the mean depth: from the library sizes, or the user's own."""
    depths = matrix.totals()
    if len(empty := np.flatnonzero(depths == 0)):
        names = ", ".join(repr(matrix.sample(i)) for i in empty[:10])
        raise ValueError(f"drop the empty samples, which have no reads: {names}")
    if size_factors is None:
        return depths / depths.mean()
    if matrix.sample_names is not None and hasattr(size_factors, "reindex"):
        size_factors = size_factors.reindex(matrix.sample_names)  # a Series goes by name
    factors = np.asarray(size_factors, dtype=float)
    if factors.shape != depths.shape or not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(
            f"size_factors must be {len(depths)} positive numbers, one for each sample"
        )
    return factors / factors.mean()


def thinning(depths: Floats) -> tuple[Ints, Floats]:
    """The samples to screen, and the share of its reads that each keeps to reach one depth.

    Dropping reads at random leaves a negative binomial one, with the same dispersion; scaling and
    rounding does not. The shallowest tenth may sit out, or all would be thinned down to them.
    """
    least = min(np.median(depths) / 2, np.quantile(depths, 0.1, method="lower"))
    samples = np.flatnonzero(depths >= least)
    return samples, depths[samples].min() / depths[samples]
