"""A table of read counts: its checks, its depths, and which genes have enough reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spikefast._base.arrays import Floats, Ints, Mask
from spikefast._base.table import Table

LARGEST_COUNT = 1e15  # still exact in double precision
LARGEST_LOGGED = 25  # log2 of 33 million reads


@dataclass(frozen=True)
class Survey:
    """What one pass over the counts finds."""

    depths: Floats
    gene_totals: Floats
    varies: Mask


def survey_counts(table: Table) -> Survey:
    """Refuse what cannot be read counts."""
    n, p = table.values.shape
    depths, totals, varies = np.zeros(n), np.zeros(p), np.zeros(p, bool)
    largest, n_fractional, n_positive = 0.0, 0, 0
    for genes in table.column_blocks():
        block = table.columns(genes)
        highest, lowest = block.max(axis=1), block.min(axis=1)
        if not (lowest.min() >= 0 and highest.max() <= LARGEST_COUNT):
            table.refuse_non_finite()
            table.refuse_cells(lambda cells: cells < 0, "counts must not be negative")
            table.refuse_cells(lambda cells: cells > LARGEST_COUNT, "counts must be at most 1e15")
        depths += block.sum(axis=0)
        totals[genes], varies[genes] = block.sum(axis=1), highest > lowest
        largest = max(largest, highest.max())
        if largest <= LARGEST_LOGGED:
            n_fractional += int(np.count_nonzero(block != np.rint(block)))
            n_positive += int(np.count_nonzero(block))
    if largest <= LARGEST_LOGGED and n_fractional > n_positive / 2:
        raise ValueError(
            f"these look like values on a log scale, not counts: most are fractional, and the "
            f'largest is {largest:.3g}. Give the raw counts, or use ifpca with screen="ks"'
        )
    return Survey(depths, totals, varies)


def relative_depths(table: Table, depths: Floats, size_factors: ArrayLike | None) -> Floats:
    """Each sample's depth over the mean depth: from the library sizes, or the user's own."""
    if len(empty := np.flatnonzero(depths == 0)):
        names = ", ".join(repr(table.sample(i)) for i in empty[:10])
        raise ValueError(f"drop the empty samples, which have no reads: {names}")
    if size_factors is None:
        return depths / depths.mean()
    if table.sample_names is not None and hasattr(size_factors, "reindex"):
        size_factors = size_factors.reindex(table.sample_names)  # a Series goes by name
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
