"""Choose a file's reader, and put the file's name on its errors."""

import csv
import gzip
import os
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from spikefast._runtime.checks import check_choice
from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of
from spikefast._runtime.threads import resolve_workers
from spikefast.io import _files as files
from spikefast.io import _single_cell as single_cell
from spikefast.io._table import Table
from spikefast.io._text import Options, read_table

FAULTS = (ValueError, csv.Error, EOFError, zlib.error, gzip.BadGzipFile)
UNNAMED = ("abundance.tsv", "quant.sf")  # kallisto and salmon give each sample a folder


def read_matrix(
    path: str | os.PathLike[str],
    *,
    features_in_rows: bool | None = None,
    name_column: str | None = None,
    drop_columns: Collection[str] = (),
    keep_columns: Collection[str] = (),
    decimal: str | None = None,
    layer: str | None = None,
    feature_type: str | None = "Gene Expression",
    workers: int | None = None,
) -> Any:
    """Read a samples x features matrix, or say clearly why it cannot be read.

    Parameters
    ----------
    path
        A text table, gzipped or not; a folder of one-sample files; a .npy, .h5ad or .h5 file; a
        zarr store; or a Cell Ranger folder.
    features_in_rows
        How the file is laid out. Text tables have features in rows, unless their first cell is a
        word such as `sample`. A .npy file has samples in rows.
    name_column
        The column of a text table that names its rows.
    drop_columns, keep_columns
        Columns of a text table that are not data, and those that are, whatever they look like.
    decimal
        "." or ",": the decimal mark, where no cell settles it.
    layer
        The layer of an AnnData that becomes its X, or "raw".
    feature_type
        The single-cell features to keep, or None for all.
    workers
        With 1, a text table is parsed on the calling thread, and else on pyarrow's own.

    Returns
    -------
    DataFrame or AnnData
        An AnnData for single-cell formats. What was left out is in the DataFrame's `attrs`, as
        `dropped_columns` and `dropped_rows`, or in the AnnData's `uns["dropped_features"]`.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> _ = Path("counts.csv").write_text("gene,a,b\\nTP53,5,8\\nKRAS,6,9\\n")
    >>> print(sf.io.read_matrix("counts.csv").loc["a", "KRAS"])
    6
    """
    path = Path(path)
    workers = resolve_workers(workers)
    path.stat()  # a missing file is reported as such, whatever the reader
    check_choice("decimal", decimal, (None, ".", ","))
    named = ([names] if isinstance(names, str) else names for names in (drop_columns, keep_columns))
    drop, keep = named
    options = Options(features_in_rows, name_column, drop, keep, decimal)
    try:
        if path.suffix.lower() in (".h5ad", ".h5") or files.is_zarr(path):
            read = (
                single_cell.read_hdf5 if path.suffix.lower() == ".h5" else single_cell.read_anndata
            )
            cells = single_cell.of_one_type(read(path, layer), feature_type)
            return cells.T if features_in_rows and read is single_cell.read_anndata else cells
        if layer is not None:
            raise ValueError(f"only AnnData has layers, so layer={layer!r} cannot be read")
        matrices = (
            files.cell_ranger_matrices(path)
            if path.is_dir()
            else [path] * ("matrix.mtx" in path.name)
        )
        if len(matrices) > 1:
            raise ValueError(
                f"it holds several matrices. Give one: {some_of([m.name for m in matrices])}"
            )
        if matrices:
            cells = single_cell.of_one_type(single_cell.read_cell_ranger(matrices[0]), feature_type)
            return cells.T if features_in_rows is False else cells
        if path.suffix.lower() == ".npy":
            return _read_npy(path, bool(features_in_rows))
        return (_read_samples if path.is_dir() else _read_text)(path, options, workers)
    except FAULTS as error:
        is_gzip = not isinstance(error, ValueError | csv.Error)
        cause = f"the gzip data are truncated or damaged ({error})" if is_gzip else error
        raise ValueError(f"{path}: {cause}") from error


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
    matrices, samples = files.cell_ranger_matrices(folder), _text_files(folder)
    if len(matrices) > 1:
        return matrices
    if (
        matrices
        or files.is_zarr(folder)
        or (len(samples) > 1 and all(map(_is_one_sample, samples)))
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


def describe_reading(data: Any) -> str:
    """What a file was taken for and what was left out of it, in a sentence, or nothing."""
    facts = {**getattr(data, "uns", {}), **getattr(data, "attrs", {})}
    parts = [f"read as {facts['format']}"] if facts.get("format", "table") != "table" else []
    for kind in "columns", "rows", "features":
        if dropped := [name or "(unnamed)" for name in facts.get(f"dropped_{kind}", ())]:
            parts.append(f"left out the {kind} {some_of(dropped, most=30)}")
    return "; ".join(parts)


def _read_text(path: Path, options: Options, workers: int) -> Any:
    return read_table(Table(files.read_bytes(path), workers), options, _sample_name(path))


def _sample_name(path: Path) -> str:
    if path.name.removesuffix(".gz") in UNNAMED:
        return files.matrix_name(path.parent)
    return re.sub(r"[._]?(ReadsPerGene\.out|\.genes|\.isoforms)$", "", files.matrix_name(path))


def _text_files(folder: Path) -> list[Path]:
    inside = [
        path / (name + end)
        for path in files.listed(folder)
        for name in UNNAMED
        for end in ("", ".gz")
    ]
    text = re.compile(rf"\.({files.TEXT})(\.gz)?$", re.IGNORECASE)
    found = [*filter(os.path.isfile, inside)] or [
        path for path in files.listed(folder) if text.search(path.name)
    ]
    return [
        path
        for path in found
        if path.is_file() and not path.with_name(path.name + ".journal").exists()
    ]


def _is_one_sample(path: Path) -> bool:
    try:
        table = Table(files.read_bytes(path, 2**16).rpartition(b"\n")[0])
    except (*FAULTS, OSError):
        return False
    n_samples = len(table.names) - table.format.keys - table.format.skipped
    return bool(table.format.counts) or n_samples == 1


def _read_samples(folder: Path, options: Options, workers: int) -> Any:
    """A folder of one-sample files, each named by its file."""
    frames: dict[str, Any] = {}
    for path in _text_files(folder):
        try:
            frame, name = _read_text(path, options, workers), _sample_name(path)
        except FAULTS as error:
            raise ValueError(f"{path.name}: {error}") from error
        other, first = next(iter(frames.items()), (name, frame))
        if len(frame) != 1 or name in frames:
            raise ValueError(f"{path.name} is not a sample of its own, so the folder is no matrix")
        if frame.attrs["format"] != first.attrs["format"]:
            raise ValueError(
                f"{name} reads as {frame.attrs['format']}, but {other} as {first.attrs['format']}. "
                "If it is the strand that differs, choose one with keep_columns="
            )
        if not frame.columns.equals(first.columns):
            if sorted(frame.columns) != sorted(first.columns) or not frame.columns.is_unique:
                raise ValueError(f"{name} and {other} do not have the same features")
            frame = frame[first.columns]
        frames[name] = frame
    if not frames:
        raise ValueError(
            "this folder holds neither Cell Ranger's files nor one file for each sample"
        )
    values = np.concatenate([frame.to_numpy() for frame in frames.values()])
    whole = type(first)(values, list(frames), first.columns, copy=False)
    whole.attrs = first.attrs
    return whole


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
