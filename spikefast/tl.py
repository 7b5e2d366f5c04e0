"""Tools for AnnData, called as scanpy's are. What they store survives `write_h5ad`."""

from inspect import signature
from typing import Any

import numpy as np

from spikefast._clusters import ifpca as clusters
from spikefast._clusters.markers import MarkerTests
from spikefast._data.dataset import Dataset
from spikefast._data.inputs import annotated_dataset
from spikefast._pca.pca import fit_components
from spikefast._pca.result import PrincipalComponents
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation
from spikefast._runtime.arrays import Ints, Mask, records
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.extras import require
from spikefast._runtime.streams import Seed
from spikefast._spikes import count as spikes
from spikefast._spikes.options import CountOptions
from spikefast._spikes.result import SpikeCount

__all__ = ["count_spikes", "ifpca", "pca"]

FEWEST_COMPONENTS = 3  # scanpy.pl.pca_loadings draws so many by default
MARKERS_KEY = "rank_genes_groups"  # where scanpy looks by default
INGEST_REFUSAL = (
    "ingest cannot repeat this spikefast PCA, which is not the plain PCA of X. "
    "Score the new cells with spikefast.pca(reference).project(new), or run "
    "spikefast.tl.pca(reference, transform=None, equalize=False) on normalized X, "
    "with no layer or covariates"
)


def count_spikes(
    adata: Any,
    *,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str = "spikes",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Count the spikes of `adata.X` or a layer, into `adata.uns[key_added]`.

    Parameters
    ----------
    adata
        An AnnData, best with raw counts.
    layer
        The layer to use instead of X.
    mask_var
        A mask over the genes, or the name of one in `adata.var`, such as "highly_variable".
    key_added
        Where to store the result.
    copy
        Whether to store it in a copy.
    transform, covariates, equalize, **options
        As for `spikefast.count_spikes`.

    Returns
    -------
    AnnData or None
        The copy, if `copy`.

    Examples
    --------
    >>> import spikefast as sf
    >>> from anndata import AnnData
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> sf.tl.count_spikes(AnnData(counts), copy=True).uns["spikes"]["n_spikes"]
    1
    """
    data, _ = _select(adata, layer, mask_var)
    result = spikes.count_spikes(
        data, transform=transform, covariates=covariates, equalize=equalize, **options
    )
    adata = adata.copy() if copy else adata
    adata.uns[key_added] = _stored_count(result, layer, mask_var)
    return adata if copy else None


def pca(
    adata: Any,
    n_components: int | None = None,
    *,
    center: bool = True,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str | None = None,
    copy: bool = False,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
    **options: Any,
) -> Any:
    """Store the principal components that are signal where scanpy looks for them.

    It sets `obsm["X_pca"]`, `varm["PCs"]` and `uns["pca"]`, which also has each component's
    `reliability`, and the count as `count_spikes` stores it. If a covariate is a factor,
    `obsm["X_pca_aligned"]` has the scores in which each type's batches lie on one another.

    Parameters
    ----------
    adata
        An AnnData, best with raw counts.
    n_components
        By default as many as there are spikes, but at least the three that
        `scanpy.pl.pca_loadings` draws.
    layer, mask_var, copy
        As for `count_spikes`. A masked gene has zeros in `varm`.
    key_added
        One name to use instead of those three.
    center, transform, covariates, equalize, rng, workers, backend, **options
        As for `spikefast.pca`.

    Returns
    -------
    AnnData or None
        The copy, if `copy`.

    Notes
    -----
    `scanpy.tl.ingest` multiplies the centred `X` by the loadings, which is right only for the plain
    PCA of `X`. After any other it raises an error, which before scanpy 1.13 is
    `KeyError: 'zero_center'`. Score new cells with `spikefast.pca(adata).project(new)` instead.

    Examples
    --------
    >>> import spikefast as sf
    >>> from anndata import AnnData
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> sf.tl.pca(AnnData(counts), copy=True).obsm["X_pca"].shape
    (40, 3)
    """
    if unknown := [name for name in options if name not in signature(CountOptions).parameters]:
        raise TypeError(f"pca() got an unexpected keyword argument {unknown[0]!r}")
    data, mask = _select(adata, layer, mask_var)
    counting = CountOptions(Context.of(rng, workers, backend), **options)
    preparation = Preparation(center, transform, covariates, equalize)
    result = fit_components(data, preparation, counting, n_components, FEWEST_COMPONENTS)
    adata = adata.copy() if copy else adata
    loadings = np.zeros((adata.n_vars, result.n_components))
    loadings[mask] = result.components.T
    adata.obsm[key_added or "X_pca"] = result.scores.astype(np.float32)
    aligned_key = f"{key_added or 'X_pca'}_aligned"
    if result._batches:
        adata.obsm[aligned_key] = result.aligned().astype(np.float32)
    elif aligned_key in adata.obsm:  # it belongs to the scores that were just replaced
        del adata.obsm[aligned_key]
    adata.varm[key_added or "PCs"] = loadings
    adata.uns[key_added or "pca"] = {
        "variance": result.explained_variance.copy(),
        "variance_ratio": result.explained_variance_ratio,
        "reliability": result.reliability.copy(),
        **_stored_count(result.count, layer, mask_var),
        "notes": "\n".join(result.notes),
        "params": _pca_params(result, layer, mask_var),
    }
    return adata if copy else None


def ifpca(
    adata: Any,
    n_clusters: int | None = None,
    *,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str = "ifpca",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster the cells, and store their markers where scanpy's plots look for them.

    It sets `obs[key]`, `obsm["X_" + key]`, `var[key + "_selected"]`, `var[key + "_pvalue"]` and
    `uns[key]`. A gene that is masked or not tested has the p-value 1. `uns[key]["tree"]` is a
    linkage matrix for scipy, and `obs[key + "_leaf"]` has each cell's leaf in it.

    The markers go to `uns["rank_genes_groups"]`. If that holds another result, or the key is not
    "ifpca", they go to `uns["rank_genes_groups_" + key]`. `uns[key]["markers_key"]` says which.

    Parameters
    ----------
    adata
        An AnnData, best with raw counts.
    layer, mask_var, key_added, copy
        As for `count_spikes`.
    n_clusters, transform, covariates, equalize, **options
        As for `spikefast.ifpca`.

    Returns
    -------
    AnnData or None
        The copy, if `copy`.

    Examples
    --------
    >>> import spikefast as sf
    >>> from anndata import AnnData
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> sf.tl.ifpca(AnnData(counts), copy=True).uns["ifpca"]["n_clusters"]
    2
    """
    data, mask = _select(adata, layer, mask_var)
    result = clusters.ifpca(
        data, n_clusters, transform=transform, covariates=covariates, equalize=equalize, **options
    )
    adata = adata.copy() if copy else adata
    _drop_our_markers(adata, key_added)
    adata.obs[key_added] = _categorical(result.labels)
    adata.obs[f"{key_added}_leaf"] = result.leaves.copy()
    adata.obsm[f"X_{key_added}"] = result.embedding.copy()
    selected, pvalues = np.zeros(adata.n_vars, bool), np.ones(adata.n_vars)
    selected[mask], pvalues[mask] = result.selected, result.pvalues
    adata.var[f"{key_added}_selected"], adata.var[f"{key_added}_pvalue"] = selected, pvalues
    adata.uns[key_added] = {
        "nothing_stands_out": result.nothing_stands_out,
        "at_cap": result.at_cap,
        "n_clusters": result.n_clusters,
        "tree": result.tree.copy(),
        "notes": "\n".join(result.notes),
        "params": _storable(result.settings, layer, mask_var),
    }
    if result.candidates is not None:
        adata.uns[key_added]["candidates"] = result.candidates.copy()
    if result._tests is not None:
        params = {"groupby": key_added, "reference": "rest", "method": "t-test", "use_raw": False}
        params |= {"corr_method": "benjamini-hochberg", "made_by": "spikefast"}
        params |= {"layer": layer} if layer else {}
        key = _free_markers_key(adata, key_added)
        adata.uns[key] = {"params": params, **_ranked(result._tests, result.feature_names)}
        adata.uns[key_added]["markers_key"] = key
    return adata if copy else None


def _categorical(labels: Ints) -> Any:
    """As scanpy holds clusters: the categories are "0", "1" and so on."""
    names = [str(label) for label in range(labels.max() + 1)]
    return require("pandas", extra="anndata").Categorical.from_codes(labels, names)


def _drop_our_markers(adata: Any, key_added: str) -> None:
    """Those of the clusters that are being replaced, unless scanpy has since written over them."""
    key = adata.uns.get(key_added, {}).get("markers_key")
    if adata.uns.get(key, {}).get("params", {}).get("made_by") == "spikefast":
        del adata.uns[key]


def _free_markers_key(adata: Any, key_added: str) -> str:
    """The first of scanpy's own key, that key + "_" + key_added, and so on, that holds nothing."""
    key = MARKERS_KEY if key_added == "ifpca" else f"{MARKERS_KEY}_{key_added}"
    while key in adata.uns:
        key += f"_{key_added}"
    return key


def _pca_params(result: PrincipalComponents, layer: str | None, mask_var: Any) -> dict[str, Any]:
    """The settings, in a form that `scanpy.tl.ingest` either follows rightly or fails on."""
    params = _storable(result.settings, layer, mask_var)
    if layer is None and _is_plain(result):
        params["zero_center"] = result.settings["center"]
        params["use_highly_variable"] = False  # a masked gene's loadings are already 0
        return params
    # scanpy has no way to mark a PCA as unfit for ingest. Older releases stop at the missing
    # "zero_center". Newer ones look for the column "mask_var", and quote its name in their error.
    if mask_var is not None:
        params["gene_mask"] = params["mask_var"]
    params["mask_var"] = INGEST_REFUSAL
    return params


def _is_plain(result: PrincipalComponents) -> bool:
    """Whether the scores are just the data, less any plain means, times the loadings."""
    return (
        result.settings["transform"] is None
        and result.settings["covariates"] is None
        and not result.count.spectrum.diagnostics.is_weighted
        and np.array_equal(result.components * result.scales, result.components)
    )


def _ranked(tests: MarkerTests, gene_names: Any) -> dict[str, Any]:
    """As scanpy holds them: records with a field for each cluster, whose best genes come first."""
    order = np.argsort(-tests.statistics, axis=0)
    fields = [str(cluster) for cluster in range(order.shape[1])]
    numbers = {"scores": tests.statistics, "logfoldchanges": tests.log2_folds}
    numbers |= {"pvals": tests.pvalues, "pvals_adj": tests.qvalues}
    tables = {key: np.take_along_axis(table, order, 0) for key, table in numbers.items()}
    tables["names"] = np.asarray(gene_names, object)[tests.genes[order]]
    return {
        key: records(dict(zip(fields, table.T, strict=True))).copy()
        for key, table in tables.items()
    }


def _select(adata: Any, layer: str | None, mask_var: Any) -> tuple[Dataset, Mask | slice]:
    """The chosen matrix, and where its genes were."""
    anndata = require("anndata", extra="anndata")
    if not isinstance(adata, anndata.AnnData):
        raise TypeError(f"adata must be an AnnData, not {type(adata).__name__}")
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"there is no layer {layer!r}; the layers are {list(adata.layers)}")
    if isinstance(mask_var, str) and mask_var not in adata.var:
        raise KeyError(f"mask_var={mask_var!r} is not a column of adata.var")
    values = adata.X if layer is None else adata.layers[layer]
    matrix = annotated_dataset(adata, values, Context.of())
    if mask_var is None:
        return matrix, slice(None)
    mask = np.asarray(adata.var[mask_var] if isinstance(mask_var, str) else mask_var)
    if mask.dtype != bool or mask.shape != (adata.n_vars,):
        raise ValueError(f"mask_var must be {adata.n_vars} booleans, one for each gene")
    if not mask.any():
        raise ValueError("mask_var leaves no genes")
    return matrix.select_features(mask), mask


def _stored_count(result: SpikeCount, layer: str | None, mask_var: Any) -> dict[str, Any]:
    return {
        "n_spikes": result.n_spikes,
        "n_spikes_range": np.array(result.n_spikes_range),
        "eigenvalues": result.eigenvalues.copy(),
        "population_spikes": result.population_spikes.copy(),
        "noise": repr(result.noise),
        "sample_noise": np.array(result.sample_noise),
        "notes": "\n".join(result.notes),
        "borderline": result.borderline,
        "at_limit": result.at_limit,
        "stages": {name: np.array(result.stages[name]) for name in result.stages.dtype.names or ()},
        "params": _storable(result.settings, layer, mask_var),
    }


def _storable(settings: dict[str, Any], layer: str | None, mask_var: Any) -> dict[str, Any]:
    """h5ad takes plain scalars and arrays, but not None in every version, nor our objects."""
    stored: dict[str, Any] = {}
    for key, value in {**settings, "layer": layer, "mask_var": mask_var}.items():
        if isinstance(value, str | float | np.generic) or (
            isinstance(value, int) and value < 2**63
        ):
            stored[key] = value
        elif value is not None:
            array = np.array(value)
            is_plain = array.ndim and array.dtype.kind in "biufU"
            stored[key] = array if is_plain else repr(list(getattr(value, "columns", [])) or value)
    return stored
