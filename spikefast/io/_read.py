"""Choose a file's reader, and put the file's name on its errors."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from spikefast._runtime.checks import check_choice
from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of
from spikefast._runtime.threads import resolve_workers
from spikefast.io import _files as files
from spikefast.io import _folders as folders
from spikefast.io import _single_cell as single_cell
from spikefast.io._options import Options
from spikefast.io._report import warn_of_losses


def read_matrix(
    path: str | os.PathLike[str],
    *,
    features_in_rows: bool | None = None,
    name_column: str | None = None,
    sample_columns: Collection[str] = (),
    samples: Any = None,
    drop_columns: Collection[str] = (),
    keep_columns: Collection[str] = (),
    drop_rows: Collection[str] = (),
    keep_rows: Collection[str] = (),
    missing_values: Collection[str] = (),
    header: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    feature_type: str | None = single_cell.GENES,
    workers: int | None = None,
) -> Any:
    """Read a samples x features matrix, or say clearly why it cannot be read.

    Parameters
    ----------
    path
        A table in text, gzipped text, Excel or parquet; a folder of one-sample files; a .npy,
        .h5ad or .h5 file; a zarr store; or a Cell Ranger folder.
    features_in_rows
        How the file is laid out. Tables have features in rows, unless their first cell is a word
        such as `sample`. A .npy file has samples in rows.
    name_column
        The column of a table that names its rows.
    sample_columns
        The columns that are the samples, as names or as patterns such as ``"LFQ intensity *"``. All
        others are ignored.
    samples
        A DataFrame with a row for each sample, as from `read_samples`. Of a table or a folder of
        one-sample files, only the samples that its index or one of its columns lists are read.
    drop_columns, keep_columns
        Columns of a table that are not data, and those that are, whatever they look like.
    drop_rows, keep_rows
        The same for rows, by their names.
    missing_values
        Other marks of a missing value in a table, such as "<LOD" or "-999", as they are written.
    header
        Whether the table has one, where its first line could be data.
    sheet
        The name of the sheet to read, in a workbook with several.
    decimal
        "." or ",": the decimal mark, where no cell settles it.
    encoding
        That of a text file, if it is not UTF-8.
    layer
        The layer of an AnnData that becomes its X, or "raw".
    feature_type
        The single-cell features to keep, or None for all.
    workers
        With 1, a text table is parsed on the calling thread, and else on pyarrow's own.

    Returns
    -------
    DataFrame or AnnData
        An AnnData for single-cell formats. Blank and NA cells are NaN. What was left out is in
        the DataFrame's `attrs`, as `dropped_columns` and `dropped_rows`, or in the AnnData's
        `uns["dropped_features"]`.

    Warns
    -----
    UserWarning
        If anything is left out that no keyword asked to leave out, or if features are named by
        dates.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> _ = Path("counts.csv").write_text("gene,a,b\\nTP53,5,8\\nKRAS,6,9\\n")
    >>> print(sf.io.read_matrix("counts.csv").loc["a", "KRAS"])
    6
    """
    path = Path(path)
    path.stat()  # a missing file is reported as such, whatever the reader
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("header", header, (None, True, False))
    if samples is not None and not hasattr(samples, "columns"):
        raise TypeError(
            "samples must be a DataFrame, as from read_samples. Names go in sample_columns"
        )
    options = Options(
        header=header,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        name_column=name_column,
        features_in_rows=features_in_rows,
        samples=samples,
        sample_columns=_as_names(sample_columns),
        drop_columns=_as_names(drop_columns),
        keep_columns=_as_names(keep_columns),
        drop_rows=_as_names(drop_rows),
        keep_rows=_as_names(keep_rows),
        missing_values=_as_names(missing_values),
        workers=resolve_workers(workers),
    )
    try:
        data = _read(path, options, layer, feature_type)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    warn_of_losses(path, data, options)
    return data


def _as_names(given: Collection[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def _read(path: Path, options: Options, layer: str | None, feature_type: str | None) -> Any:
    suffix, features_in_rows = path.suffix.lower(), options.features_in_rows
    is_array = suffix in (".h5", ".h5ad", ".npy", ".zarr", ".mtx")
    if is_array and (options.sample_columns or options.drop_rows):
        raise ValueError("sample_columns and drop_rows are for tables, and this is none")
    if suffix == ".h5":
        return single_cell.of_one_type(single_cell.read_hdf5(path, layer), feature_type)
    if suffix == ".h5ad" or files.is_zarr(path):
        cells = single_cell.of_one_type(single_cell.read_anndata(path, layer), feature_type)
        return cells.T if features_in_rows else cells
    if layer is not None:
        raise ValueError(f"only AnnData has layers, so layer={layer!r} cannot be read")
    if suffix == ".npy":
        return _read_npy(path, bool(features_in_rows))

    if path.is_dir():
        matrices = files.cell_ranger_matrices(path)
        if not matrices:
            return folders.read_folder(path, options)
        if len(matrices) > 1:
            names = [matrix.name for matrix in matrices]
            raise ValueError(f"it holds several matrices. Give one: {some_of(names)}")
        path = matrices[0]
    if "matrix.mtx" in path.name:
        cells = single_cell.of_one_type(single_cell.read_cell_ranger(path), feature_type)
        return cells.T if features_in_rows is False else cells
    return folders.read_file(path, options)


def find_matrices(folder: str | os.PathLike[str]) -> list[Path]:
    """List the matrices directly in a folder.

    Parameters
    ----------
    folder
        Its files are known by their suffixes, and hidden ones are passed over.

    Returns
    -------
    list of Path
        Sorted. A Cell Ranger folder, a zarr store and a folder of one-sample files are each one
        matrix, and may be the folder itself.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> Path("genes").mkdir()
    >>> Path("genes/TP53.npy").touch()
    >>> [path.name for path in sf.io.find_matrices("genes")]
    ['TP53.npy']
    """
    folder = Path(folder)
    matrices, samples = files.cell_ranger_matrices(folder), folders.sample_files(folder)
    if len(matrices) > 1:
        return matrices
    if (
        matrices
        or files.is_zarr(folder)
        or (len(samples) > 1 and all(map(folders.holds_one_sample, samples)))
    ):
        return [folder]
    return [
        path
        for path in files.listed(folder)
        if (
            (files.is_zarr(path) or files.cell_ranger_matrices(path))
            if path.is_dir()
            else files.SUFFIX.search(path.name)
        )
    ]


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
