"""`count_spikes`: how many principal components are signal."""

from typing import Any

from spikefast._data.inputs import as_dataset
from spikefast._linalg.spectrum import Spectrum
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._prepare.spectra import as_spectrum
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._spikes.artefacts import with_artefact_notes
from spikefast._spikes.driver import count_prepared, count_spectrum, prepare_for
from spikefast._spikes.options import CountOptions, RuleName
from spikefast._spikes.result import SpikeCount
from spikefast._theory.family import Noise
from spikefast._theory.gamma import PAPER_QUANTILE

LARGEST_WHOLE = 2000  # up to this order a count comes with every eigenvalue, for plots and checks


def count_spikes(
    data: Any,
    noise: Noise = "gamma",
    rule: RuleName = "calibrated",
    alpha: float = 0.01,
    center: bool = True,
    transform: TransformName = "auto",
    *,
    covariates: Any = None,
    equalize: bool = True,
    quantile: float = PAPER_QUANTILE,
    max_spikes: int | None = None,
    n_sim: int | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> SpikeCount:
    """Count the principal components that stand out from the noise.

    Parameters
    ----------
    data
        A samples x features array, sparse matrix, DataFrame or AnnData, or a `Spectrum`. It may
        also be a backed AnnData, an HDF5 or zarr array or a Dask array, which is read in parts.
    noise
        "gamma" or "white" fits that family to the features' noise variances. A law, such as
        `PointMass(1.0)`, is taken as known.
    rule
        "paper" is Choi and Marron's algorithm as printed. A strong spike hides itself from it, so
        it counts 0 on most real genes; "calibrated" mends that.
    alpha
        The level of the test: about the chance of counting one spike too many.
    center
        Whether to subtract each feature's mean.
    transform
        "log-normalize" is for gene counts, their proportions, and 0/1 peaks. "log-intensity" is
        for proteins and metabolites: it takes log2, centres each sample, and treats zero as
        missing. "log10" is log10(x + 1), for coverage. "standardize" gives each feature variance
        1, and None leaves the values as they are. "auto" chooses one of the first three, or else
        None. It can be wrong, above all on narrow tables, so the notes say what it chose.
    covariates
        Known causes of variation to remove: samples x q numbers, a DataFrame whose text columns
        are factors and whose rows are matched by name, or names of an AnnData's `obs` columns.
    equalize
        Whether to give noisy samples and noisy features less weight. Samples are weighted if their
        noise differs by more than chance. Genes and intensities are always scaled, coverage never,
        and untransformed features if that leaves independent noise under the spikes they share.
        `rule="paper"` does neither.
    quantile
        Where a fitted Gamma is cut.
    max_spikes
        A cap on the count. The default rule tests up to half of the rank in any case.
    n_sim
        Replicates for each threshold (2000). The default rule with fitted noise spends them only on
        close calls, and this is the most that one may have (4096).
    rng
        Anything that `numpy.random.default_rng` takes.
    workers
        Threads; by default as many as BLAS may use. The result does not depend on them.
    backend
        "reference" does the same in plain numpy, thousands of times more slowly.

    Returns
    -------
    SpikeCount

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.count_spikes(data).n_spikes
    2
    """
    context = Context.of(rng, workers, backend)
    options = CountOptions(context, noise, rule, alpha, quantile, max_spikes, n_sim)
    preparation = Preparation(center, transform, covariates, equalize)
    with context.active():
        if isinstance(data, Spectrum):
            return count_spectrum(as_spectrum(data, context, preparation), options)
        prepared = prepare_for(as_dataset(data, context), preparation, options)
        if prepared.decomposition.max_rank <= LARGEST_WHOLE and not prepared.data.is_stored:
            prepared.decomposition.all_eigenvalues()
        return with_artefact_notes(count_prepared(prepared, options), prepared)
