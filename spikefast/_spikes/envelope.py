"""Section 3.3 of Choi and Marron, with a global envelope test for a verdict."""

from typing import Any, NamedTuple

import numpy as np

from spikefast import reference
from spikefast._matrix.transforms import Transform
from spikefast._pca.decomposition import as_spectrum
from spikefast._runtime.arrays import Floats, frozen
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed, stream_key
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes.bulk import Bulk, Family, Noise, check_noise, effective_size
from spikefast._spikes.count import count_spikes
from spikefast._spikes.envelope_result import PsiCurves, PsiEnvelope
from spikefast._theory.gamma import PAPER_QUANTILE
from spikefast._theory.law import NoiseLaw, upper_bound
from spikefast._theory.marchenko_pastur import MarchenkoPastur
from spikefast._theory.psi import Psi

# Where the upper curves are compared, as multiples of the alpha at psi's minimum.
GRID = 1 + np.linspace(0, 1, 40) ** 2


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
    transform: Transform = None,
    quantile: float = PAPER_QUANTILE,
    lower: bool = False,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> PsiEnvelope:
    """Check a noise law against the eigenvalues after the spikes.

    `n_spikes` defaults to the count of `count_spikes` at its defaults, whichever law is checked.
    `noise` is fitted if it is "gamma" or "white", and the p-value allows for that. `lower` adds the
    branch under the spectrum, for the plot; that needs dense replicates, which are far slower. The
    other keywords are those of `count_spikes`.
    """
    model = check_noise(noise, quantile)
    check_count("n_sim", n_sim, least=19, most=100_000)
    context = Context.of(rng, workers, backend)
    spectrum = as_spectrum(data, center, transform, context)
    spectrum.require_whole("the psi envelope")
    if n_spikes is None:
        n_spikes = count_spikes(spectrum, rng=context.seed, workers=workers).n_spikes
    full_n, full_d = spectrum.degrees_of_freedom, spectrum.n_features
    if isinstance(model, Family):
        full_d = effective_size(spectrum)[1]
    if check_count("n_spikes", n_spikes, least=0) > spectrum.rank - 2:
        raise ValueError(
            f"no noise is left to check: the rank is {spectrum.rank} and n_spikes is {n_spikes}"
        )

    n, d = full_n - n_spikes, full_d - n_spikes
    law = (
        Bulk(spectrum, model, (full_n, full_d)).law(n_spikes)
        if isinstance(model, Family)
        else model
    )
    if upper_bound(law) == 0:
        raise ValueError("the noise law has no positive variance")
    # Spikes pull the eigenvalues under them down, so the replicates have them too.
    spikes = Psi.of_size(law, full_n, d).inverse(spectrum.eigenvalues[:n_spikes])
    sampler = (reference if lower else context.kernels).spectrum_sampler(law, full_n, d, spikes)
    drawn = sampler(n_sim, stream_key(context.seed), context.workers)
    rests = [
        _Rest(values[n_spikes:] * (full_n / n), shift * (full_n / n), n)
        for values, shift in [(spectrum.eigenvalues, 0.0), *drawn]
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
        "center": spectrum.centered,
        "transform": transform,
        "quantile": quantile,
        "lower": lower,
        "n_sim": n_sim,
        "rng": context.seed,
        "backend": backend,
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
    """Each spectrum's psi over that of the law fitted to it, so that all are treated alike."""
    n = rests[0].n
    sums, squares = np.transpose([rest.sums(unit) for rest in rests])
    laws = family.laws(sums * unit / d, family.dispersions(sums, squares, n, d))
    ratios = []
    for rest, law in zip(rests, laws, strict=True):
        theory = Psi.of_size(law, n, d)
        alpha = theory.pole * GRID
        ratios.append(rest.psi(context, alpha) / theory(alpha))
    return np.array(ratios)


def _largest_departures(curves: Floats) -> Floats:
    """The studentized maximum deviation. Every curve is treated alike."""
    scaled = curves / abs(curves).max()
    spread = np.maximum(scaled.std(axis=0), 1e-12)
    return (abs(scaled - scaled.mean(axis=0)) / spread).max(axis=1)
