"""The families of noise laws that are fitted by their first two moments."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_between, check_choice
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

    def dispersion(self, estimated: Any) -> Any:
        """The part of an estimated dispersion that this family can have."""
        return estimated * (not self.is_white)

    def law(self, mean: float, dispersion: float) -> NoiseLaw:
        return TruncatedGamma.from_moments(
            float(mean), float(self.dispersion(dispersion)), self.quantile
        )

    def parameters(self, means: Floats, dispersions: Floats) -> dict[str, Floats]:
        """Columns for a table of stages. White noise is the limit of infinite shape and rate."""
        shapes, rates = np.full((2, len(means)), np.inf)
        skewed = self.dispersion(dispersions) > WHITE_DISPERSION
        if skewed.any():
            shapes[skewed] = fit_shapes(dispersions[skewed], self.quantile)
            rates[skewed] = np.exp(log_rates(shapes[skewed], means[skewed], self.quantile))
        return {"variance": means, "shape": shapes, "rate": rates}


WHITE, GAMMA = Family(is_white=True), Family(is_white=False)
Noise: TypeAlias = Literal["gamma", "white"] | NoiseLaw


def check_noise(noise: Noise, quantile: float) -> Family | NoiseLaw:
    """The family that a name stands for, or the known law."""
    check_between("quantile", quantile, 0, 1, closed=True)
    if not isinstance(noise, str):
        return check_law(noise)
    return Family(check_choice("noise", noise, ("gamma", "white")) == "white", float(quantile))
