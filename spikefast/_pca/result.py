"""The result of `pca`."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._pca.alignment import align
from spikefast._pca.associations import association_table, read_variables
from spikefast._pca.model import LinearModel
from spikefast._pca.shrinkage import Shrinkage
from spikefast._pca.top_features import top_feature_table
from spikefast._runtime.arrays import Floats, Ints, Mask, Records
from spikefast._runtime.checks import check_count, check_dense_size
from spikefast._runtime.extras import require
from spikefast._runtime.text import plural, some_of
from spikefast._spikes.result import SpikeCount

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
    settings : dict
        Keywords that repeat the call: `pca(data, **result.settings)`.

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
    settings: dict[str, Any]
    _shrinkage: Shrinkage
    _model: LinearModel
    _filled: tuple[Mask, Floats] | None = None
    """If values were missing: which ones were observed, and estimates for the others."""

    @property
    def n_components(self) -> int:
        """How many components were kept."""
        return len(self.components)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was done to the data and what to beware of, as in the summary."""
        return self.count.notes

    @property
    def explained_variance_ratio(self) -> Floats:
        return self.explained_variance / (self.count.spectrum.total or 1.0)

    @property
    def reliability(self) -> Floats:
        """For each component, the expected squared correlation of its scores with the true ones.

        It is 0 for noise: a component past the high end of `count.n_spikes_range`. One that is
        past the count but within that range is uncertain, and has the reliability that it would
        have as signal.
        """
        return self._shrinkage.reliability

    def denoised(self) -> Floats:
        """Estimate the data without their noise, by optimal shrinkage of each component.

        Returns
        -------
        ndarray
            Samples x features, dense. It is on the scale of the logarithm, if one was taken, and
            has the features' means but not the effects of any covariates. A missing value gets its
            expectation, which also draws on components that are too weak to count.
        """
        check_dense_size(len(self.scores), len(self.mean))
        with self._model.context.active():
            result = self._model.reconstruct(self.scores * self._shrinkage.optimal)
        if self._filled is not None:
            is_seen, estimates = self._filled
            np.copyto(result, estimates, where=~is_seen)
        return result

    def aligned(self) -> Floats:
        """Give scores in which each cell type's batches lie on one another.

        The batches are the factors among the covariates. `scores` allow only for what a batch does
        to all samples alike, and this allows for what it does to each type. It is not linear, so
        use it for maps and clusters, and never for testing.

        Returns
        -------
        ndarray
            Samples x components.
        """
        if not self._batches:
            raise ValueError(
                "there are no batches to align: pass pca a covariate that is text or categories, "
                "with two or more levels"
            )
        with self._model.context.active():
            return align(self.scores, self._batches, self._model.context)

    def project(self, data: Any, *, covariates: Any = None, correct: bool = True) -> Floats:
        """Give new samples scores on these components.

        Parameters
        ----------
        data
            Samples x features, in the form that `pca` was given. Named features go by name.
            A sample with missing values is scored from those that it has.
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
        inflation = self._shrinkage.inflation if correct else 1.0
        with self._model.context.active():
            return self._model.scores(data, covariates, inflation)

    def associations(self, samples: Any) -> Records:
        """Measure how much of each component each known variable explains.

        Parameters
        ----------
        samples
            A DataFrame such as `adata.obs`, a Series, an array or a list, with a row for each
            sample. Named rows go by name. Text and categories are factors. Numbers, booleans and
            dates are fitted by a line. Each variable uses the samples that have a value.

        Returns
        -------
        recarray
            A row for each `component` (from 1) and `variable`. `r2` is the share of the scores'
            variance that the variable explains on its own. `pvalue` is from the test of Pearson's
            correlation or from one-way ANOVA, and is not adjusted for the number of tests.

        Warns
        -----
        UserWarning
            If a column is left out because it cannot be tested, as with a constant or an id.

        See Also
        --------
        spikefast.plot.associations : The heatmap of this table.

        Examples
        --------
        >>> import spikefast as sf
        >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, fold_change=20, rng=0)
        >>> table = sf.pca(counts, 2).associations(truth.astype(str))
        >>> print(table.component, table.r2 > 0.9)
        [1 2] [ True False]
        """
        variables, note = read_variables(samples, len(self.scores), self.sample_names)
        if note:
            warnings.warn(note, stacklevel=2)
        return association_table(self.scores, variables)

    def top_features(self, n: int = 20) -> Records:
        """List the features that each component moves most.

        Parameters
        ----------
        n
            How many for each component. With fewer features than that, all are listed, except
            those that the analysis left out, whose scale is 0.

        Returns
        -------
        recarray
            Each `component` (from 1) has its rows together, the largest effect first. `feature` is
            a name, or else a position. `effect` is the change in the feature's transformed value
            when the score rises by one standard deviation.

        Examples
        --------
        >>> import spikefast as sf
        >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
        >>> print(sf.pca(data).top_features(3).component)
        [1 1 1 2 2 2]
        """
        n = check_count("n", n)
        return top_feature_table(self.scores, self.components, self.scales, self.feature_names, n)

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

    def _describe(self, k: int) -> str:
        """The summary's line for the component at position k."""
        line = f"  PC{k + 1}: {self.explained_variance_ratio[k]:.1%} of the variance"
        reliability = f"reliability {self.reliability[k]:.2f}"
        standing = self.count._standing(k)
        if standing == "uncertain":
            return f"{line}, uncertain ({reliability} if it is signal)"
        if standing == "noise":
            return f"{line}, noise ({reliability})"
        return f"{line}, {reliability}"

    @property
    def _batches(self) -> list[Ints]:
        return [] if self._model.covariates is None else self._model.covariates.batches

    def __repr__(self) -> str:
        rows = [self._describe(k) for k in range(self.n_components)]
        lines = [
            plural(self.n_components, "principal component"),
            some_of(rows, "\n"),
            str(self.count),
        ]
        return "\n".join(filter(None, lines))
