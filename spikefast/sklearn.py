"""Estimators for scikit-learn."""

from dataclasses import replace
from typing import Any

import numpy as np

from spikefast._clusters.ifpca import ifpca
from spikefast._data.inputs import as_dataset, checked_values, refuse_non_numbers
from spikefast._data.stores import Store
from spikefast._pca.pca import fit_components
from spikefast._prepare.prepare import Preparation
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Context
from spikefast._runtime.extras import require
from spikefast._runtime.streams import root_seed
from spikefast._spikes.options import CountOptions

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["IFPCA", "SpikePCA"]


class SpikePCA(PCA):
    """scikit-learn's PCA, with as many components as there are spikes.

    Parameters
    ----------
    preprocess
        The `transform` of `spikefast.pca`. `inverse_transform` does not undo a logarithm.
    equalize, noise, rule, alpha, max_spikes
        As for `spikefast.pca`. Covariates belong to samples, so they go to `fit` and `transform`.
    min_components
        The fewest to keep, so that the next step of a pipeline has a column.
    whiten
        Whether to scale the scores to variance 1.
    random_state
        The seed of the count's simulations.

    Attributes
    ----------
    result_ : PrincipalComponents
        The result of `spikefast.pca`. The estimator also has all of PCA's attributes.
    spikes_ : SpikeCount
        The count.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.sklearn.SpikePCA().fit_transform(data).shape
    (60, 2)
    """

    svd_solver = "auto"  # PCA's tags read it

    def __init__(
        self,
        *,
        preprocess: Any = "auto",
        equalize: bool = True,
        noise: Any = "gamma",
        rule: Any = "calibrated",
        alpha: float = 0.01,
        max_spikes: int | None = None,
        min_components: int = 1,
        whiten: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.preprocess = preprocess
        self.equalize = equalize
        self.noise = noise
        self.rule = rule
        self.alpha = alpha
        self.max_spikes = max_spikes
        self.min_components = min_components
        self.whiten = whiten
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, covariates: Any = None) -> "SpikePCA":
        self.fit_transform(X, covariates=covariates)
        return self

    def fit_transform(self, X: Any, y: Any = None, covariates: Any = None) -> Any:
        matrix, dtype = _checked(self, X, reset=True, ensure_min_samples=2)
        context = Context.of(_seed(self.random_state))
        options = CountOptions(
            context, self.noise, self.rule, self.alpha, max_spikes=self.max_spikes
        )
        preparation = Preparation(True, self.preprocess, covariates, self.equalize)
        least = check_count("min_components", self.min_components, least=0)
        result = fit_components(matrix, preparation, options, None, least)
        spectrum, variances = result.count.spectrum, result.explained_variance
        if spectrum.rank == 0:
            raise ValueError("every feature is constant, so there are no principal components")
        self.result_, self.spikes_ = result, result.count
        self.n_samples_, self.n_components_ = result.scores.shape
        self.components_, self.mean_ = result.components.astype(dtype), result.mean.astype(dtype)
        self.explained_variance_ = variances.astype(dtype)
        self.explained_variance_ratio_ = result.explained_variance_ratio.astype(dtype)
        self.singular_values_ = np.sqrt(variances * spectrum.degrees_of_freedom).astype(dtype)
        n_rest = min(matrix.shape) - self.n_components_
        self.noise_variance_ = max(spectrum.total - variances.sum(), 0) / n_rest if n_rest else 0.0
        return (result.scores / self._spreads).astype(dtype)

    def transform(self, X: Any, covariates: Any = None) -> Any:
        check_is_fitted(self)
        matrix, dtype = _checked(self, X, reset=False)
        scores = self.result_.project(matrix, covariates=covariates, correct=False)
        return (scores / self._spreads).astype(dtype)

    def inverse_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        scores = np.asarray(X)
        if scores.shape[-1:] != (self.n_components_,):
            raise ValueError(
                f"X must have a column for each of the {self.n_components_} components, "
                f"not the shape {scores.shape}"
            )
        return self.result_._model.reconstruct(scores * self._spreads).astype(self.mean_.dtype)

    def score(self, X: Any, y: Any = None, covariates: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X, covariates).mean())

    def score_samples(self, X: Any, covariates: Any = None) -> Any:
        """The log-likelihood of each prepared sample, under probabilistic PCA.

        Parameters
        ----------
        X
            Samples with the fitted features.
        covariates
            Their covariates, if `fit` was given some.

        Returns
        -------
        ndarray
            One value for each sample.

        Notes
        -----
        The covariance is that of `get_covariance`, V' diag(excess) V + noise I, but it is never
        formed. The components V are orthonormal, so by the Woodbury identity a sample's scores and
        what they leave of it are independent normal variables.
        """
        check_is_fitted(self)
        matrix, _ = _checked(self, X, reset=False)
        components, noise = self.result_.components, self.noise_variance_
        n_components, n_features = components.shape
        n_rest = n_features - n_components
        if n_rest > 0 and noise == 0:
            raise ValueError(
                "the components left no noise in the fitted samples, so there is no likelihood"
            )

        excess = np.maximum(self.result_.explained_variance - noise, 0)
        # As in scikit-learn, whitening scales the components by their standard deviations.
        variances = excess * self._spreads**2 + noise
        residuals = self.result_._model.residuals(matrix, covariates)
        scores = residuals @ components.T
        distances = np.sum(scores**2 / variances, axis=1)
        log_determinant = np.log(variances).sum()
        if n_rest > 0:
            residuals -= scores @ components
            distances += np.sum(residuals**2, axis=1) / noise
            log_determinant += n_rest * np.log(noise)
        return -0.5 * (distances + log_determinant + n_features * np.log(2 * np.pi))

    @property
    def _spreads(self) -> Any:
        spreads = np.sqrt(self.result_.explained_variance)
        return np.where(spreads > 0, spreads, 1) if self.whiten else 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        tags.input_tags.allow_nan = True
        return tags


class IFPCA(ClusterMixin, BaseEstimator):
    """Clustering by `spikefast.ifpca`.

    Parameters
    ----------
    n_clusters
        How many. By default it is chosen.
    preprocess
        The `transform` of `spikefast.ifpca`.
    screen, equalize, n_genes, embedding, partition, min_reads, n_sim, n_restarts
        As for `spikefast.ifpca`. Covariates belong to samples, so they go to `fit`.
    random_state
        The seed.

    Attributes
    ----------
    result_ : Clustering
        The whole result.
    labels_, n_clusters_, tree_, leaves_, embedding_, selected_, pvalues_, markers_, screen_
        Parts of it. `tree_` is a linkage matrix, and `leaves_` has each sample's leaf in it.
        The papers' screens leave `markers_` as None.

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> print(sf.clustering_error(sf.sklearn.IFPCA(2).fit_predict(counts), truth))
    0.0
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        screen: Any = "auto",
        preprocess: Any = "auto",
        equalize: bool = True,
        n_genes: Any = None,
        embedding: Any = None,
        partition: Any = None,
        min_reads: int = 50,
        n_sim: int | None = None,
        n_restarts: int = 30,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.screen = screen
        self.preprocess = preprocess
        self.equalize = equalize
        self.n_genes = n_genes
        self.embedding = embedding
        self.partition = partition
        self.min_reads = min_reads
        self.n_sim = n_sim
        self.n_restarts = n_restarts
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, covariates: Any = None) -> "IFPCA":
        matrix, _ = _checked(self, X, reset=True, ensure_min_samples=2)
        options = self.get_params()
        options |= {"transform": options.pop("preprocess"), "covariates": covariates}
        options["rng"] = _seed(options.pop("random_state"))
        genes = getattr(X, "columns", getattr(X, "var_names", None))
        self.result_ = result = ifpca(replace(matrix, feature_names=genes), **options)
        self.labels_, self.embedding_ = result.labels.copy(), result.embedding.copy()
        self.selected_, self.pvalues_ = result.selected.copy(), result.pvalues.copy()
        self.tree_, self.leaves_ = result.tree.copy(), result.leaves.copy()
        self.n_clusters_, self.screen_ = result.n_clusters, self.screen
        self.markers_ = getattr(result, "markers", None)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.screen == "auto"
        tags.input_tags.positive_only = self.screen == "nb"
        return tags


def _checked(estimator: Any, X: Any, **options: Any) -> tuple[Any, Any]:
    """A Dataset that keeps the samples' names, and the type of the output."""
    names, annotations = X.index if hasattr(X, "iloc") else None, None
    if hasattr(X, "obs_names"):
        names, annotations, X = X.obs_names, X.obs, checked_values(X.X, fewest_samples=1)
    elif hasattr(X, "columns") and names is not None:
        refuse_non_numbers(X)
        if (X.dtypes == "object").any():  # scikit-learn cannot convert pandas' NA in these
            X = X.where(X.notna(), np.nan)
    elif np.ma.is_masked(X):  # scikit-learn would drop the mask
        X = checked_values(X, fewest_samples=1)
    # scikit-learn can check only the width of a matrix on disk. Its values are checked when read.
    is_stored = isinstance(X, Store)
    values = validate_data(
        estimator,
        X,
        skip_check_array=is_stored,
        accept_sparse=("csr", "csc"),
        ensure_all_finite="allow-nan",
        **options,
    )
    matrix = as_dataset(values, Context.of(), fewest_samples=1)
    matrix = replace(matrix, sample_names=names, annotations=annotations)
    return matrix, np.float32 if values.dtype == np.float32 else float


def _seed(random_state: Any) -> int:
    """A whole number means what it does as `rng`. None leaves numpy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return root_seed(random_state)
