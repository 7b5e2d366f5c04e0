"""The formats that are read as AnnData."""

from inspect import signature
from pathlib import Path
from typing import Any

from spikefast._runtime.extras import require
from spikefast.io._paths import plain_or_gzipped


def read_h5ad(path: Path, layer: str | None) -> Any:
    anndata = require("anndata", extra="anndata")
    try:
        cells = anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError) as error:
        if getattr(error, "errno", None):  # the system's complaint, not one about the content
            raise
        raise ValueError(f"not a complete AnnData file ({error})") from error
    layers = [name for name in cells.layers if name is not None]
    if layer is not None:
        if layer not in layers:
            raise ValueError(f"there is no layer {layer!r}; the layers are {layers}")
        cells.X = cells.layers[layer]
    if cells.X is None:
        raise ValueError(f"there is no X: choose a layer from {layers}")
    return cells


def read_cell_ranger(folder: Path) -> Any:
    """Cells x features, named by barcode and by feature id (gene symbols can repeat)."""
    from scipy.io import mmread
    from scipy.sparse import csr_matrix

    anndata = require("anndata", extra="anndata")
    matrix_file = _part(folder, "matrix.mtx")
    features = _names(_part(folder, "features.tsv", "genes.tsv"), ["gene_symbols", "feature_types"])
    barcodes = _names(_part(folder, "barcodes.tsv"), [])
    # scipy 1.18 warns unless told which sparse type to give, and 1.14 cannot be told.
    options = {"spmatrix": False} if "spmatrix" in signature(mmread).parameters else {}
    try:
        counts = csr_matrix(mmread(matrix_file, **options).T)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{matrix_file.name} is truncated or damaged ({error})") from error
    if counts.shape != (len(barcodes), len(features)):
        raise ValueError(
            f"{matrix_file.name} has {counts.shape[1]} features and {counts.shape[0]} cells, "
            f"but the folder names {len(features)} features and {len(barcodes)} barcodes"
        )
    return anndata.AnnData(counts, obs=barcodes, var=features)


def _part(folder: Path, *names: str) -> Path:
    if (path := plain_or_gzipped(folder, *names)) is None:
        raise ValueError(f"not a Cell Ranger folder: it has no {' or '.join(names)}")
    return path


def _names(path: Path, columns: list[str]) -> Any:
    pd = require("pandas", extra="io")
    try:
        table = pd.read_csv(path, sep="\t", header=None, dtype=object, na_filter=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path.name} is empty or damaged ({error})") from error
    table = table.set_index(0).rename_axis(None).iloc[:, : len(columns)]
    return table.set_axis(columns[: table.shape[1]], axis=1)
