"""The result of a count."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.arrays import Floats, Records, frozen, records
from spikefast._runtime.text import plural, some_of
from spikefast._theory.law import NoiseLaw
from spikefast._theory.psi import population_spikes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW = 12  # eigenvalues
BORDERLINE = 2.0  # a p-value within this factor of alpha


def stage_table(eigenvalues: Floats, threshold: ArrayLike, **columns: ArrayLike) -> Records:
    """A record array with a row for each eigenvalue tested; `pandas.DataFrame` takes it."""
    size = len(eigenvalues)
    named = {"stage": np.arange(1, size + 1), "eigenvalue": eigenvalues, "threshold": threshold}
    return records(
        {name: np.broadcast_to(values, size) for name, values in (named | columns).items()}
    )


@dataclass(frozen=True, eq=False, repr=False)
class SpikeCount:
    """How many principal components are signal. Print it for a summary.

    Attributes
    ----------
    spectrum
        The eigenvalues, and what was noticed in the matrix.
    method
        The name of the method that counted.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> result = sf.count_spikes(data)
    >>> result.n_spikes, result.n_spikes_range
    (2, (2, 2))
    """

    n_spikes: int
    """The count."""
    noise: NoiseLaw
    """The law that was given, or the one fitted to the eigenvalues after the spikes."""
    stages: Records
    """A record for each eigenvalue tested. Its stage rejects if it is over the threshold."""
    at_limit: bool
    """Whether the count is the largest that could be tested, so that there may be more."""
    spectrum: Spectrum
    method: str = "Choi-Marron"
    settings: dict[str, Any] = field(default_factory=dict)
    """Keywords that repeat the call, as in `count_spikes(data, **result.settings)`."""
    alternatives: tuple[int, ...] = ()
    """Counts that a small change in the data could give."""
    remarks: tuple[str, ...] = ()
    """How the spikes were counted, and what their own vectors suggest."""

    @property
    def n_spikes_range(self) -> tuple[int, int]:
        """The lowest and the highest count that the data cannot tell from this one.

        Use the high end for a graph of neighbours, and the low end for testing.
        """
        counts = self.n_spikes, *self.alternatives
        return min(counts), max(counts)

    def _standing(self, k: int) -> str:
        """What summaries and plots call the component at position k."""
        if k < self.n_spikes:
            return "signal"
        return "uncertain" if k < self.n_spikes_range[1] else "noise"

    @cached_property
    def population_spikes(self) -> Floats:
        """The spikes' variances without the upward bias that noise gives them: psi inverted."""
        bulk = self.spectrum.bulk()
        sample_spikes = self.eigenvalues[: self.n_spikes] * bulk.scale
        n_noise_features = max(bulk.d - self.n_spikes, 0)
        return frozen(population_spikes(self.noise, bulk.n, n_noise_features, sample_spikes))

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
        return self.spectrum.diagnostics.empty_samples

    @property
    def duplicated_samples(self) -> tuple[tuple[Any, ...], ...]:
        """Groups of identical samples, by name or else by position."""
        return self.spectrum.diagnostics.duplicated_samples

    @property
    def sample_noise(self) -> Floats | None:
        """Each sample's noise, as a standard deviation over the median sample's.

        It is None for a `Spectrum` that was built from eigenvalues alone.
        """
        return self.spectrum.diagnostics.sample_noise

    @property
    def noisy_samples(self) -> tuple[Any, ...]:
        """The samples with twice the median's noise variance or more, the noisiest first."""
        return self.spectrum.diagnostics.noisy_samples

    @property
    def explained_variance_ratio(self) -> float:
        """The share of the total variance that the spikes hold."""
        total = self.spectrum.total
        return float(self.eigenvalues[: self.n_spikes].sum() / total) if total else 0.0

    @property
    def borderline(self) -> bool:
        """Whether halving or doubling alpha would turn a stage that decides the count."""
        return len(self._close_calls()) > 0

    def _close_calls(self) -> Records:
        if "pvalue" not in (self.stages.dtype.names or ()):
            return self.stages[:0].view(np.recarray)
        deciding = self.stages[max(self.n_spikes - 1, 0) :]
        relative = deciding["pvalue"] / self.settings["alpha"]
        return deciding[(relative > 1 / BORDERLINE) & (relative < BORDERLINE)].view(np.recarray)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was done to the data and what to beware of, as in the summary."""
        spectrum = self.spectrum
        low, high = self.n_spikes_range
        lines = [*spectrum.notes, *self.remarks]
        if low < high:
            lines.append(f"The data cannot tell counts from {low} to {high} apart.")
        if self.borderline:
            calls = [f"{row.stage} (p = {row.pvalue:.2g})" for row in self._close_calls()]
            lines.append(f"Borderline: it is a close call at component {some_of(calls)}.")
        if self.at_limit:
            lines.append("The search reached its limit: there may be more spikes.")
        if 0 < spectrum.rank < FEW and not spectrum.has_no_noise:
            lines.append(
                "With so few samples or features, only the first components can be tested."
            )
        if spectrum.rank_deficit and spectrum.has_no_noise:
            lines.append(
                f"The rank is only {spectrum.rank}, so the data were taken to have no noise. If "
                "they are residuals instead, pass the data from before, with covariates=."
            )
        elif spectrum.rank_deficit > 1:
            lines.append(
                f"The rank is {spectrum.rank}, or {spectrum.rank_deficit} short of full. The data "
                "were taken to be residuals, or to repeat themselves. If they instead have no "
                "noise, the count is the rank."
            )
        if self.empty_samples:
            lines.append(f"Empty samples, which can make a spike: {some_of(self.empty_samples)}.")
        if self.duplicated_samples:
            groups = [some_of(group, " = ") for group in self.duplicated_samples]
            lines.append(f"Duplicated samples, which can make a spike: {some_of(groups)}.")
        return tuple(lines)

    def __repr__(self) -> str:
        count, spectrum = self.n_spikes, self.spectrum
        size = f"{spectrum.n_samples:,} samples x {spectrum.n_features:,} features"
        lines = [f"{plural(count, 'spike')} in {size}"]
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
        return "\n  ".join([*lines, *self.notes])
