"""A table of read counts: its checks and its depths."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._matrix.matrix import Table
from spikefast._runtime.arrays import Floats, Ints

LARGEST_COUNT = 1e15  # still exact in double precision
FEWEST_READS = 100  # in a sample
LARGEST_LOGGED = 25  # log2 of 33 million reads


def check_counts(table: Table) -> None:
    """Refuse what cannot be read counts."""
    cells = table.stored
    if not (cells.min(initial=0) >= 0 and cells.max(initial=0) <= np.float64(LARGEST_COUNT)):
        table.refuse_non_finite()
        table.refuse_cells(lambda block: block < 0, "counts must not be negative")
        table.refuse_cells(lambda block: block > LARGEST_COUNT, "counts must be at most 1e15")
    if _looks_logged(table):
        raise ValueError(
            "these look like values on a log scale, not counts: most are fractional, and the "
            f'largest is {cells.max():.3g}. Give the raw counts, or use ifpca with screen="ks"'
        )


def are_counts(table: Table) -> bool:
    """Whether a table can be read counts: whole numbers, at least in part, as from salmon."""
    cells, totals = table.stored, table.totals(axis=1)
    if not (cells.min(initial=0) >= 0 and totals.min() >= FEWEST_READS) or _looks_logged(table):
        return False
    some = _some_rows(cells)
    return bool(np.mean(some == np.rint(some)) > 0.1)


def _some_rows(cells: Floats) -> Floats:
    return cells[:: 1 + cells.size // 2**20]


def _looks_logged(table: Table) -> bool:
    cells = table.stored
    if cells.dtype.kind != "f" or cells.max(initial=0) > LARGEST_LOGGED:
        return False
    some = _some_rows(cells)
    return bool(np.count_nonzero(some != np.rint(some)) > np.count_nonzero(some) / 2)


def relative_depths(table: Table, size_factors: ArrayLike | None) -> Floats:
    """Each sample's depth over the mean depth: from the library sizes, or the user's own."""
    depths = table.totals(axis=1)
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
