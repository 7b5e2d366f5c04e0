"""Estimators for scikit-learn."""

from typing import Any, cast

import numpy as np

from spikefast._clusters.counts import are_counts
from spikefast._clusters.ifpca import ifpca
from spikefast._matrix.matrix import as_table
from spikefast._runtime.blocks import is_sparse
from spikefast._runtime.checks import check_count
from spikefast._runtime.extras import require
from spikefast._runtime.streams import root_seed
from spikefast._spikes.count import count_spikes

require("sklearn", extra="sklearn")

from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["IFPCA", "SpikePCA"]

_INPUT = {"accept_sparse": ("csr", "csc")}
_FLOATS = {**_INPUT, "dtype": [np.float64, np.float32]}
_PCA_ATTRIBUTES = (
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_samples_",
)


class SpikePCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """PCA that keeps as many components as there are spikes.

    It keeps at least `min_components`, so that the next step of a pipeline has a column. After
    fitting it has PCA's attributes, and `spikes_`, the result of `count_spikes`.
    """

    def __init__(
        self,
        *,
        noise: Any = "gamma",
        rule: Any = "calibrated",
        alpha: float = 0.01,
        min_components: int = 1,
        whiten: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.noise = noise
        self.rule = rule
        self.alpha = alpha
        self.min_components = min_components
        self.whiten = whiten
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "SpikePCA":
        X = validate_data(self, X, ensure_min_samples=2, **_FLOATS)
        seed = _seed(self.random_state)
        self.spikes_ = count_spikes(X, self.noise, rule=self.rule, alpha=self.alpha, rng=seed)
        if self.spikes_.spectrum.rank == 0:
            raise ValueError("every feature is constant, so there are no principal components")
        least = check_count("min_components", self.min_components, least=0)
        self.n_components_ = min(max(self.spikes_.n_spikes, least), *X.shape)
        if not 0 < self.n_components_ < min(X.shape):
            solver = "covariance_eigh" if is_sparse(X) else "full"
        else:  # "auto" might pick the randomized solver, which blurs a faint spike
            solver = "arpack" if is_sparse(X) or min(X.shape) > 100 else "full"
        pca = PCA(
            self.n_components_, whiten=self.whiten, svd_solver=solver, random_state=seed % 2**32
        )
        self.pca_ = pca.set_output(transform="default").fit(X)
        for name in _PCA_ATTRIBUTES:
            setattr(self, name, getattr(self.pca_, name))
        return self

    def transform(self, X: Any) -> Any:
        X = self._checked(X)
        return self.pca_.transform(X)

    def inverse_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.pca_.inverse_transform(X)

    def score_samples(self, X: Any) -> Any:
        X = self._checked(X)
        return self.pca_.score_samples(X)

    def score(self, X: Any, y: Any = None) -> float:
        return float(np.mean(self.score_samples(X)))

    def get_covariance(self) -> Any:
        check_is_fitted(self)
        return self.pca_.get_covariance()

    def get_precision(self) -> Any:
        check_is_fitted(self)
        return self.pca_.get_precision()

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_FLOATS)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class IFPCA(ClusterMixin, BaseEstimator):
    """Clustering by `spikefast.ifpca`.

    `screen="auto"` is "nb" for what can be read counts, and "ks" for anything else. After fitting
    it has `labels_`, `embedding_`, `selected_`, `pvalues_`, `screen_` and the whole `result_`.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        screen: Any = "auto",
        n_genes: Any = None,
        embedding: Any = None,
        n_sim: int | None = None,
        n_restarts: int = 30,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.screen = screen
        self.n_genes = n_genes
        self.embedding = embedding
        self.n_sim = n_sim
        self.n_restarts = n_restarts
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "IFPCA":
        X = validate_data(self, X, ensure_min_samples=2, **_INPUT)
        self.screen_ = screen = (
            self.screen if self.screen != "auto" else "nb" if are_counts(as_table(X)) else "ks"
        )
        self.result_ = result = ifpca(
            X,
            self.n_clusters,
            cast(Any, screen),
            n_genes=self.n_genes,
            embedding=self.embedding,
            n_sim=self.n_sim,
            n_restarts=self.n_restarts,
            rng=_seed(self.random_state),
        )
        self.labels_, self.embedding_ = result.labels.copy(), result.embedding.copy()
        self.selected_, self.pvalues_ = result.selected.copy(), result.pvalues.copy()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self.screen == "nb"
        return tags


def _seed(random_state: Any) -> int:
    """A whole number means what it does as `rng`. None leaves numpy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return root_seed(random_state)
