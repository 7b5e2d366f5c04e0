"""The result of `psi_envelope`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.arrays import Floats, frozen
from spikefast._theory.law import NoiseLaw

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class PsiCurves:
    """One branch of psi: from theory, from the data, and from each replicate."""

    alpha: Floats
    theoretical: Floats
    sample: Floats
    simulated: Floats

    @classmethod
    def from_rows(cls, alpha: Floats, theoretical: Floats, curves: Floats) -> "PsiCurves":
        """The first of the curves is the data's."""
        return cls(frozen(alpha), frozen(theoretical), frozen(curves)[0], curves[1:])


@dataclass(frozen=True, eq=False, repr=False)
class PsiEnvelope:
    """How well a noise law fits the eigenvalues after the spikes. Print or plot it."""

    pvalue: float
    """Small if the law does not fit. It is at least 1/(n_sim + 1)."""
    statistic: float
    """The sample curve's largest departure, in standard deviations of the replicates."""
    upper: PsiCurves
    """For a fitted law, each replicate is refitted and rescaled from its own fit to the data's."""
    lower: PsiCurves | None
    noise: NoiseLaw
    n_spikes: int
    eigenvalues: Floats
    """Those after the spikes, rescaled to the smaller problem that they form."""
    ratio: float
    """That problem's d/n."""
    spectrum: Spectrum
    settings: dict[str, Any]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from spikefast.plot import envelope

        return envelope(self, ax=ax)

    def __repr__(self) -> str:
        verdict = "does not fit" if self.pvalue <= 0.05 else "is consistent with"
        return (
            f"The noise law {verdict} the spectrum (p = {self.pvalue:.3g}, "
            f"from {len(self.upper.simulated)} replicates)\n"
            f"  Noise: {self.noise!r}\n  Eigenvalues set aside as spikes: {self.n_spikes}"
        )
