"""After `tl.pca`, scanpy's `ingest` is right or raises an error, and its plots work."""

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc

import spikefast as sf

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("gaussian_neighbors")]

COUNTS = sf.simulate.clustered_counts(60, 500, 3, fold_change=20, rng=0).counts.astype(float)
LOGGED = np.log1p(COUNTS)
UNEVEN = sf.simulate.spiked_gaussian(60, 500, [90], rng=0) * np.geomspace(1, 4, 60)[:, None]
PLAIN = {"transform": None, "equalize": False}
KEEP = np.arange(500) > 20


class ScoresOnly(sc.tl.Ingest):
    """What `sc.tl.ingest` runs, less the index of neighbours, which is slow to compile."""

    def _init_pynndescent(self, *_, **__):
        pass


def ingested_scores(values, reference):
    ingest = ScoresOnly(reference)
    ingest.fit(anndata.AnnData(values))
    ingest.map_embedding("pca")
    return ingest.to_adata().obsm["X_pca"]


def saved_reference(values, options, path):
    adata = anndata.AnnData(values, layers={"other": 2 * values})
    adata.obs["batch"] = np.resize(["a", "b"], 60)
    adata.var["keep"] = KEEP
    sf.tl.pca(adata, **options)
    sc.pp.neighbors(adata, n_neighbors=8, transformer="sklearn")
    adata.write_h5ad(path / "a.h5ad")
    return anndata.read_h5ad(path / "a.h5ad")


@pytest.mark.parametrize(
    "options", [{}, {"center": False}, {"mask_var": "keep"}, {"mask_var": KEEP}]
)
def test_ingest_repeats_a_plain_pca(options, tmp_path):
    reference = saved_reference(LOGGED, PLAIN | options, tmp_path)
    scores = ingested_scores(LOGGED[::-1], reference)
    np.testing.assert_allclose(scores, reference.obsm["X_pca"][::-1], atol=1e-3)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (COUNTS, {}),
        (COUNTS, {"mask_var": "keep"}),
        (COUNTS, {"transform": "log-normalize", "equalize": False}),
        (UNEVEN, {"transform": None}),
        (LOGGED, PLAIN | {"covariates": "batch"}),
        (LOGGED, PLAIN | {"layer": "other"}),
    ],
)
def test_ingest_refuses_any_other_pca(values, options, tmp_path):
    reference = saved_reference(values, options, tmp_path)
    new = anndata.AnnData(values)
    with pytest.raises((KeyError, ValueError), match=r"zero_center|project\(new\)"):
        sc.tl.ingest(new, reference, embedding_method="pca")
    assert "X_pca" not in new.obsm
    assert reference.uns["pca"]["params"].get("gene_mask") == options.get("mask_var")


@pytest.mark.parametrize("spikes", [[], [90], [90, 60]])
def test_scanpy_plots_a_default_pca_with_few_spikes(spikes):
    adata = anndata.AnnData(sf.simulate.spiked_gaussian(60, 100, spikes, rng=0))
    sf.tl.pca(adata)
    for plot in sc.pl.pca, sc.pl.pca_loadings, sc.pl.pca_variance_ratio:
        plot(adata, show=False)
    plt.close("all")
    _, high = adata.uns["pca"]["n_spikes_range"]
    assert not adata.uns["pca"]["reliability"][high:].any()
