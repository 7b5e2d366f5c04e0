"""What noise does to a spike's vectors, from the other eigenvalues alone.

With z a spike's eigenvalue, let f(m) be the mean of z/(z - l) over the noise's eigenvalues l,
padded with zeros to m, and g(m) the mean of its square. Then D = f(n) f(d)/z is the D-transform of
Benaych-Georges and Nadakuditi (2012), and -z D'/D = g(n)/f(n) + g(d)/f(d) - 1.
"""

from typing import NamedTuple

import numpy as np

from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.arrays import Floats


class Shrinkage(NamedTuple):
    """One entry for each component."""

    reliability: Floats
    """The squared cosine between its scores and the true ones."""
    optimal: Floats
    """The factor on its singular value that minimises the squared error (Nadakuditi 2014)."""
    inflation: Floats
    """How much larger a fitted sample's score is than a new one's (Lee, Zou and Wright 2010)."""


def shrinkage(spectrum: Spectrum, n_spikes: int, n_components: int) -> Shrinkage:
    """A component past the spikes is noise: it tells nothing, and is left as it is."""
    result = Shrinkage(np.zeros(n_components), np.zeros(n_components), np.ones(n_components))
    bulk = spectrum.bulk(n_spikes)
    nodes, weights = spectrum.after(n_spikes)
    spikes = spectrum.eigenvalues[: min(n_spikes, n_components), None]
    # z/(z - l) - 1, which is 0 for the padding. An eigenvalue tied with the noise gets no trust.
    excess = nodes / np.maximum(spikes - nodes, 1e-12 * spikes)
    sums = excess @ weights
    square_sums = (excess * (excess + 2)) @ weights
    f_n, f_d = 1 + sums / bulk.n, 1 + sums / bulk.d
    g_n, g_d = 1 + square_sums / bulk.n, 1 + square_sums / bulk.d
    optimal = 1 / (g_n / f_n + g_d / f_d - 1)
    known = slice(len(spikes))
    result.reliability[known] = np.minimum(optimal * f_n, 1)
    result.optimal[known] = optimal
    result.inflation[known] = np.minimum(f_n, 1 / optimal)
    return result
