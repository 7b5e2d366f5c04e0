"""psi(a) = a + y a E[t/(a - t)]: where a population eigenvalue a lands in the sample spectrum."""

from functools import cached_property

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.threads import spans
from spikefast._runtime.underflow import may_underflow
from spikefast._theory.edge import find_pole
from spikefast._theory.law import NoiseLaw, quadrature, upper_bound


class Psi:
    """Equation 2.1 of Choi and Marron, for ascending variances whose masses sum to y = d/n."""

    def __init__(self, variances: Floats, masses: Floats) -> None:
        self.variances, self.masses = variances, masses

    @classmethod
    def of_size(cls, law: NoiseLaw, n: int, d: int) -> "Psi":
        """For an n x d problem. An unbounded law is cut at the expected top of d draws."""
        variances, weights = quadrature(law, 1 - 0.5 / d if upper_bound(law) == np.inf else 1.0)
        return cls(variances, d / n * weights)

    def __call__(self, alpha: Floats) -> Floats:
        return alpha * (1 + self.ratio_sums(alpha, 1))

    def slope(self, alpha: Floats) -> Floats:
        return 1 - self.ratio_sums(alpha, 2)

    def ratio_sums(self, alpha: Floats, power: int) -> Floats:
        """sum(mass (t/(alpha - t))^power), which is infinite at an atom."""
        flat, is_positive = np.ravel(alpha), self.variances > 0
        t, masses = self.variances[is_positive], self.masses[is_positive]
        result = np.empty(len(flat))
        with np.errstate(divide="ignore"):
            for part in spans(len(flat), 2**16 // len(self.variances)):
                result[part] = np.einsum("ij,j", (t / (flat[part, None] - t)) ** power, masses)
        return result.reshape(np.shape(alpha))

    @cached_property
    def pole(self) -> float:
        """Where psi has its minimum over the variances: the weakest spike that can be seen."""
        return find_pole(self.variances, self.masses)

    @property
    def edge(self) -> float:
        """That minimum: the top of the limiting spectrum."""
        return float(self(np.array(self.pole)))

    def inverse(self, sample: Floats) -> Floats:
        """The spikes that land at these eigenvalues. One under the edge gets the pole."""
        spikes = np.full(len(sample), self.pole)
        clear = sample > self.edge
        # psi is convex there and psi(a) > a, so Newton's method falls from a = l to the root.
        alpha = sample[clear]
        for _ in range(60):
            step = (self(alpha) - sample[clear]) / self.slope(alpha)
            alpha = alpha - step
            if (step <= 1e-10 * alpha).all():
                break
        spikes[clear] = alpha
        return spikes


@may_underflow
def population_spikes(law: NoiseLaw, n: int, d: int, sample: Floats) -> Floats:
    """psi inverted, for spikes among d features of noise."""
    if len(sample) == 0 or d == 0 or upper_bound(law) == 0:
        return sample.copy()
    return Psi.of_size(law, n, d).inverse(sample)
