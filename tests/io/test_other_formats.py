import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from spikefast.io import find_matrices, matrix_name, read_matrix


def write_cell_ranger(folder, features="features.tsv", suffix=""):
    folder.mkdir()
    parts = {
        "matrix.mtx": "%%MatrixMarket matrix coordinate integer general\n3 2 2\n1 1 5\n3 2 7\n",
        features: "E1\tA\nE2\tA\nE3\tNA\n",
        "barcodes.tsv": "001\n002\n",
    }
    for name, text in parts.items():
        (folder / (name + suffix)).write_bytes((gzip.compress if suffix else bytes)(text.encode()))
    return folder


@pytest.mark.parametrize(("features", "suffix"), [("features.tsv", ".gz"), ("genes.tsv", "")])
def test_cell_ranger(tmp_path, features, suffix):
    pytest.importorskip("anndata")
    folder = write_cell_ranger(tmp_path / "run", features, suffix)
    cells = read_matrix(folder)
    assert cells.X.toarray().tolist() == [[5, 0, 0], [0, 0, 7]]
    assert cells.obs_names.tolist() == ["001", "002"]
    assert cells.var["gene_symbols"].to_dict() == {"E1": "A", "E2": "A", "E3": "NA"}
    (folder / f"barcodes.tsv{suffix}").unlink()
    with pytest.raises(ValueError, match=r"run: .*no barcodes\.tsv"):
        read_matrix(folder)


def test_h5ad_layers(tmp_path):
    anndata = pytest.importorskip("anndata")
    path = tmp_path / "cells.h5ad"
    counts = sparse.csr_matrix([[1, 0], [2, 3]])
    cells = anndata.AnnData(np.full((2, 2), 0.5), layers={"counts": counts})
    # anndata may refuse to write pandas 3's own strings.
    cells.obs.index = cells.var.index = pd.Index(["a", "b"], dtype=object)
    cells.write_h5ad(path)
    assert read_matrix(path).X[0, 0] == 0.5
    assert read_matrix(path, layer="counts").X.toarray().tolist() == [[1, 0], [2, 3]]
    with pytest.raises(ValueError, match=r"no layer 'raw'.*counts"):
        read_matrix(path, layer="raw")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cells\.h5ad: not a complete"):
        read_matrix(path)


def test_npy_is_mapped_not_copied(tmp_path):
    np.save(path := tmp_path / "m.npy", np.arange(6, dtype=np.int32).reshape(2, 3))
    frame = read_matrix(path)
    assert frame.loc["1"].tolist() == [3, 4, 5]
    assert read_matrix(path, features_in_rows=True).loc["1"].tolist() == [1, 4]
    np.load(path, mmap_mode="r+")[0, 0] = 9
    assert frame.to_numpy()[0, 0] == 9


@pytest.mark.parametrize("array", [np.array([[{}]]), np.arange(3), np.array([["a"]])])
def test_npy_must_be_a_matrix_of_numbers(tmp_path, array):
    np.save(tmp_path / "m.npy", array)
    with pytest.raises(ValueError, match=r"m\.npy: .*numbers"):
        read_matrix(tmp_path / "m.npy")


def test_names_and_search(tmp_path):
    run = write_cell_ranger(tmp_path / "run.tsv")
    for name in ("TP53.tsv.gz", "RP11-34P13.7.TSV", ".hidden.tsv", "notes.md"):
        (tmp_path / name).touch()
    (tmp_path / "other").mkdir()
    assert [matrix_name(p) for p in find_matrices(tmp_path)] == ["RP11-34P13.7", "TP53", "run.tsv"]
    assert find_matrices(run) == [run]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("10x", (1107, 507)),
        ("counts.gct", (8, 57773)),
        ("featureCounts.txt", (6, 1378)),
        ("r_write_csv.csv", (8, 24706)),
        ("r_write_table.txt", (10, 21711)),
        ("salmon.merged.gene_counts.tsv", (5, 125)),
        ("t-cells.h5ad", (8, 4)),
    ],
)
def test_real_formats(data_folder, name, shape):
    assert read_matrix(data_folder / "formats" / name).shape == shape


@pytest.mark.parametrize("name", ["coverage/TOY", "counts/kidney1000", "microarray/leukemia"])
def test_real_tables(data_folder, real_table, name):
    assert read_matrix(data_folder / f"{name}.tsv.gz").equals(real_table(name))
