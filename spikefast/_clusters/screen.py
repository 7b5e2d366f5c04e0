"""What the screens of the genes share."""

from math import ceil, log
from typing import NamedTuple

from spikefast._runtime.arrays import Floats


class Screen(NamedTuple):
    pvalues: Floats
    scores: Floats
    """Larger for a worse fit, on one scale for all genes. They order equal p-values."""
    shared_draws: int | None = None
    """How many simulated values there were, if all genes were read against the same ones."""


def fewest_replicates(n_genes: int) -> int:
    """Enough for the smallest p-value to lie under the threshold's guard, log(p)/p."""
    return max(999, ceil(n_genes / log(n_genes + 1)))
