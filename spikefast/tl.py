"""Tools for AnnData, called as scanpy's are. What they store survives `write_h5ad`."""

from typing import Any

import numpy as np

from spikefast._clusters import ifpca as clusters
from spikefast._matrix.matrix import Table, named_table
from spikefast._runtime.arrays import Mask
from spikefast._runtime.extras import require
from spikefast._spikes import count as spikes


def count_spikes(
    adata: Any,
    *,
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str = "spikes",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Count the spikes of `adata.X` or a layer, into `adata.uns[key_added]`.

    `mask_var` is a mask over the genes, or the name of one in `adata.var`, such as
    "highly_variable". The options go to `spikefast.count_spikes`. Returns a copy if `copy`.
    """
    data, _ = _select(adata, layer, mask_var)
    result = spikes.count_spikes(data, **options)
    adata = adata.copy() if copy else adata
    adata.uns[key_added] = {
        "n_spikes": result.n_spikes,
        "eigenvalues": result.eigenvalues.copy(),
        "population_spikes": result.population_spikes.copy(),
        "noise": repr(result.noise),
        "borderline": result.borderline,
        "at_limit": result.at_limit,
        "stages": {name: np.array(result.stages[name]) for name in result.stages.dtype.names or ()},
        "params": _storable(result.settings, layer, mask_var),
    }
    return adata if copy else None


def ifpca(
    adata: Any,
    n_clusters: int,
    *,
    layer: str | None = None,
    mask_var: Any = None,
    key_added: str = "ifpca",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster the raw counts in `adata.X` or a layer. The options go to `spikefast.ifpca`.

    It sets `obs[key]`, `obsm["X_" + key]`, `var[key + "_selected"]`, `var[key + "_pvalue"]` and
    `uns[key]`. A gene that is masked or not tested has the p-value 1. Returns a copy if `copy`.
    """
    data, mask = _select(adata, layer, mask_var)
    result = clusters.ifpca(data, n_clusters, **options)
    adata = adata.copy() if copy else adata
    names = [str(label) for label in range(result.labels.max() + 1)]
    adata.obs[key_added] = require("pandas", extra="anndata").Categorical.from_codes(
        result.labels, names
    )
    adata.obsm[f"X_{key_added}"] = result.embedding.copy()
    selected, pvalues = np.zeros(adata.n_vars, bool), np.ones(adata.n_vars)
    selected[mask], pvalues[mask] = result.selected, result.pvalues
    adata.var[f"{key_added}_selected"], adata.var[f"{key_added}_pvalue"] = selected, pvalues
    adata.uns[key_added] = {
        "nothing_stands_out": result.nothing_stands_out,
        "at_cap": result.at_cap,
        "params": _storable(result.settings, layer, mask_var),
    }
    return adata if copy else None


def _select(adata: Any, layer: str | None, mask_var: Any) -> tuple[Table, Mask | slice]:
    """The chosen matrix, and where its genes were."""
    anndata = require("anndata", extra="anndata")
    if not isinstance(adata, anndata.AnnData):
        raise TypeError(f"adata must be an AnnData, not {type(adata).__name__}")
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"there is no layer {layer!r}; the layers are {list(adata.layers)}")
    if isinstance(mask_var, str) and mask_var not in adata.var:
        raise KeyError(f"mask_var={mask_var!r} is not a column of adata.var")
    matrix = adata.X if layer is None else adata.layers[layer]
    if mask_var is None:
        return named_table(matrix, adata.obs_names, adata.var_names), slice(None)
    mask = np.asarray(adata.var[mask_var] if isinstance(mask_var, str) else mask_var)
    if mask.dtype != bool or mask.shape != (adata.n_vars,):
        raise ValueError(f"mask_var must be {adata.n_vars} booleans, one for each gene")
    return named_table(matrix[:, mask], adata.obs_names, adata.var_names[mask]), mask


def _storable(settings: dict[str, Any], layer: str | None, mask_var: Any) -> dict[str, Any]:
    """h5ad takes plain scalars and arrays, but not None in every version, nor our objects."""
    stored: dict[str, Any] = {}
    for key, value in {**settings, "layer": layer, "mask_var": mask_var}.items():
        if isinstance(value, str | float | np.generic) or (
            isinstance(value, int) and value < 2**63
        ):
            stored[key] = value
        elif value is not None:
            stored[key] = np.array(value) if np.ndim(value) else repr(value)
    return stored
