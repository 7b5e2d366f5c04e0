"""Opens a large file of single cells for the command, and leaves its matrix on disk."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from spikefast._data.stores import SparseStore, Store
from spikefast._runtime.extras import require
from spikefast.io import _files as files
from spikefast.io._single_cell import cell_ranger_names, features_of_type

FEWEST_VALUES = 2**24  # about 130 MB. A smaller matrix is quicker in memory, and harmless there.


@contextmanager
def open_cells(path: Path, layer: str | None, feature_type: str | None) -> Iterator[Any]:
    """What stands for an AnnData, with X on disk, or None if the file is to be read whole.

    So is one that is small, stored by columns or lacks a part. `read_matrix` then names any fault.
    """
    with ExitStack() as stack:
        try:
            if (cells := _open(path, layer, stack)) is not None:
                cells = _named(cells, feature_type)
        except (OSError, KeyError):
            cells = None
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{path}: {error}") from error
        yield cells


def _named(cells: Any, feature_type: str | None) -> Any:
    """With the features of one type, and names that are sure to fit the matrix."""
    if cells.X.shape != (len(cells.obs), len(cells.var)):
        raise ValueError(
            f"the matrix is corrupt: its shape is {cells.X.shape}, but there are names for "
            f"{len(cells.obs)} cells and {len(cells.var)} features"
        )
    if (is_kept := features_of_type(cells.var, feature_type)) is not None:
        cells.uns["dropped_features"] = list(cells.var.index[~is_kept])
        cells.X, cells.var = cells.X[:, is_kept], cells.var[is_kept]
    cells.obs_names, cells.var_names = cells.obs.index, cells.var.index
    return cells


def _open(path: Path, layer: str | None, stack: ExitStack) -> Any:
    if path.is_dir() and files.is_zarr(path):
        return _open_anndata(require("zarr", extra="anndata").open(str(path), mode="r"), layer)
    if path.suffix.lower() not in (".h5ad", ".h5"):
        return None
    root = stack.enter_context(require("h5py", extra="anndata").File(path))
    if "obs" in root:
        return _open_anndata(root, layer)
    group = root["matrix"]
    if layer is not None or group["data"].size < FEWEST_VALUES:
        return None
    obs, var = cell_ranger_names(group)
    # Cell Ranger's columns are cells, so its compressed columns are our compressed rows.
    matrix = SparseStore(group, tuple(map(int, group["shape"][:][::-1])))
    return SimpleNamespace(X=matrix, obs=obs, var=var, uns={})


def _open_anndata(root: Any, layer: str | None) -> Any:
    is_raw = layer == "raw" and "layers/raw" not in root
    element = root["raw/X" if is_raw else "X" if layer is None else f"layers/{layer}"]
    encoding = element.attrs.get("encoding-type")
    if encoding == "csr_matrix" and element["data"].size >= FEWEST_VALUES:
        matrix: Store = SparseStore(element, tuple(map(int, element.attrs["shape"])))
    elif encoding == "array" and element.size >= FEWEST_VALUES:
        matrix = Store(element)
    else:
        return None
    anndata = require("anndata", extra="anndata")
    read = getattr(anndata, "io", None) or anndata.experimental  # before anndata 0.11
    return SimpleNamespace(
        X=matrix,
        obs=read.read_elem(root["obs"]),
        var=read.read_elem(root["raw/var" if is_raw else "var"]),
        uns={"log1p": read.read_elem(root["uns/log1p"])} if "uns/log1p" in root else {},
    )
