"""How the chance that a value is missing depends on its level, as in a mass spectrometer.

A value x is lost at random with the chance `lost`. Otherwise it is too faint to see with the
chance Phi((limit - x)/width). So for x ~ Normal(level, noise^2),

    P(missing) = lost + (1 - lost) Phi(z),    z = (limit - level)/sqrt(width^2 + noise^2)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from spikefast._runtime.arrays import Floats

SURE = 4  # standard errors, by which fainter features must have more gaps
LEAST_LOST = 1e-3  # so that no gap is ever impossible
N_STEPS = 2  # of Fisher scoring in each refit, which starts from the last one
# The moments are read from a table of z, which is ten times quicker than Phi. Past its ends they
# no longer change.
FARTHEST_Z, Z_STEP = 8, 1 / 128


def look_faint(levels: Floats, missing_shares: Floats) -> bool:
    """Whether features with a lower mean have more gaps, by more than chance."""
    if np.ptp(levels) == 0 or np.ptp(missing_shares) == 0:
        return False
    ranks = np.searchsorted(np.sort(levels), levels)
    return bool(np.corrcoef(ranks, missing_shares)[0, 1] * len(levels) ** 0.5 < -SURE)


@dataclass(frozen=True, eq=False)
class DetectionCurve:
    limit: float
    width: float
    lost: float
    usual_share: float = 0.0
    """Of a sample's values that are missing."""
    slope: float = np.inf
    """How quickly that share rises with the limit."""

    @classmethod
    def guess(cls, levels: Floats, missing_shares: Floats) -> "DetectionCurve":
        """As if the faintest features held all the gaps but those that the brightest also have."""
        limit, bright = np.quantile(levels, [missing_shares.mean(), 0.75])
        lost = missing_shares[levels >= bright].mean()
        return cls(float(limit), float(levels.std() / 2), max(float(lost), LEAST_LOST))

    def refit(self, levels: Floats, spreads: Floats, missing_shares: Floats) -> "DetectionCurve":
        """Towards the binomial maximum likelihood, from each feature's mean and deviation."""
        limit, width, lost = self.limit, self.width, self.lost
        for _ in range(N_STEPS):
            total = np.hypot(width, spreads)
            z = (limit - levels) / total
            faint = special.ndtr(z)
            chances = lost + (1 - lost) * faint
            slopes = (1 - lost) * _density(z) * width / total
            # The derivatives by limit/width, log(width) and lost.
            gradients = np.array([slopes, -slopes * z * width / total, 1 - faint])
            weighted = gradients / (chances * (1 - chances) + LEAST_LOST)
            information = weighted @ gradients.T + np.eye(3)  # damped, in case the curve is flat
            step = np.linalg.solve(information, weighted @ (missing_shares - chances))
            step /= max(1, 2 * abs(step).max())
            limit += step[0] * width
            width *= np.exp(step[1])
            lost = min(max(lost + step[2], LEAST_LOST), missing_shares.mean())
        slope = float(slopes.mean() / width)
        return DetectionCurve(limit, width, lost, float(missing_shares.mean()), slope)

    def sample_offsets(self, missing_shares: Floats) -> Floats:
        """A column of how far each sample's own limit is over the usual one, from its gaps.

        Less of some samples is loaded. Centring raises their values, and their limit with them.
        """
        return (missing_shares[:, None] - self.usual_share) / self.slope

    def given_missing(self, levels: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The mean of (x - level)/noise were x missing, and 1 - its variance, at each level.

        With r = noise/sqrt(width^2 + noise^2) and h = (1 - lost) phi(z)/P(missing), these are -r h
        and r^2 h (z + h).
        """
        total = np.hypot(self.width, noise)
        steps = (levels - float(self.limit)) * (-1 / total / Z_STEP).astype(levels.dtype)
        steps += FARTHEST_Z / Z_STEP
        places = steps.astype(np.intp)
        ratios = (noise / total).astype(np.float32)
        shifts, narrowings = (table.take(places, mode="clip") for table in self._tables)
        shifts *= -ratios
        narrowings *= ratios * ratios
        return shifts, narrowings

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        """h and h (z + h)."""
        z = np.arange(-FARTHEST_Z, FARTHEST_Z, Z_STEP) + Z_STEP / 2
        hazards = (1 - self.lost) * _density(z) / (self.lost + (1 - self.lost) * special.ndtr(z))
        return hazards.astype(np.float32), (hazards * (z + hazards)).astype(np.float32)


def _density(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
