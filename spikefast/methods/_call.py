"""What the rival methods share: one way in from the data, and one way out to a result."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._matrix.transforms import Transform
from spikefast._pca.decomposition import as_spectrum
from spikefast._runtime.context import Context
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes.bulk import Bulk, Family
from spikefast._spikes.result import SpikeCount
from spikefast._spikes.stages import Verdict, stage_table
from spikefast._theory.law import NoiseLaw


class Call:
    """One call of a method, with its spectrum and settings."""

    def __init__(
        self,
        method: str,
        data: Any,
        center: bool,
        transform: Transform,
        context: Context,
        **settings: Any,
    ) -> None:
        self.method = method
        self.spectrum = as_spectrum(data, center, transform, context)
        self.settings = {"center": self.spectrum.centered, "transform": transform, **settings}
        self.values = self.spectrum.eigenvalues
        self.n, self.d = self.spectrum.degrees_of_freedom, self.spectrum.n_features

    def require(self, n_eigenvalues: int) -> None:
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
        n_stages = np.size(thresholds) if np.ndim(thresholds) else count + 1
        stages = stage_table(self.values[:n_stages], thresholds, **columns)
        noise = noise or Bulk(self.spectrum, Family(is_white=False)).law(count)
        verdict = Verdict(count, stages, noise, at_limit)
        return SpikeCount.from_verdict(self.method, verdict, self.spectrum, self.settings)

    def count_over(self, threshold: float, noise: NoiseLaw | None = None) -> SpikeCount:
        count = int(np.count_nonzero(self.values > threshold))
        return self.result(count, threshold, noise, at_limit=count == len(self.values))
