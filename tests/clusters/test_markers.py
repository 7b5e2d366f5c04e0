"""Markers: found among few replicates, in their own cluster only, and not in skewed noise."""

import numpy as np
import pytest
from scipy import sparse, stats

import spikefast as sf
from spikefast._clusters.contrasts import GeneTests, _contrast_sums, student_tails
from spikefast._clusters.markers import qvalues_by_column
from spikefast._clusters.moderation import moderated_variances
from spikefast._data.inputs import as_dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.design import Design
from spikefast._linalg.operator import Operator
from spikefast._runtime.context import Context

DESIGNS = [(3, 3), (4, 3), (5, 2)]


def replicates(n_groups, n_replicates, n_raised, seed):
    """Negative binomial counts with varied dispersions, and each gene's group, or -1."""
    rng, n_genes = np.random.default_rng(seed), 3000
    groups = np.repeat(range(n_groups), n_replicates)
    owners = np.full(n_genes, -1)
    owners[: n_groups * n_raised] = np.repeat(range(n_groups), n_raised)
    means = np.outer(rng.lognormal(0, 0.25, len(groups)), rng.lognormal(5, 1.3, n_genes))
    means[owners == groups[:, None]] *= 8
    dispersions = rng.lognormal(np.log(0.05), 0.8, n_genes)
    return rng.poisson(rng.gamma(1 / dispersions, means * dispersions)), owners


def contrast_of(values, sizes):
    operator = Operator.of(Transformed(as_dataset(values, Context.of())), centered=True)
    tests = GeneTests(operator, np.arange(values.shape[1]))
    clusters = tests.project(np.repeat(range(len(sizes)), sizes))
    return tests.one_against_rest(clusters, slice(None))


@pytest.mark.parametrize("design", DESIGNS)
def test_eightfold_genes_are_found_among_few_replicates_and_only_in_their_group(design):
    found, is_false = [], []
    for seed in range(3):
        counts, owners = replicates(*design, n_raised=50, seed=seed)
        markers = sf.ifpca(counts, design[0]).markers
        is_true = (owners[markers.gene] == markers.cluster) & (markers.direction == "up")
        found.append(is_true.sum() / np.sum(owners >= 0))
        is_false.extend(~is_true)
    assert np.mean(found) >= 0.9
    assert np.mean(is_false) <= 0.08


@pytest.mark.parametrize("design", DESIGNS)
def test_few_replicates_of_noise_have_no_markers(design):
    tables = [replicates(*design, n_raised=0, seed=seed)[0] for seed in range(3)]
    assert sum(len(sf.ifpca(counts, design[0]).markers) for counts in tables) <= 4


def test_a_gene_raised_in_two_of_four_clusters_marks_both():
    values = np.random.default_rng(0).standard_normal((40, 300))
    values[:20, 0] += 5
    assert (contrast_of(values, [10] * 4).pvalues[0] < 1e-4).all()


def test_a_stray_sample_does_not_take_the_markers_of_two_large_clusters():
    values = np.random.default_rng(0).standard_normal((201, 300))
    values[:100, :20] += 1.5
    assert (contrast_of(values, [100, 100, 1]).pvalues[:20, 0] < 1e-4).all()


def test_sparse_genes_do_not_mark_rare_clusters_by_chance():
    rng, sizes = np.random.default_rng(0), [1, 3, 12, 50, 934]
    counts = rng.poisson(rng.lognormal(-4, 1, 3000), (sum(sizes), 3000))
    pvalues = contrast_of(np.log1p(counts[:, counts.any(axis=0)]), sizes).pvalues
    assert np.mean(pvalues <= 1e-3) <= 2e-3
    assert pvalues.min() > 1e-7


def test_moderation_recovers_the_prior_and_gives_students_t():
    rng, n_genes, df, prior_df = np.random.default_rng(0), 20_000, 4, 6
    means = rng.uniform(0, 3, n_genes)
    true = np.exp(-means) * prior_df / rng.chisquare(prior_df, n_genes)
    squares = true * rng.chisquare(df, n_genes)
    variances, total_df = moderated_variances(squares, np.full(n_genes, df), means)
    assert total_df[0] == pytest.approx(df + prior_df, abs=1)
    t = rng.normal(0, np.sqrt(true / variances))
    assert stats.kstest(t, stats.t(df + prior_df).cdf).statistic < 0.02


def test_leaving_a_cluster_out_is_the_contrast_among_the_other_samples():
    labels = np.repeat(range(4), [5, 6, 7, 8])
    gene = np.array([3.0, 0, 1, -9])[labels] + np.random.default_rng(0).standard_normal(26)
    members = np.eye(4)[labels] - np.eye(4)[labels].mean(axis=0)
    _, without_one = _contrast_sums(gene[None] @ members, members, np.ones((3, 26)))
    is_kept = labels != 3
    contrast = (labels[is_kept] == 0) - np.mean(labels[is_kept] == 0)
    expected = contrast @ gene[is_kept], np.sum(contrast**2), np.sum(contrast**3)
    np.testing.assert_allclose(without_one[:, 0, 0], expected)


@pytest.mark.parametrize("df", [3, 500, 20_000])
def test_students_tails_are_scipys(df):
    t = np.linspace(-15, 15, 301)
    np.testing.assert_allclose(student_tails(t, np.array(df)), stats.t.sf(t, df), rtol=1e-5)


def test_qvalues_are_scipys():
    pvalues = (np.random.default_rng(0).random((500, 3)) ** 4).round(3)
    np.testing.assert_allclose(qvalues_by_column(pvalues), stats.false_discovery_control(pvalues))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("backend", ["fast", "reference"])
def test_strata_stand_for_their_samples(form, backend):
    rng = np.random.default_rng(0)
    values, labels = rng.poisson(1.0, (90, 40)).astype(float), rng.integers(0, 4, 90)
    design = Design(np.c_[np.ones(90), rng.integers(0, 2, 90)], rng.uniform(0.5, 2, 90))
    data = Transformed(as_dataset(form(values), Context.of(backend=backend)))
    found = GeneTests(Operator.of(data, True, None, design), np.arange(40)).project(labels)
    members = design.residuals(design.weigh(np.eye(4)[labels]))
    assert len(found.members) == 8
    np.testing.assert_allclose(found.products, design.weigh(values).T @ members, atol=1e-4)
    for power, sums in zip((2, 3, 4), found.weight_sums, strict=True):
        np.testing.assert_allclose(sums @ found.members**power, (members**power).sum(axis=0))
