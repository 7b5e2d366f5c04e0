"""Counts from the known edge: many spikes can fade into the noise, with no gap after them.

If all that lies under the edge of independent features spreads no more than such features would,
there is nothing else that the eigenvalues over it can be.
"""

from typing import NamedTuple

import numpy as np

from spikefast._linalg.edge import HIDDEN, find_remainder
from spikefast._linalg.spectrum import NoiseProfile, Spectrum
from spikefast._runtime.arrays import Floats

FEWEST = 3  # more than the gaps show. So many do not pass the edge by chance.
# Simulated genes with no groups spread up to a quarter more than independent ones would.
FAR_WIDER = 1.0


class Crowd(NamedTuple):
    size: int = 0
    """How many eigenvalues lie over the edge."""
    edge: float = np.inf

    def outnumbers(self, count: int) -> bool:
        """Whether it should replace this count of the gaps."""
        return self.size >= count + FEWEST

    def doubt(self, values: Floats, errors: Floats, count: int) -> float:
        """The largest relative error that could lift an eigenvalue over the edge, and matter."""
        n_over = np.count_nonzero(values > self.edge)
        n_maybe_over = np.count_nonzero(values * (1 + errors) > self.edge)
        if n_over != count and n_maybe_over < count + FEWEST:
            return 0.0
        return float(errors[n_over:n_maybe_over].max(initial=0))


def find_crowd(spectrum: Spectrum, unseen_error: float = 0.0) -> Crowd:
    """The eigenvalues over the edge, if the rest are those of independent features.

    `unseen_error` is a share by which the unseen eigenvalues' variance may have been overstated.
    """
    if spectrum.rest_sum and spectrum.unseen is None:
        return Crowd()
    n, d = spectrum.size
    profile = spectrum.profile or NoiseProfile.white()
    remainder = find_remainder(*spectrum.after(0), spectrum.size, profile)
    leeway = 0.0 if spectrum.profile else unseen_error * d / n
    if spectrum.profile and spectrum.gene_profile:
        # What genes share is signal, so many cells do not make the test any stricter for them.
        leeway = HIDDEN * (1 - min(2 * d / n, 1))
    if remainder.is_independent(leeway) and remainder.edge > spectrum.noise_floor:
        return Crowd(remainder.n_over, remainder.edge)
    return Crowd()


def find_undeniable(spectrum: Spectrum) -> Crowd:
    """For genes that spread far more than independent ones could: parallel analysis's count.

    A few samples of real genes have strong factors all the way down, and so no gap anywhere.
    """
    if spectrum.gene_profile is None:
        return Crowd()
    whole = find_remainder(*spectrum.after(0), spectrum.size, spectrum.gene_profile, most=0)
    if whole.excess > FAR_WIDER and whole.edge > spectrum.noise_floor:
        return Crowd(whole.n_over, whole.edge)
    return Crowd()
