"""The tree of clusters, and the cut of it that is chosen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import spikefast as sf
from spikefast._clusters.communities import Communities
from spikefast._clusters.neighbours import neighbourhoods
from spikefast._clusters.tree import ward_tree
from spikefast._runtime.context import Context

BULK, CELL = 1e6, 4000


def groups(sizes, fold, depth, drift=0.0, n_genes=1200, seed=0):
    """Each group changes 8% of the genes. The first may also lie along a gradient."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    shape = len(sizes) + 1, n_genes
    signs = (rng.random(shape) < 0.08) * rng.choice([-1.0, 1.0], shape)
    logs = rng.normal(0, 1.3, n_genes) + np.log(fold) * signs[truth]
    logs += np.outer(drift * rng.standard_normal(len(truth)) * (truth == 0), signs[-1])
    means = np.exp(logs)
    means *= depth * rng.lognormal(0, 0.3, (len(truth), 1)) / means.sum(axis=1, keepdims=True)
    return rng.poisson(means * rng.gamma(12, 1 / 12, means.shape)), truth


@pytest.mark.parametrize("sizes", [[3] * 2, [3] * 4, [2] * 6, [3] * 20, [30, 6, 3], [100, 8, 5]])
def test_replicated_designs_get_their_groups(sizes):
    found = []
    for seed in range(4):  # a false spike spoils about one in a hundred
        counts, truth = groups(sizes, 4, BULK, seed=seed)
        found.append(adjusted_rand_score(sf.ifpca(counts).labels, truth))
    assert found.count(1) >= 3


@pytest.mark.parametrize(
    ("sizes", "drift"), [([20] * 60, 0), ([600, 150, 150, 150], 0.6), ([400, 400], 0)]
)
def test_many_cells_get_their_types(sizes, drift):
    counts, truth = groups(sizes, 6, CELL, drift)
    assert adjusted_rand_score(sf.ifpca(counts).labels, truth) > 0.99


@pytest.mark.statistical
def test_a_type_too_rare_to_be_a_spike_is_found_with_its_markers():
    counts, truth = groups([3000] * 3 + [12], 3, CELL, n_genes=900)
    result = sf.ifpca(counts)
    rare = np.bincount(result.labels[truth == 3]).argmax()
    assert result.n_clusters == 4
    assert np.mean(truth[result.labels == rare] == 3) > 0.7
    assert np.count_nonzero(result.markers.cluster == rare) > 10


def test_the_fringes_of_large_clouds_are_no_rare_types():
    rng = np.random.default_rng(0)
    n = 40_000
    noise = rng.standard_normal((n, 40)) * rng.lognormal(0, 0.3, (n, 1))
    points = 20 * np.eye(40)[np.arange(n) % 4] + noise
    context = Context.of(0, 2, "fast")
    with context.active():
        assert Communities(points, np.arange(n), 1, context).choose_number() == 4


@pytest.mark.parametrize(("n", "n_factors"), [(700, 1), (1500, 1), (1000, 3), (1000, 8)])
def test_one_cloud_of_many_samples_is_one_cluster(n, n_factors):
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((n, n_factors)) @ rng.normal(0, 0.5, (n_factors, 200))
    result = sf.ifpca(signal + rng.standard_normal((n, 200)))
    assert (result.n_clusters, len(result.markers)) == (1, 0)
    assert len(np.unique(result.cut(5))) == 5


@pytest.mark.parametrize("n_each", [6, 150])
@pytest.mark.parametrize(
    "options", [{}, {"n_clusters": 3}, {"n_clusters": 4, "partition": "kmeans"}]
)
def test_the_tree_is_scipys_and_its_cuts_nest(n_each, options):
    result = sf.ifpca(groups([n_each] * 4, 4, CELL, n_genes=500)[0], **options)
    assert hierarchy.is_valid_linkage(result.tree)
    assert hierarchy.is_monotonic(result.tree)
    assert np.array_equal(result.cut(result.n_clusters), result.labels)
    n_leaves = len(result.tree) + 1
    assert len(np.unique(result.leaves)) == n_leaves
    for k in range(1, n_leaves + 1):
        by_scipy = hierarchy.fcluster(result.tree, k, "maxclust")[result.leaves]
        assert len(np.unique(result.cut(k))) == k
        if k < n_leaves - 1:  # scipy 1.13 never gives the two finest cuts
            assert adjusted_rand_score(result.cut(k), by_scipy) == 1
    with pytest.raises(ValueError, match="n_clusters must be from 1 to"):
        result.cut(n_leaves + 1)


def test_more_clusters_can_be_asked_for_than_the_usual_tree_has_leaves():
    assert sf.ifpca(groups([300, 300], 4, CELL, n_genes=300)[0], 120).n_clusters == 120


@given(st.integers(2, 30), st.integers(0, 99))
def test_with_one_cluster_the_tree_is_wards(n, seed):
    points = np.random.default_rng(seed).standard_normal((n, 3))
    tree = ward_tree(points, np.zeros(n, np.intp), most_leaves=n)
    np.testing.assert_allclose(tree.linkage, hierarchy.linkage(points, "ward"), atol=1e-3)


@pytest.mark.parametrize("n_each", [40, 200])
def test_shuffling_the_samples_or_adding_workers_changes_nothing(n_each):
    counts, _ = groups([n_each] * 4, 1.8, CELL, drift=0.4, n_genes=900)
    order = np.random.default_rng(0).permutation(len(counts))
    result, shuffled = sf.ifpca(counts, workers=1), sf.ifpca(counts[order], workers=3)
    assert shuffled.n_clusters == result.n_clusters
    assert adjusted_rand_score(shuffled.labels, result.labels[order]) >= 0.97
    assert np.array_equal(sf.ifpca(counts, workers=3).tree, result.tree)


def test_the_approximate_search_finds_most_neighbours():
    rng = np.random.default_rng(0)
    points = 3 * rng.standard_normal((12, 10))[rng.integers(12, size=20_000)]
    points += rng.standard_normal(points.shape)
    points[:5] += 1000  # far from any list
    found = neighbourhoods(points, 16, Context.of())
    exact = spatial.KDTree(points).query(points[:500], 16)[1]
    recall = np.mean([np.isin(row, own).mean() for row, own in zip(exact, found, strict=False)])
    assert recall > 0.95
    assert np.array_equal(found[:, 0], np.arange(len(points)))


def test_the_summary_counts_each_marker_gene_once():
    result = sf.ifpca(groups([20, 20], 4, BULK)[0])
    assert f"Found {len(set(result.markers.gene))} marker genes" in str(result)
    assert len(result.markers) > len(set(result.markers.gene))


@pytest.mark.parametrize("name", ["designs/mammary", "assays/ubilength"])
def test_real_replicates_get_their_groups(data_folder, name):
    with np.load(data_folder / f"{name}.npz") as saved:
        assert adjusted_rand_score(sf.ifpca(saved["counts"]).labels, saved["labels"]) == 1


def test_many_noisy_cells_are_not_listed_as_failures(data_folder):
    with np.load(data_folder / "cells" / "pbmc.npz") as saved:
        summary = str(sf.count_spikes(saved["counts"][:800]))
    assert "need not be dropped" in summary
    assert "Far noisier" not in summary


def test_eight_real_samples_are_told_which_number_to_ask_for(data_folder):
    with np.load(data_folder / "designs" / "airway.npz") as airway:
        counts, lines, treatments = airway["counts"], airway["batch"], airway["labels"]
    assert "give n_clusters: 2 suits" in str(sf.ifpca(counts, covariates=lines))
    assert sf.clustering_error(sf.ifpca(counts, 2, covariates=lines).labels, treatments) == 0
