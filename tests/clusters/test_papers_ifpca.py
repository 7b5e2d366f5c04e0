import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spikefast as sf
from spikefast._clusters.kmeans import kmeans
from spikefast._clusters.screen_ks import ks_scores
from spikefast._runtime.context import Context

# With 50 informative genes, the screen finds that none stands out in about 1 draw in 25.
COUNTS, TRUTH, INFORMATIVE = sf.simulate.clustered_counts(
    90, 1000, 3, n_informative=150, fold_change=20, rng=0
)


@pytest.fixture(scope="module")
def result():
    return sf.ifpca(COUNTS, 3, "nb")


def test_simulated_clusters_and_their_genes_are_found(result):
    assert sf.clustering_error(result.labels, TRUTH) == 0
    assert result.selected[INFORMATIVE].mean() > 2 * result.selected[~INFORMATIVE].mean()
    assert result.selected[INFORMATIVE].mean() > 0.5
    assert np.array_equal(result.selected, result.pvalues <= result.search.threshold)
    assert not result.nothing_stands_out
    assert not result.at_cap


@pytest.mark.parametrize(
    ("name", "screen", "most"),
    [
        ("counts/mont", "nb", 0.08),
        ("counts/kidney1000", "nb", 0.03),
        ("counts/mouse", "nb", 0.05),
        ("counts/cellbench", "nb", 0.01),
        ("microarray/leukemia", "ks", 0.085),
        ("microarray/lymphoma", "ks", 0.085),
        ("microarray/lung1", "ks", 0.04),
    ],
)
@pytest.mark.statistical
def test_real_classes_are_recovered(name, screen, most, real_table, data_folder):
    truth = pd.read_csv(data_folder / f"{name}.labels.tsv", sep="\t").iloc[:, 1]
    found = sf.ifpca(real_table(name), truth.nunique(), screen)
    assert sf.clustering_error(found.labels, truth) <= most
    assert ("its cap" in str(found)) == ("kidney" in name)


@pytest.mark.statistical
def test_the_size_holds_when_depths_differ_twenty_fold():
    counts = sf.simulate.clustered_counts(100, 5000, n_informative=0, depth_range=20, rng=0).counts
    found = sf.ifpca(counts, 2, "nb")
    assert 0.025 < np.mean(found.pvalues[found.tested] <= 0.05) <= 0.06
    assert found.nothing_stands_out
    assert "No gene stands out" in str(found)


def test_changes_too_small_for_the_screen_still_cluster():
    counts, truth, _ = sf.simulate.clustered_counts(
        40, 1500, n_informative=200, fold_change=2, rng=0
    )
    assert sf.clustering_error(sf.ifpca(counts, 2, "nb").labels, truth) == 0


def test_one_failed_library_does_not_blind_the_screen(result):
    counts = COUNTS.copy()
    counts[0] //= 2000
    assert (
        sf.ifpca(counts, 3, "nb").selected[INFORMATIVE].sum()
        > 0.8 * result.selected[INFORMATIVE].sum()
    )


def test_the_default_embedding_is_the_svd_of_the_logged_counts(result):
    depths = COUNTS.sum(axis=1, keepdims=True)
    logged = np.log1p(COUNTS / depths * depths.mean())[:, result.embedded]
    u, s, _ = np.linalg.svd(logged - logged.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(abs(result.embedding), abs(u * s)[:, :5], atol=1e-8)


@pytest.mark.parametrize("shape", [(30, 700), (700, 30), (520, 600)])
@pytest.mark.parametrize("embedding", ["standardized", "slides"])
def test_the_published_embeddings_are_singular_vectors(embedding, shape):
    data = sf.simulate.spiked_gaussian(*shape, [300, 90], rng=0) + 1
    found = sf.ifpca(data, 3, "ks", n_genes="all", embedding=embedding)
    u = np.linalg.svd(stats.zscore(data) if embedding == "standardized" else data, False)[0]
    np.testing.assert_allclose(abs(found.embedding), abs(u[:, :2]), atol=1e-4)


def test_names_and_positions_survive_the_filter():
    frame = pd.DataFrame(np.c_[np.zeros(90), np.full(90, 7), COUNTS]).add_prefix("g")
    found = sf.ifpca(frame, 3, "nb", n_genes=10)
    assert found.selected.shape == found.pvalues.shape == (1002,)
    assert not found.tested[:2].any()
    assert set(found.selected_names) == set(frame.columns[found.selected])
    assert found.pvalues[found.selected].max() <= found.pvalues[~found.selected].min()
    assert found.selected.sum() == 10


def test_size_factors_go_by_name():
    frame = pd.DataFrame(COUNTS, index=[f"s{i}" for i in range(90)])
    found = sf.ifpca(frame, 3, "nb", n_genes="all", size_factors=frame.sum(axis=1)[::-1] * 5)
    np.testing.assert_allclose(
        found.embedding, sf.ifpca(COUNTS, 3, "nb", n_genes="all").embedding, atol=1e-9
    )


def test_settings_repeat_the_result_whatever_the_workers(result):
    again = sf.ifpca(COUNTS, **result.settings, workers=3)
    assert np.array_equal(again.pvalues, result.pvalues)
    assert np.array_equal(again.embedding, result.embedding)


@pytest.mark.parametrize("change", [lambda x: x * 0.731, lambda x: (x + 1) * 2**24, np.float32])
def test_fractional_and_huge_counts_work(change):
    counts = change(COUNTS[:, :400])
    counts.flags.writeable = False
    assert sf.clustering_error(sf.ifpca(counts, 3, "nb").labels, TRUTH) < 0.05


def with_values(place, value):
    counts = COUNTS[:8, :50].astype(float)
    counts[place] = value
    return counts


@pytest.mark.parametrize(
    ("counts", "options", "cause"),
    [
        (with_values((2, 3), -1), {"screen": "nb"}, "negative.*sample 2, feature 3"),
        (with_values((2, 3), np.nan), {"screen": "nb"}, "NaN"),
        (with_values((2, 3), np.nan), {"screen": "ks"}, "NaN"),
        (with_values((2, 3), 1e18), {"screen": "nb"}, "at most"),
        (pd.DataFrame(with_values(5, 0), index=list("abcdefgh")), {}, "empty samples.*'f'"),
        (np.log1p(COUNTS), {"screen": "nb"}, "log scale"),
        (np.ones((5, 5)), {"screen": "nb"}, "no gene varies"),
        (np.ones((5, 5)), {}, "no feature varies"),
        (COUNTS, {"screen": "nb", "covariates": TRUTH}, "covariates need"),
        (COUNTS, {"n_clusters": 91}, "more clusters than samples"),
        (COUNTS, {"size_factors": [1, 2]}, "size_factors"),
        (COUNTS, {"screen": "t"}, "screen"),
        (COUNTS, {"n_genes": 0}, "n_genes"),
        (COUNTS, {"embedding": "umap"}, "embedding"),
    ],
)
def test_bad_input_is_named(counts, options, cause):
    with pytest.raises(ValueError, match=cause):
        sf.ifpca(counts, **{"n_clusters": 2, **options})


def test_ks_scores_match_scipy():
    rows = np.random.default_rng(0).gamma(2, size=(5, 40))
    expected = [40**0.5 * stats.kstest(stats.zscore(row, ddof=1), "norm").statistic for row in rows]
    np.testing.assert_allclose(ks_scores(rows * 1e200), expected)


def test_kmeans_finds_small_clusters_and_copes_with_repeated_points():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(6), [200, 100, 20, 5, 3, 3])
    points = 30 * np.eye(6)[truth] + rng.standard_normal((len(truth), 6))
    assert np.array_equal(kmeans(points, 6, 30, Context.of()), truth)
    assert list(kmeans(np.array([[1.0], [1], [5]]), 3, 5, Context.of())) == [0, 0, 1]


def test_the_error_takes_the_best_matching():
    assert sf.clustering_error([2, 2, 0, 0, 1], list("aabbc")) == 0
    assert sf.clustering_error([0, 0, 0, 1, 2], list("aabbb")) == pytest.approx(0.4)


def test_a_small_panel_of_plainly_misfit_genes_stands_out():
    counts = np.random.default_rng(0).poisson(np.repeat([[200] * 30], 80, axis=0))
    counts[:40, :20] //= 3
    assert not sf.ifpca(counts, 2, "nb", size_factors=np.ones(80)).nothing_stands_out
