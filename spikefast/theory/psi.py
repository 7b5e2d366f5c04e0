"""psi(a) = a + y a E[t/(a - t)]: where a population eigenvalue a lands in the sample spectrum."""

import numpy as np
from numpy.typing import ArrayLike

from spikefast._base.arrays import Floats
from spikefast._base.checks import check_positive
from spikefast._base.edge import find_pole
from spikefast._base.law import NoiseLaw, check_law, quadrature, upper_bound


def psi(law: NoiseLaw, ratio: float, alpha: ArrayLike) -> Floats:
    """Equation 2.1 of Choi and Marron, for alpha outside the law's support and ratio = d/n."""
    variances, weights = quadrature(check_law(law))
    return _psi(variances, check_positive("ratio", ratio) * weights, np.asarray(alpha, dtype=float))


def upper_edge(law: NoiseLaw, ratio: float) -> float:
    """The top of the limiting spectrum: the minimum of psi above the law."""
    variances, weights = quadrature(check_law(law))
    masses = check_positive("ratio", ratio) * weights
    if (bound := upper_bound(law)) in (0, np.inf):
        return bound
    return float(_psi(variances, masses, np.array(find_pole(variances, masses))))


def population_spikes(law: NoiseLaw, n_samples: int, n_features: int, sample: Floats) -> Floats:
    """psi inverted. An eigenvalue under the edge gets the weakest spike that can be seen.

    An unbounded law is cut where the largest of `n_features` draws is expected.
    """
    bound = upper_bound(law)
    if bound == 0 or n_features == 0:
        return sample.copy()
    variances, weights = quadrature(law, 1 - 0.5 / n_features if bound == np.inf else 1.0)
    masses = n_features / n_samples * weights
    pole = find_pole(variances, masses)
    spikes = np.full(len(sample), pole)
    clear = sample > _psi(variances, masses, np.array(pole))
    # psi is convex there and psi(a) > a, so Newton's method falls from a = l to the root.
    alpha = sample[clear]
    for _ in range(60):
        ratios = variances / (alpha[:, None] - variances)
        step = (alpha * (1 + ratios @ masses) - sample[clear]) / (1 - ratios**2 @ masses)
        alpha = alpha - step
        if (step <= 1e-10 * alpha).all():
            break
    spikes[clear] = alpha
    return spikes


def _psi(variances: Floats, masses: Floats, alpha: Floats) -> Floats:
    return alpha * (1 + (variances / (alpha[..., None] - variances)) @ masses)
