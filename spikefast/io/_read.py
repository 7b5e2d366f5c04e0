"""Choose a file's reader, and put the file's name on its errors."""

import csv
import gzip
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from spikefast._runtime.extras import require
from spikefast.io._single_cell import read_cell_ranger, read_h5ad
from spikefast.io._text import read_text_table


def read_matrix(
    path: str | os.PathLike[str], *, features_in_rows: bool | None = None, layer: str | None = None
) -> Any:
    """Read a samples x features DataFrame, or an AnnData from .h5ad or a Cell Ranger folder.

    Annotation columns and totals are left out. A damaged or ambiguous file raises a ValueError
    that gives the place.

    Parameters
    ----------
    path
        A text table (gzipped or not), a .npy or .h5ad file, or a Cell Ranger folder.
    features_in_rows
        How the file is laid out. By default, text tables and Cell Ranger folders have features
        in rows, and .npy and .h5ad files have samples in rows.
    layer
        The layer of an .h5ad file that becomes its X.
    """
    path = Path(path)
    path.stat()  # a missing file is reported as such, whatever the reader
    suffix = path.suffix.lower()
    try:
        if suffix == ".h5ad":
            cells = read_h5ad(path, layer)
            return cells.T if features_in_rows else cells
        if layer is not None:
            raise ValueError(f"only .h5ad files have layers, so layer={layer!r} cannot be read")
        if path.is_dir():
            cells = read_cell_ranger(path)
            return cells.T if features_in_rows is False else cells
        if suffix == ".npy":
            return _read_npy(path, bool(features_in_rows))
        if path.name.lower().endswith((".mtx", ".mtx.gz")):
            raise ValueError("this file has no names: give the Cell Ranger folder that holds it")
        return read_text_table(path, features_in_rows is None or features_in_rows)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path}: the gzip data are truncated or damaged ({error})") from error
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _read_npy(path: Path, features_in_rows: bool) -> Any:
    pd = require("pandas", extra="io")
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"not a complete .npy array of numbers ({error})") from error
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise ValueError(
            f"the array must hold real numbers in 2 dimensions, not {values.dtype} "
            f"of shape {values.shape}"
        )
    if features_in_rows:
        values = values.T
    samples, features = ([str(i) for i in range(size)] for size in values.shape)
    return pd.DataFrame(values, index=samples, columns=features, copy=False)
