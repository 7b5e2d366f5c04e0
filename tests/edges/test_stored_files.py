"""The command leaves a large file of single cells on disk, and gives what it would from memory."""

import io
import re
import resource
import tempfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from spikefast._cli.main import main
from spikefast._data.spill import Spill
from spikefast.io import _stored

pytestmark = pytest.mark.filterwarnings("ignore:.*[zZ]arr")
CLUSTER = ["cluster", "-k", "2"]


def counts(n=60, d=90):
    rng = np.random.default_rng(0)
    means = rng.gamma(2, 1, (2, d))
    return rng.poisson(means[np.arange(n) % 2]).astype(np.float32)


def write(form, **options):
    """The arguments that read a new file of this form."""
    values = counts()
    rows = sparse.csr_matrix(values)
    cells = anndata.AnnData(rows)
    types = ["Antibody Capture"] * 5 + ["Gene Expression"] * 85
    if form == "Cell Ranger":
        parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
        parts |= {"shape": rows.shape[::-1], "barcodes": [f"c{i}" for i in range(60)]}
        parts |= {f"features/{key}": [f"g{j}" for j in range(90)] for key in ("id", "name")}
        with h5py.File("cells.h5", "w") as file:
            file.create_group("matrix").update(parts | {"features/feature_type": types})
        return ["cells.h5"]
    if form == "zarr":
        cells.write_zarr("cells.zarr")
        return ["cells.zarr"]
    if form == "NaN":
        values[3, 4] = np.nan
    if form in ("dense", "NaN", "CSC"):
        cells.X = rows.tocsc() if form == "CSC" else values
    if form == "types":
        cells.var["feature_types"] = types
    if form == "layer":
        cells.layers["layer"] = rows[::-1]
    if form == "raw":
        cells.raw = cells
        cells = cells[:, :40].copy()
    cells.write_h5ad("cells.h5ad", **options)
    return ["cells.h5ad", *(["--layer", form] if form in ("layer", "raw") else [])]


@pytest.fixture(autouse=True)
def temporary_files(tmp_path, monkeypatch):
    """Every file counts as large, and none may stay open."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_stored, "FEWEST_VALUES", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    opened, make = [], tempfile.TemporaryFile

    def recorded(**options):
        opened.append(make(**options))
        return opened[-1]

    monkeypatch.setattr(tempfile, "TemporaryFile", recorded)
    n_open = h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE)
    yield opened
    assert all(file.closed for file in opened)
    assert not list(tmp_path.glob("spikefast*"))
    assert h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE) <= n_open


FORMS = ["X", "layer", "raw", "types", "dense", "NaN", "CSC", "zarr", "Cell Ranger"]


@pytest.mark.parametrize(
    ("command", "form"),
    [
        *((["pca", "-n", "1"], form) for form in FORMS),
        *((CLUSTER, form) for form in ("dense", "Cell Ranger")),
        (["compare"], "types"),
    ],
)
def test_a_file_on_disk_gives_what_a_loaded_one_does(command, form, monkeypatch, capsys):
    arguments = [*command, *write(form), "--workers", "1"]
    with _stored.open_cells(Path(arguments[len(command)]), None, None) as cells:
        assert (cells is None) == (form == "CSC")
    tables, summaries = [], []
    for fewest in 1, np.inf:
        monkeypatch.setattr(_stored, "FEWEST_VALUES", fewest)
        assert main(arguments) == 0
        out, err = capsys.readouterr()
        table = pd.read_csv(io.StringIO(out), sep="\t")
        tables.append(table.drop(columns="seconds", errors="ignore"))
        summaries.append(err)
    pd.testing.assert_frame_equal(*tables, atol=1e-3)
    assert summaries[0] == summaries[1]


def shorten(file, key):
    values, attributes = file[key][:-3], dict(file[key].attrs)
    kind = file[key].dtype
    del file[key]
    file.create_dataset(key, data=values, dtype=kind).attrs.update(attributes)


@pytest.mark.parametrize(
    ("form", "key"),
    [
        ("X", "X/indptr"),
        ("X", "X/indices"),
        ("X", "X/data"),
        ("dense", "X"),
        ("Cell Ranger", "matrix/barcodes"),
        ("Cell Ranger", "matrix/features/id"),
    ],
)
def test_parts_that_do_not_fit_each_other_are_refused(form, key, capsys):
    (name,) = write(form)
    with h5py.File(name, "r+") as file:
        shorten(file, key)
        if key.endswith("id"):
            shorten(file, "matrix/features/name")
            shorten(file, "matrix/features/feature_type")
    assert main(["pca", name]) == 1
    assert re.match(f"spikefast: {name}: the .*matrix is corrupt", capsys.readouterr().err)


def test_a_column_outside_of_the_matrix_is_refused(capsys):
    (name,) = write("types")
    with h5py.File(name, "r+") as file:
        file["X/indices"][7] = 10**6
    assert main(["pca", name]) == 1
    assert "corrupt" in capsys.readouterr().err


def test_a_truncated_file_is_refused(capsys):
    path = Path(*write("X"))
    path.write_bytes(path.read_bytes()[:5000])
    assert main(["pca", str(path)]) == 1
    assert "cells.h5ad: not a complete AnnData file" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["X", "zarr"])
def test_values_that_cannot_be_unpacked_are_refused(form, capsys):
    (name,) = write(form, compression="gzip")
    if form == "zarr":
        for chunk in Path(name, "X/data").rglob("0"):
            chunk.write_bytes(chunk.read_bytes()[:40])
    else:
        with h5py.File(name, "r+") as file:
            file["X/data"].id.write_direct_chunk((0,), b"not gzip")
    assert main(["pca", name]) == 1
    assert "truncated or damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status"), [(None, 0), (ValueError, 1), (KeyboardInterrupt, 130)]
)
def test_the_temporary_copy_goes_however_the_run_ends(error, status, temporary_files, monkeypatch):
    def fail(*_):
        raise error

    if error:
        monkeypatch.setattr(Spill, "read", fail)
    assert main([*CLUSTER, *write("X")]) == status
    assert temporary_files


def test_a_full_disk_is_explained(capsys):
    arguments = [*CLUSTER, *write("X")]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        status = main(arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "set TMPDIR" in capsys.readouterr().err
