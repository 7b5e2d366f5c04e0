"""An AnnData from `read_lazy` gives what the same one does in memory."""

import anndata
import numpy as np
import pytest
from scipy import sparse

import spikefast as sf
from spikefast.sklearn import IFPCA, SpikePCA

pytest.importorskip("xarray")
pytest.importorskip("anndata.experimental.backed")
pytestmark = pytest.mark.filterwarnings("ignore:::anndata", "ignore:::zarr")

COUNTS = sf.simulate.clustered_counts(60, 500, 3, fold_change=20, rng=0).counts


@pytest.fixture(params=[np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def pair(request, tmp_path):
    """The lazy AnnData, and the one in memory."""
    form = request.param
    loaded = anndata.AnnData(form(COUNTS), layers={"reversed": form(COUNTS[::-1])})
    loaded.obs["batch"] = np.resize(["a", "b"], 60)
    loaded.var["keep"] = np.arange(500) > 20
    loaded.write_h5ad(tmp_path / "a.h5ad")
    return anndata.experimental.read_lazy(tmp_path / "a.h5ad"), loaded


@pytest.mark.parametrize(
    "options",
    [{}, {"layer": "reversed", "mask_var": "keep"}, {"covariates": "batch"}],
    ids=["defaults", "layer and mask", "named covariate"],
)
def test_the_tools_store_the_same_results(pair, options, tmp_path):
    for adata in pair:
        sf.tl.count_spikes(adata, **options)
        sf.tl.pca(adata, **options)
        sf.tl.ifpca(adata, 3, **options)
    lazy, loaded = pair
    lazy.to_memory().write_h5ad(tmp_path / "b.h5ad")
    saved = anndata.read_h5ad(tmp_path / "b.h5ad")
    assert saved.uns["spikes"]["n_spikes"] == loaded.uns["spikes"]["n_spikes"]
    np.testing.assert_allclose(saved.obsm["X_pca"], loaded.obsm["X_pca"], atol=1e-3)
    assert sf.clustering_error(saved.obs["ifpca"].cat.codes, loaded.obs["ifpca"].cat.codes) == 0


def test_pca_fits_and_projects_views(pair):
    found, expected = (sf.pca(adata[:40]).project(adata[40:]) for adata in pair)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("covariates", [None, "batch"], ids=["defaults", "named covariate"])
def test_the_estimators_agree(pair, covariates):
    lazy, loaded = pair
    found, expected = (SpikePCA().fit(adata, covariates=covariates) for adata in pair)
    np.testing.assert_allclose(
        found.transform(lazy, covariates), expected.transform(loaded, covariates), atol=1e-5
    )
    assert found.score(lazy, None, covariates) == pytest.approx(
        expected.score(loaded, None, covariates)
    )
    with pytest.raises(ValueError, match="100 features"):
        found.transform(lazy[:, :100], covariates)
    labels = [IFPCA(3).fit(adata, covariates=covariates).labels_ for adata in pair]
    assert sf.clustering_error(*labels) == 0
