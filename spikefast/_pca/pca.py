"""`pca`: the components, from the same decomposition as their count."""

from dataclasses import replace
from typing import Any

import numpy as np

from spikefast._data.inputs import as_dataset
from spikefast._linalg.spectrum import Spectrum
from spikefast._pca.confounding import covariate_share, uneven_note
from spikefast._pca.model import LinearModel
from spikefast._pca.result import PrincipalComponents
from spikefast._pca.shrinkage import shrinkage
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation, Prepared
from spikefast._runtime.arrays import frozen
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._spikes.artefacts import with_artefact_notes
from spikefast._spikes.driver import count_prepared, prepare_for
from spikefast._spikes.options import CountOptions, RuleName
from spikefast._spikes.result import SpikeCount
from spikefast._theory.family import Noise
from spikefast._theory.gamma import PAPER_QUANTILE


def pca(
    data: Any,
    n_components: int | None = None,
    *,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    noise: Noise = "gamma",
    rule: RuleName = "calibrated",
    alpha: float = 0.01,
    quantile: float = PAPER_QUANTILE,
    max_spikes: int | None = None,
    n_sim: int | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> PrincipalComponents:
    """Find the principal components that are signal, and how far each can be trusted.

    Parameters
    ----------
    data
        A samples x features array, sparse matrix, DataFrame or AnnData. Dense data in memory may
        hold NaN for missing values.
    n_components
        How many to return. By default, as many as there are spikes, which may be none.
    center, transform, covariates, equalize
        As for `count_spikes`. With `transform=None` and `equalize=False` this is plain PCA.
    noise, rule, alpha, quantile, max_spikes, n_sim, rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    PrincipalComponents

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Benaych-Georges and Nadakuditi (2012), for reliability; Nadakuditi (2014), for denoising; Lee,
    Zou and Wright (2010), for the scores of new samples.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.pca(data).scores.shape
    (60, 2)
    """
    context = Context.of(rng, workers, backend)
    options = CountOptions(context, noise, rule, alpha, quantile, max_spikes, n_sim)
    preparation = Preparation(center, transform, covariates, equalize)
    return fit_components(data, preparation, options, n_components)


def fit_components(
    data: Any,
    preparation: Preparation,
    options: CountOptions,
    n_components: int | None,
    fewest: int = 0,
) -> PrincipalComponents:
    """With no number given, as many components as there are spikes, but at least `fewest`."""
    if isinstance(data, Spectrum):
        raise TypeError("components need the matrix itself, not its Spectrum")
    with options.context.active():
        dataset = as_dataset(data, options.context)
        if n_components is not None:
            check_count("n_components", n_components, least=0, most=min(dataset.shape))
        prepared = prepare_for(dataset, preparation, options)
        if n_components:  # first, so that the count has the use of every Lanczos step
            prepared.decomposition.components(n_components)
        count = count_prepared(prepared, options, is_aside=bool(n_components))
        if n_components is None and count.n_spikes < fewest:
            n_components = min(fewest, *dataset.shape)
        return _result(prepared, count, n_components)


def _result(prepared: Prepared, count: SpikeCount, n_components: int | None) -> PrincipalComponents:
    operator = prepared.operator
    size = count.n_spikes if n_components is None else n_components
    # The covariates' share is found from every spike, so that it does not hang on `size`.
    n_found = size if prepared.covariates is None else max(size, count.n_spikes)
    found = prepared.decomposition.components(n_found)
    squares = found.squares[:size]
    # A = U diag(s) V', so U diag(s) holds the scores of the weighted samples.
    scores = found.left[:, :size] * np.sqrt(squares) / operator.design.weights[:, None]
    count = with_artefact_notes(count, prepared)
    share = None
    if prepared.covariates is not None:
        inflation = shrinkage(count.spectrum, count.n_spikes_range[1], n_found).inflation
        share = covariate_share(
            operator,
            prepared.covariates,
            prepared.covariate_effects,
            found.squares,
            found.right,
            inflation,
        )
        share = share._replace(slopes=share.slopes[:, :size])
        shared = share.of(prepared.covariates.columns)
        scores += shared
        if note := uneven_note(scores[:, : count.n_spikes], shared[:, : count.n_spikes]):
            count = replace(count, remarks=(*count.remarks, note))
    components = frozen(np.ascontiguousarray(found.right[:, :size].T))
    variances = frozen(squares / prepared.degrees_of_freedom)
    model = LinearModel.fit(prepared, components, share, variances, count.spectrum.total)
    shrunk = shrinkage(count.spectrum, count.n_spikes_range[1], size)
    return PrincipalComponents(
        scores=frozen(scores),
        components=model.components,
        explained_variance=variances,
        count=count,
        mean=frozen(model.mean),
        scales=frozen(model.scales),
        sample_names=prepared.data.sample_names,
        feature_names=prepared.data.feature_names,
        settings={"n_components": n_components, **count.settings},
        _shrinkage=shrunk,
        _model=model,
        _filled=model.filled_values(prepared, shrunk.optimal),
    )
