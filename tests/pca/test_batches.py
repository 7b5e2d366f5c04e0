"""Covariates that make no false results: hidden factors, uneven batches, and alignment."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import spatial, stats

import spikefast as sf
from spikefast._cli.main import main


def cells(n_by_batch, own_effects=0.0, seed=0):
    """Counts, types and batches. n_by_batch is types x batches."""
    rng = np.random.default_rng(seed)
    sizes, n_genes = np.array(n_by_batch), 800
    types, batches = (np.repeat(index.ravel(), sizes.ravel()) for index in np.indices(sizes.shape))
    markers = (rng.random((len(sizes), n_genes)) < 0.08) * np.log(5)
    shifts = own_effects * rng.standard_normal((*sizes.shape, n_genes))
    logs = rng.normal(1, 1, n_genes) + markers[types] + shifts[types, batches]
    batch = pd.DataFrame({"batch": np.array(list("xyz"))[batches]})
    return rng.poisson(np.exp(logs) * rng.gamma(10, 0.1, logs.shape)), types, batch


def neighbours(points):
    return spatial.KDTree(points).query(points, 11)[1][:, 1:]


def mixing(points, types, batch):
    """The share of neighbours from other batches, over what chance gives within each type."""
    batch = batch.batch.to_numpy()
    same = (types[:, None] == types) & (batch[:, None] == batch)
    by_chance = 1 - same.sum(axis=1) / np.bincount(types)[types]
    return (batch[neighbours(points)] != batch[:, None]).mean(axis=1).sum() / by_chance.sum()


def purity(points, types):
    return (types[neighbours(points)] == types[:, None]).mean()


def discoveries(values, condition, factors):
    design = np.column_stack([condition, np.ones(len(values)), factors])
    inverse, df = np.linalg.pinv(design), len(values) - design.shape[1]
    effects = inverse @ values
    variances = np.square(values - design @ effects).sum(axis=0) / df
    errors = np.sqrt(variances * (inverse[0] @ inverse[0]))
    return stats.false_discovery_control(2 * stats.t.sf(abs(effects[0]) / errors, df)) <= 0.05


def test_hidden_factors_make_no_false_discoveries_and_add_power():
    rng, condition = np.random.default_rng(0), np.arange(30) % 2
    is_changed = np.arange(2000) < 200
    false_shares, gains = [], []
    for _ in range(8):
        factors = rng.standard_normal((30, 3)) + 0.4 * condition[:, None]
        values = rng.standard_normal((30, 2000)) + factors @ rng.normal(0, 0.7, (3, 2000))
        values += 1.5 * np.outer(condition, is_changed)
        scores = sf.pca(values, covariates=condition).scores
        hits = discoveries(values, condition, scores)
        false_shares.append(np.sum(hits & ~is_changed) / hits.sum())
        gains.append(
            hits[:200].mean() - discoveries(values, condition, np.empty((30, 0)))[:200].mean()
        )
    assert np.mean(false_shares) < 0.09  # orthogonal scores give over 0.5
    assert np.mean(gains) > 0.1


UNEVEN = [[100, 20], [20, 100], [60, 60]]


def test_a_batch_that_changes_no_count_splits_no_type():
    counts, types, batch = cells(UNEVEN)
    assert mixing(sf.pca(counts, covariates=batch).scores, types, batch) > 0.85
    result = sf.pca(counts, 2, covariates=batch, equalize=False)
    plain = sf.pca(counts, 2, equalize=False).scores
    apart = [
        spatial.distance.pdist([p[types == k].mean(0) for k in range(3)])
        for p in (plain, result.scores)
    ]
    np.testing.assert_allclose(*apart, rtol=0.05)
    assert sf.clustering_error(sf.ifpca(counts, covariates=batch).labels, types) == 0


def test_small_uneven_groups_keep_their_difference_in_clusters():
    counts, types, batch = cells([[16, 4], [4, 16], [10, 10]])
    assert sf.clustering_error(sf.ifpca(counts, covariates=batch).labels, types) == 0


def test_projected_and_denoised_samples_agree_with_the_scores():
    counts, types, batch = cells(UNEVEN)
    result = sf.pca(counts[::2], covariates=batch[::2])
    fitted = result.project(counts[::2], covariates=batch[::2], correct=False)
    np.testing.assert_allclose(fitted, result.scores, atol=1e-6)
    new = result.project(counts[1::2], covariates=batch[1::2])
    assert (
        mixing(
            np.vstack([result.scores, new]),
            np.append(types[::2], types[1::2]),
            pd.concat([batch[::2], batch[1::2]]),
        )
        > 0.85
    )
    denoised = (result.denoised() - result.mean) * result.scales @ result.components.T
    assert np.corrcoef(denoised[:, 0], result.scores[:, 0])[0, 1] > 0.999999


def test_scores_hang_neither_on_the_levels_names_nor_on_the_number_kept():
    counts, _, batch = cells([[40, 10, 20], [10, 40, 20], [20, 20, 40]], own_effects=0.1)
    scores = sf.pca(counts, covariates=batch).scores
    renamed = sf.pca(counts, covariates=batch.replace({"x": "zz"})).scores
    np.testing.assert_allclose(renamed, scores, atol=1e-6)
    np.testing.assert_allclose(sf.pca(counts, 1, covariates=batch).scores, scores[:, :1], atol=1e-6)


def test_alignment_mixes_each_types_batches_and_keeps_a_lone_type_apart():
    counts, types, batch = cells([[120, 60], [60, 120], [90, 90], [70, 0]], own_effects=0.12)
    result = sf.pca(counts, covariates=batch)
    aligned = result.aligned()
    assert mixing(result.scores, types, batch) < 0.5
    assert mixing(aligned, types, batch) > 0.85
    assert purity(aligned, types) == 1
    assert sf.clustering_error(sf.ifpca(counts, covariates=batch).labels, types) == 0
    order = np.random.default_rng(0).permutation(len(counts))
    shuffled = sf.pca(counts[order], covariates=batch.batch.to_numpy()[order]).aligned()
    np.testing.assert_allclose(shuffled, aligned[order], atol=1e-2)


def test_aligned_scores_are_stored_and_written(tmp_path):
    counts, _, batch = cells([[30, 20], [20, 30]], own_effects=0.1)
    adata = AnnData(counts, batch.set_axis([f"c{i}" for i in range(100)]))
    sf.tl.pca(adata, 3, covariates="batch")
    expected = sf.pca(adata, 3, covariates="batch").aligned()
    np.testing.assert_allclose(adata.obsm["X_pca_aligned"], expected, atol=1e-4)
    adata.to_df().T.add_prefix("g", axis=0).to_csv(tmp_path / "counts.csv")
    adata.obs.to_csv(tmp_path / "samples.csv")
    files = [str(tmp_path / name) for name in ("counts.csv", "samples.csv", "aligned.csv")]
    assert main(["pca", files[0], "-n", "3", "--covariates", files[1], "--aligned", files[2]]) == 0
    np.testing.assert_allclose(pd.read_csv(files[2], index_col=0), expected, atol=1e-4)
    sf.tl.pca(adata)
    assert "X_pca_aligned" not in adata.obsm


@pytest.mark.parametrize("covariates", [None, np.arange(60.0), ["one level"] * 60])
def test_with_no_batches_there_is_nothing_to_align(covariates):
    with pytest.raises(ValueError, match="no batches to align"):
        sf.pca(cells([[15, 15], [15, 15]])[0], covariates=covariates).aligned()


def test_covariates_that_coincide_with_the_biology_or_each_other_get_a_note():
    counts, _, batch = cells([[30, 0], [0, 30]])
    for analysis in sf.count_spikes, sf.pca, sf.ifpca:
        assert "biology that coincides" in str(analysis(counts, covariates=batch))
    counts, _, batch = cells([[28, 2], [2, 28]])
    assert "largely coincide with the covariates: PC1" in str(sf.pca(counts, covariates=batch))
    twins = batch.assign(site=batch.batch.str.upper(), age=np.arange(60) % 7)
    assert "cannot be told apart: batch, site." in str(sf.pca(counts, covariates=twins))
    counts, _, batch = cells([[15, 15], [15, 15]])
    assert "coincide" not in str(
        sf.pca(counts, covariates=batch.assign(age=np.arange(60) % 7), alpha=1e-4)
    )


@pytest.mark.parametrize("kept", [0.3, 0.1, 0.02])
@pytest.mark.parametrize("correct", [True, False])
def test_shallow_samples_are_projected_where_they_would_be_if_deep(kept, correct):
    counts = sf.simulate.clustered_counts(60, 3000, 3, fold_change=4, rng=0).counts
    result = sf.pca(counts)
    thinned = np.random.default_rng(0).binomial(counts, kept)
    moves = result.project(thinned, correct=correct) - result.project(counts, correct=correct)
    assert abs(moves.mean(axis=0) / result.scores.std(axis=0)).max() < 0.08
    alone = result.project(thinned[:1], correct=correct)
    np.testing.assert_allclose(alone, result.project(thinned, correct=correct)[:1], atol=0.05)


@pytest.mark.parametrize("name", ["counts/kidney1000", "counts/mouse"])
def test_real_samples_thinned_to_a_tenth_stay_in_place(real_table, name):
    counts = real_table(name).to_numpy()
    result = sf.pca(counts)
    np.testing.assert_allclose(result.project(counts, correct=False), result.scores, atol=1e-6)
    thinned = np.random.default_rng(0).binomial(counts, 0.1)
    moves = (result.project(thinned, correct=False) - result.scores) / result.scores.std(axis=0)
    assert abs(moves.mean(axis=0)).max() < 0.1
    assert moves.std(axis=0).max() < 0.3


def test_an_empty_new_sample_is_refused():
    counts = sf.simulate.clustered_counts(30, 500, rng=0).counts
    with pytest.raises(ValueError, match="empty samples, which have no reads: 1"):
        sf.pca(counts).project(counts[:2] * [[1], [0]])
