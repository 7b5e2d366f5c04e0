"""What remains of a spectrum once its top eigenvalues are set aside, and the noise fitted to it."""

from dataclasses import dataclass

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.law import NoiseLaw
from spikefast.spikes.spectrum import Spectrum
from spikefast.theory.gamma import WHITE_DISPERSION, TruncatedGamma, fit_shapes, log_rates


@dataclass(frozen=True)
class Family:
    """The noise laws that a fit chooses from."""

    is_white: bool
    quantile: float

    def law(self, mean: float, dispersion: float) -> NoiseLaw:
        return TruncatedGamma.from_moments(mean, dispersion, self.quantile)

    def parameters(self, means: Floats, dispersions: Floats) -> dict[str, Floats]:
        """Columns for a table of stages. White noise is the limit of infinite shape and rate."""
        shapes, rates = np.full((2, len(means)), np.inf)
        skewed = dispersions > WHITE_DISPERSION
        if skewed.any():
            shapes[skewed] = fit_shapes(dispersions[skewed], self.quantile)
            rates[skewed] = np.exp(log_rates(shapes[skewed], means[skewed], self.quantile))
        return {"variance": means, "shape": shapes, "rate": rates}


class Bulk:
    """With k eigenvalues set aside, the rest behave as those of an (n - k) x (d - k) problem.

    Entry k of `means` and `dispersions` is the method-of-moments fit to that rest (Lemma 3.1).
    """

    def __init__(self, spectrum: Spectrum, family: Family, n: int, d: int) -> None:
        self.family, self.n, self.d = family, n, d
        self.divisor = spectrum.degrees_of_freedom
        values = spectrum.eigenvalues[: min(n, d)]
        unit = values[0] or 1.0
        scaled = values / unit
        sums = np.cumsum(np.r_[(spectrum.rest_sum or 0) / unit, scaled[::-1]])[::-1]
        rest_squares = (spectrum.rest_square_sum or 0) / unit / unit
        squares = np.cumsum(np.r_[rest_squares, scaled[::-1] ** 2])[::-1]

        removed = np.arange(len(sums))
        rows, columns = np.maximum(n - removed, 1), np.maximum(d - removed, 1)
        self.means: Floats = sums / columns * (self.divisor / rows) * unit
        # b_2/b_1^2 - 1, where b_1 = a_1 and b_2 = (a_2 - y a_1^2)/(1 + 1/n).
        concentration = squares / np.where(sums > 0, sums, 1) ** 2
        dispersions = columns * (concentration - 1 / rows) / (1 + 1 / rows) - 1
        self.dispersions: Floats = np.maximum(dispersions, 0) * (not family.is_white)

    def law(self, removed: int) -> NoiseLaw:
        return self.family.law(float(self.means[removed]), float(self.dispersions[removed]))

    def parameters(self, removed: slice) -> dict[str, Floats]:
        return self.family.parameters(self.means[removed], self.dispersions[removed])


def effective_size(spectrum: Spectrum) -> tuple[int, int]:
    """The degrees of freedom and the features, less those that are empty, repeated or constant."""
    n_empty = len(spectrum.empty_samples)
    repeats = sum(len(group) - 1 for group in spectrum.duplicated_samples)
    n = spectrum.degrees_of_freedom - repeats - max(n_empty - spectrum.centered, 0)
    return max(n, 1), max(spectrum.n_features - spectrum.n_constant_features, 1)
