"""How much of a large matrix's spectrum a count needs."""

from collections.abc import Iterator
from typing import Any

from spikefast._matrix.matrix import as_table
from spikefast._matrix.transforms import Transform
from spikefast._pca.decomposition import Decomposition, as_spectrum
from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.context import Context
from spikefast._spikes.bulk import Bulk, Family
from spikefast._spikes.gap import FOLLOWERS
from spikefast._spikes.search import FREE_REACH
from spikefast._spikes.stages import Verdict
from spikefast._theory.psi import Psi

LARGEST_WHOLE = 2000  # over this order, Lanczos finds the leading eigenvalues sooner
LEADING_COUNTS = (24, 96, 320)


def longer_and_longer(
    data: Any, center: bool, transform: Transform, context: Context
) -> Iterator[Spectrum]:
    """The whole spectrum where that is cheap, and else more and more of its top."""
    if isinstance(data, Spectrum):
        yield as_spectrum(data, center, transform, context)
        return
    parts = Decomposition(as_table(data), center, transform, context)
    if parts.order <= LARGEST_WHOLE:
        yield parts.whole()
    else:
        yield from map(parts.leading, LEADING_COUNTS)


def may_hide_more(spectrum: Spectrum, verdict: Verdict) -> bool:
    """Whether spikes may lie beyond a truncated spectrum's end.

    They may if the count is near that end. A run of equal spikes shows no gap until it is over. In
    the middle of one, either the last eigenvalue is over the edge of the noise fitted to the rest,
    or the run dominates that fit, and the remaining squares come to only a few times its own.
    """
    if not spectrum.rest_square_sum:
        return False
    known, last = len(spectrum.eigenvalues), spectrum.eigenvalues[-1]
    bulk = Bulk(spectrum, Family(is_white=False))
    return bool(
        verdict.n_spikes + FREE_REACH + FOLLOWERS > known
        or spectrum.rest_square_sum < 100 * last**2
        or last > Psi.of_size(bulk.law(known), bulk.n, bulk.d).edge
    )
