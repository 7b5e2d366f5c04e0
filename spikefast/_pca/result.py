"""The result of `pca`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from spikefast._pca.model import LinearModel
from spikefast._pca.shrinkage import Shrinkage
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_dense_size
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
        with self._model.context.active():
            return self._model.reconstruct(self.scores * self._shrinkage.optimal)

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
        with self._model.context.active():
            return self._model.scores(data, covariates, self._shrinkage.inflation if correct else 1)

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
