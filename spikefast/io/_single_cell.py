"""The formats that are read as AnnData."""

from inspect import signature
from pathlib import Path
from typing import Any

from spikefast._runtime.arrays import Mask
from spikefast._runtime.extras import require

GENES = "Gene Expression"  # the type of feature that is read by default


def read_anndata(path: Path, layer: str | None) -> Any:
    anndata = require("anndata", extra="anndata")
    try:
        cells = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError) as error:
        if getattr(error, "errno", None):  # the system's complaint, not one about the content
            raise
        raise ValueError(f"not a complete AnnData file ({error})") from error
    layers = [name for name in cells.layers if name is not None]
    if layer in layers:
        cells.X = cells.layers[layer]
    elif layer == "raw" and cells.raw is not None:
        cells = cells.raw.to_adata()
    elif layer is not None or cells.X is None:
        absent = "no X" if layer is None else f"no layer {layer!r}"
        raise ValueError(f"there is {absent}; the layers are {layers + ['raw'] * bool(cells.raw)}")
    return cells


def read_hdf5(path: Path, layer: str | None) -> Any:
    """Cell Ranger's .h5, which before its version 3 had a group for each genome."""
    from scipy.sparse import csr_matrix

    h5py = require("h5py", extra="anndata")
    try:
        file = h5py.File(path)
    except OSError as error:
        raise ValueError(f"not a complete HDF5 file ({error})") from error
    with file:
        if "obs" in file and "var" in file:
            return read_anndata(path, layer)
        groups = [g for g in file.values() if isinstance(g, h5py.Group) and "barcodes" in g]
        if len(groups) != 1 or layer is not None:
            raise ValueError(f"this HDF5 file is not one Cell Ranger matrix: it holds {list(file)}")
        (group,) = groups
        parts = tuple(group[key][:] for key in ("data", "indices", "indptr"))
        counts = csr_matrix(parts, shape=tuple(group["shape"][:][::-1]))
        return _annotated(counts, *cell_ranger_names(group))


def cell_ranger_names(group: Any) -> tuple[Any, Any]:
    """The cells and the features of a matrix in Cell Ranger's .h5, as AnnData's obs and var."""
    pd, labels = require("pandas", extra="io"), ("id", "gene_symbols", "feature_types")
    keys = (
        ["features/id", "features/name", "features/feature_type"]
        if "features" in group
        else ["genes", "gene_names"]
    )
    features = {label: group[key].asstr()[:] for label, key in zip(labels, keys, strict=False)}
    return _by_first_column(pd.DataFrame(group["barcodes"].asstr()[:]), pd.DataFrame(features))


def read_cell_ranger(matrix_file: Path) -> Any:
    """The barcodes and features are beside the matrix, under the same prefix."""
    from scipy.io import mmread
    from scipy.sparse import csr_matrix

    pd, prefix = require("pandas", extra="io"), matrix_file.name.rpartition("matrix.mtx")[0]

    def names(*choices: str) -> Any:
        paths = [
            matrix_file.with_name(prefix + name + end) for name in choices for end in ("", ".gz")
        ]
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise ValueError(f"not a Cell Ranger folder: it has no {prefix}{' or '.join(choices)}")
        return pd.read_csv(path, sep="\t", header=None, dtype=object, na_filter=False)

    features, barcodes = names("features.tsv", "genes.tsv"), names("barcodes.tsv")
    # scipy 1.18 warns unless told which sparse type to give, and 1.14 cannot be told.
    options = {"spmatrix": False} if "spmatrix" in signature(mmread).parameters else {}
    try:
        counts = csr_matrix(mmread(matrix_file, **options).T)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{matrix_file.name} is truncated or damaged ({error})") from error
    features = features.rename(columns={1: "gene_symbols", 2: "feature_types"})
    return _annotated(counts, *_by_first_column(barcodes, features))


def of_one_type(cells: Any, feature_type: str | None) -> Any:
    is_kept = features_of_type(cells.var, feature_type)
    if is_kept is None:
        return cells
    kept = cells[:, is_kept].copy()
    kept.uns["dropped_features"] = list(cells.var_names[~is_kept])
    return kept


def features_of_type(features: Any, feature_type: str | None) -> Mask | None:
    """Which to keep, or None for all. Antibodies and hashtags are on a scale of their own."""
    types = features.get("feature_types", features.get("feature_type"))
    if feature_type is None or types is None:
        return None
    is_kept = (types == feature_type).to_numpy()
    if is_kept.any():
        return None if is_kept.all() else is_kept
    if "feature_types" not in features:  # that column has some other meaning
        return None
    raise ValueError(
        f"no feature is {feature_type!r}: choose feature_type from {sorted(set(types))}"
    )


def _by_first_column(barcodes: Any, features: Any) -> tuple[Any, Any]:
    """Named by barcode and by feature id, since gene symbols can repeat."""
    obs, var = (t.set_index(t.columns[0]).rename_axis(None) for t in (barcodes, features))
    return obs.iloc[:, :0], var.iloc[:, :2]


def _annotated(counts: Any, obs: Any, var: Any) -> Any:
    if counts.shape != (len(obs), len(var)):
        raise ValueError(
            f"the matrix has {counts.shape[1]} features and {counts.shape[0]} cells, "
            f"but there are names for {len(var)} features and {len(obs)} barcodes"
        )
    return require("anndata", extra="anndata").AnnData(counts, obs=obs, var=var)
