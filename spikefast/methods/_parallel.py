"""Deterministic parallel analysis (Dobriban and Owen)."""

from typing import Any

from spikefast._data.inputs import as_dataset
from spikefast._linalg.spectrum import Spectrum
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation, Prepared, prepare
from spikefast._prepare.spectra import Spectra
from spikefast._runtime.context import Context
from spikefast._spikes.result import SpikeCount
from spikefast._theory.discrete import Discrete, PointMass
from spikefast._theory.psi import Psi
from spikefast.methods._rival import Rival

NEEDS_THE_MATRIX = "parallel analysis needs the matrix itself, for its features' variances"


def parallel_analysis(
    data: Any,
    *,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
) -> SpikeCount:
    """Count the eigenvalues over the edge of noise with the features' own variances.

    Parameters
    ----------
    data
        A samples x features matrix. A `Spectrum` is not enough.
    center, transform, covariates, equalize
        As for `count_spikes`.

    Returns
    -------
    SpikeCount
        Its `noise` holds the features' variances.

    References
    ----------
    Dobriban and Owen, for deterministic parallel analysis.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.parallel_analysis(data).n_spikes
    2
    """
    if isinstance(data, Spectrum):
        raise TypeError(NEEDS_THE_MATRIX)
    context = Context.of()
    preparation = Preparation(center, transform, covariates, equalize)
    with context.active():
        return count_over_own_edge(prepare(as_dataset(data, context), preparation))


def count_over_own_edge(prepared: Prepared) -> SpikeCount:
    rival = Rival("Parallel analysis", Spectra(prepared).whole())
    if rival.spectrum.rank == 0:
        return rival.count_over(0.0, PointMass(0.0))
    squares = prepared.operator.feature_squares[~prepared.operator.is_zero]
    law = Discrete(squares * (rival.scale / prepared.degrees_of_freedom))
    return rival.count_over(Psi.of_size(law, rival.n, rival.d).edge, law)
