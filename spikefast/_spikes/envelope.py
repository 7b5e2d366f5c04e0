"""Section 3.3 of Choi and Marron, with a global envelope test for a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from spikefast._linalg.spectrum import Spectrum, noise_dispersion
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.arrays import Floats, frozen
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes.driver import count_spectrum
from spikefast._spikes.options import CountOptions
from spikefast._theory.family import Family, Noise, check_noise
from spikefast._theory.gamma import PAPER_QUANTILE
from spikefast._theory.law import NoiseLaw, upper_bound
from spikefast._theory.marchenko_pastur import MarchenkoPastur
from spikefast._theory.psi import Psi

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Where the upper curves are compared, as multiples of the alpha at psi's minimum.
GRID = 1 + np.linspace(0, 1, 40) ** 2
N_LAWS = 10  # fitted laws that are worked out. The rest are then right to 2% of their scatter.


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
    """How well a noise law fits the eigenvalues after the spikes. Print or plot it.

    Attributes
    ----------
    lower
        The branch under the spectrum, if it was asked for.
    noise
        The law that was checked.
    n_spikes
        How many eigenvalues were set aside.
    spectrum
        The eigenvalues of the data.
    settings
        Keywords that repeat the call.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.psi_envelope(data, n_sim=19).upper.simulated.shape
    (19, 40)
    """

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
        """The data's curve among the simulated ones: see `plot.envelope`."""
        from spikefast.plot import envelope

        return envelope(self, ax=ax)

    def __repr__(self) -> str:
        verdict = "does not fit" if self.pvalue <= 0.05 else "is consistent with"
        return (
            f"The noise law {verdict} the spectrum (p = {self.pvalue:.3g}, "
            f"from {len(self.upper.simulated)} replicates)\n"
            f"  Noise: {self.noise!r}\n  Eigenvalues set aside as spikes: {self.n_spikes}"
        )


class _Rest(NamedTuple):
    """A spectrum after its spikes: `values` padded with zeros to n, and then all n shifted."""

    values: Floats
    shift: float
    n: int

    def psi(self, context: Context, alpha: Floats, upper: bool = True) -> Floats:
        return context.kernels.sample_psi(self.values, self.n, alpha, upper) + self.shift

    def sums(self, unit: float) -> tuple[float, float]:
        shifted, shift = (self.values + self.shift) / unit, self.shift / unit
        n_zeros = self.n - len(shifted)
        return shifted.sum() + n_zeros * shift, np.square(shifted).sum() + n_zeros * shift**2


@may_underflow
def psi_envelope(
    data: Any,
    n_spikes: int | None = None,
    noise: Noise = "gamma",
    center: bool = True,
    n_sim: int = 100,
    *,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    quantile: float = PAPER_QUANTILE,
    lower: bool = False,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> PsiEnvelope:
    """Check a noise law against the eigenvalues after the spikes.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    n_spikes
        How many eigenvalues to set aside. By default, the count of `count_spikes` at its defaults,
        whichever law is checked.
    noise
        A law, or "gamma" or "white" to have one fitted. The p-value allows for the fit.
    center, transform, covariates, equalize, quantile, rng, workers, backend
        As for `count_spikes`.
    n_sim
        How many spectra to simulate: at least 19.
    lower
        Whether to add the branch under the spectrum, for the plot. That needs dense replicates,
        which are far slower.

    Returns
    -------
    PsiEnvelope
        Its `pvalue` is small if the law does not fit.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.psi_envelope(data, noise=sf.PointMass(2.0), n_sim=19).pvalue
    0.05
    """
    model = check_noise(noise, quantile)
    check_count("n_sim", n_sim, least=19, most=100_000)
    context = Context.of(rng, workers, backend)
    spectrum = as_spectrum(data, context, Preparation(center, transform, covariates, equalize))
    spectrum.require_whole("the psi envelope")
    if n_spikes is None:
        n_spikes = count_spectrum(spectrum, CountOptions(context)).n_spikes
    if check_count("n_spikes", n_spikes, least=0) > spectrum.rank - 2:
        raise ValueError(
            f"no noise is left to check: the rank is {spectrum.rank} and n_spikes is {n_spikes}"
        )

    bulk, whole = spectrum.bulk(n_spikes), spectrum.bulk()
    n, d, full_n = int(bulk.n), int(bulk.d), int(whole.n)
    law = model.law(*bulk.moments) if isinstance(model, Family) else model
    observed = spectrum.eigenvalues[:full_n] * whole.scale
    if upper_bound(law) == 0:
        raise ValueError("the noise law has no positive variance")
    # Spikes pull the eigenvalues under them down, so the replicates have them too.
    spikes = Psi.of_size(law, full_n, d).inverse(observed[:n_spikes])
    sampler = context.kernels.spectrum_sampler(law, full_n, d, spikes, lower)
    drawn = sampler(n_sim, context.key(), context.workers)
    rests = [
        _Rest(values[n_spikes:] * (full_n / n), shift * (full_n / n), n)
        for values, shift in [(observed, 0.0), *drawn]
    ]

    theory = Psi.of_size(law, n, d)
    alpha = theory.pole * GRID
    theoretical = theory(alpha)
    if isinstance(model, Family):
        curves = theoretical * _ratios_to_own_fits(rests, model, d, theory.edge, context)
    else:
        curves = np.array([rest.psi(context, alpha) for rest in rests])
    statistics = _largest_departures(curves)
    settings = {
        "n_spikes": n_spikes,
        "noise": noise,
        **spectrum.settings,
        "quantile": quantile,
        "lower": lower,
        "n_sim": n_sim,
        **context.settings,
    }
    return PsiEnvelope(
        pvalue=float(np.mean(statistics >= statistics[0])),
        statistic=float(statistics[0]),
        upper=PsiCurves.from_rows(alpha, theoretical, curves),
        lower=_lower_curves(rests, law, d / n, theory.pole, context) if lower else None,
        noise=law,
        n_spikes=n_spikes,
        eigenvalues=frozen(rests[0].values),
        ratio=d / n,
        spectrum=spectrum,
        settings=settings,
    )


def psi_envelopes(data: Any, removed: Sequence[int], **options: Any) -> list[PsiEnvelope]:
    """One for each number of eigenvalues removed, from one decomposition."""
    first = psi_envelope(data, removed[0], **options)
    return [first, *(psi_envelope(first.spectrum, k, **options) for k in removed[1:])]


def _lower_curves(
    rests: list[_Rest], law: NoiseLaw, ratio: float, span: float, context: Context
) -> PsiCurves:
    limit = MarchenkoPastur(law, ratio)
    alpha = limit.branches[0][1] - span * (GRID[::-1] - 1)
    alpha = alpha[alpha != 0]
    curves = np.array([rest.psi(context, alpha, upper=False) for rest in rests])
    return PsiCurves.from_rows(alpha, limit.psi(alpha), curves)


def _ratios_to_own_fits(
    rests: list[_Rest], family: Family, d: int, unit: float, context: Context
) -> Floats:
    """Each spectrum's psi over that of the law fitted to it, so that all are treated alike.

    In units of its mean, a fitted law's psi is smooth in the root of its dispersion. So it is
    worked out for a few laws, and interpolated.
    """
    n = rests[0].n
    sums, squares = np.transpose([rest.sums(unit) for rest in rests])
    roots = np.log1p(noise_dispersion(sums, squares, n, d)) ** 0.5
    low, span = roots.min(), np.ptp(roots)
    nodes, known = chebyshev.chebpts1(N_LAWS), []
    for root in low + span * (nodes + 1) / 2:
        theory = Psi.of_size(family.law(1.0, float(np.expm1(root**2))), n, d)
        known.append(np.r_[theory.pole, theory(theory.pole * GRID)])
    fit = chebyshev.chebfit(nodes, np.log(known), N_LAWS - 1)
    own = np.exp(chebyshev.chebval(2 * (roots - low) / (span or 1) - 1, fit)) * (sums * unit / d)
    curves = [rest.psi(context, pole * GRID) for rest, pole in zip(rests, own[0], strict=True)]
    return np.array(curves) / own[1:].T


def _largest_departures(curves: Floats) -> Floats:
    """The studentized maximum deviation. Every curve is treated alike."""
    scaled = curves / abs(curves).max()
    spread = np.maximum(scaled.std(axis=0), 1e-12)
    return (abs(scaled - scaled.mean(axis=0)) / spread).max(axis=1)
