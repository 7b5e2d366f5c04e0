import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import spikefast as sf
from spikefast._clusters.contrasts import GeneTests
from spikefast._data.inputs import as_dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.operator import Operator
from spikefast._runtime.context import Context

simulate = sf.simulate.clustered_counts


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_on_light_tails_the_screens_test_is_scipys_f():
    values, labels = np.random.default_rng(0).uniform(size=(60, 40)), np.arange(60) % 3
    view = Operator.of(Transformed(as_dataset(values, Context.of())), centered=True)
    tests, genes = GeneTests(view, np.arange(40)), np.arange(40)
    expected = stats.f_oneway(*(values[labels == k] for k in range(3))).pvalue
    clusters = tests.project(labels)
    np.testing.assert_allclose(tests.any_difference(clusters, genes), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("n_clusters", "depth_range", "kept"), [(1, 3, 1), (1, 30, 0.005), (2, 20, 1)]
)
@pytest.mark.statistical
def test_size_power_and_false_discoveries(n_clusters, depth_range, kept):
    nulls, found, false = [], [], []
    for seed in range(3):
        options = {"n_informative": 250 * (n_clusters > 1), "depth_range": depth_range}
        counts, _, informative = simulate(100, 5000, n_clusters, fold_change=2, rng=seed, **options)
        result = sf.ifpca(np.random.default_rng(seed).binomial(counts, kept), 2)
        nulls.extend(result.pvalues[result.tested & ~informative])
        found.extend(result.pvalues[informative] <= 0.05)
        false.extend(~informative[result.markers.gene])
    assert 0.03 < np.mean(np.array(nulls) <= 0.05) <= 0.06
    assert np.mean(np.array(nulls) <= 0.001) <= 0.0025
    assert np.mean(found) >= 0.95 if found else len(false) <= 4
    assert sum(false) <= 4 + 0.07 * len(false)


@pytest.mark.parametrize("screen", ["auto", "nb", "ks"])
@pytest.mark.statistical
def test_pure_noise_has_one_cluster_and_no_genes(screen):
    def noise(seed):
        counts = simulate(40, 600, n_informative=0, depth_range=10, rng=seed).counts
        return normal(40, 600, seed=seed) if screen == "ks" else counts

    assert sum(sf.ifpca(noise(seed), 2, screen).selected.any() for seed in range(10)) <= 2
    assert sum(sf.ifpca(noise(seed), None, screen).n_clusters > 1 for seed in range(10)) <= 2


@pytest.mark.parametrize(("n", "k"), [(6, 2), (30, 3), (200, 8), (4000, 4)])
def test_the_number_is_chosen_and_the_runners_up_are_shown(n, k):
    counts, truth, _ = simulate(n, 1200, k, n_informative=40 * k, fold_change=5, rng=0)
    result = sf.ifpca(counts)
    assert sf.clustering_error(result.labels, truth) == 0
    assert result.candidates.n_clusters[0] == k
    assert f"{result.candidates.n_clusters[1]} (" in str(result)


@pytest.mark.statistical
def test_a_gradient_is_one_cluster():
    rng, n_trials, n_split = np.random.default_rng(0), 14, 0
    for _ in range(n_trials):
        gradient = rng.standard_normal((300, 1)) * rng.standard_normal(400)
        result = sf.ifpca(rng.standard_normal((300, 400)) + gradient)
        assert result.count.n_spikes >= 1
        assert (len(result.markers) == 0) == (result.n_clusters == 1)
        n_split += result.n_clusters > 1
    assert n_split <= stats.binom.isf(5e-4, n_trials, 0.03)


def test_classes_of_very_different_size_and_shape():
    truth = np.repeat(range(3), [400, 20, 5])
    stretch = (truth == 0)[:, None] * normal(425, 1, seed=1) * normal(300, seed=2)
    data = normal(425, 300) + normal(3, 300, seed=3)[truth] + 0.7 * stretch
    assert sf.clustering_error(sf.ifpca(data, 3).labels, truth) == 0
    ring, angles = np.arange(400) % 2, np.random.default_rng(0).uniform(0, 2 * np.pi, 400)
    circles = np.c_[np.cos(angles), np.sin(angles)] * (2 + 3 * ring)[:, None]
    data = circles @ normal(2, 300, seed=1) + normal(400, 300)
    assert sf.clustering_error(sf.ifpca(data, 2).labels, ring) == 0


def test_markers_have_the_planted_cluster_direction_and_fold():
    rng, truth = np.random.default_rng(0), np.arange(90) // 30
    means = np.outer(rng.lognormal(0, 0.5, 90), np.resize([3.0, 300.0], 1500))
    for k, fold in enumerate([4, 1 / 4, 8]):
        means[truth == k, 20 * k : 20 * k + 20] *= fold
    frame = pd.DataFrame(rng.poisson(means)).add_prefix("g")
    table = pd.DataFrame(sf.ifpca(frame, 3).markers).set_index(["cluster", "gene"])
    for k, log2_fold in enumerate([2, -2, 3]):
        own = table.loc[k].loc[[f"g{j}" for j in range(20 * k, 20 * k + 20)]]
        assert own.log2_fold.mean() == pytest.approx(log2_fold, abs=0.15)
        assert set(own.direction) == {"up" if log2_fold > 0 else "down"}
    assert (table.pvalue <= table.qvalue).all()


def test_a_batch_does_not_become_the_clusters():
    counts, truth, _ = simulate(80, 1500, 2, fold_change=3, rng=0)
    batch, rng = np.arange(80) % 2, np.random.default_rng(0)
    counts = rng.binomial(counts, rng.uniform(0.1, 1, (2, 1500))[batch])
    assert sf.clustering_error(sf.ifpca(counts, 2).labels, batch) == 0
    assert sf.clustering_error(sf.ifpca(counts, covariates=batch).labels, truth) == 0


def test_seed_order_storage_and_workers_hardly_matter():
    counts = simulate(200, 1500, 4, fold_change=3, rng=0).counts // 10
    order, first = np.random.default_rng(0).permutation(1500), sf.ifpca(counts, 4, workers=1)
    assert np.array_equal(sf.ifpca(counts, **first.settings, workers=3).pvalues, first.pvalues)
    other = sf.ifpca(sparse.csr_array(counts[:, order]), 4, rng=7)
    assert np.sum(other.selected != first.selected[order]) <= first.selected.sum() / 10


@pytest.mark.parametrize("partition", ["graph", "kmeans"])
def test_identical_samples_share_a_cluster(partition):
    labels = sf.ifpca(np.tile(normal(12, 200), (5, 1)), 7, partition=partition).labels
    assert (labels.reshape(5, 12) == labels[:12]).all()


@pytest.mark.parametrize(
    ("names", "logged", "most"),
    [
        (["counts/mont"], True, 0.08),
        (["counts/kidney1000"], True, 0.04),
        (["counts/mont", "counts/kidney1000", "counts/mouse", "counts/cellbench"], False, 0.03),
        (["microarray/leukemia", "microarray/lymphoma", "microarray/lung1"], False, 0.07),
    ],
)
@pytest.mark.statistical
def test_real_classes_are_recovered(names, logged, most, real_table, data_folder):
    errors = []
    for name in names:
        data = real_table(name)
        data = np.log2(data.div(data.sum(axis=1), axis=0) * 1e6 + 1) if logged else data
        truth = pd.read_csv(data_folder / f"{name}.labels.tsv", sep="\t").iloc[:, 1]
        errors.append(sf.clustering_error(sf.ifpca(data, truth.nunique()).labels, truth))
    assert np.mean(errors) <= most


@pytest.mark.statistical
def test_real_cells_follow_their_types_and_have_the_known_markers(data_folder):
    with np.load(data_folder / "cells" / "baron.npz") as baron:
        for k in 5, None:
            found = sf.ifpca(baron["counts"], k, covariates=baron["batch"])
            assert adjusted_rand_score(found.labels, baron["labels"]) >= 0.8
    with np.load(data_folder / "cells" / "pbmc.npz") as pbmc:
        result, genes, types = (
            sf.ifpca(sparse.csr_array(pbmc["counts"]), 5),
            pbmc["genes"],
            pbmc["labels"],
        )
    for gene, kind in ("MS4A1", "B"), ("CD3E", "T"), ("CD14", "CD14"):
        rows = result.markers[genes[result.markers.gene] == gene]
        cluster = rows.cluster[rows.log2_fold.argmax()]
        assert np.char.startswith(types[result.labels == cluster], kind).mean() > 0.8


def test_the_fold_of_unlogged_values_is_a_ratio():
    values = 1000 + 50 * normal(60, 300)
    values[:30, :30] *= 4
    markers = sf.ifpca(values, 2, transform=None).markers
    np.testing.assert_allclose(abs(markers.log2_fold[markers.gene < 30]), 2, atol=0.1)


def test_a_few_features_are_all_embedded():
    points, truth = make_blobs(300, random_state=1)
    result = sf.ifpca(points, 3)
    assert adjusted_rand_score(result.labels, truth) > 0.95
    assert result.embedding.shape == (300, 2)


def test_two_clouds_apart_in_one_feature():
    points, truth = normal(200, 30), np.arange(200) % 2
    assert sf.ifpca(points).n_clusters == 1
    points[:, 0] += 20 * truth
    assert np.array_equal(sf.ifpca(points).labels, truth)


@pytest.mark.parametrize("covariates", [None, np.arange(70) % 2])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_few_copies_make_no_clusters(form, covariates):
    data = form(normal(60, 600)[np.r_[:60, :10]])
    result = sf.ifpca(data, covariates=covariates)
    assert (result.n_clusters, result.selected.sum()) == (1, 0)
    result = sf.ifpca(data, 3, covariates=covariates)
    assert np.array_equal(result.labels[60:], result.labels[:10])
    assert len(result.embedding) == len(result.size_factors) == 70
