import io
import tracemalloc

import anndata
import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from distributed import Client, get_task_stream
from scipy import sparse

import spikefast as sf
from spikefast._data import stores
from spikefast._runtime import progress

try:
    from anndata.io import sparse_dataset
except ImportError:  # before anndata 0.11
    from anndata.experimental import sparse_dataset

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr", "ignore:.*Zarr")


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    monkeypatch.setattr(stores, "BAND_VALUES", 2**16)
    with dask.config.set(scheduler="threads"):
        yield


def cells(n, d):
    rng = np.random.default_rng(0)
    means = rng.lognormal(-1, 1, d) * rng.lognormal(0, 0.5, (4, d))
    return rng.poisson(means[np.arange(n) % 4] * rng.lognormal(0, 0.3, (n, 1))).astype(np.float32)


def stored(kind, counts, folder):
    matrix = sparse.csr_matrix(counts) if "sparse" in kind else counts
    if kind.startswith("dask"):
        blocks = da.from_array(counts, chunks=(333, -1 if "sparse" in kind else 300))
        return blocks.map_blocks(sparse.csr_matrix) if "sparse" in kind else blocks
    if kind.startswith("h5ad"):
        anndata.AnnData(matrix).write_h5ad(folder / "cells.h5ad")
        return anndata.read_h5ad(folder / "cells.h5ad", backed="r")
    anndata.AnnData(matrix).write_zarr(folder / "cells.zarr")
    element = zarr.open(folder / "cells.zarr", mode="r")["X"]
    return sparse_dataset(element) if "sparse" in kind else element


def assert_same(found, expected):
    assert found.count.n_spikes == expected.count.n_spikes >= 3
    np.testing.assert_allclose(found.explained_variance, expected.explained_variance, rtol=1e-4)
    np.testing.assert_allclose(found.scores[:, :3], expected.scores[:, :3], atol=2e-3)


@pytest.mark.parametrize("kind", ["h5ad", "zarr", "dask"])
@pytest.mark.parametrize(
    ("layout", "shape"),
    [("sparse", (1200, 800)), ("sparse", (150, 900)), ("dense", (900, 200)), ("dense", (750, 800))],
)
def test_a_stored_matrix_gives_what_one_in_memory_does(kind, layout, shape, tmp_path):
    counts, batch = cells(*shape), (np.arange(shape[0]) % 3 == 0) * 1.0
    found = sf.pca(stored(f"{kind} {layout}", counts, tmp_path), covariates=batch)
    assert_same(found, sf.pca(counts, covariates=batch))


def test_a_backed_anndata_is_clustered_and_masked(tmp_path):
    counts = cells(1200, 800)
    backed, mask = stored("h5ad sparse", counts, tmp_path), np.arange(800) % 5 > 0
    assert sf.clustering_error(sf.ifpca(backed).labels, np.arange(1200) % 4) < 0.01
    loaded = anndata.AnnData(counts)
    for adata in backed, loaded:
        sf.tl.pca(adata, mask_var=mask)
    np.testing.assert_allclose(backed.obsm["X_pca"][:, :3], loaded.obsm["X_pca"][:, :3], atol=2e-3)


def test_a_file_is_never_held_whole(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((40_000, 300), np.float32)
    values[:, :30] += rng.standard_normal((40_000, 1))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = values
        tracemalloc.start()
        count = sf.count_spikes(file["x"], workers=1).n_spikes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert count == 1
    assert peak < 0.7 * values.nbytes


@pytest.mark.filterwarnings("ignore:Please import `dok_matrix`")  # by distributed 2024.1
def test_products_run_on_the_cluster_that_holds_the_array(tmp_path):
    counts = cells(900, 750)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with Client(n_workers=2, local_directory=tmp_path, **options):
        held = stored("dask sparse", counts, tmp_path).persist()
        with get_task_stream() as stream:
            found = sf.pca(held)
    assert_same(found, sf.pca(counts))
    assert len({task["worker"] for task in stream.data if "run_beside" in str(task["key"])}) == 2


def test_a_bad_cell_on_disk_is_placed(tmp_path):
    counts = cells(900, 200)
    counts[777, 5] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*sample '777', feature '5'"):
        sf.pca(stored("h5ad sparse", counts, tmp_path))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_its_passes_on_a_terminal_only(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "REFRESH", 0)
    sf.pca(cells(100, 200))
    assert ("pass 2 over the data" in stream.getvalue()) == is_terminal


def test_rows_past_two_billion_stored_values_are_read(tmp_path):
    n, d, last = 2**21 + 4, 1024, cells(4, 1024) + 1
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        group = file.create_group("X")
        group.attrs.update(
            {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (n, d)}
        )
        group["indptr"] = np.arange(n + 1) * d
        for name, end in (
            ("data", last.ravel()),
            ("indices", np.tile(np.arange(d, dtype=np.int32), 4)),
        ):
            # Chunks that are never written take no room.
            group.create_dataset(name, (n * d,), end.dtype, chunks=(d,))[-4 * d :] = end
        store = stores.as_store(sparse_dataset(group))
        assert store.bands()[-1].stop == n
        assert np.array_equal(store[n - 4 : n].toarray(), last)


def test_a_dask_array_can_be_narrowed_to_some_features():
    data = np.random.default_rng(0).standard_normal((60, 200))
    data[:30, :30] += 3
    assert len(sf.ifpca(da.from_array(data, (30, 200)), 2).markers) >= 60
    data[:, 50] *= 30
    assert "1 (50)" in str(sf.count_spikes(da.from_array(data, (30, 200))))
