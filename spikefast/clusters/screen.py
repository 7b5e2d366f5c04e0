"""What a screen of the genes hands back."""

from typing import NamedTuple

from spikefast._base.arrays import Floats


class Screen(NamedTuple):
    pvalues: Floats
    scores: Floats
    """Larger for a worse fit, on one scale for all genes. They order equal p-values."""
    shared_draws: int | None = None
    """How many simulated values there were, if all genes were read against the same ones."""
