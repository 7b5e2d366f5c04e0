"""What the rival methods share: one view of a spectrum, and one way out to a result."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes.result import SpikeCount, stage_table
from spikefast._theory.family import GAMMA
from spikefast._theory.law import NoiseLaw


class Rival:
    """A method at work on the n x d problem that a spectrum comes to, with its eigenvalues."""

    def __init__(self, method: str, spectrum: Spectrum, **settings: Any) -> None:
        self.method, self.spectrum, self.settings = method, spectrum, spectrum.settings | settings
        (self.n, self.d), self.scale = spectrum.size, float(spectrum.bulk().scale)
        self.values = spectrum.eigenvalues[: min(spectrum.size)] * self.scale

    def require(self, n_eigenvalues: int) -> None:
        if self.spectrum.rank == 0:  # constant data have no spikes by any method
            self.n, self.d = self.spectrum.degrees_of_freedom, self.spectrum.n_features
            self.values = self.spectrum.eigenvalues
        if len(self.values) < n_eigenvalues:
            raise ValueError(
                f"{self.method} needs at least {n_eigenvalues} eigenvalues, not {len(self.values)}"
            )

    @may_underflow
    def result(
        self,
        count: int,
        thresholds: ArrayLike,
        noise: NoiseLaw | None = None,
        *,
        at_limit: bool = False,
        **columns: ArrayLike,
    ) -> SpikeCount:
        """A single threshold is shown up to the first eigenvalue under it.

        A method with no noise model of its own gets the Gamma fitted after its spikes.
        """
        shown = self.spectrum.eigenvalues[
            : np.size(thresholds) if np.ndim(thresholds) else count + 1
        ]
        stages = stage_table(shown, np.divide(thresholds, self.scale), **columns)
        noise = noise or GAMMA.law(*self.spectrum.bulk(count).moments)
        return SpikeCount(count, noise, stages, at_limit, self.spectrum, self.method, self.settings)

    def count_over(self, threshold: float, noise: NoiseLaw | None = None) -> SpikeCount:
        count = int(np.count_nonzero(self.values > threshold))
        return self.result(count, threshold, noise, at_limit=count == len(self.values))
