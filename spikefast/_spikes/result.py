"""The result of a count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.arrays import Floats, frozen
from spikefast._spikes.stages import Stages, Verdict
from spikefast._theory.law import NoiseLaw
from spikefast._theory.psi import population_spikes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW = 12  # eigenvalues
BORDERLINE = 2.0  # a p-value within this factor of alpha


@dataclass(frozen=True, eq=False, repr=False)
class SpikeCount:
    """How many principal components are signal. Print it for a summary."""

    n_spikes: int
    """The count."""
    noise: NoiseLaw
    """The law that was given, or the one fitted to the eigenvalues after the spikes."""
    stages: Stages
    """A record for each eigenvalue tested. Its stage rejects if it is over the threshold."""
    at_limit: bool
    """Whether the count is the largest that could be tested, so that there may be more."""
    spectrum: Spectrum
    method: str
    settings: dict[str, Any]
    """Keywords that repeat the call, as in `count_spikes(data, **result.settings)`."""
    n_noisy_features: int
    """The features that the noise law describes: not the spikes, nor any that were left out."""

    @classmethod
    def from_verdict(
        cls, method: str, verdict: Verdict, spectrum: Spectrum, settings: dict[str, Any]
    ) -> "SpikeCount":
        count, stages, noise, at_limit, n_features = verdict
        n_noisy = (n_features or spectrum.n_features) - count
        return cls(count, noise, stages, at_limit, spectrum, method, settings, n_noisy)

    @cached_property
    def population_spikes(self) -> Floats:
        """The spikes' variances without the upward bias that noise gives them: psi inverted."""
        n, sample = self.spectrum.degrees_of_freedom, self.eigenvalues[: self.n_spikes]
        return frozen(population_spikes(self.noise, n, self.n_noisy_features, sample))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The scree plot, with each stage's threshold."""
        from spikefast.plot import scree

        return scree(self, ax=ax)

    @property
    def eigenvalues(self) -> Floats:
        """The sample eigenvalues, largest first."""
        return self.spectrum.eigenvalues

    @property
    def empty_samples(self) -> tuple[Any, ...]:
        """The samples that are all zeros, by name or else by position."""
        return self.spectrum.empty_samples

    @property
    def duplicated_samples(self) -> tuple[tuple[Any, ...], ...]:
        """Groups of identical samples, by name or else by position."""
        return self.spectrum.duplicated_samples

    @property
    def explained_variance_ratio(self) -> float:
        """The share of the total variance that the spikes hold."""
        total = self.eigenvalues.sum() + (self.spectrum.rest_sum or 0)
        return float(self.eigenvalues[: self.n_spikes].sum() / total) if total else 0.0

    @property
    def borderline(self) -> bool:
        """Whether halving or doubling alpha would turn a stage that decides the count."""
        return len(self._close_calls()) > 0

    def _close_calls(self) -> Stages:
        if "pvalue" not in (self.stages.dtype.names or ()):
            return self.stages[:0].view(np.recarray)
        deciding = self.stages[max(self.n_spikes - 1, 0) :]
        relative = deciding["pvalue"] / self.settings["alpha"]
        return deciding[(relative > 1 / BORDERLINE) & (relative < BORDERLINE)].view(np.recarray)

    def __repr__(self) -> str:
        count, spectrum = self.n_spikes, self.spectrum
        lines = [
            f"{count} spike{'s' * (count != 1)} "
            f"in {spectrum.n_samples:,} samples x {spectrum.n_features:,} features"
        ]
        if count == 0:
            lines.append("No principal component stands out from the noise.")
        elif count == spectrum.rank and not self.stages.threshold.any():
            lines.append("That is the matrix's rank. It has no noise, so nothing was tested.")
        else:
            subject = "component stands" if count == 1 else f"{count} components stand"
            lines.append(
                f"The first {subject} out from the noise, "
                f"with {self.explained_variance_ratio:.1%} of the variance."
            )
        lines.append(f"Noise: {self.noise!r}")
        shown = [
            f"{key}={self.settings[key]!r}" for key in ("rule", "alpha") if key in self.settings
        ]
        lines.append(f"Method: {', '.join([self.method, *shown])}")
        return "\n  ".join(lines + self._warnings())

    def _warnings(self) -> list[str]:
        lines = []
        if self.borderline:
            calls = [f"{row.stage} (p = {row.pvalue:.2g})" for row in self._close_calls()]
            lines.append(f"Borderline: it is a close call at component {_some(calls)}.")
        if self.at_limit:
            lines.append("The search reached its limit: there may be more spikes.")
        elif 0 < self.spectrum.rank < FEW:
            lines.append(
                "With so few samples or features, only the first components can be tested."
            )
        if self.empty_samples:
            lines.append(f"Empty samples, which can make a spike: {_some(self.empty_samples)}.")
        if self.duplicated_samples:
            groups = [_some(group, " = ") for group in self.duplicated_samples]
            lines.append(f"Duplicated samples, which can make a spike: {_some(groups)}.")
        return lines


def _some(items: Sequence[Any], separator: str = ", ", most: int = 10) -> str:
    shown = separator.join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
