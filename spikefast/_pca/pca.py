"""`pca`: the components, from the same decomposition as their count."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from spikefast._decomposition.prepare import Prepared
from spikefast._decomposition.spectrum import Spectrum
from spikefast._matrix.covariates import Covariates
from spikefast._matrix.inputs import as_matrix
from spikefast._matrix.matrix import Matrix
from spikefast._matrix.transforms import FittedTransform, Transform
from spikefast._pca.shrinkage import Shrinkage, shrinkage
from spikefast._runtime.arrays import Floats, frozen
from spikefast._runtime.checks import check_count, check_dense_size
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.extras import require
from spikefast._runtime.streams import Seed
from spikefast._runtime.text import plural, some_of
from spikefast._spikes.count import Rule
from spikefast._spikes.result import SpikeCount
from spikefast._spikes.suspects import with_suspects
from spikefast._theory.family import Noise

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PrincipalComponents:
    """The result of `pca`. Print it for a summary.

    Attributes
    ----------
    scores : ndarray
        Samples x components, each sample on its own scale whatever its weight.
    components : ndarray
        Components x features. The rows are orthonormal, and the largest entry of each is positive.
    explained_variance, explained_variance_ratio : ndarray
        Each component's eigenvalue, and its share of the total, in the prepared data.
    count : SpikeCount
        How many components are signal, with notes on how the data were prepared.
    mean, scales : ndarray
        What each transformed feature was centred at, and then multiplied by.
    sample_names, feature_names
        Those of the input, or None.

    References
    ----------
    Benaych-Georges and Nadakuditi (2012), for reliability; Nadakuditi (2014), for denoising; Lee,
    Zou and Wright (2010), for the scores of new samples.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> result = sf.pca(data[:50])
    >>> result.denoised().shape, result.project(data[50:]).shape
    ((50, 120), (10, 2))
    """

    scores: Floats
    components: Floats
    explained_variance: Floats
    count: SpikeCount
    mean: Floats
    scales: Floats
    sample_names: Any
    feature_names: Any
    _shrinkage: Shrinkage
    _transform: FittedTransform
    _covariates: Covariates | None
    _effects: Floats  # design columns x features: what each adds to the scaled values
    _context: Context

    @property
    def n_components(self) -> int:
        """How many components were kept."""
        return len(self.components)

    @property
    def explained_variance_ratio(self) -> Floats:
        return self.explained_variance / (self.count.spectrum.total or 1.0)

    @property
    def reliability(self) -> Floats:
        """For each component, the expected squared correlation of its scores with the true ones.

        It is 0 for a component that cannot be told from noise.
        """
        return self._shrinkage.reliability

    def denoised(self) -> Floats:
        """Estimate the data without their noise, by optimal shrinkage of each component.

        Returns
        -------
        ndarray
            Samples x features, dense. It is on the scale of the logarithm, if one was taken, and
            has the features' means but not the effects of any covariates.
        """
        check_dense_size(len(self.scores), len(self.mean))
        with self._context.active():
            return self._restore(self.scores * self._shrinkage.optimal)

    def project(self, data: Any, *, covariates: Any = None, correct: bool = True) -> Floats:
        """Give new samples scores on these components.

        Parameters
        ----------
        data
            Samples x features, in the form that `pca` was given. Named features go by name.
        covariates
            The new samples' values of any covariates that `pca` was given.
        correct
            Components fit their own samples' noise, so new samples fall nearer to zero. This
            undoes that, so that old and new can be compared. Pass False for the fitted samples.

        Returns
        -------
        ndarray
            Samples x components.
        """
        with self._context.active():
            matrix, design = self._prepare(data, covariates)
            scores = matrix.times(self.components.T) - design @ (self._effects @ self.components.T)
        return scores * self._shrinkage.inflation if correct else scores

    def to_frame(self) -> "pandas.DataFrame":
        """The scores, with the samples' names and the columns PC1, PC2 and so on."""
        names = [f"PC{k + 1}" for k in range(self.n_components)]
        return require("pandas", extra="io").DataFrame(self.scores.copy(), self.sample_names, names)

    def plot(
        self,
        color: ArrayLike | None = None,
        shape: ArrayLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The first two scores, with up to two groupings: see `plot.scores`."""
        from spikefast.plot import scores

        return scores(self, color, shape, ax=ax)

    def __repr__(self) -> str:
        pairs = zip(self.explained_variance_ratio, self.reliability, strict=True)
        rows = [
            f"  PC{k}: {share:.1%} of the variance, reliability {trust:.2f}"
            for k, (share, trust) in enumerate(pairs, 1)
        ]
        lines = [
            plural(self.n_components, "principal component"),
            some_of(rows, "\n"),
            str(self.count),
        ]
        return "\n".join(filter(None, lines))

    def _restore(self, scores: Floats) -> Floats:
        """From scores back to transformed values."""
        result = scores @ (self.components / np.where(self.scales > 0, self.scales, np.inf))
        result += self.mean
        return result

    def _prepare(self, data: Any, covariates: Any) -> tuple[Matrix, Floats]:
        """New samples under the fitted transform, and their design."""
        matrix = as_matrix(data, self._context, fewest_samples=1)
        names, own = matrix.feature_names, self.feature_names
        if names is not None and own is not None and not names.equals(own):
            if not names.is_unique or len(missing := own[~own.isin(names)]):
                cause = f"{missing[0]!r} is missing" if names.is_unique else "some are repeated"
                raise ValueError(f"the new samples must have the same features, but {cause}")
            matrix = matrix.view(values=matrix.values[:, names.get_indexer(own)], feature_names=own)
        if matrix.shape[1] != len(self.mean):
            raise ValueError(
                f"the new samples must have {len(self.mean):,} features, not {matrix.shape[1]:,}"
            )
        if (covariates is None) != (self._covariates is None):
            raise ValueError("give the new samples' covariates if, and only if, pca was given some")
        design = np.ones((matrix.shape[0], int(self.count.spectrum.centered)))
        if self._covariates is not None:
            design = np.c_[design, self._covariates.apply(covariates, matrix)]
        return self._transform.apply(matrix), design


def pca(
    data: Any,
    n_components: int | None = None,
    *,
    center: bool = True,
    transform: Transform = "auto",
    covariates: Any = None,
    equalize: bool = True,
    noise: Noise = "gamma",
    rule: Literal["calibrated", "paper"] = "calibrated",
    alpha: float = 0.01,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> PrincipalComponents:
    """Find the principal components that are signal, and how far each can be trusted.

    Parameters
    ----------
    data
        A samples x features array, sparse matrix, DataFrame or AnnData.
    n_components
        How many to return. By default, as many as there are spikes, which may be none.
    center, transform, covariates, equalize, noise, rule, alpha, rng, workers, backend
        As for `count_spikes`. With `transform=None` and `equalize=False` this is plain PCA.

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
    counter = Rule(Context.of(rng, workers, backend), noise, rule, alpha)
    return fit_components(data, counter, n_components, 0, center, transform, covariates, equalize)


def fit_components(
    data: Any, counter: Rule, n_components: int | None, fewest: int, *preparation: Any
) -> PrincipalComponents:
    """With no number given, as many as the count but at least `fewest`."""
    if isinstance(data, Spectrum):
        raise TypeError("components need the matrix itself, not its Spectrum")
    with counter.context.active():
        matrix = as_matrix(data, counter.context)
        if n_components is not None:
            check_count("n_components", n_components, least=0, most=min(matrix.shape))
        prepared = counter.prepare(matrix, *preparation)
        if n_components:  # first, so that the count has the use of every step
            prepared.decomposition.components(n_components)
        count = counter.count(prepared)
        if n_components is None:
            n_components = min(max(count.n_spikes, fewest), *matrix.shape)
        return _components(prepared, count, n_components)


def _components(prepared: Prepared, count: SpikeCount, size: int) -> PrincipalComponents:
    matrix = prepared.matrix
    squares, left, right = prepared.decomposition.components(size)
    weights = matrix.weigh(np.ones((matrix.shape[0], 1)))
    mean, effects = prepared.decomposition.design_effects(matrix.shape[0] - prepared.divisor)
    return PrincipalComponents(
        scores=frozen(left * np.sqrt(squares) / weights),
        components=frozen(np.ascontiguousarray(right.T)),
        explained_variance=frozen(squares / prepared.divisor),
        count=with_suspects(count, prepared),
        mean=frozen(mean),
        scales=frozen(matrix.feature_scales),
        sample_names=matrix.sample_names,
        feature_names=matrix.feature_names,
        _shrinkage=shrinkage(count.spectrum, count.n_spikes_range[1], size),
        _transform=prepared.transform,
        _covariates=prepared.covariates,
        _effects=effects,
        _context=matrix.context,
    )
