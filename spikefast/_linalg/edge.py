"""Where the eigenvalues of independent features end, and whether a spectrum's remainder is theirs.

Given their variances, the spectrum of independent features has a known edge (Dobriban and Owen's
parallel analysis) and a known second moment (John's test of sphericity).
"""

from typing import NamedTuple

import numpy as np

from spikefast._linalg.spectrum import NoiseProfile, noise_dispersion, tail_sums
from spikefast._runtime.arrays import Floats
from spikefast._theory.psi import Psi
from spikefast._theory.tracy_widom import relative_scale

MARGIN = 2  # Tracy-Widom scales over the edge, which the top of the noise passes 1 time in 100
MOST_ASIDE = 1 / 3  # of the eigenvalues. The lowest ones of any noise are even enough to pass.
SPHERICITY_ERRORS = 3  # standard errors of John's statistic, each 2/n
# What spikes under the edge may add to the second moment. Each adds at most 1/n, so in a tall
# matrix it is less: there, so much would let the top of slightly uneven noise pass for spikes.
HIDDEN = 0.02
# No features are quite independent, which shows once samples are many. In 150,000 droplets of pure
# noise, eigenvalues lie up to half this share over the edge that the genes' own variances give.
DEPENDENCE = 0.03


class Remainder(NamedTuple):
    """What is left once the eigenvalues over the edge are set aside."""

    n_over: int
    edge: float
    excess: float
    """The share by which its second moment exceeds that of independent features."""
    by_chance: float
    """The largest excess that chance and hidden spikes could give."""
    has_settled: bool
    """If not, ever more lay over the edge, and `n_over` is how many did with none set aside."""

    def is_independent(self, leeway: float = 0.0) -> bool:
        return self.has_settled and self.excess < self.by_chance + leeway


def noise_edge(profile: NoiseProfile, n: float, d: float, margin: float = MARGIN) -> float:
    """The largest eigenvalue of n samples of d independent features, whose mean variance is 1."""
    scatter = margin * relative_scale(n, d)
    if len(profile.levels) > 1:
        scatter = max(scatter, DEPENDENCE * min(n / d, 1))
    return Psi(profile.levels, profile.shares * (d / n)).edge * (1 + scatter)


def find_remainder(
    values: Floats,
    weights: Floats,
    size: tuple[int, int],
    profile: NoiseProfile,
    most: float = MOST_ASIDE,
) -> Remainder:
    """Set aside what lies over the edge, and find the edge of the rest, until nothing more does.

    Each of the descending values stands for `weights` eigenvalues of a matrix of this size. At
    `most` this share of its eigenvalues are set aside.
    """
    n, d = size
    unit = values[0]
    values = values / unit
    places = np.append(0, np.cumsum(weights))
    sums, squares = tail_sums(weights * values), tail_sums(weights * values**2)
    furthest = int(np.count_nonzero((places[:-1] <= most * min(n, d)) & (values > 0))) - 1

    n_aside, counts = 0, []
    while True:
        rows, columns = n - places[n_aside], d - places[n_aside]
        edge = noise_edge(profile, rows, columns) * sums[n_aside] / columns
        counts.append(int(np.count_nonzero(values > edge)))
        if min(counts[-1], furthest) <= n_aside:
            break
        n_aside = min(counts[-1], furthest)

    has_settled = counts[-1] <= n_aside
    second_moment = 1 + noise_dispersion(sums[n_aside], squares[n_aside], rows, columns)
    return Remainder(
        n_over=round(places[counts[-1] if has_settled else counts[0]]),
        edge=float(edge * unit),
        excess=float(second_moment / profile.second_moment - 1),
        by_chance=SPHERICITY_ERRORS * 2 / rows + HIDDEN * min(2 * columns / rows, 1),
        has_settled=has_settled,
    )
