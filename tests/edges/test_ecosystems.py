import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import spikefast as sf
from spikefast.sklearn import IFPCA, SpikePCA

LOGGED = np.log10(sf.simulate.coverage(120, 600, 4, rng=0) + 1)
COUNTS, TRUTH, _ = sf.simulate.clustered_counts(60, 500, 3, fold_change=20, rng=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([SpikePCA(), IFPCA(n_sim=99, n_restarts=3)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_every_way_in_gives_the_same_count():
    adata = anndata.AnnData(LOGGED)
    sf.tl.count_spikes(adata)
    forms = LOGGED, pd.DataFrame(LOGGED), np.float32(LOGGED), sparse.csr_array(LOGGED), adata
    counts = [sf.count_spikes(form).n_spikes for form in forms]
    assert {*counts, adata.uns["spikes"]["n_spikes"], SpikePCA().fit(LOGGED).n_components_} == {4}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_spike_pca_is_pca_with_the_count(form):
    ours, theirs = (
        SpikePCA(whiten=True, equalize=False).fit(form(LOGGED)),
        PCA(4, whiten=True, svd_solver="full").fit(LOGGED),
    )
    np.testing.assert_allclose(ours.transform(form(LOGGED)), theirs.transform(LOGGED), atol=1e-6)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(
        ours.inverse_transform(np.eye(4)), theirs.inverse_transform(np.eye(4))
    )


def test_spike_pca_scores_samples_as_pca_does_and_decomposes_once(monkeypatch):
    built, original = [], sf.kernels._loops.dense_gram
    monkeypatch.setattr(sf.kernels._loops, "dense_gram", lambda *a: built.append(1) or original(*a))
    ours, theirs = SpikePCA(equalize=False), PCA(4, svd_solver="full")
    np.testing.assert_allclose(ours.fit_transform(LOGGED), theirs.fit_transform(LOGGED), atol=1e-8)
    assert len(built) == 1
    np.testing.assert_allclose(ours.score_samples(LOGGED), theirs.score_samples(LOGGED))


def test_spike_pca_takes_a_transform_and_covariates():
    batch = np.resize(["a", "b"], len(COUNTS))
    estimator = SpikePCA(preprocess="log-normalize").fit(COUNTS, covariates=batch)
    np.testing.assert_allclose(
        estimator.transform(COUNTS, batch), sf.pca(COUNTS, covariates=batch).scores, atol=1e-7
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("gaussian_neighbors")
def test_scanpy_goes_on_from_our_pca(tmp_path):
    import matplotlib.pyplot as plt
    import scanpy as sc

    adata = anndata.AnnData(sparse.csr_matrix(COUNTS))
    adata.obs["batch"], adata.var["keep"] = np.resize(["a", "b"], 60), np.arange(500) > 20
    sf.tl.pca(adata, covariates=["batch"], mask_var="keep")
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert adata.obsm["X_pca"].shape == (60, 3)
    assert list(adata.varm["PCs"].any(axis=1)) == list(adata.var["keep"])
    sc.pp.neighbors(adata, n_neighbors=8, transformer="sklearn")
    rows, columns = adata.obsp["distances"].nonzero()
    assert np.mean(TRUTH[rows] == TRUTH[columns]) > 0.95
    ax = sc.pl.pca(adata, color="batch", annotate_var_explained=True, show=False)
    assert f"{100 * adata.uns['pca']['variance_ratio'][0]:.1f}"[:2] in ax.get_xlabel()
    plt.close("all")


@pytest.mark.filterwarnings("ignore")
def test_scanpy_draws_our_markers(tmp_path):
    import matplotlib.pyplot as plt
    import scanpy as sc

    adata = anndata.AnnData(COUNTS.astype(np.float32))
    sf.tl.ifpca(adata)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata, expected = anndata.read_h5ad(tmp_path / "a.h5ad"), sf.ifpca(COUNTS).markers
    found, first = (
        sc.get.rank_genes_groups_df(adata, "1").iloc[0],
        expected[expected.cluster == 1][0],
    )
    assert (found.names, found.logfoldchanges) == (str(first.gene), pytest.approx(first.log2_fold))
    assert sc.pl.rank_genes_groups_dotplot(adata, n_genes=2, dendrogram=False, show=False)
    plt.close("all")
    assert np.array_equal(IFPCA(None).fit(COUNTS).markers_, expected)


def test_pure_noise_still_gives_a_pipeline_one_column():
    noise = sf.simulate.spiked_gaussian(50, 80, rng=0)
    assert SpikePCA().fit_transform(noise).shape == (50, 1)
    assert SpikePCA(min_components=0).fit_transform(noise).shape == (50, 0)


def test_pipelines_cluster():
    steps = make_pipeline(SpikePCA(), KMeans(3, n_init=10, random_state=0)).set_output(
        transform="pandas"
    )
    assert (
        sf.clustering_error(
            steps.fit_predict(np.log1p(COUNTS / COUNTS.mean(1)[:, None] * 99)), TRUTH
        )
        == 0
    )
    assert np.array_equal(make_pipeline(IFPCA(3)).fit_predict(COUNTS), sf.ifpca(COUNTS, 3).labels)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_anndata_options_and_a_round_trip(tmp_path):
    adata = anndata.AnnData(np.zeros(COUNTS.shape), layers={"counts": sparse.csr_matrix(COUNTS)})
    adata.var["keep"] = keep = np.arange(500) % 5 > 0
    options = {"layer": "counts", "mask_var": "keep", "key_added": "k"}
    assert sf.tl.count_spikes(adata, transform="log-normalize", **options) is None
    clustered = sf.tl.ifpca(adata, 3, copy=True, **{**options, "key_added": "c", "mask_var": keep})
    assert "c" not in adata.obs

    clustered.write_h5ad(tmp_path / "a.h5ad")
    saved, expected = anndata.read_h5ad(tmp_path / "a.h5ad"), sf.ifpca(COUNTS[:, keep], 3)
    assert (
        saved.uns["k"]["n_spikes"]
        == sf.count_spikes(COUNTS[:, keep], transform="log-normalize").n_spikes
    )
    assert list(saved.obs["c"]) == list(map(str, expected.labels))
    assert np.mean(saved.var["c_selected"][keep] == expected.selected) > 0.95  # depths differ
    assert not saved.var["c_selected"][~keep].any()
    assert saved.obsm["X_c"].shape == expected.embedding.shape
    with pytest.raises(KeyError, match="no layer 'raw'"):
        sf.tl.ifpca(adata, 3, layer="raw")


def test_the_core_needs_no_extra_and_a_missing_one_says_how_to_install(tmp_path):
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "sklearn", "anndata"]))
        import spikefast as sf
        sf.count_spikes_many({"a": sf.simulate.coverage(20, 300)})["a"]
        sf.ifpca(sf.simulate.clustered_counts(20, 100).counts, 2)
        uses = [lambda: sf.sklearn, lambda: sf.tl.ifpca(0, 2)]
        for use in *uses, lambda: sf.io.read_matrix("counts.csv"):
            try:
                use()
            except ImportError as error:
                print(error)
    """
    (tmp_path / "counts.csv").write_text("gene,a,b\nActb,1,2\n")
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)
    assert all(
        f'pip install "spikefast[{extra}]"' in printed for extra in ("sklearn", "anndata", "io")
    )


def test_markers_of_replaced_clusters_are_dropped():
    adata = anndata.AnnData(COUNTS)
    sf.tl.ifpca(adata, 3)
    sf.tl.ifpca(adata, 2, screen="nb", n_sim=99, key_added="other")
    assert "rank_genes_groups" in adata.uns
    sf.tl.ifpca(adata, 2, screen="nb", n_sim=99)
    assert "rank_genes_groups" not in adata.uns


def test_the_estimator_takes_an_anndata_and_scores_with_covariates():
    batch = np.arange(120) % 2
    adata = anndata.AnnData(LOGGED + 5 * batch[:, None])
    adata.obs["batch"] = batch
    fit = SpikePCA().fit(adata, covariates="batch")
    expected = SpikePCA().fit(LOGGED, covariates=batch).score(LOGGED, covariates=batch)
    assert fit.score(adata, covariates="batch") == pytest.approx(expected)


def test_mistakes_are_named_in_the_users_terms():
    with pytest.raises(TypeError, match="'day' holds dates"):
        SpikePCA().fit(pd.DataFrame({"a": [1, 2, 4], "day": pd.date_range("2020", periods=3)}))
    with pytest.raises(ValueError, match="a column for each of the"):
        SpikePCA().fit(LOGGED).inverse_transform(LOGGED)
    with pytest.raises(TypeError, match=r"^pca\(\) got .* 'n_comps'"):
        sf.tl.pca(anndata.AnnData(LOGGED), n_comps=3)
