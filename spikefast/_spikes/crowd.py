"""Counts a crowd: many modest spikes that fade into the noise, with no gap after them.

If all that lies under the edge of independent features spreads no more than such features would
(John's test of sphericity), there is nothing else that the eigenvalues over it can be.
"""

from typing import NamedTuple

import numpy as np

from spikefast._linalg.spectrum import Spectrum, noise_dispersion, tail_sums
from spikefast._runtime.arrays import Floats
from spikefast._theory.psi import Psi
from spikefast._theory.tracy_widom import relative_scale

FEWEST = 6  # more spikes than the gaps show; fewer would have shown a gap themselves
# What spikes under the edge may add to the dispersion. Each adds at most 1/n, so in a tall matrix
# it is less: there, so much would let the top of slightly uneven noise pass for a crowd.
HIDDEN = 0.02
# No features are quite independent, which shows once samples are many. In 150,000 droplets of pure
# noise, eigenvalues lie up to half this share over the edge that the genes' own variances give.
EDGE_ERROR = 0.03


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
    """Over white noise, or else over noise with the features' own variances.

    `unseen_error` is a share by which the unseen eigenvalues' variance may have been overstated.
    """
    if spectrum.rest_sum and spectrum.unseen is None:
        return Crowd()
    crowd = _crowd_over(spectrum, np.ones(1), np.ones(1), unseen_error)
    if crowd is None and spectrum.feature_variances is not None and not unseen_error:
        crowd = _crowd_over(spectrum, *spectrum.feature_variances, unseen_error)
    return crowd or Crowd()


def _crowd_over(spectrum: Spectrum, levels: Floats, counts: Floats, error: float) -> Crowd | None:
    """For noise in which so many features have each level of variance. None if it does not fit."""
    n, d = spectrum.size
    unit = spectrum.eigenvalues[0]
    values, weights = spectrum.after(0)
    values = values / unit
    ranks = np.append(0, np.cumsum(weights))
    sums, squares = tail_sums(weights * values), tail_sums(weights * values**2)
    shares = counts / counts.sum()
    levels = levels / (shares @ levels)
    is_white = len(levels) == 1

    # Set aside what lies over the edge, and find the edge of the rest, until nothing more does.
    n_aside, n_over = -1, 0
    while n_aside < n_over < len(values) and 4 * ranks[n_over] <= min(n, d):
        n_aside = n_over
        rows, columns = n - ranks[n_aside], d - ranks[n_aside]
        margin = 2 * relative_scale(rows, columns)  # of Tracy and Widom, for the top's scatter
        if not is_white:
            margin = max(margin, EDGE_ERROR * min(n / d, 1))
        edge = Psi(levels, shares * (columns / rows)).edge * (1 + margin)
        edge *= sums[n_aside] / columns
        n_over = int(np.count_nonzero(values > edge))
    if n_over > n_aside or not edge * unit > spectrum.noise_floor:
        return None
    # The features' own variances describe the noise only if most of them is noise.
    if not (is_white or 2 * sums[n_aside] > sums[0]):
        return None

    # John's statistic has the standard error 2/n. Signal can make the features' own variances
    # look more uneven than they are, so it may fall further short than it may exceed.
    second_moment = 1 + noise_dispersion(sums[n_aside], squares[n_aside], rows, columns)
    slack = 6 / rows + HIDDEN * min(2 * columns / rows, 1) + error * columns / rows
    if not 0.9 - slack < second_moment / (shares @ levels**2) < 1 + slack:
        return None
    return Crowd(round(ranks[n_over]), float(edge * unit))
