"""What remains of a spectrum once its top eigenvalues are set aside, and the noise fitted to it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.checks import check_between, check_choice
from spikefast._theory.discrete import PointMass
from spikefast._theory.gamma import (
    PAPER_QUANTILE,
    WHITE_DISPERSION,
    TruncatedGamma,
    fit_shapes,
    log_rates,
)
from spikefast._theory.law import NoiseLaw, check_law


@dataclass(frozen=True)
class Family:
    """The noise laws that a fit chooses from."""

    is_white: bool
    quantile: float = PAPER_QUANTILE

    def law(self, mean: float, dispersion: float) -> NoiseLaw:
        return TruncatedGamma.from_moments(mean, dispersion, self.quantile)

    def laws(self, means: Floats, dispersions: Floats) -> list[NoiseLaw]:
        """Many fits at once."""
        fits = zip(means, self.parameters(means, dispersions)["shape"], strict=True)
        return [
            PointMass(mean)
            if shape == np.inf
            else TruncatedGamma.from_mean(shape, mean, self.quantile)
            for mean, shape in fits
        ]

    def dispersions(self, sums: Floats, squares: Floats, n: Ints | int, d: Ints | int) -> Floats:
        """b_2/b_1^2 - 1 from the sums of n x d spectra and of their squares (Lemma 3.1).

        b_1 = a_1 and b_2 = (a_2 - y a_1^2)/(1 + 1/n), where a_r = sum(l^r)/d.
        """
        concentration = squares / np.where(sums > 0, sums, 1) ** 2
        return np.maximum(d * (concentration - 1 / n) / (1 + 1 / n) - 1, 0) * (not self.is_white)

    def parameters(self, means: Floats, dispersions: Floats) -> dict[str, Floats]:
        """Columns for a table of stages. White noise is the limit of infinite shape and rate."""
        shapes, rates = np.full((2, len(means)), np.inf)
        skewed = dispersions > WHITE_DISPERSION
        if skewed.any():
            shapes[skewed] = fit_shapes(dispersions[skewed], self.quantile)
            rates[skewed] = np.exp(log_rates(shapes[skewed], means[skewed], self.quantile))
        return {"variance": means, "shape": shapes, "rate": rates}


Noise: TypeAlias = Literal["gamma", "white"] | NoiseLaw


def check_noise(noise: Noise, quantile: float) -> Family | NoiseLaw:
    """The family that a name stands for, or the known law."""
    check_between("quantile", quantile, 0, 1, closed=True)
    if not isinstance(noise, str):
        return check_law(noise)
    return Family(check_choice("noise", noise, ("gamma", "white")) == "white", float(quantile))


class Bulk:
    """With k eigenvalues set aside, the rest behave as those of an (n - k) x (d - k) problem.

    Entry k of `means` and `dispersions` is the method-of-moments fit to that rest (Lemma 3.1).
    """

    def __init__(
        self, spectrum: Spectrum, family: Family, size: tuple[int, int] | None = None
    ) -> None:
        n, d = size or (spectrum.degrees_of_freedom, spectrum.n_features)
        self.family, self.n, self.d = family, n, d
        values = spectrum.eigenvalues[: min(n, d)]
        unit = values[0] or 1.0
        scaled = values / unit
        sums = np.cumsum(np.r_[(spectrum.rest_sum or 0) / unit, scaled[::-1]])[::-1]
        rest_squares = (spectrum.rest_square_sum or 0) / unit / unit
        squares = np.cumsum(np.r_[rest_squares, scaled[::-1] ** 2])[::-1]

        removed = np.arange(len(sums))
        rows, columns = np.maximum(n - removed, 1), np.maximum(d - removed, 1)
        self.means: Floats = sums / columns * (spectrum.degrees_of_freedom / rows) * unit
        self.dispersions = family.dispersions(sums, squares, rows, columns)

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
