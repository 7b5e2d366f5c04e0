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
@pytest.mark.filterwarnings("ignore:.*left out the")
def test_real_formats(data_folder, name, shape):
    assert read_matrix(data_folder / "formats" / name).shape == shape


@pytest.mark.parametrize("name", ["coverage/TOY", "counts/kidney1000", "microarray/leukemia"])
def test_real_tables(data_folder, real_table, name):
    assert read_matrix(data_folder / f"{name}.tsv.gz").equals(real_table(name))


def test_geo_prefixes_and_hashtags(tmp_path):
    folder = write_cell_ranger(tmp_path / "run")
    (folder / "features.tsv").write_text(
        "E1\tA\tGene Expression\nE2\tB\tGene Expression\nH\tH\tAntibody Capture\n"
    )
    for path in list(folder.iterdir()):
        path.rename(folder / f"GSM1_{path.name}")
    with pytest.warns(UserWarning, match="left out the features H"):
        cells = read_matrix(folder)
    assert (list(cells.var_names), cells.uns["dropped_features"]) == (["E1", "E2"], ["H"])
    assert read_matrix(folder, feature_type=None).shape == (2, 3)
    (folder / "GSM2_matrix.mtx").touch()
    assert read_matrix(find_matrices(folder)[0], feature_type=None).shape == (2, 3)
    with pytest.raises(ValueError, match="several matrices"):
        read_matrix(folder)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.filterwarnings("ignore:.*left out the features H")
def test_cell_rangers_h5(tmp_path, version):
    import h5py

    parts = {
        "data": [5, 7],
        "indices": [0, 2],
        "indptr": [0, 1, 2],
        "shape": [3, 2],
        "barcodes": [b"A", b"C"],
    }
    ids = [b"E1", b"E2", b"H"]
    types = [b"Gene Expression"] * 2 + [b"Multiplexing Capture"]
    new = {"features/id": ids, "features/name": ids, "features/feature_type": types}
    with h5py.File(tmp_path / "m.h5", "w") as file:
        for key, value in (
            parts | (new if version == 3 else {"genes": ids, "gene_names": ids})
        ).items():
            file[f"{'matrix' if version == 3 else 'hg19'}/{key}"] = np.array(value)
    cells = read_matrix(tmp_path / "m.h5")
    assert cells.to_df().loc["A"].to_dict() == {"E1": 5, "E2": 0} | (
        {"H": 0} if version == 2 else {}
    )


@pytest.mark.filterwarnings("ignore")
def test_zarr_and_raw(tmp_path):
    import anndata

    cells = anndata.AnnData(np.arange(6.0).reshape(2, 3))
    cells.raw = cells
    cells[:, :2].copy().write_zarr(tmp_path / "c.zarr")
    assert find_matrices(tmp_path) == [tmp_path / "c.zarr"]
    assert read_matrix(tmp_path / "c.zarr").shape == (2, 2)
    assert read_matrix(tmp_path / "c.zarr", layer="raw").X.tolist() == cells.X.tolist()
